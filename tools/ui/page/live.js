// Follows a run that is still being recorded, while its launches are in view.

import { get, post } from "./api.js";
import { byId, report } from "./dom.js";
import { announce, known, state } from "./state.js";
import { rereadTimeline } from "./timeline.js";

const LEAST_PAUSE = 1000; // milliseconds
const PAUSE_RATIO = 3; // to the time that a look took, since each reads the whole trace again

async function look() {
  const { process } = known;
  known.run = await post("follow");
  const fresh = await get("process", { process: process.index });
  if (known.process !== process) return;
  Object.assign(process, fresh);
  announce("grown");
  await rereadTimeline();
}

export async function followRun() {
  const box = byId("follow");
  for (let pause = LEAST_PAUSE; known.run.is_live; ) {
    box.parentNode.hidden = false;
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!box.checked || document.hidden || state.view !== "launches" || !known.process) continue;
    const start = performance.now();
    await look().catch((error) => {
      box.checked = false;
      report(error);
    });
    pause = Math.max(LEAST_PAUSE, PAUSE_RATIO * (performance.now() - start));
  }
  box.parentNode.hidden = true;
}

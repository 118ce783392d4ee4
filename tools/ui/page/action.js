// Shows a running action: its command line, its progress, its output and a button to cancel it.

import { failure, post, runTask } from "./api.js";
import { commandLine, fill, h, notice, report } from "./dom.js";

// Runs a task and shows it in `place`, and keeps `button` from starting another meanwhile.
// `progress` gives the status text, and the fraction that is done if that is known. `conclude`
// gives what to show at the end, or nothing for a failure, which is then shown as the task's own
// message or by `explain`. Aborting `signal` cancels the task.
export async function perform(action) {
  const { route, parameters, running, signal, place, button, progress, conclude, explain } = action;
  if (button?.ariaDisabled === "true") return;
  const command = h("div");
  const text = h("span.grow", { role: "status" }, "Starting…");
  const bar = h("progress", { "aria-label": "Progress" });
  const cancel = h("button", { hidden: true }, "Cancel");
  const outcome = h("div.outcome", { "aria-live": "polite" }, h("div.line", text, cancel), bar);
  const log = h("pre.log", { tabindex: 0 });
  const output = h("details", { hidden: true }, h("summary", "Output"), log);
  fill(place, outcome, command, output);

  const onProgress = (task) => {
    const [words, share] = progress(task);
    if (!command.firstChild) fill(command, commandLine(task.command));
    if (text.textContent !== words) text.textContent = words;
    if (share == null) bar.removeAttribute("value");
    else bar.value = share;
    cancel.hidden = false;
    cancel.textContent = task.stage === "finishing" ? "End it" : "Cancel";
    cancel.onclick = () => post("cancel", { task: task.task }).catch(report);
    if (log.textContent === task.log) return;
    log.textContent = task.log;
    output.hidden = false;
    output.open = true;
    log.scrollTop = log.scrollHeight;
  };

  // The `disabled` attribute would take the keyboard focus away.
  if (button) button.ariaDisabled = "true";
  try {
    const result = await runTask(route, parameters, { onProgress, running, signal });
    const cancelled = result.state === "cancelled";
    const shown = (!cancelled || result.stage === "captured") && (await conclude(result));
    fill(outcome, shown || notice(cancelled ? "plain" : "bad", (explain ?? failure)(result)));
    output.open = !shown && result.log.trim().includes("\n");
  } catch (error) {
    fill(outcome, notice("bad", error.message));
  } finally {
    if (button) button.ariaDisabled = null;
  }
}

export const seconds = (task) => `${Math.floor(task.elapsed / 1e9)} s`;

// The panel that shows the selected launch or event, with the Capture button.

import { perform, seconds } from "./action.js";
import { failure, get } from "./api.js";
import { eventColour, kernelColour } from "./colours.js";
import { byId, checkbox, facts, fill, h, latest, notice, swatch } from "./dom.js";
import { bytes, count, duration, elapsed, instant, shape, words } from "./format.js";
import { announce, go, inProcess, kernelOf, known, state, watch } from "./state.js";
import { markSelection, zoomToSelection } from "./timeline.js";
import { whereFrom } from "./where.js";

const STAGES = {
  starting: "Starting the application",
  running: "Running up to the launch",
  finishing: "Captured; waiting for the application to end",
};

const nextSelection = latest();
const reruns = new Map(); // each rerun's progress or outcome, kept when the selection moves
const following = new Set(); // the keys of the reruns that have not ended
let shown;

export const shortHex = (hex) =>
  hex.length > 64 ? `${hex.slice(0, 64)}… (${bytes(hex.length / 2)})` : hex;

function timing(row) {
  const queued = elapsed(row.call_end, row.gpu_start);
  return [
    ["GPU time", row.gpu_end != null && duration(elapsed(row.gpu_start, row.gpu_end))],
    ["Started at", instant(row.gpu_start ?? row.call_start)],
    ["Queued for", queued > 0 && duration(queued)],
    [
      "Call",
      row.call &&
        `${row.call}, ${row.call_end == null ? "never returned" : duration(elapsed(row.call_start, row.call_end))}`,
    ],
    ["Status", row.status !== 0 && h("span.failed", `error ${row.status}`)],
    ["Stream", `${row.stream}, on GPU ${row.device}`],
    ["Thread", String(row.thread)],
    ["Graph node", row.graph_node > 0 && String(row.graph_node)],
  ];
}

function obstacle(launch, gpu) {
  if (!launch.nth) return "The GPU launched this kernel by itself, so it cannot be captured.";
  if (!known.run.application)
    return [
      "Capture runs the application again, and this page was given none. Start it as ",
      h("code", `ktrace ui ${known.run.target} -- ./app`),
      ".",
    ];
  return gpu.why && `Capture needs a GPU: ${gpu.why}.`;
}

const keyOf = (process, row) => `${process}:${row}`;

async function rerun(launch, button, place, { kill, running }) {
  const process = known.process.index;
  const key = keyOf(process, launch.row);
  if (following.has(key)) return;
  following.add(key);
  reruns.set(key, place);
  await perform({
    route: "capture",
    parameters: { process, row: launch.row, kill },
    running,
    place,
    button,
    // The launch's time in the first run estimates how long the rerun needs to reach it.
    progress: (task) => [
      `${STAGES[task.stage] ?? "Finishing"}… ${seconds(task)}`,
      task.stage === "running" && task.elapsed < launch.call_start
        ? task.elapsed / launch.call_start
        : null,
    ],
    conclude: ({ stage, command }) => {
      if (stage !== "captured") return null;
      known.reruns.set(`${process}:${launch.id}`, command);
      const stillHere =
        state.view === "launches" &&
        state.launch === String(launch.row) &&
        known.process?.index === process;
      announce("captured");
      if (stillHere) go({ view: "capture", capture: launch.id });
      return notice("good", "Captured.");
    },
    explain: (result) =>
      result.status > 0 && result.state !== "cancelled"
        ? `It ended with status ${result.status}, and no capture${result.log.trim() ? `: ${failure(result)}` : "."}`
        : failure(result),
  });
  following.delete(key);
}

function otherRerun({ process, row, id }) {
  const onclick = () =>
    go({ ...(String(process) !== known.process.index && inProcess(process)), launch: row });
  return notice(
    "plain",
    h("span.grow", `Launch ${id} is being captured.`),
    h("button", { id: "show-rerun", onclick }, "Show"),
  );
}

function actions(launch) {
  const key = keyOf(known.process.index, launch.row);
  const place = reruns.get(key) ?? h("div.stack");
  if (launch.capture || launch.recorded) {
    const open = h(
      "button.primary",
      { id: "open-capture", onclick: () => go({ view: "capture", capture: launch.id }) },
      launch.capture ? "Open the capture" : "Open this launch",
    );
    const explanation =
      !launch.capture &&
      h(
        "p.muted",
        "It is in a recording. Opening it the first time replays that on the GPU, to get the launch's memory before and after.",
      );
    return [h("div.line", open), explanation, place];
  }
  // With several processes --kill is off by default: the others would wait for the one that ended.
  const kill = checkbox(
    "then end the application",
    "--kill: do not wait for the rest of it",
    known.run.processes.length === 1,
  );
  const button = h("button.primary", { id: "start-capture", disabled: true }, "Capture");
  const explanation = h("p.muted", "Looking for a GPU…");
  button.onclick = () => rerun(launch, button, place, { kill: kill.input.checked });
  // A rerun may have been started before a reload, or in another tab.
  const running = launch.rerun;
  const isOwn = running && keyOf(running.process, running.row) === key;
  if (isOwn) rerun(launch, button, place, { running });
  (known.run.application ? known.gpu : Promise.resolve({})).then((gpu) => {
    const why = obstacle(launch, gpu);
    button.disabled = kill.label.hidden = Boolean(why);
    fill(
      explanation,
      why || [
        "Runs ",
        h("code", known.run.application),
        " again, and saves this launch with the memory that it reaches.",
      ],
    );
  });
  return [h("div.line", button, kill.label), explanation, running && !isOwn && otherRerun(running), place];
}

function heading(colour, name, detail) {
  const zoom = h(
    "button",
    { onclick: zoomToSelection, title: "Zoom the timeline to it (F)" },
    "Zoom to",
  );
  return h(
    "div.bar",
    h("h2.name.grow", swatch(colour), h("span.clip", name), h("span.muted", detail)),
    zoom,
  );
}

function describeLaunch(launch) {
  const { label } = kernelOf(known.process, launch.kernel);
  const argument = (each, i) =>
    h(
      "li",
      h("span.muted", `${i}  ${each.type ?? bytes(each.bytes.length / 2)}`),
      h("span", String(each.value ?? shortHex(each.bytes))),
    );
  return [
    heading(kernelColour(label), label, launch.id ? `#${launch.id}` : ""),
    h(
      "div.padded.stack",
      h("p.signature", { tabindex: 0 }, launch.signature),
      whereFrom(launch),
      actions(launch),
      facts([
        ["Nth of its kernel", launch.nth > 0 && count(launch.nth)],
        ["Grid", shape(launch.grid)],
        ["Block", shape(launch.block)],
        ["Cluster", launch.cluster.some((n) => n > 1) && shape(launch.cluster)],
        ["Dynamic shared", launch.shared_bytes > 0 && bytes(launch.shared_bytes)],
        ...timing(launch),
      ]),
      launch.arguments.length > 0 && [
        h("h3", "Arguments"),
        h("ol.arguments.mono", launch.arguments.map(argument)),
      ],
    ),
  ];
}

function describeEvent(event) {
  const time = elapsed(event.gpu_start, event.gpu_end);
  const place = (memory, address) => memory !== "none" && `${words(memory)} memory at ${address}`;
  return [
    heading(eventColour(event.kind), words(event.kind), ""),
    h(
      "div.padded",
      facts([
        ["Size", event.bytes > 0 && bytes(event.bytes)],
        ["Bandwidth", event.bytes > 0 && time > 0 && `${(event.bytes / time).toFixed(2)} GB/s`],
        ["From", place(event.source_memory, event.source)],
        [event.kind === "copy" ? "To" : "Of", place(event.memory, event.address)],
        ["After launch", event.after_launch > 0 && `#${event.after_launch}`],
        ...timing(event),
      ]),
    ),
  ];
}

function describeProcess() {
  const { command, host, pid, rank, launches, events, ended, ending, running, dropped, notes } =
    known.process;
  const { recorded_launches, recording_problems } = known.process;
  return [
    h("div.bar", h("h2", "Process")),
    h(
      "div.padded.stack",
      notice(
        "plain",
        "Pick a launch, in the list or on the timeline, to see its arguments and to capture it.",
        recorded_launches > 0 && " One that is marked as recorded opens without the application.",
      ),
      facts([
        ["Command", h("span.mono", command)],
        ["Where", `${host}, pid ${pid}${rank >= 0 ? `, rank ${rank}` : ""}`],
        ["Launches", count(launches)],
        ["Recorded", recorded_launches > 0 && count(recorded_launches)],
        ["Other events", count(events)],
        ["Ran for", ended != null && duration(ended)],
        ["Ending", running ? "still running" : ending],
      ]),
      !running &&
        ending === "unknown" &&
        notice("warn", "The trace is incomplete: recording stopped before the process did."),
      dropped > 0 &&
        notice(
          "warn",
          `The trace is incomplete: ${count(dropped)} launches and events were dropped.`,
        ),
      [...notes, ...recording_problems].map((note) => notice("warn", note)),
    ),
  ];
}

export async function showInspector() {
  const key = [known.process.index, state.launch, state.event].join();
  if (key === shown) return;
  shown = key;
  const signal = nextSelection();
  const [route, describe] = state.launch
    ? ["launch", describeLaunch]
    : state.event
      ? ["event", describeEvent]
      : [];
  try {
    const row = route
      ? await get(route, { process: known.process.index, row: state[route] }, signal)
      : null;
    fill(byId("inspector"), row ? describe(row) : describeProcess());
    markSelection(row);
  } catch (error) {
    if (!signal.aborted) fill(byId("inspector"), h("div.padded", notice("bad", error.message)));
  }
}

watch(["captured"], () => {
  shown = null;
  if (known.process) showInspector();
});
watch(["grown"], () => {
  if (state.launch || state.event) return;
  shown = null;
  showInspector();
});

// The Capture view: what `ktrace show` reports, with the Replay and Generate buttons.

import { seconds } from "./action.js";
import { failure, get, post, runTask } from "./api.js";
import { bufferView, tensorView } from "./buffer.js";
import { kernelColour } from "./colours.js";
import { byId, commandLine, fill, h, latest, notice, panel, report, swatch, waiting } from "./dom.js";
import { bytes, count, dimensions, plural, shape, words } from "./format.js";
import { shortHex } from "./inspector.js";
import { generatePanel } from "./project.js";
import { recordingView } from "./recording.js";
import { replayPanel } from "./replay.js";
import { go, known, openLaunch, state } from "./state.js";
import { whereFrom } from "./where.js";

const BUFFERS_AT_FIRST = 100;
const STRETCHES_SHOWN = 8;

const nextCapture = latest();
let shown;

const bufferName = (capture, index) =>
  capture.buffers[index].label ?? capture.buffers[index].name ?? `buffer ${index}`;

function argumentList(capture, open, openTensor) {
  const pointer = ({ buffer, offset, tensor }) =>
    h(
      "button.link",
      { onclick: () => (tensor ? openTensor(tensor) : open(buffer, offset)) },
      `→ ${tensor ?? `${bufferName(capture, buffer)}${offset ? ` + ${count(offset)}` : ""}`}`,
    );
  // Where the tensors are known, a word of a struct that leads into none may be a stale address.
  const pointersIn = ({ pointers, bytes: hex }) =>
    pointers?.filter(({ tensor }) => tensor !== null || hex.length === 16);
  const value = (each) =>
    each.buffer != null
      ? pointer(each)
      : String(each.value ?? each.address ?? each.values?.join(", ") ?? shortHex(each.bytes));
  const line = (kind, name, type, content) =>
    h(kind, h("span", name, " ", h("span.muted", type)), h("span", content));
  const describe = (each, i) => {
    const fields = each.value == null ? each.fields : [];
    return [
      line("li", each.name ?? String(i), each.type, !fields.length && value(each)),
      fields.map((field) => line("li.field", field.path, field.type, value(field))),
      !fields.length &&
        pointersIn(each)?.map((inner) => line("li.field", `+${inner.at}`, "pointer", pointer(inner))),
    ];
  };
  return capture.arguments.length
    ? h("ol.arguments.mono.padded", capture.arguments.map(describe))
    : h("p.padded.muted", "None.");
}

function bufferButton(capture, index, open) {
  const { size, declared_type, changed_bytes, statistics } = capture.buffers[index];
  const nans = (statistics?.after ?? statistics?.before)?.nans;
  return h(
    "button.item",
    { "data-buffer": index, onclick: () => open(index, 0) },
    h("span.mono.clip", bufferName(capture, index)),
    h("span.muted.grow", `${declared_type}, ${bytes(size)}`),
    nans > 0 && h("span.chip.nan", "NaN"),
    changed_bytes > 0 && h("span.chip.warn", "changed"),
  );
}

function tensorButton({ name, role, dtype, shape: sizes, buffer, changed_elements, statistics }, open) {
  return h(
    "button.item",
    { "data-tensor": name, disabled: buffer == null, onclick: () => open(name) },
    h("span.mono.clip", name),
    h("span.muted.grow", `${dtype}${dimensions(sizes)}${role ? `, ${role}` : ""}`),
    (statistics?.after ?? statistics?.before)?.nans > 0 && h("span.chip.nan", "NaN"),
    changed_elements > 0 && h("span.chip.warn", "changed"),
  );
}

function outsideChanges({ outside_tensors: outside }, open) {
  const line = ({ buffer, offset, size, place, pointer, may_be_overrun }) =>
    h(
      "p",
      h("button.link", { onclick: () => open(buffer, offset) }, plural(size, "byte")),
      ` ${place}`,
      pointer && `; ${pointer} points there, as it would to a workspace`,
      may_be_overrun && [" ", h("span.chip.warn", "may be out of bounds")],
    );
  return (
    outside?.count > 0 &&
    panel(
      "Changes outside every tensor",
      h(
        "div.padded",
        { id: "outside" },
        outside.stretches.slice(0, STRETCHES_SHOWN).map(line),
        outside.count > STRETCHES_SHOWN && h("p", `and ${count(outside.count - STRETCHES_SHOWN)} more`),
        h("p.muted", "A library's workspace, or a tensor that ktrace was not told of, also appears here."),
      ),
    )
  );
}

function memory(capture, which, closed) {
  const [list, viewer] = [h("div.items"), h("div.panel", { id: "buffer" })];
  const tensorList = h("div.items", { id: "tensors" });
  const nextBuffer = latest();
  closed.addEventListener("abort", () => nextBuffer());
  let current; // a buffer's index, or a tensor's name
  const mark = () => {
    for (const item of [...list.children, ...tensorList.children])
      item.ariaCurrent = String((item.dataset.tensor ?? Number(item.dataset.buffer)) === current);
  };
  const openTensor = (name) => {
    const tensor = capture.tensors.find((each) => each.name === name);
    current = name;
    mark();
    fill(viewer, tensorView(which, capture, tensor, nextBuffer()));
  };
  const open = (index, offset) => {
    current = index;
    mark();
    fill(
      viewer,
      bufferView(
        { ...which, buffer: index },
        capture,
        bufferName(capture, index),
        offset,
        nextBuffer(),
      ),
    );
  };
  const showList = (limit) => {
    const indices = [...capture.buffers.keys()].filter(
      (index) => index < limit || capture.buffers[index].changed_bytes,
    );
    const more =
      indices.length < capture.buffers.length &&
      h(
        "button.item",
        { onclick: () => showList(Infinity) },
        `Show all ${count(capture.buffers.length)}`,
      );
    fill(
      list,
      indices.map((index) => bufferButton(capture, index, open)),
      more,
    );
    mark();
  };
  showList(BUFFERS_AT_FIRST);
  fill(
    tensorList,
    capture.tensors.map((tensor) => tensorButton(tensor, openTensor)),
  );
  const held = capture.tensors.filter((tensor) => tensor.buffer != null);
  if (held.length) openTensor((held.find((tensor) => tensor.changed_elements) ?? held[0]).name);
  else if (capture.buffers.length)
    open(
      Math.max(
        capture.buffers.findIndex((buffer) => buffer.changed_bytes),
        0,
      ),
      0,
    );
  else fill(viewer, h("p.padded.muted", "This capture holds no memory."));
  return h(
    "div.memory",
    h(
      "div.stack",
      capture.tensors.length > 0 && panel("Tensors", tensorList),
      outsideChanges(capture, open),
      panel("Arguments", argumentList(capture, open, openTensor)),
      panel("Buffers", list),
    ),
    viewer,
  );
}

function heading(capture) {
  const { label, id, nth, grid, block, shared_bytes, device, compute_capability, changed_bytes } =
    capture;
  const chips = [
    `launch ${id}`,
    `nth ${nth}`,
    `grid ${shape(grid)}`,
    `block ${shape(block)}`,
    shared_bytes > 0 && `${bytes(shared_bytes)} shared`,
    `${device} (sm_${compute_capability})`,
    changed_bytes != null && `changed ${plural(changed_bytes, "byte")}`,
  ];
  return [
    h(
      "div.line.wrap",
      h("h2.title.name", swatch(kernelColour(label)), h("span.clip", label)),
      chips.map((text) => text && h("span.chip", text)),
    ),
    h("p.signature", { tabindex: 0 }, capture.signature),
    whereFrom(capture),
  ];
}

function shortcomings({ outcome, error_name, gaps, isRecorded }) {
  const failed = outcome !== "finished" && outcome !== "unknown";
  // A replay does not try a launch that the driver refused to the application.
  const witness = isRecorded && outcome !== "rejected" ? "replay" : "application";
  return [
    isRecorded &&
      notice(
        "plain",
        { id: "from-replay" },
        "This launch is cut out of a recording, so its memory comes from a replay. Click a value in the table to see what wrote it.",
      ),
    failed &&
      notice(
        "bad",
        `In the ${witness}, this launch ${outcome === "rejected" ? "was " : ""}${words(outcome)}${error_name ? `: ${error_name}` : ""}.`,
      ),
    outcome === "unknown" && notice("warn", "What this launch wrote was not recorded."),
    gaps.map((gap) => notice("warn", `Incomplete (${gap.kind}): ${gap.text}`)),
  ];
}

// If the URL names no capture, the first captured launch is opened.
async function chooseCapture(page, signal) {
  const terms = { process: state.process, query: "is:captured", count: 1 };
  fill(page, waiting("Looking for a capture."));
  for (let answer; known.process && answer?.searched !== known.process.launches; ) {
    answer = await get("launches", terms, signal);
    if (answer.launches.length) return go({ capture: answer.launches[0].id });
  }
  shown = null;
  const recorded = known.process?.recorded_launches;
  const onclick = () => go({ view: "launches", ...(recorded && { query: "is:recorded" }) });
  const pick = h("button.primary", { onclick }, "Pick a launch →");
  fill(
    page,
    h(
      "div.empty",
      h("h2.title", recorded ? "No launch is open yet" : "Nothing is captured yet"),
      h(
        "p.muted",
        recorded ? "Pick a recorded launch and open it." : "Pick a launch and press Capture.",
        " Its arguments and its memory, before and after, then appear here.",
      ),
      pick,
    ),
  );
}

// Cutting a launch out replays its recording on the GPU, which the user may not want to wait for.
function showCutting(body, { task, command }) {
  const time = h("span");
  const cancel = h("button", { onclick: () => post("cancel", { task }).catch(report) }, "Cancel");
  fill(
    body,
    h("div.line", waiting(["Cutting the launch out of the recording…", time]), cancel),
    commandLine(command),
  );
  return (progress) => fill(time, seconds(progress));
}

function describeCapture(capture, which, signal) {
  const rerun = known.reruns.get(`${which.process ?? 0}:${which.id}`);
  return [
    heading(capture),
    rerun && commandLine(rerun),
    shortcomings(capture),
    h(
      "div.pair",
      replayPanel(which, (index) => bufferName(capture, index), capture.isRecorded),
      generatePanel(which, capture.kernel),
    ),
    memory(capture, which, signal),
  ];
}

function describeResult(result, which, signal) {
  const { output, recorded } = result;
  const retry = () => {
    shown = null;
    showCapture();
  };
  if (!output)
    return notice(
      result.state === "cancelled" ? "plain" : "bad",
      h("span.grow", failure(result)),
      recorded && h("button", { onclick: retry }, "Try again"),
    );
  if (!output.operations) return describeCapture({ ...output, isRecorded: recorded }, which, signal);
  if (known.run.is_recording) return recordingView(output);
  return notice("bad", `'${output.recording}' is a recording, and not the capture of one launch.`);
}

export async function showCapture() {
  const which = { process: state.process, id: state.capture };
  if (JSON.stringify(which) === shown) return;
  shown = JSON.stringify(which);
  const signal = nextCapture();
  const body = h("div.stack", waiting("Reading the capture."));
  const back =
    known.run.is_recording &&
    which.id &&
    h("p", h("button.link", { id: "all-launches", onclick: () => openLaunch(null) }, "← All launches"));
  fill(byId("capture"), h("div.page.wide.stack", back, body));
  try {
    if (!which.id && known.run.processes.length) return await chooseCapture(body, signal);
    const running = await post("show", which);
    const onProgress = running.recorded ? showCutting(body, running) : null;
    // A cut that nobody waits for is cancelled, so that replays do not pile up on the GPU.
    const shared = !running.recorded;
    const result = await runTask("show", which, { signal, onProgress, running, shared });
    fill(body, describeResult(result, which, signal), commandLine(result.command));
  } catch (error) {
    if (signal.aborted) return;
    shown = null;
    fill(body, notice("bad", error.message));
  }
}

// Runs `ktrace replay`, and explains its verdict.

import { perform, seconds } from "./action.js";
import { checkbox, h, table } from "./dom.js";
import { bytes, count, dimensions, microseconds, plural } from "./format.js";
import { known } from "./state.js";

const TONES = { same: "good", close: "good", differs: "bad", fault: "bad", hang: "bad", unchecked: "warn" };

function explain({ verdict, reason, compared_bytes, changed_bytes, differing_bytes, poisoned_bytes }, isRecorded) {
  if (verdict === "same") {
    const change = changed_bytes
      ? `The launch changed ${plural(changed_bytes, "byte")}.`
      : poisoned_bytes
        ? `The launch changed nothing, but it writes its ${bytes(poisoned_bytes)} of output again over poison.`
        : "The launch changed nothing, so this proves little.";
    return `All ${bytes(compared_bytes)} of memory match bit for bit. ${change}`;
  }
  const original = isRecorded ? "the launch left in the recording's replay" : "the application's launch left";
  return (
    reason ??
    `${plural(differing_bytes, "byte differs", "bytes differ")} from what ${original}.`
  );
}

function verdictOf(report, bufferName, isRecorded) {
  const { time, runs, distinct_outputs, moved_buffers, patched_pointers, differences } = report;
  const details = [
    time &&
      `Median ${microseconds(time.median_us)} over ${time.samples} launches; quartiles ${microseconds(time.lower_quartile_us)} and ${microseconds(time.upper_quartile_us)}.`,
    runs > 1 && `${count(runs)} runs gave ${plural(distinct_outputs, "distinct output")}.`,
    moved_buffers > 0 &&
      `${plural(moved_buffers, "buffer")} moved, and ${plural(patched_pointers, "pointer")} patched.`,
  ];
  const rows = differences.map((d) => [
    d.tensor ? `${d.tensor}${dimensions(d.index)}` : [bufferName(d.buffer), d.place && `, ${d.place}`],
    count(d.offset),
    count(d.bytes),
    String(d.expected),
    String(d.got),
  ]);
  return [
    h(
      `div.notice.${TONES[report.verdict]}`,
      h("strong.verdict", { id: "verdict" }, report.verdict),
      h(
        "div",
        [explain(report, isRecorded), ...details].map((text) => text && h("p", text)),
      ),
    ),
    rows.length > 0 && table(["Buffer", "First at byte#", "Bytes#", "Expected#", "Got#"], rows),
  ];
}

export function replayPanel(which, bufferName, isRecorded) {
  const switches = {
    time: checkbox("time it", "--time: the median of many launches, each on restored inputs"),
    repeat: checkbox("10 times", "--repeat 10: does the kernel vary by itself?"),
    move: checkbox("at new addresses", "--move: fresh allocations, with the pointers patched"),
  };
  const button = h("button.primary", { id: "replay", disabled: true }, "Replay");
  const place = h("div.stack", { id: "replay-outcome" }, h("p.muted", "Looking for a GPU…"));
  button.onclick = () =>
    perform({
      route: "replay",
      parameters: {
        ...which,
        ...Object.fromEntries(
          Object.entries(switches).map(([name, { input }]) => [name, input.checked]),
        ),
      },
      place,
      button,
      progress: (task) => [`Replaying… ${seconds(task)}`],
      conclude: ({ output }) => output && verdictOf(output, bufferName, isRecorded),
    });
  known.gpu.then(({ why }) => {
    for (const control of [button, ...Object.values(switches).map(({ input }) => input)])
      control.disabled = Boolean(why);
    place.firstChild.textContent = why
      ? `Replay needs a GPU: ${why}.`
      : "Runs this capture's GPU code again, and compares all memory with what it wrote then.";
  });
  return h(
    "div.panel.padded.stack",
    h(
      "div.line.wrap",
      button,
      Object.values(switches).map(({ label }) => label),
    ),
    place,
  );
}

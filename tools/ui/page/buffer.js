// Shows one buffer before and after the launch, as the type and shape that the user chooses.

import { ask } from "./api.js";
import { fill, h, notice, table, waiting } from "./dom.js";
import { bytes, count, percent, plural, rounded, words } from "./format.js";
import { heatMaps } from "./heat.js";
import { histogram } from "./histogram.js";
import { valueTable } from "./values.js";

const TYPES = [
  "u8",
  "i8",
  "u16",
  "i16",
  "u32",
  "i32",
  "u64",
  "i64",
  "e4m3",
  "e5m2",
  "f16",
  "bf16",
  "f32",
  "f64",
];

function statistics(picture) {
  const moments = ["before", "after"].filter((moment) => picture[moment]);
  const row = (name, cell) => [name, ...moments.map((moment) => cell(picture[moment]))];
  const alarming = (n) => (n ? h("span.chip.nan", count(n)) : "0");
  const rows = [
    row("Least", (m) => m.least ?? "–"),
    row("Greatest", (m) => m.greatest ?? "–"),
    row("Mean", (m) => (m.mean == null ? "–" : rounded(m.mean))),
    row("Zeros", (m) => count(m.zeros)),
    row("NaNs", (m) => alarming(m.nans)),
    row("Infinities", (m) => alarming(m.infinities)),
  ];
  return h("div.statistics", table(["", ...moments.map((moment) => `${moment}#`)], rows));
}

function headline({ count: elements, changed, after }) {
  if (!after) return `${plural(elements, "element")}; what the launch left was not recorded`;
  return `${count(changed)} of ${plural(elements, "element")} changed${changed ? ` (${percent(changed / elements)})` : ""}`;
}

export function bufferView(which, buffer, name, offset, closed) {
  const number = (label, value, placeholder) =>
    h("input", { type: "number", min: 0, value, placeholder, "aria-label": label });
  const type = h(
    "select",
    { id: "type" },
    TYPES.map((each) => h("option", { selected: each === buffer.declared_type }, each)),
  );
  const [from, rows, columns] = [
    number("From byte", offset),
    number("Rows", null, "all"),
    number("Columns", null, "auto"),
  ];
  const [body, summary] = [h("div.padded.stack"), h("span.muted.clip.grow", { id: "changed" })];
  let controller;
  closed.onabort = () => controller.abort();

  async function load() {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    const stretch = {
      ...which,
      type: type.value,
      offset: from.value,
      count: rows.value && rows.value * (columns.value || 1),
    };
    fill(summary);
    const progress = h("span");
    const onProgress = ({ log }) => fill(progress, log.match(/\d+%(?=\n$)/)?.[0]);
    fill(body, waiting(["Reading every element.", progress]));
    try {
      const picture = await ask(
        "picture",
        { ...stretch, columns: columns.value },
        signal,
        onProgress,
      );
      if (!picture.before)
        return fill(body, notice("warn", "The capture does not hold this buffer's bytes."));
      const values = valueTable(stretch, picture, signal);
      fill(summary, headline(picture));
      fill(
        body,
        buffer.dropped_bytes > 0 &&
          notice(
            "plain",
            `Shrinking left out ${bytes(buffer.dropped_bytes)} of this buffer. They are blank here, and are not counted.`,
          ),
        heatMaps(picture, values.show),
        h("div.distribution", histogram(picture, signal), statistics(picture)),
        values.element,
      );
    } catch (error) {
      if (!signal.aborted) fill(body, notice("bad", error.message));
    }
  }

  for (const control of [type, from, rows, columns]) control.onchange = load;
  load();
  return [
    h(
      "div.bar.wrap",
      h("h2.mono.clip", { title: `${words(buffer.memory)} memory at ${buffer.address}` }, name),
      summary,
      h("label", "Type ", type),
      h("label", "From byte ", from),
      h("span.line", "Shape", rows, "×", columns),
    ),
    body,
  ];
}

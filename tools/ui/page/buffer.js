// Shows memory before and after the launch: a framework's tensor, or a buffer as the type and shape
// that the user chooses.

import { ask } from "./api.js";
import { fill, h, notice, table, waiting } from "./dom.js";
import { bytes, count, dimensions, percent, plural, rounded, words } from "./format.js";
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

function headline({ count: elements, changed, after }, unit) {
  if (!after) return `${plural(elements, unit)}; what the launch left was not recorded`;
  return `${count(changed)} of ${plural(elements, unit)} changed${changed ? ` (${percent(changed / elements)})` : ""}`;
}

// Gives the elements that hold the pictures and their headline, and a function that fills them.
function pictures(buffer, closed, indexOf) {
  const [body, summary] = [h("div.padded.stack"), h("span.muted.clip.grow", { id: "changed" })];
  let controller;
  closed.onabort = () => controller.abort();

  async function load(stretch, columns, unit) {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    fill(summary);
    const progress = h("span");
    const onProgress = ({ log }) => fill(progress, log.match(/\d+%(?=\n$)/)?.[0]);
    fill(body, waiting(["Reading every element.", progress]));
    try {
      const picture = await ask("picture", { ...stretch, columns }, signal, onProgress);
      if (!picture.before)
        return fill(body, notice("warn", "The capture does not hold this buffer's bytes."));
      const values = valueTable(stretch, picture, signal, indexOf);
      fill(summary, headline(picture, unit));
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

  return { body, summary, load };
}

// The rows of the heat maps run along the last dimension that has several elements. The server
// gives the two parts of a complex element one after the other.
export function tensorView(which, tensor, buffer, closed) {
  const isComplex = /^c(32|64|128)$/.test(tensor.dtype);
  const parts = isComplex ? 2 : [1, 2, 4, 8].includes(tensor.element_size) ? 1 : tensor.element_size;
  const indexOf = (flat) => {
    let rest = Math.floor(flat / parts);
    const index = [];
    for (const size of [...tensor.shape].reverse()) {
      index.unshift(rest % size);
      rest = Math.floor(rest / size);
    }
    return dimensions(index);
  };
  const { body, summary, load } = pictures(buffer, closed, indexOf);
  const sizes = tensor.shape.filter((size) => size > 1);
  load(
    { ...which, tensor: tensor.name },
    sizes.length > 1 ? sizes.at(-1) * parts : "",
    isComplex ? "real and imaginary part" : parts > 1 ? "byte" : "element",
  );
  return [
    h(
      "div.bar.wrap",
      h("h2.mono.clip", tensor.name),
      summary,
      h("span.chip", `${tensor.dtype}${dimensions(tensor.shape)}`),
      h("span.chip", `strides ${dimensions(tensor.strides)}`),
    ),
    body,
  ];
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
  const { body, summary, load } = pictures(buffer, closed, count);
  const reload = () =>
    load(
      {
        ...which,
        type: type.value,
        offset: from.value,
        count: rows.value && rows.value * (columns.value || 1),
      },
      columns.value,
      "element",
    );

  for (const control of [type, from, rows, columns]) control.onchange = reload;
  reload();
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

// Shows memory before and after the launch: a framework's tensor, or a buffer as the type and shape
// that the user chooses.

import { ask } from "./api.js";
import { fill, h, notice, table, waiting } from "./dom.js";
import { bytes, count, dimensions, percent, plural, rounded, words } from "./format.js";
import { heatMaps } from "./heat.js";
import { histogram } from "./histogram.js";
import { historyPanel } from "./history.js";
import { nameInBuffer, nameInTensor } from "./naming.js";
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
// In a recorded launch, `identify` gives the label and the name of an element, for its history.
function pictures(buffer, closed, indexOf, identify) {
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
      const history = identify && historyPanel(stretch, signal);
      const onPick = history && ((number) => history.show(...identify(number, stretch)));
      const values = valueTable(stretch, picture, signal, indexOf, onPick);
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
        history && history.element,
      );
    } catch (error) {
      if (!signal.aborted) fill(body, notice("bad", error.message));
    }
  }

  return { body, summary, load };
}

// The server gives the parts of an element, such as the two of a complex one, one after the other.
function elementForm({ dtype, element_size: size }) {
  if (/^c(32|64|128)$/.test(dtype)) return { type: `f${4 * size}`, parts: 2, isComplex: true };
  if (![1, 2, 4, 8].includes(size)) return { type: "u8", parts: size };
  return { type: TYPES.includes(dtype) ? dtype : `u${8 * size}`, parts: 1 };
}

// The rows of the heat maps run along the last dimension that has several elements.
export function tensorView(which, capture, tensor, closed) {
  const form = elementForm(tensor);
  const { parts, isComplex } = form;
  const indicesOf = (flat) => {
    let rest = Math.floor(flat / parts);
    const index = [];
    for (const size of [...tensor.shape].reverse()) {
      index.unshift(rest % size);
      rest = Math.floor(rest / size);
    }
    return index;
  };
  const indexOf = (flat) => dimensions(indicesOf(flat));
  const partName = (part) => (isComplex ? ["real part", "imaginary part"][part] : `byte ${part}`);
  const identify = (flat) => [
    `${tensor.name}${indexOf(flat)}${parts > 1 ? `, ${partName(flat % parts)}` : ""}`,
    nameInTensor(capture, tensor, form, flat, indicesOf(flat)),
  ];
  const buffer = capture.buffers[tensor.buffer] ?? {};
  const { body, summary, load } = pictures(buffer, closed, indexOf, capture.isRecorded && identify);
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

export function bufferView(which, capture, name, offset, closed) {
  const buffer = capture.buffers[which.buffer];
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
  const identify = (element, stretch) => [
    `element ${count(element)} of ${name}`,
    nameInBuffer(capture, stretch, element),
  ];
  const { body, summary, load } = pictures(buffer, closed, count, capture.isRecorded && identify);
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

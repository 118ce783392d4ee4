// Where a launch came from: its line, step, module, operator and ranges, and its stack.

import { h } from "./dom.js";

export const place = ({ file, line, function: name }) => `${file}${line ? `:${line}` : ""} in ${name}`;

const isPython = (frame) => frame.file.endsWith(".py") || frame.function === "<module>";

export const scope = ({ step, module, op, backward }) =>
  [step && `step ${step}`, module, op, backward && "backward"].filter(Boolean).join(" · ");

const listing = (title, items) =>
  items.length > 0 &&
  h(
    "details.where",
    h("summary.muted", title),
    items.map((item) => h("p.mono", item)),
  );

export function whereFrom({ where, stack, operators = [], compiled_from = [] }) {
  return [
    where.file && h("p.mono.where", place(where)),
    scope(where) !== "" && h("p.mono.where", scope(where)),
    where.ranges.length > 0 && h("p.where", h("span.muted", "Inside "), where.ranges.join(" › ")),
    listing(`${stack.some(isPython) ? "Python" : "Call"} stack, the innermost last`, stack.map(place)),
    listing("Operators, the innermost last", operators.length > 1 ? operators : []),
    listing("Compiled from", compiled_from),
  ];
}

// For a side of a finding, or a write of a history.
export const describeThread = ({ thread, block, source_file, source_line }) =>
  thread &&
  h(
    "p.muted",
    `by thread (${thread.join(", ")}) of block (${block.join(", ")})`,
    source_file && [", at ", h("span.mono", `${source_file}:${source_line}`)],
  );

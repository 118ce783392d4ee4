// Where a launch came from: the user's line of Python, its NVTX ranges, and the whole stack.

import { h } from "./dom.js";

export const place = ({ file, line, function: name }) => `${file}:${line ?? "?"} in ${name}`;

export function whereFrom({ where, stack }) {
  return [
    where.file && h("p.mono.where", place(where)),
    where.ranges.length > 0 && h("p.where", h("span.muted", "Inside "), where.ranges.join(" › ")),
    stack.length > 0 &&
      h(
        "details.where",
        h("summary.muted", "Python stack, the innermost last"),
        stack.map((frame) => h("p.mono", place(frame))),
      ),
  ];
}

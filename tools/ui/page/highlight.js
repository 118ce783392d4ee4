// Shows source with line numbers and simple syntax colouring. It matches patterns and does not
// parse.

import { h } from "./dom.js";

const KEYWORDS =
  "alignas auto bool break case char class const constexpr continue default do double else enum extern false float for goto if inline int long namespace nullptr operator return short signed sizeof static static_assert struct switch template true typedef typename union unsigned using void volatile while " +
  "__global__ __device__ __host__ __shared__ __constant__ __restrict__ __launch_bounds__ threadIdx blockIdx blockDim gridDim";

const CUDA = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$(?![^])))`,
    String.raw`(?<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')`,
    String.raw`(?<directive>^[ \t]*#[ \t]*\w+)`,
    String.raw`(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
    String.raw`(?<literal>\b\d[\w.]*)`,
  ].join("|"),
  "gm",
);
const SCRIPT =
  /(?<comment>#.*)|(?<string>"[^"\n]*")|(?<keyword>^[\w.-]+(?=:))|(?<directive>\$[({]\w+[)}])/gm;

function grammarOf(name) {
  if (/\.(cuh?|c|h|cc|cpp|hpp|inl)$/.test(name)) return CUDA;
  return /(Makefile|CMakeLists\.txt|\.gdb)$/.test(name) ? SCRIPT : null;
}

export function highlight(name, text) {
  const code = h("code");
  const grammar = grammarOf(name);
  let done = 0;
  for (const match of grammar ? text.matchAll(grammar) : []) {
    const kind = Object.keys(match.groups).find((group) => match.groups[group] !== undefined);
    code.append(text.slice(done, match.index), h(`span.${kind}`, match[0]));
    done = match.index + match[0].length;
  }
  code.append(text.slice(done));
  const numbers = text
    .replace(/\n$/, "")
    .split("\n")
    .map((_, i) => i + 1);
  return [h("pre.numbers", { "aria-hidden": "true" }, numbers.join("\n")), h("pre", code)];
}

// The histogram of a buffer's finite values, before and after the launch, over the same bins.

import { themeColours } from "./colours.js";
import { checkbox, clamp, context, h, hideTip, showTip, swatch } from "./dom.js";
import { count, rounded } from "./format.js";

const AXIS = 18; // pixels

export function histogram(picture, closed) {
  const series = [
    ["before", "before"],
    ["after", "accent"],
  ]
    .filter(([name]) => picture[name])
    .map(([name, colour]) => ({ name, colour, bins: picture[name].bins }));
  const length = series[0].bins.length;
  const tallest = Math.max(1, ...series.flatMap(({ bins }) => bins));
  const total = Math.max(...series.map(({ name }) => picture[name].numbers));
  const edge = (bin) => rounded(Number(picture.low) + bin * Number(picture.bin));
  const canvas = h("canvas.histogram", { role: "img", "aria-label": "Histogram of the values" });
  // The bin of zeros often holds nearly everything, and on a linear scale would flatten the rest.
  const logarithmic = checkbox("log scale", "Counts on a logarithmic scale", tallest > total / 2);

  function paint() {
    const [pen, colours] = [context(canvas), themeColours()];
    const [width, floor] = [canvas.clientWidth, canvas.clientHeight - AXIS];
    const scaled = logarithmic.input.checked ? Math.log1p : Number;
    const pitch = width / length;
    const bar = Math.min((pitch - 1) / series.length, 40);
    series.forEach(({ bins, colour }, k) => {
      pen.fillStyle = colours[colour];
      bins.forEach((n, i) => {
        const height = n && Math.max((scaled(n) / scaled(tallest)) * (floor - 2), 1.5);
        pen.fillRect(
          (i + 0.5) * pitch + (k - series.length / 2) * bar,
          floor - height,
          bar,
          height,
        );
      });
    });
    pen.fillStyle = colours.line;
    pen.fillRect(0, floor, width, 1);
    pen.fillStyle = colours.muted;
    if (!length) return pen.fillText("There are no finite values.", 0, floor / 2);
    for (const [share, align] of Number(picture.bin)
      ? [
          [0, "left"],
          [0.5, "center"],
          [1, "right"],
        ]
      : [[0.5, "center"]]) {
      pen.textAlign = align;
      pen.fillText(edge(share * length), share * width, floor + AXIS / 2 + 2);
    }
  }

  canvas.onpointermove = (event) => {
    const bin = clamp(Math.floor((event.offsetX / canvas.clientWidth) * length), 0, length - 1);
    if (length)
      showTip(
        event,
        h("strong", `${edge(bin)} to ${edge(bin + 1)}`),
        series.map(({ name, bins }) => h("span.muted", `${name}: ${count(bins[bin])}`)),
      );
  };
  canvas.onpointerleave = hideTip;
  logarithmic.input.onchange = paint;
  addEventListener("themechange", paint, { signal: closed });
  new ResizeObserver(paint).observe(canvas);
  const key = series.map(({ name, colour }) =>
    h("span.name.muted", swatch(`var(--${colour})`), name),
  );
  return h(
    "figure",
    h("figcaption.line", h("span.grow", "histogram"), key, logarithmic.label),
    canvas,
  );
}

// Heat maps of a buffer: before, after, and what changed. In a large buffer a cell stands for many
// elements and shows their mean, but a single NaN or change among them still marks the cell.

import { clamp, h, hideTip, showTip, swatch } from "./dom.js";
import { count, plural, rounded } from "./format.js";

// The flags of a cell, as in picture.c. For "after", the first three are shifted left by one bit.
const [HAS_NUMBER, HAS_NAN, HAS_INFINITY, HAS_CHANGE] = [1, 4, 16, 64];

// Both colour scales rise steadily in lightness, so they work in greyscale and for colour-blind
// users.
const VALUES = [
  [22, 32, 72],
  [33, 88, 141],
  [32, 150, 150],
  [124, 205, 120],
  [250, 240, 130],
];
const CHANGES = [
  [196, 84, 16],
  [244, 146, 36],
  [255, 214, 110],
];
const NAN = [255, 45, 170];
const INFINITE = [255, 110, 30];
const BLANK = [0, 0, 0, 0];

const css = (colour) => `rgb(${colour.join()})`;

function unhex(hex) {
  const bytes = new Uint8Array(hex.length / 2);
  for (let i = 0; i < bytes.length; i++) bytes[i] = parseInt(hex.slice(2 * i, 2 * i + 2), 16);
  return bytes;
}
const floats = (hex) => new Float32Array(unhex(hex).buffer);

function shade(ramp, [low, high], value) {
  const at = clamp(high > low ? (value - low) / (high - low) : 0.5, 0, 1) * (ramp.length - 1);
  const [from, to] = [ramp[Math.floor(at)], ramp[Math.ceil(at)]];
  return from.map((channel, i) => channel + (to[i] - channel) * (at % 1));
}

function extend(range, values, counts) {
  return values.reduce(
    ([low, high], value, i) =>
      counts(i) ? [Math.min(low, value), Math.max(high, value)] : [low, high],
    range,
  );
}

function scale(ramp, [low, high]) {
  const background = `linear-gradient(90deg, ${ramp.map(css).join()})`;
  return (
    low <= high &&
    h("div.scale.muted", rounded(low), h("span.grow", { style: { background } }), rounded(high))
  );
}

// Gives the first and last row and column of a cell, and the index of its first element.
function place({ width, across, down, columns, count: elements }, cell) {
  const [row, column] = [Math.floor(cell / width) * down, (cell % width) * across];
  const stretch = (first, length, limit) =>
    length > 1 ? `${count(first)}–${count(Math.min(first + length, limit) - 1)}` : count(first);
  const element = row * columns + column;
  return (
    element < elements && {
      element,
      text: `row ${stretch(row, down, Math.ceil(elements / columns))}, column ${stretch(column, across, columns)}`,
    }
  );
}

function map(picture, title, colourOf, describe, legend, onPick) {
  const { width, height } = picture;
  const canvas = h("canvas", { width, height, role: "img", "aria-label": `Heat map: ${title}` });
  const image = new ImageData(width, height);
  for (let cell = 0; cell < width * height; cell++) {
    const [red, green, blue, alpha = 255] = colourOf(cell);
    image.data.set([red, green, blue, alpha], 4 * cell);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  const aspect = picture.columns / Math.ceil(picture.count / picture.columns);
  canvas.style.aspectRatio = clamp(aspect, 1, 8);

  const along = (offset, size, cells) => clamp(Math.floor((offset / size) * cells), 0, cells - 1);
  const cellAt = (event) =>
    along(event.offsetY, canvas.clientHeight, height) * width +
    along(event.offsetX, canvas.clientWidth, width);
  canvas.onpointermove = (event) => {
    const at = place(picture, cellAt(event));
    if (at) showTip(event, h("strong", describe(cellAt(event))), h("span.muted", at.text));
    else hideTip();
  };
  canvas.onpointerleave = hideTip;
  canvas.onclick = (event) => {
    const at = place(picture, cellAt(event));
    if (at) onPick(at.element);
  };
  return h("figure", h("figcaption", title), canvas, legend);
}

export function heatMaps(picture, onPick) {
  const marks = unhex(picture.marks);
  const merged = picture.across * picture.down > 1;
  const moments = ["before", "after"]
    .filter((name) => picture[name])
    .map((name, shift) => ({
      name,
      means: floats(picture[name].means),
      has: (cell, mark) => marks[cell] & (mark << shift),
    }));
  const range = moments.reduce(
    (so, { means, has }) => extend(so, means, (cell) => has(cell, HAS_NUMBER)),
    [Infinity, -Infinity],
  );

  const maps = moments.map(({ name, means, has }) => {
    const colourOf = (cell) =>
      has(cell, HAS_NAN)
        ? NAN
        : has(cell, HAS_INFINITY)
          ? INFINITE
          : has(cell, HAS_NUMBER)
            ? shade(VALUES, range, means[cell])
            : BLANK;
    const describe = (cell) =>
      [
        has(cell, HAS_NUMBER) && `${merged ? "mean " : ""}${rounded(means[cell])}`,
        has(cell, HAS_NAN) && "NaN",
        has(cell, HAS_INFINITY) && "infinity",
      ]
        .filter(Boolean)
        .join(", ") || "not held";
    return map(picture, name, colourOf, describe, scale(VALUES, range), onPick);
  });

  if (picture.after) {
    const changes = floats(picture.changes);
    const changed = (cell) => marks[cell] & HAS_CHANGE;
    const sizes = extend([Infinity, -Infinity], changes, changed);
    const colourOf = (cell) =>
      !changed(cell)
        ? BLANK
        : moments[1].has(cell, HAS_NAN)
          ? NAN
          : shade(CHANGES, sizes, changes[cell]);
    const describe = (cell) =>
      !changed(cell)
        ? "unchanged"
        : changes[cell]
          ? `changed by ${merged ? "up to " : ""}${rounded(changes[cell])}`
          : "changed";
    maps.push(map(picture, "change", colourOf, describe, scale(CHANGES, sizes), onPick));
  }

  const any = (key) => moments.some(({ name }) => picture[name][key]);
  const layout = `${plural(Math.ceil(picture.count / picture.columns), "row")} of ${count(picture.columns)}`;
  return [
    h("div.maps", maps),
    h(
      "p.line.wrap.muted",
      h(
        "span.grow",
        `${layout}${merged ? `, ${picture.down}×${picture.across} elements a cell` : ""}. Click a cell for its values.`,
      ),
      any("nans") && h("span.name", swatch(css(NAN)), "NaN"),
      any("infinities") && h("span.name", swatch(css(INFINITE)), "infinity"),
    ),
  ];
}

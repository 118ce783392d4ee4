// Gives each kernel one colour in all views. Every colour is light enough for dark text, in both
// themes.

const PALETTE = [
  "#4fc1a0",
  "#6fa8f5",
  "#f0b253",
  "#b796f0",
  "#ee8a9e",
  "#9cc95c",
  "#55c3dc",
  "#e59566",
  "#d98fd6",
  "#c9c05a",
];
const EVENTS = {
  copy: "#8fa6c4",
  memset: "#a9b4a0",
  alloc: "#e0a080",
  free: "#d4b896",
  sync: "#d98686",
  graph_launch: "#a79fd6",
  graph_instantiate: "#c2bce3",
  graph_update: "#c2bce3",
};
const assigned = new Map();

// Colours are handed out in order of first use, so that a program's few kernels all differ.
export function kernelColour(name) {
  if (!assigned.has(name)) {
    const n = assigned.size;
    assigned.set(
      name,
      PALETTE[n] ?? `hsl(${Math.round(n * 137.5) % 360} 52% ${62 + (n % 3) * 5}%)`,
    );
  }
  return assigned.get(name);
}

export const eventColour = (kind) => EVENTS[kind] ?? "#a3abb8";

// Digits are ignored, so that the ranges "step 1" and "step 2" get the same colour.
export function rangeColour(label) {
  let hue = 0;
  for (const letter of label.replace(/\d/g, "")) hue = (hue * 31 + letter.codePointAt(0)) % 360;
  return `hsl(${hue} 28% 72%)`;
}

// Reads the theme's colours from the style sheet, because a canvas cannot use CSS variables.
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const names = "text muted line panel sunken accent change bad nan before".split(" ");
  return Object.fromEntries(
    names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]),
  );
}

// Formats numbers, times and sizes for display. An unknown value is shown as a dash.

const UNKNOWN = "–";
const whole = new Intl.NumberFormat("en");

export const count = (n) => (n == null ? UNKNOWN : whole.format(n));
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

const threeDigits = (n) => n.toFixed(n >= 99.95 ? 0 : n >= 9.995 ? 1 : 2);

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const timeUnit = (ns) => TIME_UNITS.find(([size]) => ns >= size * 0.9995) ?? TIME_UNITS.at(-1);

export function duration(ns) {
  if (ns == null) return UNKNOWN;
  const [size, name] = timeUnit(ns);
  return `${size === 1 ? Math.round(ns) : threeDigits(ns / size)} ${name}`;
}

export const milliseconds = (ms) => duration(ms == null ? null : ms * 1e6);
export const microseconds = (us) => duration(us == null ? null : us * 1e3);

// Formats a time since the process began, with enough digits to tell it from a time `step`
// nanoseconds later.
export function instant(ns, step = 1e3, scale = ns) {
  if (ns == null) return UNKNOWN;
  const [size, name] = timeUnit(Math.max(scale, step));
  return `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)))} ${name}`;
}

export function bytes(n) {
  if (n == null) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return power ? `${(n / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : plural(n, "byte");
}

export function percent(share) {
  if (share == null) return UNKNOWN;
  if (share > 0.999 && share < 1) return ">99.9%";
  return share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export const shape = ([x, y, z]) => (z !== 1 ? [x, y, z] : y !== 1 ? [x, y] : [x]).join("×");

export const dimensions = (numbers) => `[${numbers.join(", ")}]`;

// Rounds a number, which the server may have sent as the string "NaN" or "Infinity".
export const rounded = (n) => String(Number(Number(n).toPrecision(5)));

export const words = (name) => name.replaceAll("_", " ");

export const elapsed = (start, end) => (start == null || end == null ? null : end - start);

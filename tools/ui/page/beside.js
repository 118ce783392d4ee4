// The processes whose GPU streams the timeline shows beside those of the current one. Their times
// are moved onto the current process's clock.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { go, inProcess, known, state } from "./state.js";
import { unpack } from "./timeline_paint.js";

const MOST = 7; // the server keeps eight traces open
const input = byId("beside");

// A process goes by its rank; in a run with no ranks, by its place, from 0.
function numbers() {
  const ranks = known.run.processes.map((name) => name.match(/-rank(\d+)$/)?.[1]);
  return ranks.some(Boolean)
    ? { noun: "rank", all: ranks.map(Number) }
    : { noun: "process", all: ranks.map((_, index) => index) };
}

// Gives the indices of the processes in a list such as "1-3, 8", or throws.
function parse(text) {
  const { noun, all } = numbers();
  const indices = new Set();
  for (const item of text.replace(/\s*-\s*/g, "-").match(/[^\s,]+/g) ?? []) {
    const [, first, last = first] = item.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (!first) throw new Error(`"${item}" is no number, and no range such as 1-3`);
    const found = [...all.keys()].filter((index) => all[index] >= first && all[index] <= last);
    if (!found.length) throw new Error(`the run has no ${noun} ${item}`);
    for (const index of found) indices.add(index);
  }
  indices.delete(Number(known.process.index));
  if (indices.size > MOST) throw new Error(`at most ${MOST} fit beside this ${noun}`);
  return [...indices];
}

export async function loadOthers(signal) {
  const { noun, all } = numbers();
  const epoch = BigInt(known.process.epoch);
  const load = async (index) => {
    const process = await get("process", { process: index }, signal);
    const shift = Number(BigInt(process.epoch) - epoch);
    return { ...process, index, shift, label: `${noun} ${all[index]}` };
  };
  return Promise.all(parse(state.beside ?? "").map(load));
}

// Asks for one window of the current process and of the others. The answer has the tracks of each
// other process in `others`, and its progress and extent cover them all.
export async function getWindow({ process, others, signal }, { start, end, columns }) {
  const ask = async (of, shift) => {
    const moved = (time, least) => (time == null ? null : Math.max(time - shift, least));
    const window = { process: of.index, start: moved(start, 0), end: moved(end, 1), columns };
    return unpack(await get("timeline", window, signal), of, shift);
  };
  const [answer, ...rest] = await Promise.all([
    ask(process, 0),
    ...others.map((other) => ask(other, other.shift)),
  ]);
  answer.others = rest.map(({ tracks }) => tracks);
  rest.forEach(({ read, rows, first, last }, i) => {
    answer.read += read;
    answer.rows += rows;
    if (!rows) return;
    answer.first = Math.min(answer.first, first + others[i].shift);
    answer.last = Math.max(answer.last, last + others[i].shift);
  });
  if (start == null) Object.assign(answer, { start: answer.first, end: answer.last });
  return answer;
}

// Gives the changes that make another process the current one, and put the current one beside it.
export function swapWith({ process, others }, other) {
  const { all } = numbers();
  const rest = [process, ...others].filter(({ index }) => index !== other.index);
  const beside = rest.map(({ index }) => all[index]).filter((number) => number >= 0);
  return { ...inProcess(other.index), beside: beside.sort((a, b) => a - b).join() };
}

export function showBeside() {
  input.hidden = known.run.processes.length < 2;
  input.placeholder = `Add ${numbers().noun === "rank" ? "ranks" : "processes"}: 1-3, 8`;
  if (document.activeElement !== input) input.value = state.beside ?? "";
}

input.onchange = () => go({ beside: input.value.trim() });

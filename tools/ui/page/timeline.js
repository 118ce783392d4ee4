// Zooming, panning and selecting in the timeline. Each movement is drawn at once from the data at
// hand, and then the server is asked for that window. Only one request is in flight, always for the
// latest window.

import { getWindow, loadOthers, swapWith } from "./beside.js";
import { themeColours } from "./colours.js";
import { byId, clamp, h, hideTip, latest, report, showTip, swatch } from "./dom.js";
import { bytes, count, duration, instant, percent } from "./format.js";
import { go, known, state } from "./state.js";
import {
  GUTTER,
  LAUNCH,
  MAP_HEIGHT,
  RANGE,
  currentFinding,
  laneOfSide,
  layOut,
  paintRuler,
  paintTracks,
  timeAt,
  trackOf,
  xOf,
} from "./timeline_paint.js";

const COLUMN = 2; // pixels that the server may merge
const NARROWEST = 100; // nanoseconds
const REDRAW_WHILE_READING = 400; // milliseconds

const [canvas, ruler] = [byId("tracks"), byId("ruler")];
const nextProcess = latest();
let scene = null;
let frame = 0;
let drag = null;

const columns = () => clamp(Math.round((canvas.clientWidth - GUTTER) / COLUMN), 1, 4096);
const span = () => scene.view.end - scene.view.start;
const isReady = () => scene?.whole && scene.process === known.process;

function bounds() {
  const { first, last } = scene.whole;
  const margin = Math.max((last - first) * 0.01, NARROWEST);
  return { start: Math.max(0, first - margin), end: last + margin };
}

function paint() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    if (!isReady() || canvas.clientWidth <= GUTTER) return;
    ruler.style.width = `${(scene.width = canvas.clientWidth)}px`;
    paintTracks(canvas, scene);
    paintRuler(ruler, scene, bounds());
  });
}

async function refine() {
  const own = scene;
  own.behind = true;
  if (own.fetching) return;
  own.fetching = true;
  try {
    while (own.behind && own.zoomed) {
      own.behind = false;
      const { start, end } = own.view;
      const answer = await getWindow(own, {
        start: Math.floor(start),
        end: Math.ceil(end),
        columns: columns(),
      });
      own.window = own.zoomed && isReady() ? answer : null;
      paint();
    }
  } finally {
    own.fetching = false;
  }
}

function setView(start, length) {
  const all = bounds();
  const width = clamp(length, NARROWEST, all.end - all.start);
  const from = clamp(start, all.start, all.end - width);
  scene.view = { start: from, end: from + width };
  scene.zoomed = width < all.end - all.start;
  if (!scene.zoomed) scene.window = null;
  Object.assign(canvas.dataset, scene.view);
  paint();
  refine().catch(report);
}

function zoom(factor, around = scene.view.start + span() / 2) {
  const length = Math.max(span() * factor, NARROWEST);
  setView(around - ((around - scene.view.start) * length) / span(), length);
}

const pan = (share) => setView(scene.view.start + share * span(), span());
const showAll = () => setView(0, Infinity);

const extent = (row) =>
  row.gpu_end == null
    ? [row.call_start, row.call_end ?? row.call_start]
    : [row.gpu_start, row.gpu_end];

export function zoomToSelection() {
  if (!isReady() || !scene.selection) return;
  const [start, end] = extent(scene.selection);
  const length = Math.max((end - start) * 12, 2000);
  if (start != null) setView((start + end - length) / 2, length);
}

// Shows all that is marked of the current finding. Until the trace has been read, the view may not
// be able to reach it, and readWhole() comes back here.
export function zoomToFinding() {
  const marks = currentFinding(scene)?.marks ?? [];
  scene.awaitsFinding = canvas.ariaBusy === "true";
  if (!isReady() || !marks.length || !scene.lanes.length) return;
  const start = Math.min(...marks.map((side) => side.start));
  const end = Math.max(...marks.map((side) => side.end));
  const length = Math.max((end - start) * (marks.length > 1 ? 2 : 6), 10_000);
  setView((start + end - length) / 2, length);
  const lanes = marks.map((side) => laneOfSide(scene, side));
  const top = Math.min(...lanes.map((lane) => lane.top));
  const bottom = Math.max(...lanes.map((lane) => lane.top + lane.height));
  canvas.parentNode.scrollTop = Math.min(top, (top + bottom - canvas.parentNode.clientHeight) / 2);
}

// Highlights a launch or an event and scrolls it into view. Null clears the highlight.
export function markSelection(row) {
  scene.selection = row;
  if (!isReady()) return;
  const seen = (start, end) =>
    start != null && (end ?? start) >= scene.view.start && start <= scene.view.end;
  if (row && extent(row)[0] != null && !seen(...extent(row)) && !scene.picked)
    setView(extent(row)[0] - span() / 2, span());
  scene.picked = false;
  paint();
}

function describeProgress({ read, rows, tracks }) {
  if (read < rows) return `reading the trace: ${percent(read / rows)}`;
  if (scene.problem) return scene.problem;
  if (known.process.running) return "the process is still running";
  if (!tracks.length) return "nothing was recorded";
  return tracks.some(({ kind }) => kind === "stream") ? "" : "this trace has no GPU times";
}

// With `isAgain`, the old picture stays until the new one is complete.
async function readWhole(own, isAgain) {
  for (let drawn = -Infinity, done = false; ; ) {
    const wanted = done || (!isAgain && performance.now() - drawn > REDRAW_WHILE_READING);
    const answer = await getWindow(own, { columns: wanted ? columns() : 0 });
    if (own !== scene || own.process !== known.process) return;
    done = answer.read === answer.rows;
    if (!wanted) continue;
    byId("timeline-status").textContent = describeProgress(answer);
    drawn = performance.now();
    own.whole = answer;
    own.lanes = layOut(own);
    const last = own.lanes.at(-1);
    canvas.style.height = `${Math.max(last ? last.top + last.height + 4 : 0, 60)}px`;
    if (own.zoomed) setView(own.view.start, span());
    else showAll();
    canvas.ariaBusy = String(!done);
    if (done && own.awaitsFinding) zoomToFinding();
    if (done) return;
  }
}

async function readScene(own, isAgain) {
  try {
    const others = await loadOthers(own.signal).catch((error) => {
      own.problem = `Only this process is shown: ${error.message}`;
      return [];
    });
    // Lanes refer to the others by their places, so one that started late waits for a new scene.
    if (!isAgain || others.length === own.others.length) own.others = others;
    await readWhole(own, isAgain);
  } catch (error) {
    if (error.name !== "AbortError") byId("timeline-status").textContent = error.message;
  }
}

export const rereadTimeline = () => isReady() && readScene(scene, true);

// Gives the part of the old scene that was in view, on the clock of the current process.
function keptView() {
  if (!scene?.zoomed || !(scene.beside || state.beside)) return {};
  const shift = Number(BigInt(scene.process.epoch) - BigInt(known.process.epoch));
  return { zoomed: true, view: { start: scene.view.start + shift, end: scene.view.end + shift } };
}

export function showTimeline() {
  const isSameProcess = scene?.process === known.process;
  if (isSameProcess && scene.beside === state.beside) return paint();
  scene = {
    ...keptView(),
    selection: isSameProcess ? scene.selection : null,
    process: known.process,
    beside: state.beside,
    signal: nextProcess(),
    findings: known.process.checked?.findings ?? [],
    awaitsFinding: Boolean(state.finding),
    colours: themeColours(),
    width: canvas.clientWidth,
  };
  canvas.ariaBusy = "true";
  canvas.width = ruler.width = 0;
  readScene(scene, false);
}

// Handles a key press, and returns whether it was one of the timeline's keys.
export function timelineKey({ key, target }) {
  const synonyms = {
    "+": "w",
    "=": "w",
    "-": "s",
    ...(target === canvas && { ArrowLeft: "a", ArrowRight: "d", ArrowUp: "w", ArrowDown: "s" }),
  };
  const action = {
    w: () => zoom(1 / 1.5),
    s: () => zoom(1.5),
    a: () => pan(-0.15),
    d: () => pan(0.15),
    0: showAll,
    f: zoomToSelection,
  }[synonyms[key] ?? key.toLowerCase()];
  if (action && isReady()) action();
  return Boolean(action);
}

// Finds the span under the pointer, or one within a few pixels of it.
function hit({ offsetX: x, offsetY: y }) {
  const lane = scene.lanes.find(({ top, height }) => y >= top && y < top + height);
  // The latest window may have been fetched before a movement, and then may not cover this time.
  const time = timeAt(scene, x);
  const answer =
    scene.window?.start <= time && time <= scene.window.end ? scene.window : scene.whole;
  const spans = (x >= GUTTER && lane && trackOf(answer, lane)?.spans) || null;
  if (spans && lane.kind === "memory") {
    const before = spans.findLast(({ start }) => xOf(scene, start) <= x);
    return {
      inUse: before
        ? xOf(scene, before.end) + 1 >= x
          ? before.longest
          : before.busy
        : answer.in_use,
    };
  }
  const distance = ({ start, end }) => Math.max(xOf(scene, start) - x, x - xOf(scene, end), 0);
  return spans?.filter((each) => distance(each) < 4).sort((a, b) => distance(a) - distance(b))[0];
}

// Finds the side or the number of a finding that is under the pointer. Of sides that overlap, it
// takes the nearest.
function hitFinding({ offsetX: x, offsetY: y }) {
  const distance = (target) => Math.abs(x - target.x);
  return scene.targets
    ?.filter((target) => x >= GUTTER && distance(target) <= target.width / 2 + 1)
    .filter((target) => Math.abs(y - target.y) <= target.height / 2 + 1)
    .reverse()
    .sort((a, b) => distance(a) - distance(b))[0];
}

function hoverFinding(event, { finding, side }) {
  canvas.style.cursor = "pointer";
  showTip(
    event,
    side && h("strong.name", swatch(side.colour), h("span.clip", side.name), side.detail),
    side && !side.isTimed && h("span.muted", "It has no GPU times, so it is marked at its call"),
    h("span", `${finding.title}, ${finding.certainty}: ${finding.text}`),
  );
}

function hover(event) {
  const target = hitFinding(event);
  if (target) return hoverFinding(event, target);
  const found = hit(event);
  canvas.style.cursor = found?.name && found.table !== RANGE ? "pointer" : "";
  if (!found) return hideTip();
  if (!found.name) return showTip(event, `${bytes(found.inUse)} in use`);
  const length = found.end - found.start;
  const detail =
    found.count === 1
      ? `${duration(length)}, at ${instant(found.start)}`
      : `${duration(found.longest)}: the longest of ${count(found.count)} in ${duration(length)}, ${percent(Math.min(found.busy / (length || 1), 1))} busy`;
  showTip(
    event,
    h("strong.name", swatch(found.colour), h("span.clip", found.name)),
    h("span.muted", detail),
  );
}

function pick(event) {
  const target = hitFinding(event);
  if (target) {
    scene.picked = Boolean(target.side?.selection);
    return go({ finding: target.finding.index, ...target.side?.selection });
  }
  const found = hit(event);
  if (!found?.name || found.table === RANGE) return;
  scene.picked = true;
  go({
    ...(found.process.index !== scene.process.index && swapWith(scene, found.process)),
    launch: found.table === LAUNCH ? found.row : null,
    event: found.table === LAUNCH ? null : found.row,
  });
}

canvas.onpointerdown = (event) => {
  if (!isReady() || event.button || event.offsetX < GUTTER) return;
  canvas.setPointerCapture(event.pointerId);
  drag = {
    x: event.clientX,
    y: event.clientY,
    time: timeAt(scene, event.offsetX),
    scrolled: canvas.parentNode.scrollTop,
    measures: event.shiftKey,
  };
};
canvas.onpointermove = (event) => {
  if (!isReady()) return;
  if (!drag) return hover(event);
  drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 3;
  if (!drag.moved) return;
  const time = timeAt(scene, event.offsetX);
  if (drag.measures) {
    scene.measure = { start: Math.min(time, drag.time), end: Math.max(time, drag.time) };
    showTip(
      event,
      h("strong", duration(scene.measure.end - scene.measure.start)),
      h("span.muted", "Let go to zoom to it"),
    );
    return paint();
  }
  hideTip();
  canvas.parentNode.scrollTop = drag.scrolled - (event.clientY - drag.y);
  setView(scene.view.start + drag.time - time, span());
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (drag && !drag.moved && event.type === "pointerup") pick(event);
  if (scene?.measure) {
    setView(scene.measure.start, scene.measure.end - scene.measure.start);
    scene.measure = null;
    hideTip();
  }
  drag = null;
};
canvas.onpointerleave = hideTip;
canvas.ondblclick = (event) => {
  if (isReady() && hitFinding(event)) return zoomToFinding();
  const found = isReady() && hit(event);
  if (found?.name)
    setView(found.start - (found.end - found.start) / 4, (found.end - found.start) * 1.5);
};

// Over the track names, the wheel scrolls through the tracks and does not zoom.
function onWheel(event) {
  if (!isReady() || event.offsetX < GUTTER) return;
  event.preventDefault();
  hideTip();
  const [x, y] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
  if (event.shiftKey || Math.abs(x) > Math.abs(y)) pan((x || y) / scene.width);
  else zoom(Math.exp(y * (event.ctrlKey ? 0.01 : 0.003)), timeAt(scene, event.offsetX));
}
for (const element of [canvas, ruler])
  element.addEventListener("wheel", onWheel, { passive: false });

ruler.onpointerdown = ruler.onpointermove = (event) => {
  if (event.type === "pointerdown" && event.offsetY <= MAP_HEIGHT && event.offsetX >= GUTTER)
    ruler.setPointerCapture(event.pointerId);
  if (!isReady() || !ruler.hasPointerCapture(event.pointerId)) return;
  const length = scene.zoomed ? span() : span() / 10;
  setView(timeAt({ ...scene, view: bounds() }, event.offsetX) - length / 2, length);
};

byId("zoom-in").onclick = () => isReady() && zoom(1 / 3);
byId("zoom-out").onclick = () => isReady() && zoom(3);
byId("zoom-all").onclick = () => isReady() && showAll();
new ResizeObserver(paint).observe(canvas.parentNode);
addEventListener("themechange", () => {
  if (scene) scene.colours = themeColours();
  paint();
});

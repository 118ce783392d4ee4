// Drawing the timeline. A scene has the `view` (start and end, in nanoseconds), the `width` of the
// canvases, the `lanes`, the server's answers for the `whole` run and for the latest `window`, the
// `selection`, the `measure` that is being dragged, the `findings` of --check, the `others` of
// beside.js, and the theme's `colours`.
// Painting leaves in it the `targets`: where the findings were drawn.

import { eventColour, kernelColour, rangeColour } from "./colours.js";
import { clamp, context } from "./dom.js";
import { bytes, duration, instant, words } from "./format.js";
import { kernelOf, state } from "./state.js";

export const GUTTER = 132;
export const MAP_HEIGHT = 22;
export const [LAUNCH, EVENT, RANGE] = [0, 1, 2];

const NUMBERS_PER_SPAN = 8;
const INK = "#10151c"; // text on spans, whose colours are the same in both themes
const MARK_WIDTH = 10; // the least, so that a side can be seen and clicked at any zoom
const TAG_HEIGHT = 16;
const HEIGHTS = { stream: 28, thread: 22, ranges: 18, memory: 36 };

export const xOf = ({ view, width }, time) =>
  GUTTER + ((time - view.start) / (view.end - view.start)) * (width - GUTTER);
export const timeAt = ({ view, width }, x) =>
  view.start + ((x - GUTTER) / (width - GUTTER)) * (view.end - view.start);

// Converts each track's flat array in a response into span objects, with their names and colours.
// `shift` is added to their times.
export function unpack(answer, process, shift) {
  for (const track of answer.tracks) {
    const flat = track.spans;
    track.spans = Array.from({ length: flat.length / NUMBERS_PER_SPAN }, (_, i) => {
      const [start, end, busy, longest, count, table, what, row] = flat.slice(
        i * NUMBERS_PER_SPAN,
        (i + 1) * NUMBERS_PER_SPAN,
      );
      const name =
        table === LAUNCH
          ? kernelOf(process, what).label
          : table === EVENT
            ? process.kinds[what]
            : (track.labels[i] ?? "range");
      const colour = [kernelColour, eventColour, rangeColour][table](name);
      return {
        start: start + shift,
        end: end + shift,
        busy,
        longest,
        count,
        table,
        row,
        process,
        colour,
        name: table === EVENT ? words(name) : name,
      };
    });
  }
  return answer;
}

function labelOf({ kind, number, part }, severalDevices) {
  if (kind === "memory") return "Device memory";
  if (number < 0) return `Other ${kind === "ranges" ? kind : `${kind}s`}`;
  if (kind === "ranges") return part ? "" : "NVTX";
  if (kind === "thread") return `Thread ${number}`;
  return severalDevices ? `GPU ${part} stream ${number}` : `Stream ${number}`;
}

function findLane(lanes, kind, number, part) {
  const ofKind = lanes.filter((lane) => lane.kind === kind && lane.other == null);
  return (
    ofKind.find((lane) => lane.number === number && lane.part === part) ??
    ofKind.find((lane) => lane.number < 0)
  );
}

// A side with no stream is the making or freeing of memory.
export const laneOfSide = ({ lanes }, { stream, device }) =>
  (stream ? findLane(lanes, "stream", stream, device) : findLane(lanes, "memory")) ?? lanes[0];

// A lane of another process has that process's place among the scene's `others`.
export const trackOf = (answer, { other, index }) =>
  (other == null ? answer.tracks : answer.others[other])[index];

function lanesOfOther(tracks, other, name) {
  const lanes = tracks
    .map(({ kind, number, part }, index) => ({ kind, number, part, index, other }))
    .filter(({ kind }) => kind === "stream")
    .sort((a, b) => a.part - b.part || a.number - b.number);
  for (const lane of lanes) lane.label = `${name}: ${labelOf(lane, false).toLowerCase()}`;
  const empty = { kind: "thread", index: Infinity, other, label: `${name}: no times` };
  return lanes.length ? lanes : [empty];
}

// Orders the tracks: GPU streams first, then those of other processes, then memory, then each thread
// with its NVTX ranges under it. A stream with no GPU times has no track, and gets an empty lane if
// a finding is marked on it.
export function layOut({ whole, findings, others }) {
  const answered = whole.tracks;
  const tracks = [...answered];
  for (const { stream, device } of findings.flatMap(({ marks }) => marks))
    if (stream && !findLane(tracks, "stream", stream, device))
      tracks.push({ kind: "stream", number: stream, part: device });
  const severalDevices =
    new Set(tracks.filter((t) => t.kind === "stream" && t.number >= 0).map((t) => t.part)).size > 1;
  const order = ({ kind, number, part }) =>
    kind === "stream"
      ? [0, +(number < 0), part, number]
      : kind === "memory"
        ? [1, 0, 0, 0]
        : [2, +(number < 0), number, kind === "thread" ? -1 : part];
  const lanes = tracks.map((track, index) => ({
    index: index < answered.length ? index : Infinity,
    kind: track.kind,
    number: track.number,
    part: track.part,
  }));
  lanes.sort(
    (a, b) =>
      order(a)
        .map((key, i) => key - order(b)[i])
        .find(Boolean) ?? 0,
  );
  for (const lane of lanes) lane.label = labelOf(lane, severalDevices);
  lanes.splice(
    lanes.findLastIndex(({ kind }) => kind === "stream") + 1,
    0,
    ...others.flatMap(({ label }, i) => lanesOfOther(whole.others[i], i, label)),
  );
  let top = 0;
  for (const lane of lanes) {
    Object.assign(lane, { top, height: HEIGHTS[lane.kind] });
    top += lane.height;
  }
  return lanes;
}

function ticks({ view, width }) {
  const least = ((view.end - view.start) * 120) / (width - GUTTER);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(1, power * [1, 2, 5, 10].find((n) => n * power >= least));
  const first = Math.ceil(view.start / step);
  return {
    step,
    times: Array.from(
      { length: Math.floor(view.end / step) - first + 1 },
      (_, i) => (first + i) * step,
    ),
  };
}

// A span that merges many rows is drawn as high as the fraction of its time that they fill.
function paintSpans(pen, scene, lane, spans) {
  const [top, height] = [lane.top + 2, lane.height - (lane.kind === "ranges" ? 2 : 4)];
  let coated = 0;
  for (const span of spans) {
    const left = Math.max(xOf(scene, span.start), GUTTER - 1);
    const right = Math.min(xOf(scene, span.end), scene.width + 1);
    if (right < GUTTER || left > scene.width) continue;
    const share = span.count === 1 ? 1 : clamp(span.busy / (span.end - span.start || 1), 0.08, 1);
    // Spans are rounded to whole pixels, or thin ones would fade. A gap separates neighbours of the
    // same colour.
    const x = Math.round(left);
    const width =
      span.count > 1
        ? Math.round(right) - x || 1
        : Math.max(Math.round(right) - x - (right - left > 4), 2);
    pen.fillStyle = span.colour;
    if (share < 0.97) {
      // Overlapping parts are painted once, because two translucent layers would make stripes.
      const from = Math.max(x, coated);
      coated = Math.max(x + width, coated);
      pen.globalAlpha = 0.25;
      pen.fillRect(from, top, coated - from, height);
      pen.globalAlpha = 1;
    }
    pen.fillRect(x, top + height * (1 - share), width, height * share);
    const letters = Math.floor((width - 8) / 6.4);
    if (letters < 3 || span.longest < 0.8 * (span.end - span.start)) continue;
    pen.fillStyle = INK;
    pen.fillText(
      span.name.length > letters ? `${span.name.slice(0, letters - 1)}…` : span.name,
      x + 4,
      top + height / 2 + 0.5,
      width - 6,
    );
  }
}

function paintMemory(pen, scene, lane, answer) {
  const floor = lane.top + lane.height - 1;
  const yOf = (size) => floor - (size / (scene.whole.peak || 1)) * (lane.height - 5);
  const onScreen = (time) => clamp(xOf(scene, time), GUTTER - 2, scene.width + 2);
  const path = new Path2D();
  let level = answer.in_use;
  path.moveTo(onScreen(answer.start), yOf(level));
  for (const span of answer.tracks[lane.index].spans) {
    path.lineTo(onScreen(span.start), yOf(level));
    path.lineTo(onScreen(span.start), yOf(span.longest));
    path.lineTo(onScreen(span.end), yOf(span.longest));
    path.lineTo(onScreen(span.end), yOf((level = span.busy)));
  }
  if (answer.read === answer.rows) path.lineTo(onScreen(answer.end), yOf(level));
  pen.strokeStyle = pen.fillStyle = scene.colours.accent;
  pen.stroke(path);
  path.lineTo(
    onScreen(
      answer.read === answer.rows ? answer.end : (answer.tracks[lane.index].spans.at(-1)?.end ?? 0),
    ),
    floor,
  );
  path.lineTo(onScreen(answer.start), floor);
  pen.globalAlpha = 0.18;
  pen.fill(path);
  pen.globalAlpha = 1;
}

function paintAnswer(pen, scene, answer, from, to) {
  const [left, right] = [from, to].map((time) => clamp(xOf(scene, time), GUTTER, scene.width));
  if (right - left < 0.5) return;
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, right - left + 1, pen.canvas.height);
  pen.clip();
  for (const lane of scene.lanes.filter((each) => trackOf(answer, each))) {
    if (lane.kind === "memory") paintMemory(pen, scene, lane, answer);
    else paintSpans(pen, scene, lane, trackOf(answer, lane).spans);
  }
  pen.restore();
}

// Outlines the selected call and its work on the GPU, and joins them with a line.
function paintSelection(pen, scene) {
  const row = scene.selection;
  const find = (...track) => findLane(scene.lanes, ...track);
  const box = (lane, start, end) => {
    if (!lane || start == null) return null;
    const [left, right] = [start, end ?? start].map((time) =>
      clamp(xOf(scene, time), -scene.width, 2 * scene.width),
    );
    pen.strokeRect(left - 1, lane.top + 1, Math.max(right - left, 1) + 2, lane.height - 2);
    return { left, right, lane };
  };
  pen.save();
  pen.beginPath();
  pen.rect(GUTTER, 0, scene.width, pen.canvas.height);
  pen.clip();
  pen.strokeStyle = scene.colours.text;
  pen.lineWidth = 2;
  const call = box(find("thread", row.thread, 0), row.call_start, row.call_end);
  const work = box(find("stream", row.stream, row.device), row.gpu_start, row.gpu_end);
  if (call && work) {
    const [from, to] = [call.lane.top + 1, work.lane.top + work.lane.height - 1];
    pen.lineWidth = 1.25;
    pen.beginPath();
    pen.moveTo(call.left, from);
    pen.bezierCurveTo(call.left, (from + to) / 2, work.left, (from + to) / 2, work.left, to);
    pen.stroke();
  }
  pen.restore();
}

export const currentFinding = ({ findings }) => findings[Number(state.finding)];

const toneOf = ({ colours }, { certainty }) =>
  certainty === "proven" ? colours.bad : colours.change;

function boxOfSide(scene, side) {
  const lane = laneOfSide(scene, side);
  const [from, to] = [side.start, side.end].map((time) =>
    clamp(xOf(scene, time), -100 * scene.width, 100 * scene.width),
  );
  const [x, y] = [(from + to) / 2, lane.top + lane.height / 2];
  const [width, height] = side.isTimed
    ? [Math.max(to - from + 6, MARK_WIDTH), lane.height - 1]
    : [14, 14];
  return { side, x, y, width, height, left: x - width / 2, right: x + width / 2 };
}

// The margin in the background's colour keeps a line clear of the spans that it crosses.
function strokeWithMargin(pen, scene, path, width) {
  pen.save();
  pen.strokeStyle = scene.colours.panel;
  pen.lineWidth = width + 2;
  pen.stroke(path);
  pen.restore();
  pen.lineWidth = width;
  pen.stroke(path);
}

// A side with no GPU times is a diamond at the moment of its call.
function paintSide(pen, scene, { side, x, y, left, right, width, height }, lineWidth) {
  const path = new Path2D();
  if (side.isTimed) path.roundRect(left, y - height / 2, width, height, 4);
  else {
    path.moveTo(left, y);
    path.lineTo(x, y - height / 2);
    path.lineTo(right, y);
    path.lineTo(x, y + height / 2);
    path.closePath();
    pen.fillStyle = side.colour;
    pen.fill(path);
  }
  strokeWithMargin(pen, scene, path, lineWidth);
}

// Joins the facing ends of two boxes, or their facing edges if one is above the other. Gives the
// middle of the line.
function paintJoin(pen, scene, a, b, lineWidth) {
  const path = new Path2D();
  const [x, y] = [(a.right + b.left) / 2, (a.y + b.y) / 2];
  if (a.right < b.left) {
    path.moveTo(a.right, a.y);
    path.bezierCurveTo(x, a.y, x, b.y, b.left, b.y);
  } else if (a.y !== b.y) {
    const down = Math.sign(b.y - a.y);
    path.moveTo(x, a.y + (down * a.height) / 2);
    path.lineTo(x, b.y - (down * b.height) / 2);
  }
  strokeWithMargin(pen, scene, path, lineWidth);
  return { x, y };
}

// Paints a label that begins at x, is centred on it or ends at it, for a `shift` of 0, 0.5 or 1.
function paintTag(pen, text, { x, y, shift }, background, ink) {
  const width = Math.max(pen.measureText(text).width + 10, TAG_HEIGHT);
  const left = x - shift * width;
  pen.fillStyle = background;
  pen.beginPath();
  pen.roundRect(left, y - TAG_HEIGHT / 2, width, TAG_HEIGHT, TAG_HEIGHT / 2);
  pen.fill();
  pen.fillStyle = ink;
  pen.fillText(text, left + width / 2, y + 0.5);
  return { x: left + width / 2, y, width, height: TAG_HEIGHT };
}

function paintFinding(pen, scene, finding, isCurrent) {
  const boxes = finding.marks.map((side) => boxOfSide(scene, side)).sort((a, b) => a.x - b.x);
  const right = Math.max(...boxes.map((box) => box.right));
  if (right < GUTTER || boxes.every(({ left }) => left > scene.width)) return;
  const [first, second] = boxes;
  const [tone, lineWidth] = [toneOf(scene, finding), isCurrent ? 2.5 : 1.5];
  pen.strokeStyle = tone;
  const middle = second && paintJoin(pen, scene, first, second, lineWidth);
  for (const box of boxes) paintSide(pen, scene, box, lineWidth);

  // The finding's number goes on the line if there is room for it, and otherwise beside the sides.
  const text = `${isCurrent ? `${finding.title} ` : ""}${finding.index + 1}`;
  const room = pen.measureText(text).width + 14;
  let place = { x: right + 4, y: boxes.at(-1).y, shift: 0 };
  if (second && second.left - first.right > room) place = { ...middle, shift: 0.5 };
  else if (right + room > scene.width) place = { x: first.left - 4, y: first.y, shift: 1 };
  const tag = paintTag(pen, text, place, tone, scene.colours.panel);
  scene.targets.push({ ...tag, finding }, ...boxes.map((box) => ({ ...box, finding })));
  if (!isCurrent) return;
  for (const box of boxes) {
    const { name, verb } = box.side;
    const short = name.length > 24 ? `${name.slice(0, 23)}…` : name;
    const beside =
      box === first
        ? { x: Math.min(box.left, tag.x - tag.width / 2) - 4, y: box.y, shift: 1 }
        : { x: Math.max(box.right, tag.x + tag.width / 2) + 4, y: box.y, shift: 0 };
    paintTag(pen, verb ? `${short} ${verb}` : short, beside, scene.colours.panel, tone);
  }
}

// The current finding is painted last, so that it lies over the others.
function paintFindings(pen, scene) {
  const current = currentFinding(scene);
  pen.save();
  pen.beginPath();
  pen.rect(GUTTER, 0, scene.width, pen.canvas.height);
  pen.clip();
  pen.font = `600 ${pen.font}`;
  pen.textAlign = "center";
  for (const finding of scene.findings)
    if (finding !== current) paintFinding(pen, scene, finding, false);
  if (current) paintFinding(pen, scene, current, true);
  pen.restore();
}

function paintMeasure(pen, scene, height) {
  const [left, right] = [scene.measure.start, scene.measure.end].map((time) =>
    Math.max(xOf(scene, time), GUTTER),
  );
  pen.fillStyle = scene.colours.accent;
  pen.globalAlpha = 0.2;
  pen.fillRect(left, 0, right - left, height);
  pen.globalAlpha = 1;
}

export function paintTracks(canvas, scene) {
  const pen = context(canvas);
  const { colours, view, whole, window: latest } = scene;
  pen.fillStyle = colours.line;
  for (const time of ticks(scene).times)
    pen.fillRect(Math.round(xOf(scene, time)), 0, 1, canvas.clientHeight);
  for (const lane of scene.lanes) {
    pen.fillStyle = colours.line;
    if (lane.kind !== "ranges") pen.fillRect(0, lane.top, scene.width, 1);
    pen.fillStyle = lane.kind === "stream" ? colours.text : colours.muted;
    const middle = lane.top + lane.height / 2 + 1;
    pen.fillText(
      lane.label,
      lane.kind === "ranges" ? 22 : 12,
      middle - (lane.kind === "memory" ? 7 : 0),
      GUTTER - 18,
    );
    if (lane.kind === "memory") pen.fillText(`peak ${bytes(whole.peak)}`, 12, middle + 7);
  }
  // Until the server has answered for a new window, the coarse overview of the run fills in at the
  // sides.
  if (latest) {
    paintAnswer(pen, scene, whole, view.start, latest.start);
    paintAnswer(pen, scene, whole, latest.end, view.end);
    paintAnswer(pen, scene, latest, latest.start, latest.end);
  } else paintAnswer(pen, scene, whole, view.start, view.end);
  scene.targets = [];
  if (scene.findings.length && scene.lanes.length) paintFindings(pen, scene);
  if (scene.selection) paintSelection(pen, scene);
  if (scene.measure) paintMeasure(pen, scene, canvas.clientHeight);
}

// Paints an overview of the whole run with the visible part marked, and the time axis under it.
export function paintRuler(canvas, scene, bounds) {
  const pen = context(canvas);
  const { colours, view } = scene;
  const map = { ...scene, view: bounds };
  pen.fillStyle = colours.sunken;
  pen.fillRect(GUTTER, 0, scene.width, MAP_HEIGHT);
  for (const track of scene.whole.tracks.filter(({ kind }) => kind === "stream")) {
    pen.fillStyle = colours.before;
    for (const { start, end, busy } of track.spans) {
      const height = (MAP_HEIGHT - 6) * clamp(busy / (end - start || 1), 0.15, 1);
      pen.fillRect(
        Math.floor(xOf(map, start)),
        MAP_HEIGHT - 2 - height,
        Math.ceil(xOf(map, end) - xOf(map, start)) + 1,
        height,
      );
    }
  }
  for (const finding of scene.findings) {
    pen.fillStyle = toneOf(scene, finding);
    for (const { start } of finding.marks)
      pen.fillRect(Math.max(Math.round(xOf(map, start)) - 1, GUTTER), 0, 2, MAP_HEIGHT);
  }
  const [left, width] = [
    xOf(map, view.start),
    Math.max(xOf(map, view.end) - xOf(map, view.start), 3),
  ];
  pen.strokeStyle = pen.fillStyle = colours.accent;
  pen.strokeRect(left + 0.5, 0.5, width - 1, MAP_HEIGHT - 1);
  pen.globalAlpha = 0.14;
  pen.fillRect(left, 0, width, MAP_HEIGHT);
  pen.globalAlpha = 1;

  const { step, times } = ticks(scene);
  const middle = (MAP_HEIGHT + canvas.clientHeight) / 2 + 1;
  pen.fillStyle = colours.muted;
  pen.fillText("Whole run", 12, MAP_HEIGHT / 2 + 1);
  pen.fillText(`${duration(view.end - view.start)} in view`, 12, middle);
  for (const time of times) {
    pen.fillRect(Math.round(xOf(scene, time)), canvas.clientHeight - 8, 1, 8);
    const [label, x] = [instant(time, step, view.end), xOf(scene, time) + 5];
    if (x + pen.measureText(label).width < scene.width) pen.fillText(label, x, middle);
  }
}

// The list of what --check found in the current process, and the lines about it in the summary.

import { get } from "./api.js";
import { eventColour, kernelColour } from "./colours.js";
import { byId, fill, h, notice, swatch } from "./dom.js";
import { count, plural } from "./format.js";
import { go, inProcess, known, state } from "./state.js";
import { zoomToFinding } from "./timeline.js";
import { describeThread, place, scope } from "./where.js";

const KINDS = {
  race: "Race",
  overrun: "Overrun",
  "use-after-free": "Use after free",
  uninitialised: "Uninitialised read",
};
const VERBS = { read: "reads", write: "writes", atomic: "updates atomically" };

let listed; // the process whose findings are in the list
let current; // the index of the finding that the list has scrolled to

// Joins a side to its place in the trace. One with no GPU times has only the moment of its call,
// and `start` is null if even that is unknown.
function placeSide(side, found) {
  const { launch = null, event = null, stream, device, time, gpu_start, gpu_end } = found;
  const isTimed = gpu_start != null && gpu_end != null;
  const operation = side.operation === "alloc" ? "allocation" : side.operation;
  const after = side.after_launch ? `after #${side.after_launch}` : "before the first launch";
  const kind = ["upload", "download"].includes(operation) ? "copy" : side.operation;
  return {
    ...side,
    stream,
    device,
    isTimed,
    start: isTimed ? gpu_start : time,
    end: isTimed ? gpu_end : time,
    selection: (launch ?? event) != null ? { launch, event } : null,
    name: side.label ?? operation,
    detail: operation === "launch" ? `#${side.id}` : after,
    verb: VERBS[side.access],
    colour: operation === "launch" ? kernelColour(side.label) : eventColour(kind),
  };
}

// A finding's `marks` are the sides that the timeline draws: both of a race, and otherwise the one
// that made the access.
function prepare({ places, ...finding }, index) {
  const sides = finding.sides.map((side, i) => placeSide(side, places[i]));
  const marks = sides.slice(finding.kind === "race" ? 0 : -1).filter(({ start }) => start != null);
  return { ...finding, index, sides, marks, title: KINDS[finding.kind] };
}

// Gives the check of a process with its findings, or null if it was not checked.
export async function loadFindings(process, signal) {
  if (!known.checks.some((each) => String(each.process) === process)) return null;
  try {
    const answer = await get("findings", { process }, signal);
    return { ...answer, findings: answer.findings.map(prepare) };
  } catch (error) {
    if (signal.aborted) throw error;
    return { failure: error.message, findings: [] };
  }
}

function describeSide(finding, side) {
  const { where, graph_node } = side;
  const name = [swatch(side.colour), h("span.clip", side.name), h("span.muted", side.detail)];
  const onclick = () => go({ finding: finding.index, ...side.selection });
  const track = [graph_node && `graph node ${graph_node}`, side.stream && `stream ${side.stream}`];
  return h(
    "li.side",
    h(
      "div.line",
      side.selection
        ? h("button.link.name", { onclick, title: "Select it" }, name)
        : h("span.name", { title: "The trace has no row for it" }, name),
      h("span.muted.clip.grow.number", track.filter(Boolean).join(", ")),
    ),
    side.verb && h("p", h("strong", side.verb), " ", side.element),
    where.file && h("p.mono.muted", place(where)),
    scope(where) !== "" && h("p.mono.muted", scope(where)),
    describeThread(side),
  );
}

function describeFinding(finding) {
  const onclick = () => {
    go({ finding: finding.index });
    zoomToFinding();
  };
  return h(
    `li.finding.${finding.certainty === "proven" ? "bad" : "warn"}`,
    h(
      "div.line",
      h("span.badge", finding.index + 1),
      h("h2.clip", finding.title),
      h("span.chip", finding.certainty),
      h("span.muted.clip.grow", finding.count > 1 && `${count(finding.count)} times`),
      finding.marks.length > 0 &&
        h("button.zoom", { onclick, title: "Zoom the timeline to it" }, "Zoom to"),
    ),
    h("p", finding.text),
    h(
      "ol.sides",
      finding.sides.map((side) => describeSide(finding, side)),
    ),
    finding.evidence && h("p", finding.evidence),
    finding.remedy && h("p.remedy", finding.remedy),
    h(
      "details",
      h("summary", "The line that suppresses it, in ktrace.suppress"),
      h("p.log.mono", finding.suppression),
    ),
  );
}

function verdict(findings, { incomplete, suppressed, unchecked }) {
  const text = [
    findings ? plural(findings, "finding") : "no findings",
    suppressed && `${count(suppressed)} suppressed`,
    incomplete ? "incomplete" : unchecked.length && "partly unchecked",
  ];
  return text.filter(Boolean).join(", ");
}

function describeCheck({ check, findings, failure, suppressions_problem: problem }) {
  if (!check) return h("div.padded", notice("bad", failure ?? "The result of the check is gone."));
  const { checks, launches, incomplete, suppressed, unchecked } = check;
  return [
    h(
      "div.padded.stack",
      checks.length > 0 &&
        h("p.muted", `Checked ${plural(launches, "launch", "launches")}: ${checks.join(", ")}.`),
      incomplete && notice("warn", `The check is incomplete: ${incomplete}`),
      problem && notice("warn", `Nothing is suppressed: ${problem}`),
      suppressed > 0 &&
        notice("plain", `ktrace.suppress hides ${plural(suppressed, "finding")}.`),
      !findings.length &&
        !incomplete &&
        notice(
          suppressed || unchecked.length ? "plain" : "good",
          suppressed ? "--check found nothing else" : "--check found nothing",
          unchecked.length > 0 && " in what it could check",
          ". It sees neither the CPU's accesses nor races inside one launch.",
        ),
    ),
    h("ol", findings.map(describeFinding)),
    unchecked.length > 0 &&
      h(
        "div.padded.stack.unchecked",
        h("h3", "Unchecked"),
        unchecked.map((text) => notice("warn", text)),
      ),
  ];
}

export function showFindings() {
  const { checked } = known.process;
  byId("findings").hidden = !checked;
  byId("launches").classList.toggle("checked", Boolean(checked));
  if (!checked) return;
  if (listed !== known.process) {
    [listed, current] = [known.process, undefined];
    byId("check-status").textContent = checked.check
      ? verdict(checked.findings.length, checked.check)
      : "";
    fill(byId("finding-list"), describeCheck(checked));
  }
  if (current === state.finding) return;
  current = state.finding;
  byId("finding-list")
    .querySelectorAll(".finding")
    .forEach((item, index) => {
      item.ariaCurrent = String(index) === current ? "true" : null;
      if (item.ariaCurrent) item.scrollIntoView({ block: "nearest" });
    });
}

// Gives a line for each checked process, which leads to its findings.
export const checkNotices = () =>
  known.checks.map(({ process, count: findings, check }) => {
    const onclick = () => {
      const isOther = String(process) !== (state.process ?? "0");
      go({ view: "launches", ...(isOther && inProcess(process)) });
    };
    const { processes } = known.run;
    const isClear = !check.incomplete && !check.unchecked.length;
    return notice(
      findings ? "bad" : isClear ? "good" : "warn",
      h(
        "span.grow",
        h("code", "--check"),
        `${processes.length > 1 ? ` of ${processes[process]}` : ""}: ${verdict(findings, check)}`,
      ),
      h("button.show-findings", { onclick }, "Show"),
    );
  });

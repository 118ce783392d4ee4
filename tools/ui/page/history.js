// Runs `ktrace history` for an element of a recorded launch, and shows what wrote it.

import { perform, seconds } from "./action.js";
import { kernelColour } from "./colours.js";
import { fill, h, latest, notice, swatch, table } from "./dom.js";
import { count } from "./format.js";
import { openLaunch } from "./state.js";
import { describeThread, place, scope } from "./where.js";

const WRITES_AT_FIRST = 200;

// JSON has lost the point of a whole float, which the table of values shows.
function value(number, type) {
  const text = Object.is(number, -0) ? "-0" : String(number);
  if (/NaN|Infinity/.test(text)) return h("span.mono.not-finite", text);
  return h("span.mono", /^-?\d+$/.test(text) && !/^[iu]/.test(type) ? `${text}.0` : text);
}

const launchLink = ({ id }) => h("button.link", { onclick: () => openLaunch(id) }, `launch ${id}`);

const kernel = ({ label, signature }) =>
  h("p.name", swatch(kernelColour(label)), h("span.clip", { title: signature }, label));

function origin({ launch, source, source_is_proven }) {
  if (!launch) return `copied from ${source}`;
  if (source_is_proven) return `from the NaN in ${source}`;
  return `from several NaNs together, perhaps with that in ${source}`;
}

function writeRow(write) {
  const { launch, kind, element, before, after, type, source, where } = write;
  return [
    launch ? [launchLink(launch), kernel(launch)] : `${kind} after launch ${write.after_launch}`,
    [h("p.mono", element), source && h("p.muted", origin(write))],
    value(before, type),
    value(after, type),
    [
      describeThread(write),
      where.file && h("p.mono", place(where)),
      scope(where) && h("p.mono", scope(where)),
      where.ranges.length > 0 && h("p", h("span.muted", "Inside "), where.ranges.join(" › ")),
    ],
  ];
}

function writeTable(writes) {
  const holder = h("div.writes", { tabindex: 0 });
  const show = (limit) =>
    fill(
      holder,
      table(
        ["Written by, newest first", "Element", "Before#", "After#", "Where"],
        writes.slice(0, limit).map(writeRow),
      ),
      writes.length > limit &&
        h("button.item", { onclick: () => show(Infinity) }, `Show all ${count(writes.length)}`),
    );
  return show(WRITES_AT_FIRST);
}

function ending({ end, writes }, followsNan) {
  const oldest = writes.at(-1)?.launch;
  const say = (tone, ...words) => notice(tone, { id: "history-end" }, h("span", words));
  if (end === "not-nan") return say("plain", "It is no NaN, so there is nothing to follow.");
  if (end === "host") return say("nan", "The NaN came from the host.");
  if (end === "launch")
    return say(
      "nan",
      "The NaN entered at ",
      launchLink(oldest),
      ", which needs no NaN in the floats that its arguments point to.",
    );
  if (end === "untyped")
    return say(
      "warn",
      "The trail ends at ",
      launchLink(oldest),
      ". It needs no NaN in an input of known type, but it has pointers of no known type, so the NaN may be older.",
    );
  if (followsNan) return say("nan", "The NaN was there when the recording first touched that memory.");
  return say(
    "plain",
    `Nothing ${writes.length ? "else " : ""}changed it since the recording first touched that memory.`,
  );
}

function describe(history, followsNan, run) {
  const { element, type, launch, writes, matches_application } = history;
  const other = followsNan
    ? h("button", { onclick: () => run(false) }, "List all its writes")
    : /NaN/.test(history.value) &&
      h("button.primary", { id: "follow-nan", onclick: () => run(true) }, "Follow the NaN back");
  return [
    h(
      "div.line.wrap",
      h(
        "p.grow",
        h("span.mono", element),
        " is ",
        value(history.value, type),
        ` (${type}) ${history.before_fault ? "before the failing" : "after"} launch ${launch.id}.`,
      ),
      other,
    ),
    !matches_application &&
      notice(
        "warn",
        history.has_outputs
          ? "These values are a replay's, which did not end exactly as the application did. Run ktrace replay on the recording to see why."
          : "These values are a replay's, which could not be checked, because the recording has no outputs.",
      ),
    writes.length > 0 && writeTable(writes),
    ending(history, followsNan),
  ];
}

// Gives the panel's DOM element, and a function that shows the history of an element in it. That
// takes the element's label and its name from naming.js. Closing the panel cancels its task.
export function historyPanel({ process, id }, closed) {
  const element = h(
    "section.stack",
    { id: "history", "aria-label": "History", tabindex: -1 },
    h("p.muted", "Click a value to see what wrote it."),
  );
  const nextHistory = latest();
  closed.addEventListener("abort", () => nextHistory());

  async function show(label, name, followsNan = false) {
    const signal = nextHistory();
    const outcome = h("div.stack");
    // The buttons in the panel are about to be replaced, which would lose the keyboard focus.
    if (element.contains(document.activeElement)) element.focus();
    fill(element, h("h3", `${followsNan ? "The NaN in" : "History of"} ${label}`), outcome);
    if (name) {
      const running = perform({
        route: "history",
        parameters: { process, id, ...name, nan: followsNan },
        place: outcome,
        signal,
        progress: (task) => [`Replaying the recording… ${seconds(task)}`],
        // A trail that ends at untyped pointers has a status of 3, and a whole answer.
        conclude: ({ output }) =>
          output && describe(output, followsNan, (nan) => show(label, name, nan)),
      });
      element.scrollIntoView({ block: "nearest" });
      await running;
    } else {
      fill(
        outcome,
        notice(
          "warn",
          "This element has no history here, because ktrace history counts from a pointer among the launch's arguments, and none points into this buffer at or before the element, aligned for this type. Open a launch that is given such a pointer.",
        ),
      );
    }
    if (!signal.aborted) element.scrollIntoView({ block: "nearest" });
  }

  return { element, show };
}

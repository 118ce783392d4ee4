// Lists the launches in a recording's file, which has no trace for the Launches view.

import { kernelColour } from "./colours.js";
import { fill, h, notice, swatch } from "./dom.js";
import { count, plural } from "./format.js";
import { openLaunch } from "./state.js";
import { place, scope } from "./where.js";

const LAUNCHES_AT_A_TIME = 200;

let filter = ""; // kept for the return from a launch

const context = ({ where }) =>
  [scope(where), where.ranges.join(" › "), where.file && place(where)].filter(Boolean).join(" · ");

function matches(launch, words) {
  const text = `${launch.label} ${launch.signature} ${context(launch)}`.toLowerCase();
  return words.every((word) => (word[0] === "#" ? word === `#${launch.id}` : text.includes(word)));
}

const launchButton = (launch) =>
  h(
    "button.item",
    { "data-launch": launch.id, onclick: () => openLaunch(launch.id) },
    h("span.id", `#${launch.id}`),
    swatch(kernelColour(launch.label)),
    h("span.clip", launch.label),
    h("span.context.clip.grow", context(launch)),
    h("span.muted", `stream ${launch.stream}`),
  );

export function recordingView({ operations, gaps, device, compute_capability }) {
  const launches = operations.filter(({ kind }) => kind === "launch");
  const list = h("div.items", { id: "recorded-launches" });
  const input = h("input.grow", {
    type: "search",
    value: filter,
    placeholder: "Search: a kernel's name, #id, a module, a range or a file",
    "aria-label": "Search the launches",
  });
  const show = (limit) => {
    const words = filter.toLowerCase().split(" ").filter(Boolean);
    const found = launches.filter((launch) => matches(launch, words));
    fill(
      list,
      found.slice(0, limit).map(launchButton),
      found.length > limit &&
        h(
          "button.item",
          { onclick: () => show(limit + LAUNCHES_AT_A_TIME) },
          `Show more of the other ${count(found.length - limit)}`,
        ),
      !found.length && h("p.padded.muted", "No launch matches."),
    );
  };
  input.oninput = () => {
    filter = input.value;
    show(LAUNCHES_AT_A_TIME);
  };
  show(LAUNCHES_AT_A_TIME);
  return [
    h(
      "div.line.wrap",
      h("h2.title", `A recording of ${plural(launches.length, "launch", "launches")}`),
      h("span.chip", `${device} (sm_${compute_capability})`),
    ),
    h("p.muted", "Pick a launch to see its memory at that moment, and the history of its elements."),
    gaps.map((gap) => notice("warn", `Incomplete (${gap.kind}): ${gap.text}`)),
    h("div.panel", h("div.bar", input), list),
  ];
}

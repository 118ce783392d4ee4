// The Summary view: where the time went and the advice, from `ktrace summary`.

import { failure, runTask } from "./api.js";
import { kernelColour } from "./colours.js";
import { byId, commandLine, fill, h, notice, panel, swatch, table, waiting } from "./dom.js";
import { checkNotices } from "./findings.js";
import { bytes, count, microseconds, milliseconds, percent, plural } from "./format.js";
import { go, known } from "./state.js";
import { place } from "./where.js";

const KERNELS_AT_FIRST = 15;

let asked = false;

const several = () => known.run.processes.length > 1;
const sum = (rows, key) =>
  rows.some((row) => row[key] != null) ? rows.reduce((total, row) => total + row[key], 0) : null;
const tile = (name, value, detail) =>
  h("div.tile.panel", h("span.muted", name), h("strong", value), h("span.muted", detail));

function meter(share, colour) {
  return h(
    "span.meter",
    h("span", { style: { width: `${100 * (share ?? 0)}%`, background: colour } }),
  );
}

function tiles({ launches, kernels, devices, copies, peak_pinned_bytes, steps, median_step }) {
  const [busy, span] = [sum(devices, "busy_ms"), sum(devices, "span_ms")];
  const warmUp = sum(devices, "warm_up_ms");
  const warmUpText = warmUp >= span / 10 ? `; ${milliseconds(warmUp)} is warm-up` : "";
  const peak = devices.length ? Math.max(...devices.map((device) => device.peak_bytes ?? 0)) : null;
  return h(
    "div.tiles",
    tile("Launches", count(launches), `of ${plural(kernels.length, "kernel")}`),
    median_step &&
      tile(
        "Median step",
        milliseconds(median_step.span_ms),
        `of ${plural(steps.length, "step")}; ${plural(median_step.count, "launch", "launches")}`,
      ),
    tile(
      "Kernel time",
      milliseconds(sum(kernels, "total_ms")),
      kernels[0]?.share ? `${percent(kernels[0].share)} in ${kernels[0].label}` : "",
    ),
    tile(
      "GPU busy",
      percent(span ? busy / span : null),
      span
        ? `idle ${milliseconds(span - busy)} of ${milliseconds(span)}${warmUpText}`
        : "no GPU times",
    ),
    tile(
      "Copied",
      bytes(sum(copies, "bytes") ?? 0),
      `in ${plural(sum(copies, "count") ?? 0, "copy", "copies")}`,
    ),
    tile(
      "Peak memory",
      bytes(peak),
      peak_pinned_bytes ? `and ${bytes(peak_pinned_bytes)} pinned` : "on one device",
    ),
  );
}

const callers = (site) => site?.callers.map((text) => h("p.caller.mono.muted", `called by ${text}`));

function adviceCard(advice) {
  const calls = `${count(advice.count)} × ${advice.call ?? "launch"}`;
  return h(
    "li.advice",
    h("div.cost", h("strong", milliseconds(advice.cost_ms)), h("span.chip.warn", advice.kind)),
    h(
      "div.grow",
      h("p", h("strong", advice.finding)),
      h(
        "p.mono.muted",
        [calls, advice.site?.text, several() && advice.process].filter(Boolean).join("  ·  "),
      ),
      callers(advice.site),
      h("p.remedy", advice.remedy),
    ),
  );
}

function advicePanel({ advice }) {
  const none = h(
    "p.padded.muted",
    "None: ktrace found no hidden synchronisation that is worth a change.",
  );
  return panel("Advice", advice.length ? h("ol", advice.map(adviceCard)) : none);
}

function kernelRow(kernel) {
  const hasNamesakes =
    known.process?.kernels.filter(({ name }) => name === kernel.kernel).length > 1;
  const colour = kernelColour(kernel.label);
  const onclick = () =>
    go({
      view: "launches",
      query: `kernel:${hasNamesakes ? kernel.mangled : kernel.kernel}`,
      slowest: false,
    });
  return [
    h(
      "button.link.name",
      { onclick, title: kernel.name },
      swatch(colour),
      h("span", kernel.label),
      h("span.muted.clip", kernel.name),
    ),
    count(kernel.count),
    milliseconds(kernel.total_ms),
    microseconds(kernel.median_us),
    microseconds(kernel.p99_us),
    [meter(kernel.share, colour), h("span.share", percent(kernel.share))],
  ];
}

function kernelPanel({ kernels }) {
  const body = h("div.kernels");
  const show = (limit) =>
    fill(
      body,
      table(
        ["Kernel", "Count#", "Total#", "Median#", "p99#", "Share#"],
        kernels.slice(0, limit).map(kernelRow),
      ),
      kernels.length > limit &&
        h(
          "p.padded",
          h("button", { onclick: () => show(Infinity) }, `Show all ${count(kernels.length)}`),
        ),
    );
  return kernels.length > 0 && panel("Time by kernel", show(KERNELS_AT_FIRST));
}

// A search is split at spaces, so it cannot hold a name that has one.
function placeLink({ name, modules }) {
  const onclick = () => go({ view: "launches", query: `at:${name}`, slowest: false });
  return [
    name.includes(" ") ? name : h("button.link", { onclick }, name),
    modules > 1 && h("span.muted", ` (${count(modules)} modules)`),
  ];
}

function partPanel(title, heading, parts, name) {
  const hasBackward = parts.some((part) => part.backward_ms);
  const row = (part) => [
    h("p.mono.where", name(part)),
    count(part.count),
    milliseconds(part.total_ms),
    ...(hasBackward ? [milliseconds(part.backward_ms)] : []),
    percent(part.share),
  ];
  const headings = [heading, "Launches#", "Total#", hasBackward && "Backward#", "Share#"];
  const rows = parts.slice(0, KERNELS_AT_FIRST).map(row);
  const rest = parts.length - rows.length;
  return (
    rows.length > 0 &&
    panel(title, [
      table(headings.filter(Boolean), rows),
      rest > 0 && h("p.padded.muted", `And ${count(rest)} more, which summary --all lists.`),
    ])
  );
}

function otherPanels({ copies, devices, leaks, caches }) {
  const owner = (row, name) => (several() ? `${row.process}: ${name}` : name);
  const listing = (title, headings, rows) => rows.length > 0 && panel(title, table(headings, rows));
  const [copied, used, cached, leaked] = [
    listing(
      "Copies",
      ["Direction", "Count#", "Size#", "Time#", "GB/s#"],
      copies.map((c) => [
        c.direction,
        count(c.count),
        bytes(c.bytes),
        milliseconds(c.total_ms),
        c.gb_per_s?.toFixed(2) ?? "–",
      ]),
    ),
    listing(
      "Devices",
      ["Device", "Busy#", "Idle#", "Peak memory#"],
      devices.map((d) => [
        owner(d, `GPU ${d.device}`),
        milliseconds(d.busy_ms),
        milliseconds(d.idle_ms),
        bytes(d.peak_bytes),
      ]),
    ),
    listing(
      "Kept by frameworks",
      ["Framework", "Memory", "Count#", "Size#"],
      caches.map((c) => [owner(c, c.framework), c.memory, count(c.count), bytes(c.bytes)]),
    ),
    listing(
      "Never freed",
      ["Allocated at", "Memory", "Count#", "Size#"],
      leaks.map((l) => [
        [h("p.mono", owner(l, l.site?.text ?? "an unknown place")), callers(l.site)],
        l.memory,
        count(l.count),
        bytes(l.bytes),
      ]),
    ),
  ];
  return [h("div.pair", copied, used), cached, leaked && h("div.leaks", leaked)];
}

function warnings({ dropped, untimed, notes }) {
  return [
    dropped > 0 && `The trace is incomplete: ${count(dropped)} launches and events were dropped.`,
    untimed > 0 && `${plural(untimed, "launch has", "launches have")} no GPU times.`,
    ...notes,
  ].map((text) => text && notice("warn", text));
}

export async function showSummary() {
  if (asked) return;
  asked = true;
  const body = h(
    "div.stack",
    waiting("Reading the whole trace. The launches can be browsed meanwhile."),
  );
  const next = h("button.primary", { onclick: () => go({ view: "launches" }) }, "Pick a launch →");
  const title = h(
    "div.line",
    h("h2.title.mono.clip.grow", known.process?.command || known.run.target),
    next,
  );
  fill(byId("summary"), h("div.page.stack", title, checkNotices(), body));
  try {
    const result = await runTask("summary");
    const summary = result.output;
    fill(
      body,
      summary
        ? [
            warnings(summary),
            tiles(summary),
            advicePanel(summary),
            kernelPanel(summary),
            partPanel("Time by module", "Module", summary.module_groups, placeLink),
            partPanel("Time by operator", "Operator", summary.operators, placeLink),
            partPanel("Time by line", "Line", summary.lines, place),
            partPanel("Time by NVTX range", "Range", summary.ranges, ({ name }) => name),
            otherPanels(summary),
          ]
        : notice("bad", failure(result)),
      commandLine(result.command),
    );
  } catch (error) {
    asked = false;
    fill(body, notice("bad", error.message));
  }
}

// The list of launches. Only the visible rows exist in the DOM, and only their pages of results are
// fetched.

import { get } from "./api.js";
import { kernelColour } from "./colours.js";
import { byId, clamp, fill, h, latest, report, swatch } from "./dom.js";
import { count, duration, elapsed, instant, percent, plural, shape } from "./format.js";
import { go, kernelOf, known, state, watch } from "./state.js";
import { scope } from "./where.js";

const ROW_HEIGHT = 26; // as in views.css
const PAGE = 64;
const PAGES_KEPT = 64;
const TALLEST = 4e6; // pixels; a longer list is scaled, since browsers limit heights
const TYPING_PAUSE = 120; // milliseconds
const REDRAW_WHILE_SEARCHING = 300;

const [scroller, input] = [byId("scroller"), byId("search")];
const nextSearch = latest();
let search = null; // the current search: its terms, abort signal, matches and pages
let top = 0; // the first visible row
let placedAt = 0; // the scrollTop that stands for `top`
let cursor = -1; // the index of the keyboard cursor among the matches
let cursorMoved = false; // a key moved it, to a row that may not be loaded yet
let selected;
let pickFirst = false; // select the first match of the next search
let typing = null; // the timer that will search for what has been typed

const visibleRows = () => scroller.clientHeight / ROW_HEIGHT;
const lastTop = () => Math.max(0, search.matches - visibleRows());
const scrollRange = () => scroller.scrollHeight - scroller.clientHeight;
const launchAt = (index) => search.pages.get(Math.floor(index / PAGE))?.[index % PAGE];
const isPlain = () => !search.terms.query.trim() && !search.terms.slowest;

function select(index) {
  cursor = index;
  selected = String(launchAt(index).row);
  go({ launch: selected, event: null });
}

function row(index) {
  const launch = launchAt(index);
  if (!launch) return h("div.row", h("span.muted", "…"));
  const { name, label, qualified } = kernelOf(known.process, launch.kernel);
  const isSelected = String(launch.row) === state.launch;
  const attributes = {
    id: `launch-${launch.row}`,
    role: "option",
    "aria-selected": String(isSelected),
    "aria-posinset": index + 1,
    "aria-setsize": search.matches,
    "data-index": index,
  };
  if (isSelected) cursor = index;
  return h(
    "div.row",
    attributes,
    h("span.muted", launch.id ? String(launch.id) : "–"),
    h(
      "span.name",
      swatch(kernelColour(label)),
      h("span.clip", label),
      launch.capture && h("span.chip.good", "captured"),
      launch.recorded && h("span.chip.good", "recorded"),
      h("span.muted.clip.grow", scope(launch.where) || (qualified === name ? "" : qualified)),
    ),
    h("span", launch.nth ? String(launch.nth) : "–"),
    h("span.clip", shape(launch.grid)),
    h("span.clip", shape(launch.block)),
    h("span", String(launch.stream)),
    h("span.muted", instant(launch.gpu_start ?? launch.call_start)),
    launch.status
      ? h("span.failed", `error ${launch.status}`)
      : h("span", duration(elapsed(launch.gpu_start, launch.gpu_end))),
  );
}

// Fetches one page of results at a time, so that dragging the scroll bar requests only the rows
// where it stops.
async function fetchPage(number) {
  const asked = search;
  if (asked.fetching) return;
  asked.fetching = true;
  const page = await get(
    "launches",
    { ...asked.terms, first: number * PAGE, count: PAGE },
    asked.signal,
  );
  if (asked.pages.size >= PAGES_KEPT) asked.pages.delete(asked.pages.keys().next().value);
  asked.pages.set(number, page.launches);
  asked.stale.delete(number);
  asked.fetching = false;
  draw();
}

function draw() {
  if (!search || search.signal.aborted || search.terms.process !== known.process?.index) return;
  if (cursorMoved && launchAt(cursor)) {
    cursorMoved = false;
    select(cursor);
  }
  const first = Math.floor(top);
  const length = clamp(search.matches - first, 0, Math.ceil(visibleRows()) + 1);
  const indices = Array.from({ length }, (_, i) => first + i);
  const keptCursor = cursor;
  fill(
    byId("rows"),
    indices.map(row),
    search.done && !search.matches && h("p.padded.muted", search.empty),
  );
  if (cursorMoved) cursor = keptCursor;
  byId("rows").style.top = `${scroller.scrollTop - (top - first) * ROW_HEIGHT}px`;
  scroller.setAttribute("aria-activedescendant", byId(`launch-${state.launch}`)?.id ?? "");
  const wanted = indices.find(
    (index) => !launchAt(index) || search.stale.has(Math.floor(index / PAGE)),
  );
  if (wanted !== undefined) fetchPage(Math.floor(wanted / PAGE)).catch(report);
}

function scrollToRow(wanted) {
  top = clamp(wanted, 0, lastTop());
  byId("spacer").style.height = `${Math.min(search.matches * ROW_HEIGHT, TALLEST)}px`;
  scroller.scrollTop = lastTop() ? (top / lastTop()) * scrollRange() : 0;
  placedAt = scroller.scrollTop;
  draw();
}

const reveal = (index) => scrollToRow(clamp(top, index + 1 - visibleRows(), index));

function markStale() {
  search.stale = new Set(search.pages.keys());
}

function tally({ matches, searched, all }) {
  if (searched < all) return `${count(matches)} so far, in ${percent(searched / all)}`;
  if (search.terms.slowest) return `the slowest ${count(matches)}`;
  return matches === all ? plural(all, "launch", "launches") : `${count(matches)} of ${count(all)}`;
}

// With `earlier`, the same search is repeated on a trace that has grown. The list then keeps its
// rows until it has new ones, and keeps its place; or if it was scrolled to its end, stays there.
async function find(terms, earlier) {
  const isAtEnd = earlier && top > 0 && top >= lastTop() - 1;
  const scope = known.run.processes.length > 1 ? " of this process" : "";
  const empty = known.process.launches
    ? `No launch${scope} matches.`
    : "This process launched no kernel.";
  const own = (search = {
    terms,
    signal: nextSearch(),
    matches: earlier?.matches ?? 0,
    pages: earlier?.pages ?? new Map(),
    stale: new Set(earlier?.pages.keys()),
    empty,
  });
  if (!earlier) [top, cursor, cursorMoved, selected] = [0, -1, false, undefined];
  if (pickFirst) [cursor, cursorMoved, selected, pickFirst] = [0, true, state.launch, false];
  try {
    for (let drawn = -Infinity; !own.done; ) {
      const answer = await get("launches", terms, own.signal);
      own.done = answer.searched === answer.all;
      if (earlier && !own.done) continue;
      own.matches = answer.matches;
      // Drawing delays the next request, so while a search runs the list is redrawn only now and
      // then.
      if (!own.done && performance.now() - drawn < REDRAW_WHILE_SEARCHING) continue;
      drawn = performance.now();
      if (terms.slowest) markStale();
      byId("matches").textContent = tally(answer);
      scrollToRow(isAtEnd ? Infinity : top);
      followSelection();
    }
  } catch (error) {
    if (own.signal.aborted) return;
    Object.assign(own, { matches: 0, done: true, empty: error.message });
    byId("matches").textContent = "";
    scrollToRow(0);
  }
}

// Follows a launch that was selected in another view. Its row gives its position only when the list
// is unfiltered.
function followSelection() {
  if (state.launch === selected || !search.matches) return;
  selected = state.launch;
  cursorMoved = false;
  if (selected && isPlain() && Number(selected) < search.matches)
    reveal((cursor = Number(selected)));
}

export function showList() {
  const terms = {
    process: known.process.index,
    query: state.query ?? "",
    slowest: Boolean(state.slowest),
  };
  if (JSON.stringify(terms) !== JSON.stringify(search?.terms)) {
    if (!typing && input.value !== terms.query) input.value = terms.query;
    byId("slowest").checked = terms.slowest;
    find(terms);
  } else {
    followSelection();
    scrollToRow(top);
  }
}

function onKey(event) {
  if (event.key === "Enter") return byId("inspector").querySelector("button.primary")?.focus();
  const page = Math.floor(visibleRows());
  const step = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: page,
    PageUp: -page,
    End: Infinity,
    Home: -Infinity,
  }[event.key];
  if (!step || !search?.matches) return;
  event.preventDefault();
  cursor = clamp(cursor + step, 0, search.matches - 1);
  cursorMoved = true;
  reveal(cursor);
}

function searchForInput() {
  clearTimeout(typing);
  typing = null;
  go({ query: input.value });
}

input.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(searchForInput, TYPING_PAUSE);
};
input.onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  scroller.focus();
  // The text in the box may not have been searched for yet, or the search may have no match so far.
  pickFirst = input.value !== search?.terms.query;
  searchForInput();
  if (pickFirst) return;
  [cursor, cursorMoved, selected] = [0, true, state.launch];
  reveal(cursor);
};
byId("slowest").onchange = ({ target }) => go({ slowest: target.checked });

scroller.onkeydown = onKey;
// Selects on pointer down, because rows are replaced as results arrive, and a click event needs an
// element that stays.
scroller.onpointerdown = ({ target }) => {
  const index = target.closest("[data-index]")?.dataset.index;
  if (index) select(Number(index));
};
scroller.addEventListener("mousedown", (event) => {
  if (event.target !== scroller) event.preventDefault();
  scroller.focus();
});
scroller.onscroll = () => {
  if (!search || scroller.scrollTop === placedAt || !scroller.clientHeight) return;
  placedAt = scroller.scrollTop;
  top = clamp(placedAt / Math.max(scrollRange(), 1), 0, 1) * lastTop();
  draw();
};
scroller.addEventListener(
  "wheel",
  (event) => {
    if (!search || search.matches * ROW_HEIGHT <= TALLEST) return;
    event.preventDefault();
    scrollToRow(top + event.deltaY / (event.deltaMode ? 1 : ROW_HEIGHT));
  },
  { passive: false },
);
new ResizeObserver(() => search && scroller.clientHeight && scrollToRow(top)).observe(scroller);

watch(["captured"], () => {
  if (search?.terms.query.includes("is:captured") && known.process) find(search.terms);
  else if (search) markStale();
  draw();
});
watch(["grown"], () => search && find(search.terms, search));

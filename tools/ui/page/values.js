// A table of a screenful of a buffer's elements. A changed element shows its old value above its
// new one.

import { ask } from "./api.js";
import { fill, h, notice } from "./dom.js";

const [COLUMNS, ROWS] = [8, 8];
const LENGTH = COLUMNS * ROWS;

function cell({ before, after, changed }, isMarked, onclick) {
  const value = (tag, text) => h(/NaN|Infinity/.test(text) ? `${tag}.not-finite` : tag, text);
  const content = changed
    ? [value("del", before), value("ins", after)]
    : value("span", after ?? before ?? "–");
  const element = h(
    changed ? "td.changed" : "td",
    onclick ? h("button", { onclick, title: "Show its history" }, content) : content,
  );
  element.classList.toggle("pickable", Boolean(onclick));
  element.classList.toggle("marked", isMarked);
  return element;
}

function grid({ first, values }, marked, indexOf, pickerOf) {
  const rows = Array.from({ length: Math.ceil(values.length / COLUMNS) }, (_, row) => {
    const start = row * COLUMNS;
    return h(
      "tr",
      h("th", { scope: "row" }, indexOf(first + start)),
      values
        .slice(start, start + COLUMNS)
        .map((value, i) => cell(value, first + start + i === marked, pickerOf?.(first + start + i))),
    );
  });
  return h(
    "table.values.mono",
    h(
      "thead",
      h(
        "tr",
        h("th"),
        Array.from({ length: COLUMNS }, (_, i) => h("th", `+${i}`)),
      ),
    ),
    h("tbody", rows),
  );
}

// Gives the table's DOM element, and a function that shows the values around an index.
// `indexOf` turns an element's number into the heading of its row. With `onPick`, a click on a
// value calls that with the element's number.
export function valueTable(stretch, picture, closed, indexOf, onPick) {
  const body = h("div.overflow", { id: "values" });
  const index = h("input", {
    type: "number",
    min: 0,
    max: picture.count - 1,
    "aria-label": "Go to element",
  });
  let first = 0;
  let marked = -1;
  let turn = 0;

  const pickerOf = (element) => (event) => {
    body.querySelector(".marked")?.classList.remove("marked");
    event.currentTarget.parentNode.classList.add("marked");
    index.value = marked = element;
    onPick(element);
  };

  async function load(from, seek) {
    const own = ++turn;
    try {
      const answer = await ask(
        "window",
        { ...stretch, first: Math.max(from, 0), length: LENGTH, columns: COLUMNS, seek },
        closed,
      );
      if (own !== turn) return;
      first = answer.first;
      marked = answer.found ?? marked;
      if (marked >= 0) index.value = marked;
      fill(body, grid(answer, marked, indexOf, onPick ? pickerOf : null));
    } catch (error) {
      if (own === turn && !closed.aborted) fill(body, notice("bad", error.message));
    }
  }

  const show = async (element) => {
    await load((marked = element));
    body.scrollIntoView({ block: "nearest" });
  };
  const button = (label, onclick, enabled = true) =>
    h("button", { onclick, disabled: !enabled }, label);
  const next = (seek) => () =>
    load(marked >= first && marked < first + LENGTH ? marked + 1 : first, seek);
  index.onchange = () => index.value && show(Math.min(Math.floor(index.value), picture.count - 1));
  load(0, picture.changed ? "change" : null);

  const controls = h(
    "figcaption.line.wrap",
    h(
      "span.grow",
      "values",
      picture.changed > 0 && h("span.muted", " (where changed: before, and under it after)"),
    ),
    h("label", "Element ", index),
    button("Next change", next("change"), picture.changed),
    button("Next NaN", next("nan"), picture.before.nans || picture.after?.nans),
    button("Earlier", () => load(first - LENGTH), picture.count > COLUMNS),
    button(
      "Later",
      () => first + LENGTH < picture.count && load(first + LENGTH),
      picture.count > LENGTH,
    ),
  );
  return { element: h("figure", controls, body), show };
}

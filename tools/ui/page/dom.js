// Helpers that build DOM elements. Text enters only as text nodes, because the server's content
// security policy forbids innerHTML.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// Makes an element, as in h("button.primary", { onclick }, "Replay"). Empty children are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name === "style") Object.assign(element.style, value);
      else if (name.startsWith("on")) element[name] = value;
      else if (value !== false && value != null)
        element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export const notice = (tone, ...children) => h(`p.notice.${tone}`, ...children);
export const waiting = (text) => h("p.waiting", { role: "status" }, h("span.spinner"), text);
export const swatch = (colour) => h("span.swatch", { style: { background: colour } });

export const panel = (title, ...children) => h("div.panel", h("div.bar", h("h2", title)), children);

// Makes a list from pairs of a name and a value. A pair with no value is left out.
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => (value || value === 0) && [h("dt", name), h("dd", value)]),
  );

// A heading that ends in "#" marks a column of numbers.
export function table(headings, rows) {
  const kind = (i) => (headings[i].endsWith("#") ? ".number" : "");
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading, i) => h(`th${kind(i)}`, heading.replace(/#$/, ""))),
      ),
    ),
    h(
      "tbody",
      rows.map((cells) =>
        h(
          "tr",
          cells.map((cell, i) => h(`td${kind(i)}`, cell)),
        ),
      ),
    ),
  );
}

export function checkbox(label, title, checked = false) {
  const input = h("input", { type: "checkbox", checked });
  return { input, label: h("label", { title }, input, label) };
}

export function commandLine(command) {
  const code = h("code", command);
  const copy = h("button.quiet", { "aria-label": "Copy the command" }, "Copy");
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    } catch {
      getSelection().selectAllChildren(code);
    }
  };
  return h("div.command", code, copy);
}

// Shows an error that belongs to no particular view.
export function report(error) {
  if (error.name === "AbortError") return;
  const dismiss = h("button.quiet", { onclick: () => fill(byId("errors")) }, "Dismiss");
  fill(byId("errors"), notice("bad", h("span.grow", error.message), dismiss));
}

export function showTip(event, ...children) {
  const tip = fill(byId("tip"), children);
  tip.hidden = false;
  const place = (at, size, room) =>
    `${Math.max(4, at + size + 24 > room ? at - size - 12 : at + 14)}px`;
  tip.style.left = place(event.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
}

export function hideTip() {
  byId("tip").hidden = true;
}

// Gives a cleared canvas context that counts in CSS pixels and is sharp at any pixel density.
export function context(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) =>
    Math.round(n * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.textBaseline = "middle";
  pen.textAlign = "left";
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  return pen;
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// Gives a function that makes abort signals. Each call aborts the signal from the call before,
// which cancels a request that a newer one has replaced.
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

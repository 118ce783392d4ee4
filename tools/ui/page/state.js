// The web UI's navigation state. It lives in the URL's fragment, so that Back and Reload work.
//
//   view     summary, launches, capture or project
//   process  an index into run.processes
//   beside   the other ranks that the timeline shows, as the user typed them
//   launch   the row of the selected launch, or `event` that of another event
//   finding  the index of the finding of --check that the timeline emphasises
//   query    the search, with `slowest` for its order
//   capture  the id of the launch whose capture is open, or that is cut out of a recording
//   project  the number of the generated project that is open

export const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// What main.js has loaded: `run`, the current `process`, and `gpu`, a promise of { name } or { why }.
// `reruns` has the command that made each of this page's captures, by "PROCESS:ID". `checks` has
// an entry for each process that --check was asked for, and `process.checked` has the findings.
export const known = { reruns: new Map() };

// Another tab may have moved the server on to a later state of a live run, with more kernels.
export const kernelOf = (process, number) =>
  process.kernels[number] ?? { name: "…", label: "…", qualified: "…" };

const listeners = [];

// The listener is called after a change to any of the keys.
export function watch(keys, listener) {
  listeners.push({ keys, listener });
}

// Calls the listeners of these keys. A key may also be an event outside the state, such as
// "captured".
export function announce(...changed) {
  for (const { keys, listener } of listeners)
    if (keys.some((key) => changed.includes(key))) listener();
}

function adopt(changes) {
  const changed = [];
  for (const [key, value] of Object.entries(changes)) {
    const text = value == null || value === "" || value === false ? undefined : String(value);
    if (text !== state[key]) changed.push(key);
    if (text === undefined) delete state[key];
    else state[key] = text;
  }
  return changed;
}

// Browsers refuse a page that writes its history too often, as a held key would; Safari allows 100
// writes in 30 s. Up to half of that allowance is written at once, so that a reload loses nothing.
// After that, a write waits for a pause.
const [WRITES, PERIOD, PAUSE] = [50, 30_000, 150];
let recentWrites = [];
let pendingWrite;
const fragment = () => `#${new URLSearchParams(state)}`;

function write() {
  if (fragment() === location.hash) return;
  recentWrites.push(performance.now());
  history.replaceState(null, "", fragment());
}

// A change of view is a step that Back undoes, and so is any change with `isStep`.
export function go(changes, isStep = false) {
  const newView = isStep || (state.view && changes.view && changes.view !== state.view);
  clearTimeout(pendingWrite);
  if (newView) write();
  const changed = adopt(changes);
  recentWrites = recentWrites.filter((time) => performance.now() - time < PERIOD);
  if (newView) history.pushState(null, "", fragment());
  else if (recentWrites.length < WRITES) write();
  else pendingWrite = setTimeout(write, PAUSE);
  announce(...changed);
}

// Gives the changes that move to another process, where nothing is selected.
export const inProcess = (process) => ({
  process,
  launch: null,
  event: null,
  finding: null,
  capture: null,
});

// Moves the Capture view to another launch; or with null, to the list of a recording's file.
export function openLaunch(id) {
  if (String(id) === state.capture) document.getElementById("capture").scrollTo(0, 0);
  else go({ capture: id }, true);
}

addEventListener("popstate", () => {
  const cleared = Object.fromEntries(Object.keys(state).map((key) => [key, null]));
  clearTimeout(pendingWrite);
  announce(
    ...adopt({ ...cleared, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) }),
  );
});

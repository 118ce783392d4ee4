// Where the reader is. It lives in the URL's fragment, so that Back and Reload work.
//
//   view     summary, launches, capture or project
//   process  an index into run.processes
//   launch   the row of the selected launch, or `event` that of another event
//   query    the search, with `slowest` for its order
//   capture  the id of the launch whose capture is open
//   project  the number of the generated project that is open

export const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// What main.js has loaded: `run`, the current `process`, and `gpu`, a promise of { name } or { why }.
// `reruns` has the command that made each of this page's captures, by "PROCESS:ID".
export const known = { reruns: new Map() };

const listeners = [];

// The listener is called after a change to any of the keys.
export function watch(keys, listener) {
  listeners.push({ keys, listener });
}

// Also for news that is not part of the state, such as "captured".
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

// Safari throws when the history is written too often, as by a key that is held down.
let pendingWrite;
const fragment = () => `#${new URLSearchParams(state)}`;

export function go(changes) {
  const newView = state.view && changes.view && changes.view !== state.view;
  clearTimeout(pendingWrite);
  if (newView) history.replaceState(null, "", fragment());
  const changed = adopt(changes);
  if (newView) history.pushState(null, "", fragment());
  else pendingWrite = setTimeout(() => history.replaceState(null, "", fragment()), 150);
  announce(...changed);
}

addEventListener("popstate", () => {
  const cleared = Object.fromEntries(Object.keys(state).map((key) => [key, null]));
  clearTimeout(pendingWrite);
  announce(
    ...adopt({ ...cleared, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) }),
  );
});

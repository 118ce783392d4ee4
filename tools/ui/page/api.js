// Requests to the server. URLs are relative, so they carry the secret token in the page's path.

export function url(route, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `api/${route}?${new URLSearchParams(given)}`;
}

export async function request(route, parameters, options) {
  let response;
  try {
    response = await fetch(url(route, parameters), options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error(
      "ktrace ui does not answer. If it was stopped, start it again and open the new URL.",
    );
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (route, parameters, signal) =>
  (await request(route, parameters, { signal })).json();
export const post = async (route, parameters) =>
  (await request(route, parameters, { method: "POST" })).json();

// Starts a task and follows it to its end. The result has its command, log, status and JSON output.
// Aborting the signal cancels the task, unless it is `shared` with later requests. With
// `running`, that task is followed, and none is started.
export async function runTask(route, parameters, { signal, onProgress, shared, running } = {}) {
  const started = running ?? (await post(route, parameters));
  const { task } = started;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 250)) {
    if (signal?.aborted && !shared) await post("cancel", { task });
    signal?.throwIfAborted();
    const state = { ...started, ...(await get("task", { task })) };
    onProgress?.(state);
    if (state.state !== "running") {
      const text = await (await request("output", { task })).text();
      signal?.throwIfAborted();
      return { ...state, output: parse(text) };
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// A task that fails may stop in the middle of its output.
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

// Gives the reason why a task failed, taken from the end of its log.
export function failure(result) {
  if (result.state === "cancelled") return "It was cancelled.";
  if (result.signal) return `It was ended by a signal: ${result.signal}.`;
  const lines = result.log
    .split("\n")
    .filter((line) => line.trim() && !/^ktrace: +(next|or):/.test(line));
  return lines.at(-1)?.replace(/^ktrace: (warning: )?/, "") ?? `It ended with status ${result.status}.`;
}

// Runs a task and gives only its output, or throws if it failed.
export async function ask(route, parameters, signal, onProgress) {
  const result = await runTask(route, parameters, { signal, onProgress });
  if (!result.output) throw new Error(failure(result));
  return result.output;
}

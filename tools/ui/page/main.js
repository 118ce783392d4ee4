// Loads the run, switches between the views, and dispatches key presses.

import { ask, get } from "./api.js";
import { showBeside } from "./beside.js";
import { showCapture } from "./capture.js";
import { kernelColour } from "./colours.js";
import { byId, fill, h, hideTip, latest, report } from "./dom.js";
import { loadFindings, showFindings } from "./findings.js";
import { showInspector } from "./inspector.js";
import { showList } from "./list.js";
import { followRun } from "./live.js";
import { showProject } from "./project.js";
import { go, inProcess, known, state, watch } from "./state.js";
import { showSummary } from "./summary.js";
import { showTimeline, timelineKey } from "./timeline.js";

// Each view's function may be called at any time, and does only what the current state requires.
const VIEWS = {
  summary: [showSummary],
  launches: [showFindings, showBeside, showTimeline, showList, showInspector],
  capture: [showCapture],
  project: [showProject],
};

const offered = () => Object.keys(VIEWS).slice(known.run.processes.length ? 0 : 2);
const nextProcess = latest();

async function loadProcess() {
  const index = state.process ?? "0";
  if (!known.run.processes.length || known.process?.index === index) return;
  known.process = null;
  byId("process").value = index;
  const signal = nextProcess();
  const process = await get("process", { process: index }, signal);
  for (const { name } of process.kernels) kernelColour(name);
  known.process = { ...process, index, checked: await loadFindings(index, signal) };
}

async function show() {
  if (!offered().includes(state.view)) return go({ view: offered()[0] });
  hideTip();
  const focusWasInView = byId("summary").parentNode.contains(document.activeElement);
  for (const view of Object.keys(VIEWS)) {
    byId(view).hidden = view !== state.view;
    byId(`tab-${view}`).ariaCurrent = view === state.view ? "page" : null;
  }
  if (focusWasInView && !byId(state.view).contains(document.activeElement))
    byId(state.view).focus();
  try {
    await loadProcess();
  } catch (error) {
    if (error.name === "AbortError") return;
    report(error);
  }
  // The previous process's launches are hidden, so that they are not mistaken for this one's.
  byId("launches").classList.toggle("unread", !known.process);
  if (known.process || state.view !== "launches") VIEWS[state.view].forEach((part) => part());
}

function onKey(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  const view = Object.keys(VIEWS)[Number(event.key) - 1];
  if (offered().includes(view)) go({ view });
  else if (event.key === "/" && offered().includes("launches")) {
    go({ view: "launches" });
    byId("search").select();
  } else if (event.key === "?") byId("keys").showModal();
  else if (event.key.toLowerCase() === "t") byId("theme").click();
  else if (state.view !== "launches" || !timelineKey(event)) return;
  event.preventDefault();
}

function showGpu({ name, why }) {
  Object.assign(byId("gpu"), { textContent: name ?? "No GPU", title: why ?? "", hidden: false });
  byId("gpu").classList.toggle("good", Boolean(name));
}

function offerProcesses() {
  const [menu, { processes }] = [byId("process"), known.run];
  if (menu.length === processes.length) return;
  fill(
    menu,
    processes.map((name, value) => h("option", { value }, name)),
  );
  menu.value = state.process ?? "0";
  menu.hidden = processes.length < 2;
}

async function start() {
  byId("theme").onclick = () => dispatchEvent(new Event("themetoggle"));
  byId("help").onclick = () => byId("keys").showModal();
  byId("close-keys").onclick = () => byId("keys").close();
  const { target } = (known.run = await get("run"));
  known.gpu = ask("gpu").catch((error) => ({ why: error.message }));
  known.gpu.then(showGpu);
  known.checks = (await get("checks").catch(report))?.processes ?? [];

  document.title = `${target} · ktrace`;
  byId("target").textContent = target;
  offerProcesses();
  watch(["grown"], offerProcesses);
  watch(["grown"], showBeside);
  byId("process").onchange = ({ target }) => go(inProcess(target.value));
  for (const tab of document.querySelectorAll("nav button")) {
    tab.hidden = !offered().includes(tab.dataset.view);
    tab.onclick = () => go({ view: tab.dataset.view });
  }
  addEventListener("keydown", onKey);
  watch(
    "view process beside launch event finding query slowest capture project".split(" "),
    show,
  );
  await show();
  await followRun();
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault();
  report(event.reason);
});
start();

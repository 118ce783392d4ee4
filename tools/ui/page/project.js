// The Project view: runs `ktrace generate`, shows the project's files, and downloads them.

import { perform, seconds } from "./action.js";
import { get, request, url } from "./api.js";
import { byId, checkbox, commandLine, fill, h, latest, notice, waiting } from "./dom.js";
import { bytes } from "./format.js";
import { highlight } from "./highlight.js";
import { go, state } from "./state.js";

const TEXT_LIMIT = 512 * 1024;

const generations = new Map(); // the tasks of the projects made since the last reload
const nextProject = latest();
let shown = null;

export function generatePanel(which, kernel) {
  const json = checkbox("inputs as JSON", "--data json: inputs that you can edit");
  const recorded = checkbox(
    "recorded cubin",
    "--recorded: run the captured machine code, even if there is source",
  );
  const button = h("button.primary", { id: "generate" }, "Generate");
  const place = h(
    "div.stack",
    h(
      "p.muted",
      "Writes a small CUDA project that runs this launch alone, to debug, profile and edit.",
    ),
  );
  button.onclick = () =>
    perform({
      route: "generate",
      parameters: { ...which, json: json.input.checked, recorded: recorded.input.checked },
      place,
      button,
      progress: (task) => [`Generating… ${seconds(task)}`],
      conclude: (result) => {
        if (result.status !== 0) return null;
        const open = () => go({ view: "project", project: result.project });
        generations.set(String(result.project), { ...result, kernel });
        if (state.view === "capture" && button.isConnected) open();
        return notice(
          "good",
          h("span.grow", "The project is written."),
          h("button", { onclick: open }, "Read it"),
        );
      },
    });
  return h("div.panel.padded.stack", h("div.line.wrap", button, json.label, recorded.label), place);
}

async function readText(project, { name, size }, signal) {
  if (size > TEXT_LIMIT) return null;
  const text = await (await request("file", { project, name }, { signal })).text();
  return text.includes("\0") ? null : text;
}

function browser(project, files) {
  const [title, body] = [h("div.bar"), h("div.source", { id: "source", tabindex: 0 })];
  const nextFile = latest();
  const open = async (file) => {
    items.forEach((item, i) => (item.ariaCurrent = String(files[i] === file)));
    fill(title, h("h2.mono.clip.grow", file.name), h("span.muted", bytes(file.size)));
    const signal = nextFile();
    try {
      const text = await readText(project, file, signal);
      fill(
        body,
        text == null
          ? h("p.padded.muted", "This file is binary or too large to show. It is in the download.")
          : highlight(file.name, text),
      );
      body.scrollTo(0, 0);
    } catch (error) {
      if (!signal.aborted) fill(body, h("div.padded", notice("bad", error.message)));
    }
  };
  const items = files.map((file) =>
    h(
      "button.item",
      { title: file.name, onclick: () => open(file) },
      h("span.mono.clip.grow", file.name),
      h("span.muted", bytes(file.size)),
    ),
  );
  if (files.length) open(files[0]);
  return h(
    "div.files",
    h("div.panel", h("div.bar", h("h2", "Files")), h("div.items", items)),
    h("div.panel", title, body),
  );
}

function downloadButton(project, folder, place) {
  const button = h("button.primary", { id: "download" }, "Download");
  const name = `${folder.split("/").at(-1)}.tar.gz`;
  button.onclick = () =>
    perform({
      route: "archive",
      parameters: { project },
      place,
      button,
      progress: (task) => [`Packing… ${seconds(task)}`],
      conclude: ({ status }) => {
        if (status !== 0) return null;
        const link = h("a", { href: url("download", { project }), download: name }, name);
        link.click();
        return notice(
          "good",
          h(
            "span",
            link,
            " holds the project, with the captured memory. Unpack it, and run ",
            h("code", "make run"),
            ".",
          ),
        );
      },
    });
  return button;
}

// Sorts the kernel's own source first, and the data files last.
function inReadingOrder(files) {
  const rank = ({ name }) =>
    [
      /^(src\/.*\.cu|kernel\.py)$/,
      /^(src\/|replay\.py$)/,
      /^replay\.cu$/,
      /^[^/]*$/,
      /^ktrace\//,
      /^/,
    ].findIndex((place) => place.test(name));
  return files.sort(
    (a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true }),
  );
}

export async function showProject() {
  const { project } = state;
  if (project === shown) return;
  shown = project;
  const signal = nextProject();
  const page = h("div.page.wide.stack", waiting("Reading the project."));
  fill(byId("project"), page);
  if (!project) {
    const back = h(
      "button.primary",
      { onclick: () => go({ view: "capture" }) },
      "Go to the capture →",
    );
    return fill(
      page,
      h(
        "div.empty",
        h("h2.title", "No project yet"),
        h(
          "p.muted",
          "Open a capture and press Generate. The project's source then appears here, to read and download.",
        ),
        back,
      ),
    );
  }
  try {
    const { folder, files } = await get("files", { project }, signal);
    const made = generations.get(project);
    const remarks = made?.log.split("\n").filter((line) => line.startsWith("ktrace: ")) ?? [];
    const packing = h("div.stack");
    fill(
      page,
      h(
        "div.line",
        made && h("h2.title.clip", made.kernel),
        h("span.mono.muted.clip.grow", folder),
        downloadButton(project, folder, packing),
      ),
      packing,
      made && commandLine(made.command),
      remarks.length > 0 && h("pre.log", remarks.join("\n")),
      browser(project, inReadingOrder(files)),
    );
  } catch (error) {
    if (signal.aborted) return;
    shown = null;
    fill(page, notice("bad", error.message));
  }
}

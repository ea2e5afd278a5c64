// The screen of one job: its progress, then its results or its error.

import { api, badge, count, duration, fill, h, isActive, moment, size, tell } from "./common.js";
import { reopen, sent, startFrom } from "./form.js";

const MEANINGS = {
  "report.html": "The report, to keep or to send",
  "profile.tsv": "Abundance of each taxon in each sample",
  "reads.tsv": "Lineage and placement of every sequence",
  "placements.jplace": "Placements, for iTOL or gappa",
  "grafted.nwk": "The tree with your sequences as tips",
  "alignment.fasta": "The alignment",
  "tree.nwk": "The tree, in Newick",
  "notes.tsv": "What became of each sequence",
  "outliers.tsv": "Verdict and score of every sequence",
  "cleaned.fasta": "Your sequences without the outliers",
  "checks.tsv": "Sequences that need a look",
  "accuracy.tsv": "How often this reference's labels are right",
  "run.json": "Version, options and counts",
};
const OUTCOME = /\d placed|outliers? among|^Aligned |^Log-likelihood/;
const ORDER = Object.keys(MEANINGS);

export function jobScreen(setup, id, refresh) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const heading = h("div", { className: "heading" });
  const status = h("div", { className: "status" });
  const actions = h("div", { className: "actions" });
  const notice = h("p", { className: "notice", role: "alert", hidden: true });
  const [progress, warnings, results, command] = [h("div"), h("div"), h("section"), h("section")];
  const log = h("pre", { className: "log" });
  const messages = h("details", {}, h("summary", {}, "Messages"), log);
  const panel = h("div", { className: "panel" }, status, progress, warnings, actions, notice);
  const screen = {
    element: h("article", { hidden: true }, heading, panel, results, command, messages),
    update,
  };
  let state;

  function button(text, action, className = "button") {
    const element = h("button", { className }, text);
    element.onclick = async () => {
      element.disabled = true;
      tell(notice);
      await Promise.resolve(action()).catch((error) => tell(notice, error.message));
      element.disabled = false;
      refresh();
    };
    return element;
  }

  function buttons(job) {
    if (isActive(job)) return [button("Cancel", () => api("POST", `${path}/cancel`))];
    const done = job.state === "done";
    const changeable = sent.has(id);
    const retry = !done && job.state !== "uploading";
    const report = { href: `${path}/report`, target: "_blank", className: "button primary" };
    return [
      job.report && h("a", report, "Open report"),
      done && h("a", { href: `${path}/zip`, className: "button", download: "" }, "Download all"),
      done &&
        job.kind === "build" &&
        button("Use this reference", () => startFrom("profile", { reference: id })),
      changeable &&
        button("Change and rerun", () => reopen(id), job.error ? "button primary" : "button"),
      retry && button("Run again", () => api("POST", `${path}/start`)),
      h(
        "button",
        { className: "quiet danger last", onclick: () => confirmDeletion(job) },
        "Delete",
      ),
    ];
  }

  function confirmDeletion(job) {
    const remove = () => api("DELETE", path).then(() => (location.hash = ""));
    actions.replaceChildren(
      h("span", {}, "Delete this job, with its results and its copies of your files?"),
      button("Delete job", remove, "button danger"),
      button("Keep it", () => fill(actions, buttons(job))),
    );
    actions.lastChild.focus();
  }

  async function update() {
    if (state === "done") return;
    const job = await api("GET", path);
    const files = job.state === "done" ? await api("GET", `${path}/results`) : [];
    const about = `${setup.kinds[job.kind].title} · ${moment(job.created)}`;
    const warned = job.messages.filter((line) => line.startsWith("warning: "));
    screen.title = job.title;
    screen.element.hidden = false;
    fill(heading, h("h1", {}, job.title), h("p", { className: "help" }, about));
    fill(status, statusOf(job));
    fill(progress, job.state === "running" && progressOf(job));
    fill(
      warnings,
      warned.length &&
        h(
          "ul",
          { className: "warnings" },
          warned.map((line) => h("li", {}, `W${line.slice(1)}`)),
        ),
    );
    fill(log, job.messages.join("\n"));
    messages.hidden = !job.messages.length;
    if (job.state === state) return;
    if (!state) fill(command, commandOf(job));
    state = job.state;
    fill(actions, buttons(job));
    fill(results, files.length && resultsOf(path, files));
  }

  return screen;
}

function statusOf(job) {
  const line = (...words) =>
    h("p", { className: "line" }, badge(job), h("span", { className: "help" }, words));
  if (job.state === "uploading")
    return line("If the tab that was sending the files is closed, delete this job.");
  if (job.state === "waiting") return line("It starts when the jobs before it have ended.");
  if (job.state === "cancelled") return line("Your files are kept.");
  if (job.state === "failed")
    return [line(), h("p", { className: "notice", role: "alert" }, job.error)];
  if (job.state === "done") {
    const outcome = job.messages.findLast(
      (text) => OUTCOME.test(text) && !text.startsWith("warning: "),
    );
    return [line(`in ${duration(job.ended - job.started)}`), outcome && h("p", {}, outcome)];
  }
  const [reads, percent] = job.progress ?? [];
  return line(
    `for ${duration(Date.now() / 1000 - job.started)}`,
    reads && ` · ${reads} reads, ${percent}%`,
  );
}

function progressOf(job) {
  const percent = job.progress?.[1];
  return [
    h("progress", { ariaLabel: "Progress", ...(percent < 100 && { max: 100, value: percent }) }),
    h("p", { className: "help stage" }, job.messages.at(-1) ?? "Starting"),
  ];
}

function resultsOf(path, files) {
  const link = (route, file, text) => {
    const href = `${path}/${route}/${file.name.split("/").map(encodeURIComponent).join("/")}`;
    return h("a", { href, download: "" }, text);
  };
  const row = (file) =>
    h(
      "li",
      {},
      h(
        "span",
        { className: "name" },
        link("results", file, file.name),
        file.name in MEANINGS && h("span", { className: "help" }, MEANINGS[file.name]),
      ),
      file.sheet &&
        Object.assign(link("sheets", file, "Excel"), { ariaLabel: `${file.name} for Excel` }),
      h("span", { className: "size" }, size(file.size)),
    );
  const rank = (file) => ORDER.indexOf(file.name);
  const list = (some) => h("ul", { className: "files" }, some.map(row));
  const main = files.filter((file) => rank(file) >= 0).sort((a, b) => rank(a) - rank(b));
  const others = files.filter((file) => rank(file) < 0);
  const more = h("details", {}, h("summary", {}, count(others.length, "more file")), list(others));
  return [h("h2", {}, "Results"), list(main), others.length && more];
}

function commandOf(job) {
  const copy = h("button", { className: "button small" }, "Copy");
  copy.onclick = async () => {
    await navigator.clipboard.writeText(job.command);
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  };
  // A line may break between words, but not at the hyphen of an option.
  const words = job.command
    .split(/(\s)/)
    .map((word) => (word.startsWith("-") ? h("span", {}, word) : word));
  return [
    h("div", { className: "titled" }, h("h2", {}, "The same job in a terminal"), copy),
    h("pre", { className: "command", tabIndex: 0 }, words),
    h(
      "p",
      { className: "help" },
      "Run it in a folder that holds your files. Here it runs in ",
      h("code", {}, job.folder),
    ),
  ];
}

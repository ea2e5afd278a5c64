// Choose the screen by the address, and keep it and the list of jobs up to date.

import { api, badge, fill, h, isActive, moment, size } from "./common.js";
import { formScreen } from "./form.js";
import { jobScreen } from "./job.js";

const IDLE_PAUSE = 3000;
const main = document.querySelector("main");
const setup = await api("GET", "setup");
let shown, screen, timer;
let refreshes = Promise.resolve();

function entry(job) {
  const link = h(
    "a",
    { href: `#${job.id}`, ariaCurrent: job.id === shown ? "page" : null },
    h("span", { className: "name", title: job.title }, job.title),
    h("span", { className: "help" }, `${setup.kinds[job.kind].title} · ${moment(job.created)}`),
    badge(job),
  );
  return h("li", {}, link);
}

async function show() {
  const jobs = await api("GET", "jobs");
  const wanted = jobs.find((job) => `#${job.id}` === location.hash)?.id ?? "";
  if (wanted !== shown) {
    shown = wanted;
    screen = wanted ? jobScreen(setup, wanted, refresh) : formScreen(setup, jobs);
    main.replaceChildren(screen.element);
    scrollTo(0, 0);
  }
  await screen.update?.();
  document.title = `${screen.title} · budwood`;
  const none = h("li", { className: "help" }, "None yet. Jobs stay here until you delete them.");
  fill(document.querySelector("#jobs"), jobs.length ? jobs.map(entry) : none);
  // A job that has just started may end soon; a long one needs no close watch.
  const pauses = jobs
    .filter(isActive)
    .map((job) => Math.min(Math.max((Date.now() - 1000 * job.started) / 20, 50), 1000));
  return Math.min(IDLE_PAUSE, ...pauses);
}

/** Refreshes take turns, so that a slow answer never overwrites a newer one. */
function refresh() {
  refreshes = refreshes.then(async () => {
    const pause = await show().catch(() => null);
    document.querySelector("#offline").hidden = pause !== null;
    clearTimeout(timer);
    timer = setTimeout(refresh, pause ?? IDLE_PAUSE);
  });
}

document.querySelector("footer").textContent =
  `budwood ${setup.version} · Files go only to the computer that runs it, up to ${size(setup.limit)} a job.`;
// A file dropped beside its field would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
document.querySelector("#to-jobs").onclick = () => document.querySelector("nav").scrollIntoView();
addEventListener("hashchange", refresh);
refresh();

// Unpacks the page's data, and shows one tab at a time. A tab is built when it is first opened.
import { box, card, facts, html, notice } from "./dom.js";
import { fitFigures } from "./figure.js";
import { words } from "./format.js";

const [nav, main] = ["nav", "main"].map((tag) => document.querySelector(tag));
const tabs = new Map();

async function unpack() {
  const text = atob(document.getElementById("data").textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(
    new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

const slug = (name) => `#${name.toLowerCase().replaceAll(" ", "-")}`;

function show(address) {
  const chosen = tabs.get(address) ?? tabs.values().next().value;
  chosen.panel ??= main.appendChild(box("stack", chosen.build()));
  for (const tab of tabs.values()) {
    if (tab.panel) tab.panel.hidden = tab !== chosen;
    d3.select(tab.anchor).attr("aria-current", tab === chosen ? "page" : null);
  }
  fitFigures();
}

export function openTab(name) {
  location.hash = slug(name);
  show(slug(name));
  scrollTo(0, 0);
}

/** `describe(data)` returns the subtitle, and the tabs as {name: build}; a falsy one is left out. */
export async function start(describe) {
  try {
    const data = await unpack();
    const view = describe(data);
    document.getElementById("subtitle").textContent = view.subtitle.filter(Boolean).join(" · ");
    for (const [name, build] of Object.entries({ ...view.tabs, Run: () => runTab(data.run) })) {
      // In a frame without an address of its own, a plain link would load the page around it.
      const onclick = (event) => (event.preventDefault(), openTab(name));
      if (build)
        tabs.set(slug(name), {
          build,
          anchor: nav.appendChild(html("a", { href: slug(name), onclick }, name)),
        });
    }
    addEventListener("hashchange", () => show(location.hash));
    addEventListener("resize", fitFigures);
    show(location.hash);
  } catch (error) {
    main.append(
      notice(
        `This report cannot be shown (${error.message}). It needs a browser from 2023 or later.`,
      ),
    );
    throw error;
  }
}

function runTab({ command, version, inputs = [], placed_by, reference, options }) {
  const shown = (value) =>
    typeof value === "boolean"
      ? value
        ? "yes"
        : "no"
      : value instanceof Object
        ? JSON.stringify(value)
        : value;
  const part = (title, pairs) =>
    pairs &&
    card({ title }, facts(Object.entries(pairs).map(([key, value]) => [words(key), shown(value)])));
  const run = part("Run", {
    command: `budwood ${command}`,
    version,
    placed_by,
    inputs: [inputs].flat().join("\n"),
  });
  const markers = reference?.markers?.map((each) => [
    each.marker,
    `${each.tips} tips, ${each.model}`,
  ]);
  return [
    run,
    box(
      "pair",
      part("Reference", reference && { ...reference, markers: null }),
      part("Options", options),
    ),
    markers && card({ title: "Markers" }, facts(markers)),
  ];
}

export const fileNames = (paths = []) => {
  const names = [paths].flat().map((path) => path.split(/[\\/]/).at(-1));
  return names.length > 2 ? `${names[0]} and ${names.length - 1} more files` : names.join(", ");
};

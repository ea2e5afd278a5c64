// Clusters of reads far from every reference tip.
import { BLUE, SOFT } from "../ui/colours.js";
import { box, button, card, empty, facts, html, link, replace } from "../ui/dom.js";
import { figure, plot } from "../ui/figure.js";
import { count, decimal, distance, percent, plural } from "../ui/format.js";
import { lastName, readable } from "../ui/lineages.js";
import { table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";
import { showEdge } from "./placements.js";
import { hasLetters, saveFasta, sequenceList, sequencesOf } from "./sequences.js";

export function novel(data, taxa) {
  const { markers, samples, novelFrom: far } = data;
  const title = "Candidate novel lineages";
  if (!data.novel.length)
    return card(
      { title },
      empty(`Every read lies within ${far} substitutions per site of a reference tip.`),
    );
  const byRow = new Map(
    markers.map((marker) => [marker, d3.index(sequencesOf(marker), (sequence) => sequence.row)]),
  );
  const candidates = data.novel.map((each, at) => {
    const [marker, name] = [markers[each.marker], `novel_${at + 1}`];
    return {
      ...each,
      marker,
      name,
      number: at + 1,
      listed: each.rows.map((row) => ({ ...byRow.get(marker).get(row), group: name })),
    };
  });
  const [panel, labelled] = [box("stack"), taxa.ranks.length > 0];
  const show = (candidate) => replace(panel, detail(candidate, data, labelled));
  const pick = (candidate) => {
    show(candidate);
    panel.firstChild.firstChild.scrollIntoView({ block: "nearest" });
  };
  const everything = candidates.flatMap((candidate) => candidate.listed);
  const listing = table({
    title,
    about: `Clusters of reads over ${far} substitutions per site from every reference tip, ranked by their reads and their distance. Chimeras and poor reads lie far out too: trust those with many reads ${data.run.shotgun ? "and a long pendant branch" : "of one sequence"}, in several ${markers.length > 1 ? "markers" : "samples"}.`,
    controls: [
      everything.some(hasLetters) &&
        button("Save all as FASTA", () => saveFasta(title, everything)),
    ],
    page: 10,
    rows: candidates,
    columns: [
      {
        name: "Candidate",
        value: (each) => each.name,
        show: (each) => link(each.name, () => pick(each)),
      },
      labelled && {
        name: "Within",
        value: (each) => each.lineage,
        show: (each) => lastName(each.lineage),
      },
      { name: "Distance", value: (each) => each.tip_distance, format: distance },
      { name: "Reads", value: (each) => each.reads, format: count },
      {
        name: "Nearest tip",
        value: (each) => each.nearest_tip,
        show: (each) => (each.nearest_lineage ? lastName(each.nearest_lineage) : null),
      },
      { name: "Lineage of the nearest tip", value: (each) => each.nearest_lineage, saveOnly: true },
      markers.length > 1 && { name: "Marker", value: (each) => each.marker.name },

      samples.length > 1 && {
        name: "Samples",
        value: (each) => Object.keys(each.by_sample).length,
        format: count,
      },
      { name: "Score", value: (each) => each.score, format: decimal, saveOnly: true },
    ],
  });
  const chart = figure({
    title: "Candidates by reads and distance",
    about: "The strongest are at the top right. Click one to see it.",
    draw: (width) => scatter(candidates, far, width, pick),
  });
  show(candidates[0]);
  return box("aside", box("stack", listing, chart), panel);
}

function detail(candidate, { samples, lineages }, labelled) {
  const { name, marker, edge, listed } = candidate;
  const shares = Object.entries(candidate.by_sample).map(([at, reads]) => [
    samples[at].name,
    reads / samples[at].placed,
  ]);
  const richest = d3.sort(shares, ([, share]) => -share).slice(0, 3);
  const about = facts([
    ["Within", readable(candidate.lineage)],
    [
      "Nearest tip",
      `${candidate.nearest_lineage && `${lastName(candidate.nearest_lineage)}, `}${candidate.nearest_tip}`,
    ],
    ["Distance", distance(candidate.tip_distance)],
    ["Pendant length", distance(candidate.pendant_length)],
    ["Reads", count(candidate.reads)],
    [
      "Most in",
      samples.length > 1
        ? richest.map(([sample, share]) => `${sample} (${percent(share)})`).join("\n")
        : null,
    ],
  ]);
  const heading = html("h3", null, `Most abundant of ${plural(candidate.sequences, "sequence")}`);

  return card(
    {
      title: name,
      actions: marker.tree && button("Show on the tree", () => showEdge(marker, edge)),
    },
    about,
    heading,
    sequenceList(name, listed, lineages, labelled),
  );
}

/** Round values of a logarithmic axis, as many as there is room for. */
function logTicks(from, to, room) {
  const decades = d3.range(Math.floor(Math.log10(from)), Math.log10(to));
  const choices = [[1, 2, 5], [1, 3], [1]].map((steps) =>
    d3
      .cross(decades, steps, (decade, step) => step * 10 ** decade)
      .filter((tick) => from <= tick && tick <= to),
  );
  return choices.find((ticks) => ticks.length <= room) ?? choices.at(-1);
}

function scatter(candidates, far, width, pick) {
  const describe = (each) =>
    `${each.name}\n${lastName(each.lineage)}\n${plural(each.reads, "read")}, ${distance(each.tip_distance)} from a tip`;
  const [least, most] = d3.extent(candidates, (each) => each.reads);
  const at = { x: "tip_distance", y: "reads" };
  const chart = plot({
    ...{ width, height: 300 },
    x: {
      label: "Distance to the nearest tip",
      type: "log",
      domain: [0.9 * far, 1.2 * d3.max(candidates, (each) => each.tip_distance)],
      ticks: logTicks(0.9 * far, 1.2 * d3.max(candidates, (each) => each.tip_distance), width / 70),
      tickFormat: "~g",
    },
    y: {
      label: "Reads",
      type: "log",
      grid: true,
      domain: [Math.min(1, least) * 0.8, Math.max(10, most * 1.5)],
      ticks: logTicks(Math.min(1, least), Math.max(10, most * 1.5), 7),
      tickFormat: "~s",
    },
    marks: [
      Plot.ruleX([far], { stroke: SOFT, strokeDasharray: "3 3" }),
      Plot.dot(candidates, {
        ...at,
        r: 5,
        fill: BLUE,
        stroke: "#fff",
        render: tips(candidates, describe),
      }),
      Plot.text(candidates.slice(0, 5), {
        ...at,
        text: "number",
        dy: -11,
        pointerEvents: "none",
      }),
    ],
  });
  d3.select(chart)
    .selectAll("circle")
    .attr("cursor", "pointer")
    .on("click", (_, row) => pick(candidates[row]));
  return chart;
}

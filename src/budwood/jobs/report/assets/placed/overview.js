// The first screen: what was found, how many reads were used, and why the others were not.
import { bars } from "../ui/charts.js";
import { BLUE, GREY } from "../ui/colours.js";
import { box, captioned, card, empty, link, list, notice, tiles } from "../ui/dom.js";
import { figure } from "../ui/figure.js";
import { count, percent, plural, words } from "../ui/format.js";
import { PLURALS, RANKS, readable } from "../ui/lineages.js";
import { openTab } from "../ui/shell.js";
import { table } from "../ui/table.js";

const REASONS = {
  off_target: "Not a marker gene: host, artefacts, and most reads of a shotgun sample",
  too_short: "Too short to be told from chance",
  too_long: "Longer than the limit for one sequence",
  empty: "Nothing but gaps and unknown letters",
  wrong_alphabet: "Many letters that the reference's alphabet lacks",
  no_sequence: "Counted in the table, but without a sequence",
};
const SHOWN = 12;

export function overview(data, taxa) {
  const { samples, run, markers, far, farShareOfSites } = data;
  const [input, placed] = ["input", "placed"].map((key) =>
    d3.sum(samples, (sample) => sample[key]),
  );
  const reasons = d3.rollups(
    samples.flatMap((sample) => Object.entries(sample.left_out)),
    (own) => d3.sum(own, (pair) => pair[1]),
    (pair) => pair[0],
  );
  const unplaced = samples.filter((sample) => !sample.placed).map((sample) => sample.name);
  const rank = taxa.usualRank;
  const farShare =
    d3.sum(markers, (marker) => marker.reads * marker.lengths.far) /
    d3.sum(markers, (marker) => marker.reads);
  const foreign = run.command === "report";
  // A shotgun profile is estimated from all reads together, so it names more than their labels do.
  const estimated = run.shotgun && run.command !== "place";
  return [
    run.command === "demo" && notice("These reads are simulated."),
    unplaced.length > 0 &&
      notice(placed ? `No read was placed in ${unplaced.join(", ")}.` : "No read was placed."),
    tiles(
      [
        count(placed),
        foreign || !input
          ? "reads placed"
          : `reads placed, ${percent(placed / input)} of ${count(input)}`,
      ],
      rank !== undefined && [
        count(taxa.named[rank].length),
        `${taxa.named[rank].length === 1 ? RANKS[rank] : PLURALS[rank]} found`,
      ],
      rank !== undefined && [
        percent(taxa.labelled(rank)),
        `${estimated ? "of the profile " : ""}named to ${RANKS[rank]}`,
      ],
      placed > 0 && [
        percent(farShare),
        farShareOfSites
          ? `of reads differ by over about ${100 * farShareOfSites}% from every reference sequence`
          : `of reads lie over ${far} from every tip of the tree`,
      ],
    ),
    box(
      "pair",
      rank === undefined ? nearestTips(markers[0]) : found(data, taxa, rank),
      box(
        "stack",
        fates(input, placed, reasons, foreign),
        rank !== undefined && depths(taxa, estimated),
      ),
    ),
    samples.length > 1 &&
      sampleTable(
        samples,
        reasons.map(([reason]) => reason),
        taxa,
        rank,
      ),
    run.reference?.markers?.length > 1 &&
      placed > 0 &&
      markerTable(run.reference.markers, markers, far),
  ];
}

function found({ samples, note }, taxa, rank) {
  const groups = taxa.groups(rank);
  const rows = groups.slice(0, SHOWN).map(({ label, lineage, mean, named }) => ({
    label,
    value: mean,
    colour: named ? BLUE : GREY,
    tip: `${label}\n${readable(lineage)}`,
  }));
  const rest = groups.slice(SHOWN);
  return figure({
    title: "What was found",
    about: `${samples.length > 1 ? "Mean share over the samples" : "Share"}, by ${RANKS[rank]}. ${note}`,
    draw: (width) => bars(rows, width, { step: 27 }),
    below: box(
      "foot",
      link(
        rest.length
          ? `${plural(rest.length, "more group")}, with ${percent(d3.sum(rest, (group) => group.mean))}`
          : "All ranks",
        () => openTab("Taxonomy"),
      ),
    ),
  });
}

function nearestTips(marker) {
  const groups = marker?.lengths.ranks["nearest tip"];
  if (!groups) return card({ title: "What was found" }, empty("There are no placements to show."));
  const rows = d3.sort(
    groups.names.map((label, at) => ({ label, value: groups.reads[at] / marker.reads })),
    (row) => -row.value,
  );
  const about =
    "No read has a lineage, so these are the reference tips that most reads lie nearest to.";
  return figure({
    title: "What was found",
    about,
    draw: (width) => bars(rows.slice(0, SHOWN), width),
  });
}

function fates(input, placed, reasons, foreign) {
  const line = (name, meaning, reads) => [
    captioned(name, meaning),
    `${count(reads)}${input ? ` (${percent(reads / input)})` : ""}`,
  ];
  const about = foreign
    ? "A jplace file does not say which reads were left out."
    : reasons.length || !input
      ? "A pair counts once."
      : "Every read was placed. A pair counts once.";
  const left = d3
    .sort(reasons, ([, reads]) => -reads)
    .map(([reason, reads]) => line(words(reason), REASONS[reason], reads));
  return card(
    { title: "What became of the reads", about },
    list([line("Placed", "Used for everything in this report", placed), ...left]),
  );
}

function depths(taxa, estimated) {
  const rows = taxa.ranks.map((rank) => ({
    label: words(RANKS[rank]),
    value: taxa.labelled(rank),
  }));
  const about = estimated
    ? "A shotgun profile draws on all reads together, so it can name more than single reads' labels do."
    : "A label stops at the last rank that can be trusted.";
  return figure({
    title: estimated ? "How far the profile goes" : "How far the labels go",
    about,
    draw: (width) => bars(rows, width, { most: 1, step: 21 }),
  });
}

function markerTable(all, markers, far) {
  const found = new Map(markers.map((marker) => [marker.name, marker]));
  const rows = all.map((each) => ({ ...each, reads: 0, ...found.get(each.marker) }));
  const columns = [
    { name: "Marker", value: (row) => row.marker },
    { name: "Reads", value: (row) => row.reads, format: count },
    { name: `Over ${far} from a tip`, value: (row) => row.lengths?.far ?? null, format: percent },
    { name: "Reference tips", value: (row) => row.tips, format: count },
    { name: "Columns", value: (row) => row.columns, format: count },
  ];
  const about = "A read that holds several markers counts for each.";
  return table({ title: "Markers", about, columns, rows: d3.sort(rows, (row) => -row.reads) });
}

function sampleTable(samples, reasons, taxa, rank) {
  const tally = (key, name) =>
    samples.some((sample) => sample[key]) && {
      name,
      value: (sample) => sample[key],
      format: count,
    };
  const commonest = (at) =>
    d3.greatest(
      taxa.named[rank].filter((taxon) => taxon.shares[at]),
      (taxon) => taxon.shares[at],
    )?.name;
  const leaders = new Map(
    samples.map((sample, at) => [sample, rank === undefined ? null : commonest(at)]),
  );
  const columns = [
    { name: "Sample", value: (sample) => sample.name },
    { name: "Reads", value: (sample) => sample.input, format: count },
    { name: "Placed", value: (sample) => sample.placed, format: count },
    {
      name: "Share placed",
      value: (sample) => (sample.input ? sample.placed / sample.input : null),
      format: percent,
    },
    ...reasons.map((reason) => ({
      name: words(reason),
      value: (sample) => sample.left_out[reason] ?? 0,
      format: count,
    })),
    tally("merged", "Pairs merged"),
    tally("primers_trimmed", "Primers cut"),
    rank !== undefined && {
      name: `Commonest ${RANKS[rank]}`,
      value: (sample) => leaders.get(sample),
    },
  ];
  return table({ title: "Samples", columns, rows: samples });
}

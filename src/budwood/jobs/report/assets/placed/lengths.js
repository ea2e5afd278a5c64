// What branch lengths tell: how far each taxon's reads lie from the reference, and how firmly.
import { histogram, labelledRows } from "../ui/charts.js";
import { BLUE, NEAR_TO_FAR, ORANGE, SOFT } from "../ui/colours.js";
import { box, menu } from "../ui/dom.js";
import { figure, legend, plot } from "../ui/figure.js";
import { count, distance, percent, plural } from "../ui/format.js";
import { RANKS, nameAt } from "../ui/lineages.js";
import { records, table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";
import { markerMenu } from "./samples.js";

const SHOWN = 20;
const MEASURES = [
  { key: "distance", label: "Distance to the nearest tip", colour: BLUE, dy: -4 },
  { key: "pendant", label: "Pendant length", colour: ORANGE, dy: 4 },
];

export function lengths({ markers, far }, taxa) {
  const ranks = Object.keys(markers[0].lengths.ranks);
  const state = {
    rank: ranks.includes(RANKS[taxa.usualRank]) ? RANKS[taxa.usualRank] : ranks.at(-1),
  };
  const changed = () => cards.forEach((card) => card.redraw());
  const controls = [
    markerMenu(markers, state, changed),
    menu(
      "Rank",
      ranks.map((rank) => [rank, rank]),
      state,
      "rank",
      changed,
    ),
  ];

  function groups() {
    const own = state.marker.lengths.ranks;
    const rank = state.rank in own ? state.rank : Object.keys(own).at(-1);
    const name = (text) => (RANKS.includes(rank) ? nameAt(text, RANKS.indexOf(rank)) : text);
    return d3.sort(
      records(own[rank]).map((group) => ({ ...group, name: name(group.names) })),
      (group) => -group.reads,
    );
  }

  const spreadOf = (key, title, about, x, colour) => {
    const draw = (width) => {
      const { step, shares } = state.marker.lengths.histograms[key];
      const bins = shares.map((value, at) => ({
        from: at * step,
        to: (at + 1) * step,
        value,
        colour: colour?.((at + 0.5) * step),
      }));
      return histogram(bins, width, { x, y: "Share of reads", openEnded: key !== "weight" });
    };
    return figure({ title, about, draw });
  };
  const cards = [
    figure({
      title: "Distance from the reference, by taxon",
      about: `The pendant length is a read's own branch; the distance adds the path from there to the nearest tip. Dots are medians; bars hold 50% of the reads, and lines 90%. The ${SHOWN} commonest groups are drawn, on a square-root scale.`,
      controls,
      draw: (width) => [legend(MEASURES, width), ranges(groups().slice(0, SHOWN), far, width)],
    }),
    spreadOf(
      "distance",
      "Distance to the nearest tip",
      `Reads beyond ${far} may be of species that the reference lacks.`,
      "Substitutions per site",
      (at) => (at > far ? NEAR_TO_FAR[2] : BLUE),
    ),
    spreadOf(
      "pendant",
      "Pendant length",
      "New lineages and sequencing errors both lengthen it.",
      "Substitutions per site",
    ),
    spreadOf(
      "spread",
      "Spread of the placements",
      "The expected distance between a read's placements (EDPL).",
      "Substitutions per site",
    ),
    spreadOf(
      "weight",
      "Weight of the best placement",
      "A low weight does no harm where the spread is small.",
      "Likelihood weight ratio",
    ),
    table({
      title: "Branch lengths by taxon",
      rows: groups,
      columns: [
        { name: "Taxon", value: (group) => group.name },
        { name: "Lineage", value: (group) => group.names, saveOnly: true },
        { name: "Reads", value: (group) => group.reads, format: count },
        { name: "Median distance", value: (group) => group.distance[2], format: distance },
        { name: "Median pendant", value: (group) => group.pendant[2], format: distance },
        { name: `Beyond ${far}`, value: (group) => group.far, format: percent },
        { name: "Mean spread", value: (group) => group.spread, format: distance },
        {
          name: "Mean best weight",
          value: (group) => group.weight,
          format: (weight) => weight.toFixed(2),
        },
      ],
    }),
  ];
  return [cards[0], box("pair", cards.slice(1, -1)), cards.at(-1)];
}

function ranges(groups, far, width) {
  const y = (_, row) => row;
  const farthest = d3.max(groups, (group) => group.distance[4]);
  const ticks = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10].filter(
    (tick) => tick <= farthest && (!tick || Math.sqrt(tick / farthest) * width > 70),
  );
  const marks = MEASURES.map(({ key, label, colour, dy }) => {
    const at = (quantile) => (group) => group[key][quantile];
    const describe = (group) =>
      `${group.name}\n${plural(group.reads, "read")}\n${label}: ${distance(group[key][2])}`;
    return [
      Plot.ruleY(groups, { y, x1: at(0), x2: at(4), dy, stroke: colour }),
      Plot.ruleY(groups, { y, x1: at(1), x2: at(3), dy, stroke: colour, strokeWidth: 4 }),
      Plot.dot(groups, {
        y,
        x: at(2),
        dy,
        r: 4,
        fill: colour,
        stroke: "#fff",
        strokeWidth: 1,
        render: tips(groups, describe),
      }),
    ];
  });
  return plot({
    ...{
      width,
      height: 24 * groups.length + 50,
      marginTop: 8,
      ...labelledRows(
        groups.map((group) => group.name),
        width,
      ),
    },
    x: {
      label: "Substitutions per site",
      type: "sqrt",
      grid: true,
      zero: true,
      inset: 6,
      ticks,
      tickFormat: String,
    },
    marks: [Plot.ruleX([far], { stroke: SOFT, strokeDasharray: "3 3" }), marks],
  });
}

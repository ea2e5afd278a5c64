// Samples side by side: ordinations, diversity and distances.
import { bars, heatMap, labelledRows } from "../ui/charts.js";
import { box, button, menu, notice } from "../ui/dom.js";
import { saveCsv } from "../ui/download.js";
import { figure, plot, ramp } from "../ui/figure.js";
import { count, decimal } from "../ui/format.js";
import { table } from "../ui/table.js";
import { dots, styles } from "./dots.js";
import { loadings, scatter } from "./ordination.js";
import { treeOf } from "./placements.js";
import { cellOf, columnMenu, sheetColumns } from "./samples.js";

const METRICS = {
  kr: "Kantorovich-Rubinstein",
  weighted_unifrac: "Weighted UniFrac",
  normalized_weighted_unifrac: "Weighted UniFrac, normalised",
  unweighted_unifrac: "Unweighted UniFrac",
};
const DIVERSITIES = {
  balance_weighted_pd: "Balance-weighted PD",
  faith_pd: "Faith's PD",
  rooted_pd: "Rooted PD",
  unrooted_pd: "Unrooted PD",
  phylogenetic_entropy: "Phylogenetic entropy",
  quadratic_entropy: "Quadratic entropy",
};
export function between({ samples, markers, between: found }) {
  const state = { metric: "kr", diversity: "balance_weighted_pd", axes: [0, 1], loading: 0 };
  const changed = () => cards.forEach((card) => card?.redraw());
  const look = () => styles(samples, state.column);
  const compared = Boolean(found.ordinations?.kr);
  const ordination = (method, prefix) => (width) =>
    scatter(found.ordinations[method()], state.axes, prefix, samples, look(), width);
  const controls = box(
    "controls",
    columnMenu("Colour by", sheetColumns(samples), state, changed),
    compared && menu("Distance", Object.entries(METRICS), state, "metric", changed),
    compared &&
      samples.length > 3 &&
      menu(
        "Axes",
        [state.axes, [0, 2], [1, 2]].map((axes) => [axes, `${axes[0] + 1} and ${axes[1] + 1}`]),
        state,
        "axes",
        changed,
      ),
  );
  const cards = [
    compared &&
      figure({
        title: "Principal coordinates",
        about: "Samples that lie close together have related reads. Point at a dot for its name.",
        draw: ordination(() => state.metric, "PCo"),
      }),
    found.loadings &&
      figure({
        title: "Edge PCA",
        about: `Each axis is a contrast between clades${markers.length > 1 ? ` of ${markers[0].name}` : ""}.`,
        draw: ordination(() => "edge_pca", "PC"),
      }),
    figure({
      title: "Phylogenetic diversity",
      about:
        "Samples are not rarefied. Faith's, rooted and unrooted PD grow with the number of reads; the others hardly do.",
      controls: [menu("Measure", Object.entries(DIVERSITIES), state, "diversity", changed)],
      draw: (width) =>
        diversity(
          found.diversity[state.diversity],
          DIVERSITIES[state.diversity],
          samples,
          state.column,
          look(),
          width,
        ),
    }),
    found.loadings &&
      figure({
        title: "Clades behind the edge PCA",
        about: "The edges that weigh most on an axis, named by the tips below them.",
        controls: [
          menu(
            "Axis",
            [0, 1, 2].map((axis) => [axis, `PC${axis + 1}`]),
            state,
            "loading",
            changed,
          ),
        ],
        draw: (width) => loadings(found.loadings[state.loading], treeOf(markers[0]), width),
      }),
    found.distances &&
      figure({
        title: "Distances between samples",
        about: `In the order of the column that colours them. The files ${Object.values(found.files).join(", ")} hold the same.`,
        controls: [button("Save CSV", () => saveMatrix(found, state.metric, samples))],
        draw: (width) =>
          matrix(
            found.distances[state.metric],
            METRICS[state.metric],
            found.compared,
            samples,
            state.column,
            width,
          ),
      }),
  ].map((card) => card || null);
  const columns = [
    { name: "Sample", value: ([sample]) => sample.name },
    { name: "Reads", value: ([sample]) => sample.placed, format: count },
    ...Object.entries(DIVERSITIES).map(([key, name]) => ({
      name,
      value: ([, at]) => found.diversity[key][at],
      format: (value) => value.toFixed(3),
    })),
  ];
  const listing = table({
    title: "Diversity by sample",
    about: `Phylogenetic diversity (PD) is the branch length that the reads span. ${found.denoised ? "Faith's includes their pendant branches." : "Each error in a raw read has a pendant branch of its own, so Faith's PD and unweighted UniFrac leave those out."}`,
    columns,
    rows: samples.map((sample, at) => [sample, at]),
  });
  if (samples.length < 2) return listing;
  return [
    !found.ordinations && notice("There are too many samples to compare each with each."),
    controls,
    box("pair", cards.slice(0, -1)),
    cards.at(-1),
    listing,
  ];
}

function diversity(values, label, samples, column, look, width) {
  const rows = values.flatMap((value, at) => (value === null ? [] : { at, value }));
  const grouped = column?.groups;
  if (!grouped && rows.length <= 16) {
    return bars(
      rows.map(({ at, value }) => ({ label: samples[at].name, value, colour: look.colour(at) })),
      width,
      { format: decimal },
    );
  }
  const labels = grouped ? column.values : ["All samples"];
  const step = Math.max(36, Math.min(90, 280 / labels.length));
  const band = ({ at }) => (grouped ? labels.indexOf(cellOf(samples[at], column.name)) : 0);
  const jitter = ({ at }) => band({ at }) + (((at * 0.618) % 1) - 0.5) * 0.45;
  const medians = d3.rollups(rows, (own) => d3.median(own, (row) => row.value), band);
  const { marginLeft, y } = labelledRows(labels, width, 0.3);
  return plot({
    ...{ width, height: step * labels.length + 48, marginTop: 8, marginLeft },
    x: { label, grid: true, zero: true, nice: true, ticks: width / 100 },
    y: {
      domain: [labels.length - 0.5, -0.5],
      ticks: y.domain,
      tickFormat: y.tickFormat,
      tickSize: 0,
      label: null,
    },
    color: { type: "identity" },
    marks: [
      Plot.ruleX(medians, {
        x: ([, median]) => median,
        y1: ([row]) => row - 0.35,
        y2: ([row]) => row + 0.35,
        strokeWidth: 2,
      }),
      dots(rows, samples, look, { x: "value", y: jitter }),
    ],
  });
}

function saveMatrix({ distances, compared }, metric, samples) {
  const names = compared.map((at) => samples[at].name);
  const rows = distances[metric].map((row, at) => [names[at], ...row]);
  saveCsv(METRICS[metric], [["", ...names], ...rows]);
}

function matrix(distances, label, members, samples, column, width) {
  const group = (row) =>
    column ? column.values.indexOf(cellOf(samples[members[row]], column.name)) : 0;
  const order = d3.sort(d3.range(members.length), group);
  const [names, values] = [
    order.map((row) => samples[members[row]].name),
    order.map((row) => order.map((other) => distances[row][other])),
  ];
  const colour = d3.scaleSequential([0, d3.max(values.flat()) || 1], (part) =>
    d3.interpolateYlGnBu(1 - part),
  );
  const describe = (row, other) =>
    `${names[row]} and ${names[other]}\n${values[row][other] === null ? "no marker in common" : decimal(values[row][other])}`;
  return [
    ramp(colour, width, label, decimal),
    heatMap(names, names, values, Math.min(width, 760), {
      colour,
      describe,
      text: (value) => value?.toFixed(2),
      square: true,
    }),
  ];
}

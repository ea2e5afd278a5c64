// Samples side by side: ordinations, diversity and distances.
import { bars, heatMap, labelledRows } from "../ui/charts.js";
import { BLUE, FEW, GREY, MANY, ORANGE, PALE } from "../ui/colours.js";
import { box, empty, menu, notice } from "../ui/dom.js";
import { figure, legend, plot, ramp } from "../ui/figure.js";
import { count, decimal, percent, shorten, textWidth } from "../ui/format.js";
import { table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";
import { treeOf } from "./placements.js";
import { MISSING, cellOf, columnMenu, sheetColumns } from "./samples.js";

const METRICS = {
  kr: "Kantorovich-Rubinstein",
  weighted_unifrac: "Weighted UniFrac",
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
const SYMBOLS = [
  d3.symbolCircle,
  d3.symbolSquare,
  d3.symbolTriangle,
  d3.symbolDiamond,
  d3.symbolCross,
  d3.symbolStar,
  d3.symbolWye,
];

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
        about: "Samples that lie close together have related reads.",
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
        about: "In the order of the column that colours them.",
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
    about:
      "Phylogenetic diversity (PD) is the branch length that the reads span. Only Faith's includes their pendant branches, which sequencing errors inflate.",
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

/** Groups differ in shape as well as in colour. */
function styles(samples, column) {
  const cell = (at) => cellOf(samples[at], column.name);
  if (!column)
    return { colour: () => BLUE, symbol: () => SYMBOLS[0], key: () => null, caption: () => "" };
  const caption = (at) => `\n${column.name}: ${cell(at)}`;
  const values = column.values.filter((value) => value !== MISSING);
  if (column.numeric && values.length > 4) {
    const scale = d3.scaleSequential(d3.extent(values, Number), (part) =>
      d3.interpolateViridis(0.92 * part),
    );
    return {
      colour: (at) => scale(+cell(at)) ?? PALE,
      symbol: () => SYMBOLS[0],
      key: (width) => ramp(scale, width, shorten(column.name, width / 3), decimal),
      caption,
    };
  }
  const palette = values.length > FEW.length ? MANY : FEW;
  const entry = (label) => ({
    label,
    colour: palette[values.indexOf(label) % palette.length] ?? GREY,
    symbol: SYMBOLS[values.indexOf(label) % SYMBOLS.length] ?? SYMBOLS[0],
  });
  const key = (width) => column.values.length <= 24 && legend(column.values.map(entry), width);
  return {
    colour: (at) => entry(cell(at)).colour,
    symbol: (at) => entry(cell(at)).symbol,
    key,
    caption,
  };
}

function dots(rows, samples, look, position) {
  const describe = ({ at }) => samples[at].name + look.caption(at);
  return Plot.dot(rows, {
    ...position,
    r: 5.5,
    fill: ({ at }) => look.colour(at),
    symbol: ({ at }) => look.symbol(at),
    fillOpacity: 0.85,
    stroke: "#fff",
    strokeWidth: 0.7,
    render: tips(rows, describe),
  });
}

/** Both axes have one scale, so that distances in the figure can be compared. */
function scatter({ samples: members, coordinates, explained }, axes, prefix, samples, look, width) {
  const rows = members.map((at, row) => ({
    at,
    x: coordinates[row][axes[0]],
    y: coordinates[row][axes[1]],
  }));
  const height = Math.min(380, width);
  const [sizes, extents] = [
    [width - 68, height - 66],
    ["x", "y"].map((key) => d3.extent(rows, (row) => row[key])),
  ];
  const unit = 1.2 * d3.max(extents, ([low, high], at) => (high - low) / sizes[at]) || 0.001;
  const axis = (at) => ({
    domain: [-1, 1].map((side) => d3.mean(extents[at]) + (side * unit * sizes[at]) / 2),
    ...{
      label: `${prefix}${axes[at] + 1} (${percent(explained[axes[at]])})`,
      ticks: 5,
    },
  });
  const name = ({ at }) => shorten(samples[at].name, 90);
  const named = [];
  for (const row of rows.length <= 20 ? rows : []) {
    const hides = (other) =>
      other !== row &&
      Math.abs(other.x - row.x) < (unit * (textWidth(name(row)) + textWidth(name(other)))) / 2 &&
      Math.abs(other.y - row.y) < unit * 14;
    const under = (other) =>
      other !== row &&
      Math.abs(other.x - row.x) < unit * (textWidth(name(row)) / 2 + 5) &&
      Math.abs(other.y - row.y - 12 * unit) < 11 * unit;
    if (!named.some(hides) && !rows.some(under)) named.push(row);
  }
  const marks = [
    Plot.frame({ stroke: PALE }),
    Plot.ruleX([0], { stroke: PALE }),
    Plot.ruleY([0], { stroke: PALE }),
    dots(rows, samples, look, { x: "x", y: "y" }),
  ];
  marks.push(
    Plot.text(named, { x: "x", y: "y", text: name, dy: -12, fontSize: 11, pointerEvents: "none" }),
  );
  return [
    plot({
      width,
      height,
      marginRight: 20,
      x: axis(0),
      y: axis(1),
      color: { type: "identity" },
      marks,
    }),
    look.key(width),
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

/** Nested edges often carry one name; the weightiest stands for them. */
function loadings(edges, tree, width) {
  const named = edges.map(([node, value]) => ({
    label: tree.title(node),
    value,
    name: tree.named ? tree.sharedNames(node).join() : node,
  }));
  const rows = d3.sort(
    d3
      .groups(named, (row) => `${row.name} ${row.value > 0}`)
      .map(([, own]) => own[0])
      .slice(0, 10),
    (row) => -row.value,
  );
  if (!rows.length) return empty("The samples do not differ along this axis.");
  return plot({
    ...{
      width,
      height: 26 * rows.length + 48,
      marginTop: 8,
      ...labelledRows(
        rows.map((row) => row.label),
        width,
        0.5,
      ),
    },
    x: { label: "Loading", grid: true, ticks: width / 150 },
    color: { type: "identity" },
    marks: [
      Plot.barX(rows, {
        x: "value",
        y: (_, row) => row,
        fill: (row) => (row.value > 0 ? ORANGE : BLUE),
        render: tips(rows, (row) => `${row.label}\n${decimal(row.value)}`),
      }),
      Plot.ruleX([0]),
    ],
  });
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

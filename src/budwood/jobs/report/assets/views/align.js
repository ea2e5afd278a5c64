// The report of `align`.
import { alignmentViewer } from "../alignment/viewer.js";
import { Tree } from "../tree/model.js";
import { HOW_TO_MOVE, plainTree } from "../tree/plain.js";
import { binned, histogram } from "../ui/charts.js";
import { BLUE, GREY, ORANGE, PALE } from "../ui/colours.js";
import { box, card, empty, tiles } from "../ui/dom.js";
import { figure, legend, plot } from "../ui/figure.js";
import { count, decimal, percent, plural } from "../ui/format.js";
import { fileNames, start } from "../ui/shell.js";
import { records, table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";

start((data) => ({
  subtitle: [fileNames(data.run.inputs), data.run.alphabet],
  tabs: {
    Alignment: () => alignment(data),
    Tree: data.tree && (() => tree(data)),
    Quality: () => quality(data),
    Sequences: () => sequences(data),
  },
}));

const aligned = ({ roles }) => d3.sum(Object.values(roles)) - (roles.dropped ?? 0);

function alignment(data) {
  const { rows, columns, width, roles, beside } = data;
  const residues = d3.sum(Object.entries(data.lengths), ([length, times]) => length * times);
  const about = [
    HOW_TO_MOVE,
    beside && "Rows follow the tree.",
    rows.length < aligned(data) && `An even sample of ${count(rows.length)} rows is shown.`,
    columns.length < width && `The ${count(columns.length)} fullest columns are shown.`,
  ];
  const figures = tiles(
    [count(aligned(data)), "sequences aligned"],
    [count(width), "columns"],
    !roles.dropped && [percent(1 - residues / width / aligned(data)), "of cells are gaps"],
    roles.fragment && [count(roles.fragment), "fragments"],
    roles.dropped && [count(roles.dropped), "dropped"],
  );
  return [figures, alignmentViewer(data, about.filter(Boolean).join(" "))];
}

function tree(data) {
  const shown = new Tree(data.tree);
  const view = plainTree({
    title: "Tree",
    about: () => [
      ["Tips", count(shown.tips.length)],
      ["Model", data.run.model],
      ["Total length", decimal(d3.sum(shown.length))],
    ],
  });
  view.show(shown);
  return view.element;
}

function quality({ run, rows, columns }) {
  const rounds = run.rounds.map((round, at) => ({ ...round, at }));
  const title = "Score by iteration";
  const scores = figure({
    title,
    about: "Higher is better. Iteration 0 is a quick draft.",
    draw: (width) => scorePlot(rounds, width),
  });
  const listing = table({
    title: "Iterations",
    rows: rounds,
    columns: [
      { name: "Iteration", value: (round) => round.at, format: count },
      { name: "Score", value: (round) => round.score, format: decimal },
      rounds.some((round) => round.log_likelihood !== null) && {
        name: "Log-likelihood",
        value: (round) => round.log_likelihood,
        format: decimal,
      },
      { name: "Columns", value: (round) => round.width, format: count },
      { name: "Kept", value: (round) => (round.kept ? "yes" : "no") },
    ],
  });
  const profile = columnProfile(rows);
  const byColumn = figure({
    title: "Columns",
    about:
      "The share of the rows that have a residue in each column, and that have its commonest one.",
    draw: (width) => columnPlot(profile, columns, width),
  });
  return [
    rounds.length > 1
      ? box("pair", scores, listing)
      : card({ title }, empty("This alignment was made in one pass.")),
    byColumn,
  ];
}

function scorePlot(rounds, width) {
  const key = [
    { label: "kept", colour: ORANGE },
    { label: "not kept", colour: GREY },
  ].map((entry) => ({ ...entry, symbol: d3.symbolCircle }));
  const at = { x: "at", y: "score" };
  const chart = plot({
    ...{ width, height: 240, marginLeft: 76 },
    x: { type: "point", label: "Iteration", tickFormat: "d" },
    y: { label: "Score", grid: true, ticks: 4, inset: 12 },
    color: { type: "identity" },
    marks: [
      Plot.line(rounds, { ...at, stroke: GREY }),
      Plot.dot(rounds, {
        ...at,
        r: 5,
        fill: (round) => key[Number(!round.kept)].colour,
        render: tips(
          rounds,
          (round) => `${decimal(round.score)}\n${plural(round.width, "column")}`,
        ),
      }),
    ],
  });
  return [chart, legend(key, width)];
}

function columnProfile(rows) {
  const tally = new Uint32Array(256);
  return d3.range(rows[0].length).map((column) => {
    tally.fill(0);
    for (const row of rows) tally[row.charCodeAt(column)]++;
    const filled = 1 - tally[45] / rows.length;
    tally[45] = 0;
    return { filled, alike: Math.max(...tally) / rows.length };
  });
}

function columnPlot(profile, columns, width) {
  const step = Math.ceil((2 * profile.length) / width);
  const windows = d3.range(0, profile.length, step).map((from) => {
    const own = profile.slice(from, from + step);
    return {
      from: columns[from] + 0.5,
      to: columns[from + own.length - 1] + 1.5,
      filled: d3.mean(own, (each) => each.filled),
      alike: d3.mean(own, (each) => each.alike),
    };
  });
  const key = [
    { label: "any residue", y: "filled", colour: PALE },
    { label: "the commonest residue", y: "alike", colour: BLUE },
  ];
  const chart = plot({
    ...{ width, height: 220, marginTop: 12 },
    x: { label: "Column", ticks: width / 100 },
    y: { label: null, domain: [0, 1], tickFormat: "%", ticks: 4 },
    marks: key.map(({ y, colour }) =>
      Plot.rectY(windows, { x1: "from", x2: "to", y, fill: colour, shapeRendering: "crispEdges" }),
    ),
  });
  return [chart, legend(key, width)];
}

function sequences(data) {
  const lengths = Object.entries(data.lengths).flatMap(([length, times]) =>
    Array(times).fill(+length),
  );
  const rows = records(data.sequences);
  const columns = [
    { name: "Sequence", value: (row) => row.id },
    { name: "Length", value: (row) => +row.length, format: count },
    { name: "Role", value: (row) => row.role },
    { name: "Note", value: (row) => row.note },
  ];
  const about = `The backbone is aligned first, and the others are added to it.${rows.length < lengths.length ? " Those with a note are listed, and a sample of the rest." : ""}`;
  return [
    figure({
      title: "Lengths",
      draw: (width) =>
        histogram(binned(lengths), width, { x: "Residues", y: "Sequences", format: count }),
    }),
    table({ title: "Sequences", about, rows, columns }),
  ];
}

// The report of `outliers`.
import { BLUE, INK, ORANGE } from "../ui/colours.js";
import { empty, menu, notice, tiles } from "../ui/dom.js";
import { figure, legend, plot } from "../ui/figure.js";
import { count, decimal, percent, plural } from "../ui/format.js";
import { fileNames, start } from "../ui/shell.js";
import { numeric, records, table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";

const MOST_DOTS = 4000;

start(({ run, sequences }) => {
  const rows = records(sequences).map((row) => ({
    ...row,
    outlier: row.outlier === "true",
    score: numeric(row.score),
    threshold: numeric(row.threshold),
    length: numeric(row.length),
  }));
  return {
    subtitle: [fileNames(run.sets.map((set) => set.name)), `${run.options.method} method`],
    tabs: { Outliers: () => outliers(run, rows) },
  };
});

function outliers({ sets, unit, low_is_outlying }, rows) {
  const [total, flagged] = ["sequences", "outliers"].map((key) => d3.sum(sets, (set) => set[key]));
  const undecided = sets.filter((set) => set.undecided);
  const state = { set: d3.greatest(sets, (set) => set.outliers) };
  const chart = figure({
    title: "Score against length",
    about: `A sequence ${low_is_outlying ? "below" : "above"} the threshold does not belong with the majority.`,
    controls: [
      menu(
        "File",
        sets.map((set) => [set, `${fileNames(set.name)} (${set.outliers})`]),
        state,
        "set",
        () => chart.redraw(),
      ),
    ],
    draw: (width) =>
      scatter(
        rows.filter(
          (row) => row.score !== null && (sets.length === 1 || row.file === state.set.name),
        ),
        unit,
        width,
      ),
  });
  const columns = [
    { name: "Sequence", value: (row) => row.id },
    sets.length > 1 && {
      name: "File",
      value: (row) => row.file,
      show: (row) => fileNames(row.file),
    },
    { name: "Outlier", value: (row) => (row.outlier ? "yes" : "no") },
    { name: "Length", value: (row) => row.length, format: count },
    { name: "Score", value: (row) => row.score, format: decimal },
    { name: "Threshold", value: (row) => row.threshold, format: decimal },
    { name: "Reason", value: (row) => row.reason },
  ];
  const margin = (row) => (row.score - row.threshold) * (low_is_outlying ? 1 : -1);
  const about = `Outliers come first, then the closest calls.${rows.length < total ? " Of the other sequences, a sample is listed." : ""}`;
  return [
    undecided
      .slice(0, 5)
      .map((set) => notice(`${fileNames(set.name)} was not judged: ${set.undecided}`)),
    tiles(
      [count(total), "sequences"],
      undecided.length < sets.length && [
        count(flagged),
        `${flagged === 1 ? "outlier" : "outliers"}, ${percent(flagged / (total || 1))}`,
      ],
      sets.length > 1 && [count(sets.length), `files, ${count(undecided.length)} not judged`],
    ),
    chart,
    table({
      title: "Sequences",
      about,
      columns,
      rows: d3.sort(rows, (row) => !row.outlier, margin),
    }),
  ];
}

function scatter(rows, unit, width) {
  if (!rows.length) return empty("No sequence has a score.");
  const step = Math.ceil(rows.length / MOST_DOTS);
  const shown = d3.sort(
    rows.filter((row, at) => row.outlier || at % step === 0),
    (row) => row.outlier,
  );
  const key = [
    { label: "belongs", colour: BLUE, symbol: d3.symbolCircle },
    { label: "outlier", colour: ORANGE, symbol: d3.symbolTriangle },
  ];
  const describe = (row) =>
    `${row.id}\n${decimal(row.score)} ${unit}, ${plural(row.length, "residue")}\n${row.reason}`;
  const limit = d3.sort(
    shown.filter((row) => row.threshold !== null),
    (row) => row.length,
  );
  const chart = plot({
    ...{ width, height: 340, inset: 10, marginLeft: 56 },
    x: { label: "Length", ticks: width / 100 },
    y: { label: `Score (${unit})`, grid: true, ticks: 5 },
    color: { type: "identity" },
    marks: [
      Plot.line(limit, {
        x: "length",
        y: "threshold",
        stroke: INK,
        strokeDasharray: "4 3",
        strokeWidth: 1,
      }),
      Plot.text(limit.slice(-1), {
        x: "length",
        y: "threshold",
        text: () => "threshold",
        textAnchor: "end",
        dy: -9,
      }),
      Plot.dot(shown, {
        x: "length",
        y: "score",
        r: 4,
        fillOpacity: 0.7,
        fill: (row) => key[+row.outlier].colour,
        symbol: (row) => key[+row.outlier].symbol,
        render: tips(shown, describe),
      }),
    ],
  });
  return [legend(key, width), chart];
}

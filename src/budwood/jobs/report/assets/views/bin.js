// The report of `bin`.
import { bars, heatMap, stackedShares } from "../ui/charts.js";
import { BLUE, GREY, MANY, PALE } from "../ui/colours.js";
import { box, captioned, empty, tiles } from "../ui/dom.js";
import { figure, plot, ramp } from "../ui/figure.js";
import { count, decimal, percent, plural, words } from "../ui/format.js";
import { lastName } from "../ui/lineages.js";
import { start } from "../ui/shell.js";
import { numeric, records, table } from "../ui/table.js";
import { tips } from "../ui/tooltip.js";

const TOTALS = ["counted", "kept"];
const STEPS = {
  counted: "All that the reads hold",
  min_count: "Seen fewer times than the threshold",
  read_correction: "Errors mended in the reads",
  tips: "Short dead ends of the graph",
  sample_tips: "Dead ends within one sample",
  bubbles: "Weak paths beside a strong one",
  weak_links: "Faint joins between strong paths",
  near_copies: "Faint near copies of a strong path",
  ends: "Faint ends of paths",
  kept: "What the pseudo-exons are made of",
};
const [IN_HEAT_MAP, MOST_DOTS] = [40, 2000];

start((data) => {
  const bins = records(data.bins).map((bin, at) => ({
    ...bin,
    bySample: data.reads[at],
    label: bin.lineage ? `${bin.bin}: ${lastName(bin.lineage)}` : bin.bin,
  }));
  const tabs = {
    Overview: () => overview(data, bins),
    Bins: bins.length > 0 && (() => binTab(data, bins)),
    Cleaning: () => cleaning(data),
  };
  return { subtitle: [plural(data.samples.length, "sample")], tabs };
});

function overview({ run, samples }, bins) {
  const { sequences, pseudo_exons: exons } = run;
  const tallies = samples.map((name) => ({ name, ...run.samples[name] }));
  const shares = (reads) => tallies.map((sample, at) => reads(sample, at) / (sample.input || 1));
  const top = d3.sort(bins, (bin) => -bin.reads).slice(0, MANY.length);
  const parts = [
    ...top.map((bin, place) => ({
      label: bin.label,
      colour: MANY[place],
      shares: shares((_, at) => bin.bySample[at]),
    })),
    {
      label: "other bins",
      colour: GREY,
      shares: shares((sample, at) => sample.binned - d3.sum(top, (bin) => bin.bySample[at])),
    },
    { label: "in no bin", colour: PALE, shares: shares((sample) => sample.unbinned) },
  ];
  const columns = [
    { name: "Sample", value: (sample) => sample.name },
    { name: "Reads", value: (sample) => sample.input, format: count },
    { name: "In a bin", value: (sample) => sample.binned, format: count },
    {
      name: "Share",
      value: (sample) => (sample.input ? sample.binned / sample.input : null),
      format: percent,
    },
  ];
  return [
    tiles(
      [count(run.bins), run.bins === 1 ? "bin" : "bins"],
      [
        count(sequences.binned),
        `reads in a bin, ${percent(sequences.binned / (sequences.input || 1))} of ${count(sequences.input)}`,
      ],
      [count(exons.count), `pseudo-exons, N50 ${count(exons.n50)}`],
      run.error_rate != null && [`${decimal(100 * run.error_rate)}%`, "estimated error rate"],
    ),
    figure({
      title: "Bins by sample",
      about: "A pair counts once.",
      draw: (width) =>
        stackedShares(samples, parts, width, { axis: "Share of the sample's reads" }),
    }),
    table({ title: "Samples", columns, rows: tallies }),
  ];
}

function binTab({ run, samples }, bins) {
  const columns = [
    { name: "Bin", value: (bin) => bin.bin },
    bins.some((bin) => bin.lineage) && {
      name: "Lineage",
      value: (bin) => bin.lineage,
      show: (bin) => bin.lineage && lastName(bin.lineage),
    },
    ...[
      ["Reads", "reads"],
      ["Pseudo-exons", "pseudo_exons"],
      ["Bases", "bases"],
      ["N50", "n50"],
    ].map(([name, key]) => ({ name, value: (bin) => +bin[key], format: count })),
    { name: "GC", value: (bin) => numeric(bin.gc), format: percent },
    ...samples.map((name, at) => ({
      name,
      value: (bin) => bin.bySample[at],
      format: count,
      saveOnly: true,
    })),
  ];
  const top = d3.sort(bins, (bin) => -bin.reads).slice(0, IN_HEAT_MAP);
  const sizes = samples.map((name) => run.samples[name].input || 1);
  const charts = [
    samples.length > 1 &&
      figure({
        title: "Abundance across samples",
        about: `The ${plural(top.length, "bin")} with most reads, allowing for the size of each sample.`,
        draw: (width) => profiles(top, samples, sizes, width),
      }),
    figure({
      title: "Depth against GC",
      about: "Each circle is a bin, and its area follows the bin's length.",
      draw: (width) =>
        depthAndGc(
          bins.slice(0, MOST_DOTS).filter((bin) => +bin.reads),
          width,
        ),
    }),
  ];
  const about = `${bins.length < run.bins ? `The first ${count(bins.length)} of bin_summary.tsv. ` : ""}The saved file has each sample's reads.`;
  return [
    box(samples.length > 1 ? "pair" : "stack", charts),
    table({ title: "Bins", about, columns, rows: bins }),
  ];
}

function profiles(bins, samples, sizes, width) {
  const shares = bins.map((bin) => bin.bySample.map((reads, at) => reads / sizes[at]));
  const values = shares.map((row) => row.map((share) => share / (d3.max(row) || 1)));
  const colour = d3.scaleSequential([0, 1], d3.interpolateYlGnBu);
  const describe = (row, at) =>
    `${bins[row].label} in ${samples[at]}\n${plural(bins[row].bySample[at], "read")}, ${percent(shares[row][at])}`;
  return [
    ramp(colour, width, "Of the bin's peak", d3.format(".0%")),
    heatMap(
      bins.map((bin) => bin.label),
      samples,
      values,
      width,
      { colour, describe },
    ),
  ];
}

function depthAndGc(bins, width) {
  if (!bins.length) return empty("No bin has reads.");
  const describe = (bin) =>
    `${bin.label}\n${plural(+bin.bases, "base")}, ${plural(+bin.reads, "read")}`;
  return plot({
    ...{ width, height: Math.min(480, width), inset: 16 },
    x: { label: "GC", tickFormat: "%", ticks: width / 100 },
    y: {
      label: "Reads per kilobase",
      type: "log",
      grid: true,
      nice: true,
      ticks: 4,
      tickFormat: "~s",
    },
    r: { range: [2.5, 18] },
    marks: [
      Plot.dot(bins, {
        x: (bin) => +bin.gc,
        y: (bin) => (1000 * bin.reads) / bin.bases,
        r: (bin) => +bin.bases,
        fill: BLUE,
        fillOpacity: 0.5,
        stroke: "#fff",
        strokeWidth: 0.5,
        render: tips(bins, describe),
      }),
    ],
  });
}

function cleaning(data) {
  const steps = records(data.cleaning);
  const removed = steps.filter((step) => !TOTALS.includes(step.step));
  const counted = steps.find((step) => step.step === "counted");
  const chart = (title, about, key) => {
    const rows = [...removed, ...steps.filter((step) => step.step === "kept")].map((step) => ({
      label: words(step.step),
      value: step[key] / (+counted[key] || 1),
      colour: step.step === "kept" ? BLUE : GREY,
      tip: `${count(+step[key])}\n${STEPS[step.step] ?? ""}`,
    }));
    return figure({ title, about, draw: (width) => bars(rows, width, { most: 1 }) });
  };
  const columns = [
    {
      name: "Step",
      value: (step) => step.step,
      show: (step) => captioned(words(step.step), STEPS[step.step]),
    },
    ...[
      ["Pieces", "pieces"],
      ["Distinct k-mers", "kmers"],
      ["Occurrences", "occurrences"],
      ["Reads", "reads"],
    ].map(([name, key]) => ({ name, value: (step) => numeric(step[key]), format: count })),
  ];
  return [
    box(
      "pair",
      chart(
        "Distinct k-mers removed",
        "Each error makes new k-mers, so this share can be large.",
        "kmers",
      ),
      chart(
        "Occurrences removed",
        "The same k-mers, weighted by how often they were read.",
        "occurrences",
      ),
    ),
    table({ title: "Cleaning steps", columns, rows: steps }),
  ];
}

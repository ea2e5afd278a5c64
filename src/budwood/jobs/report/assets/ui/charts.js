// Charts that several views use.
import { BLUE, SOFT, inkOn } from "./colours.js";
import { legend, plot } from "./figure.js";
import { labelRoom, percent, shorten, textWidth } from "./format.js";
import { tips } from "./tooltip.js";

/** A y axis of row numbers, shown as labels, which may repeat. Returns options for `plot`. */
export function labelledRows(labels, width, most) {
  const room = labelRoom(labels, width, most);
  const tickFormat = (row) => shorten(labels[row], room);
  return {
    marginLeft: room + 10,
    y: {
      type: "band",
      domain: d3.range(labels.length),
      tickFormat,
      tickSize: 0,
      label: null,
      padding: 0.22,
    },
  };
}

/** Takes {label, value, colour?, tip?} rows. */
export function bars(rows, width, { format = percent, most, step = 25 } = {}) {
  const y = (_, row) => row;
  return plot({
    ...{ width, height: step * rows.length + 8, marginTop: 4, marginBottom: 4 },
    ...labelledRows(
      rows.map((row) => row.label),
      width,
      0.5,
    ),
    marginRight: d3.max(rows, (row) => textWidth(format(row.value))) + 8,
    x: { axis: null, domain: [0, most ?? (d3.max(rows, (row) => row.value) || 1)] },
    color: { type: "identity" },
    marks: [
      Plot.barX(rows, {
        x: "value",
        y,
        fill: (row) => row.colour ?? BLUE,
        render: tips(rows, (row) => row.tip),
      }),
      Plot.text(rows, {
        x: "value",
        y,
        text: (row) => format(row.value),
        dx: 5,
        textAnchor: "start",
        fill: SOFT,
      }),
    ],
  });
}

/** One bar for each label, cut into `parts` of {label, colour, shares}. A null label is a gap. */
export function stackedShares(
  labels,
  parts,
  width,
  {
    axis,
    text = (part) => part.label,
    headings = new Map(),
    step = Math.max(labels.length > 60 ? 15 : 19, Math.min(40, 460 / labels.length)),
  },
) {
  const shown = parts.filter((part) => part.shares.some((share) => share > 1e-7));
  const cells = labels.flatMap((_, row) => {
    const ends = d3.cumsum(shown, (part) => part.shares[row]);
    return shown.map((part, at) => ({
      row,
      part,
      share: part.shares[row],
      middle: ends[at] - part.shares[row] / 2,
    }));
  });
  const filled = cells.filter((cell) => cell.share > 1e-7);
  const describe = ({ row, part, share }) => `${part.label}\n${percent(share)} of ${labels[row]}`;
  const rows = labelledRows(
    labels.map((label) => label ?? ""),
    width,
    0.3,
  );
  const roomy = filled.filter(
    ({ part, share }) =>
      step > 18 && share * (width - rows.marginLeft - 20) > textWidth(text(part, share)) + 4,
  );
  const chart = plot({
    ...{ width, height: step * labels.length + 50, marginTop: 6, marginRight: 20, ...rows },
    x: { domain: [0, 1], tickFormat: "%", ticks: width < 500 ? 2 : 5, label: axis },
    color: { type: "identity" },
    marks: [
      Plot.barX(filled, {
        x: "share",
        y: "row",
        fill: (cell) => cell.part.colour,
        stroke: "#fff",
        strokeWidth: 0.5,
        render: tips(filled, describe),
      }),
      Plot.text(roomy, {
        x: "middle",
        y: "row",
        text: (cell) => text(cell.part, cell.share),
        fill: (cell) => inkOn(cell.part.colour),
        fontSize: 11,
        pointerEvents: "none",
      }),
      Plot.text([...headings], {
        x: 0,
        y: ([row]) => row,
        text: ([, text]) => shorten(text, width * 0.6),
        textAnchor: "start",
        fontWeight: "bold",
        dy: step / 8,
      }),
    ],
  });
  return [legend(shown, width), chart];
}

/** Takes {from, to, value, colour?} bins. */
export function histogram(
  bins,
  width,
  { x, y, format = percent, height = 210, openEnded = false },
) {
  const span = (bin) =>
    openEnded && bin === bins.at(-1)
      ? `${+bin.from.toFixed(4)} or more`
      : `${+bin.from.toFixed(4)} to ${+bin.to.toFixed(4)}`;
  return plot({
    ...{ width, height },
    x: { label: x, ticks: Math.min(8, width / 90) },
    y: { label: y, grid: true, ticks: 4, tickFormat: format === percent ? "%" : "~s" },
    color: { type: "identity" },
    marks: [
      Plot.rectY(bins, {
        x1: "from",
        x2: "to",
        y: "value",
        fill: (bin) => bin.colour ?? BLUE,
        insetLeft: 0.5,
        insetRight: 0.5,
        render: tips(bins, (bin) => `${span(bin)}\n${format(bin.value)}`),
      }),
      Plot.ruleY([0]),
    ],
  });
}

/** Counts values into bins for `histogram`. */
export function binned(values) {
  const [low, high] = d3.extent(values);
  const bins = d3
    .bin()
    .thresholds(30)
    .domain(low < high ? d3.nice(low, high, 30) : [low, low + 1])(values);
  return bins.map((bin) => ({ from: bin.x0, to: bin.x1, value: bin.length }));
}

/** `values[row][column]`, coloured by `colour`. Labels are dropped where they would collide. */
export function heatMap(rows, columns, values, width, { colour, describe, text, square = false }) {
  const [room, foot] = [labelRoom(rows, width, 0.3), labelRoom(columns, 300, 0.4)];
  const across = Math.min(square ? 56 : 90, (width - room - 12) / columns.length);
  const down = square ? across : Math.max(12, Math.min(24, 500 / rows.length));
  const cells = d3.cross(d3.range(rows.length), d3.range(columns.length));
  const axis = (labels, size, space) => ({
    ...{
      domain: d3.range(labels.length),
      label: null,
      tickSize: 0,
      padding: size > 8 ? 0.04 : 0,
      round: false,
    },
    ticks: size < 11 ? [] : undefined,
    tickFormat: (at) => shorten(labels[at], space),
  });
  const [marginLeft, upright] = [down < 11 ? 0 : room + 10, foot + 6 < across];
  const marginBottom = across < 11 ? 4 : upright ? 24 : foot + 12;
  const step = down < 11 && square ? Math.min(11, width / columns.length) : across;
  return plot({
    width: marginLeft + step * columns.length + 2,
    height: (square ? step : down) * rows.length + marginBottom + 4,
    ...{ marginLeft, marginBottom, marginTop: 4, marginRight: 2 },
    x: { ...axis(columns, across, foot), tickRotate: upright ? 0 : -90 },
    y: axis(rows, down, room),
    color: { type: "identity" },
    marks: [
      Plot.cell(cells, {
        y: (cell) => cell[0],
        x: (cell) => cell[1],
        fill: ([row, column]) => colour(values[row][column]) ?? "#fff",
        shapeRendering: "crispEdges",
        render: tips(cells, (cell) => describe(...cell)),
      }),
      (text &&
        across > 40 &&
        Plot.text(cells, {
          y: (cell) => cell[0],
          x: (cell) => cell[1],
          text: ([row, column]) => text(values[row][column]),
          fill: ([row, column]) => inkOn(colour(values[row][column]) ?? "#fff"),
          pointerEvents: "none",
        })) ||
        null,
    ],
  });
}

// Samples on two axes, and the clades that make an axis.
import { labelledRows } from "../ui/charts.js";
import { BLUE, ORANGE, PALE } from "../ui/colours.js";
import { empty } from "../ui/dom.js";
import { plot } from "../ui/figure.js";
import { decimal, percent, shorten, textWidth } from "../ui/format.js";
import { tips } from "../ui/tooltip.js";
import { dots } from "./dots.js";

/** Both axes have one scale, so that distances in the figure can be compared. */
export function scatter(
  { samples: members, coordinates, explained },
  axes,
  prefix,
  samples,
  look,
  width,
) {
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

/** Nested edges often carry one name; the weightiest stands for them. */
export function loadings(edges, tree, width) {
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

// Draws the part of a tree that is in view. The work depends on the pixels, not on the tips.
import { GREY, INK, SOFT } from "../ui/colours.js";
import { svg } from "../ui/dom.js";
import { decimal, shorten, textWidth } from "../ui/format.js";
import { GENUS } from "../ui/lineages.js";

export const LEGIBLE = 12; // Pixels for a line of text.
const FINEST = 1.5; // A clade thinner than this is one stroke.

/** The depths between which the rows in view lie. */
export function depthsInView({ tree, rows }, axis) {
  const tips = rows.slice(Math.floor(axis.first), Math.ceil(axis.last));
  let fork = tips[0];
  while (fork < tips.at(-1)) fork = tree.parent[fork];
  const near = tree.depth[tree.parent[fork]] ?? 0;
  return [
    near,
    Math.max(
      d3.max(tips, (tip) => tree.depth[tip]),
      near + 1e-9,
    ),
  ];
}

/** Returns the branches as one path, and the nodes that it shows. */
export function branches({ tree, from, to, y, top, bottom, reach }, axis, x) {
  const [steps, nodes] = [[], []];
  const row = (unit) => Math.max(-2, Math.min(axis.size + 2, axis.pixel(unit))).toFixed(1);
  const column = (depth) => Math.max(-2, x(depth)).toFixed(1);
  const { first, last } = axis;
  for (let node = tree.root; node >= 0; node--) {
    const inView = to[node] > first && from[node] < last;
    const whole = to[node] - from[node] > 1 && (to[node] - from[node]) * axis.scale < FINEST;
    if (inView) {
      const start = column(tree.depth[tree.parent[node]] ?? 0);
      steps.push(`M${start},${row(y[node])}H${column(whole ? reach[node] : tree.depth[node])}`);
      if (!whole && top[node] < bottom[node])
        steps.push(`m0,0V${row(top[node])}V${row(bottom[node])}`);
      nodes.push(node);
    }
    if (!inView || whole) node = tree.first[node];
  }
  const stroke = axis.scale < 3 ? GREY : SOFT;
  return {
    nodes,
    path: svg("path", { d: steps.join(""), fill: "none", stroke, "stroke-linecap": "square" }),
  };
}

export const tipText = (tree, tip) => tree.names[tip].findLast(Boolean) ?? tree.labels[tip];

/** `start(tip)` is where a label begins, and `stop` where all must end. */
export function tipLabels({ tree, rows }, axis, start, stop) {
  if (axis.scale < LEGIBLE) return [];
  return d3.range(Math.floor(axis.first), Math.ceil(axis.last)).map((row) => {
    const [tip, x] = [rows[row], start(rows[row])];
    const style = tree.names[tip].length > GENUS ? "italic" : null;
    return svg(
      "text",
      { x, y: axis.pixel(row + 0.5), dy: "0.35em", "font-style": style },
      shorten(tipText(tree, tip), stop - x),
    );
  });
}

/** Inner labels, which are mostly supports, wherever they fit above their branch. */
export function innerLabels({ tree, from, to, y }, nodes, axis, x) {
  const taken = [];
  return nodes.flatMap((node) => {
    const label = tree.labels[node];
    if (!label || tree.isTip(node) || (to[node] - from[node]) * axis.scale < 2 * LEGIBLE) return [];
    const text = shorten(Number.isFinite(+label) ? decimal(+label) : label, 70);
    const [right, baseline, width] = [
      x(tree.depth[node]) - 3,
      axis.pixel(y[node]) - 3,
      textWidth(text) * 0.85,
    ];
    const collides = ([a, b, c]) =>
      Math.abs(c - baseline) < 10 && right - width < b + 3 && right > a - 3;
    if (right - width < x(tree.depth[tree.parent[node]] ?? 0) || taken.some(collides)) return [];
    taken.push([right - width, right, baseline]);
    return svg(
      "text",
      { x: right, y: baseline, "text-anchor": "end", "font-size": 10, fill: SOFT },
      text,
    );
  });
}

/** Brackets for the deepest rank at which most of the view has a legible name. */
export function cladeLabels({ runs }, axis, left, room) {
  const { first, last } = axis;
  const legible = runs.slice(0, GENUS + (axis.scale < LEGIBLE)).map((own) =>
    own
      .filter(
        (run) => run.to > first && run.from < last && (run.to - run.from) * axis.scale >= LEGIBLE,
      )
      .map(({ name, from, to }) => ({
        name,
        top: axis.pixel(Math.max(from, first)),
        bottom: axis.pixel(Math.min(to, last)),
      }))
      .filter((run) => run.bottom - run.top >= LEGIBLE - 0.01),
  );
  const covers = (own) => d3.sum(own, (run) => run.bottom - run.top) > 0.7 * axis.pixel(last);
  const shown = legible.findLast(covers) ?? legible[1] ?? [];
  return shown.map(({ name, top, bottom }) => [
    svg("rect", { x: left, y: top + 1, width: 3, height: bottom - top - 2, fill: GREY }),
    svg(
      "text",
      { x: left + 8, y: (top + bottom) / 2, dy: "0.35em", fill: SOFT },
      shorten(name, room - 8),
    ),
  ]);
}

export function scaleBar(x, y) {
  const [near, far] = x.domain();
  const length = d3.tickStep(0, far - near, 6);
  const end = 2 + x(near + length) - x(near);
  return [
    svg("path", { d: `M2,${y - 3}v3H${end}v-3`, fill: "none", stroke: INK }),
    svg("text", { x: end + 6, y }, `${+length.toPrecision(2)} substitutions per site`),
  ];
}

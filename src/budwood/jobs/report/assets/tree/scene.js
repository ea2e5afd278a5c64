// Draws the part of a tree that is in view. The work depends on the pixels, not on the tips.
import { GREY, INK, SOFT } from "../ui/colours.js";
import { svg } from "../ui/dom.js";
import { shorten, textWidth } from "../ui/format.js";
import { GENUS } from "../ui/lineages.js";

export const LEGIBLE = 12; // Pixels for a line of text.
const STRAY = 4; // Fewer pixels of other names do not cut a bracket in two.
const FINEST = 1.5; // A clade thinner than this is one stroke.

/** The depths between which the rows in view lie. */
export function depthsInView({ tree, rows }, axis) {
  const tips = rows.slice(Math.floor(axis.first), Math.ceil(axis.last));
  let fork = tips[0];
  while (fork < tips.at(-1)) fork = tree.parent[fork];
  const far = d3.max(tips, (tip) => tree.depth[tip]);
  const stem = Math.min(tree.length[fork], (far - tree.depth[fork]) / 25 || Infinity);
  const near = tree.depth[fork] - stem;
  return [near, Math.max(far, near + 1e-9)];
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
  return d3.range(Math.ceil(axis.first - 0.1), Math.floor(axis.last + 0.1)).map((row) => {
    const [tip, x] = [rows[row], start(rows[row])];
    const style = tree.names[tip].length > GENUS ? "italic" : null;
    return svg(
      "text",
      { x, y: axis.pixel(row + 0.5), dy: "0.35em", "font-style": style },
      shorten(tipText(tree, tip), stop - x),
    );
  });
}

/** Inner labels, which are mostly supports: above their branch, or else inside its fork. */
export function innerLabels({ tree, y, top, bottom }, nodes, axis, x) {
  const taken = [];
  return nodes.flatMap((node) => {
    const label = tree.labels[node];
    if (!label || (bottom[node] - top[node]) * axis.scale < LEGIBLE + 4) return [];
    const text = shorten(Number.isFinite(+label) ? `${+Number(label).toFixed(2)}` : label, 70);
    const [fork, width] = [x(tree.depth[node]), textWidth(text) * 0.85];
    const above = fork - width - 5 > x(tree.depth[tree.parent[node]] ?? 0);
    const [left, baseline] = above
      ? [fork - width - 3, axis.pixel(y[node]) - 3]
      : [fork + 3, axis.pixel(y[node]) + 3.5];
    const collides = ([from, to, at]) =>
      Math.abs(at - baseline) < 10 && left < to + 3 && left + width > from - 3;
    if (baseline < 0 || baseline > axis.size || taken.some(collides)) return [];
    taken.push([left, left + width, baseline]);
    return svg(
      "text",
      {
        x: left,
        y: baseline,
        "font-size": 10,
        fill: SOFT,
        stroke: "#fff",
        "stroke-width": 2.5,
        "paint-order": "stroke",
      },
      text,
    );
  });
}

/** Brackets for the deepest rank at which most of the view has a legible name. */
export function cladeLabels({ runs }, axis, left, room) {
  const { first, last } = axis;
  const legible = runs.slice(0, GENUS + (axis.scale < LEGIBLE)).map((own) =>
    joined(
      own.filter(
        (run) => run.to > first && run.from < last && (run.to - run.from) * axis.scale >= STRAY,
      ),
      STRAY / axis.scale,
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

function joined(runs, gap) {
  const found = [];
  for (const run of runs) {
    const last = found.at(-1);
    if (last?.name === run.name && run.from - last.to < gap) last.to = run.to;
    else found.push({ ...run });
  }
  return found;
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

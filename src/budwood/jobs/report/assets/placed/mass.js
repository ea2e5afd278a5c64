// Reads on the edges of a tree, as circles: area for their share, colour for how far out they lie.
import { GREY, NEAR_TO_FAR } from "../ui/colours.js";
import { svg } from "../ui/dom.js";
import { legend } from "../ui/figure.js";
import { ALL } from "./samples.js";

const [LARGEST, SMALLEST, CELL] = [14, 1.8, 6];
const limits = (far) => [far / 3, far, 0.1];

/** The edges that have reads of one sample, or of all, most first. */
export function edgeMasses(marker, sample) {
  const { pooled, distance, variants } = marker;
  const edge = (at, reads, share) => {
    const about = { distance: distance[at], variants: variants[at], samples: pooled.samples[at] };
    return { node: marker.edges[at], reads, share, ...about };
  };
  const { steps = [], reads, total } = marker.bySample[sample] ?? {};
  const edges =
    sample === ALL
      ? marker.edges.map((_, at) => edge(at, pooled.reads[at], pooled.share[at]))
      : Array.from(d3.cumsum(steps), (at, row) => edge(at, reads[row], reads[row] / total));
  return edges.sort((a, b) => b.share - a.share);
}

/** The share that gets the largest circle. In an even community, none does. */
const fullShare = (edges) => Math.max(0.03, edges[0]?.share ?? 0);

const radiusOf = (share, most) =>
  Math.max(SMALLEST, Math.min(1.4, Math.sqrt(share / most)) * LARGEST);

/** Edges that fall on the same few pixels make one circle, which stands for the fullest. */
export function massOverlay(edges, far, middle) {
  const cells = new Map();
  for (const { node, share, distance } of edges) {
    const at = middle(node);
    if (!at) continue;
    const key = Math.round(at[0] / CELL) * 4096 + Math.round(at[1] / CELL);
    let cell = cells.get(key);
    if (!cell) cells.set(key, (cell = { node, x: at[0], y: at[1], share: 0, distance: 0 }));
    cell.share += share;
    cell.distance += share * distance;
  }
  const colour = d3.scaleThreshold(limits(far), NEAR_TO_FAR);
  const spots = [...cells.values()];
  for (const spot of spots)
    [spot.radius, spot.fill] = [
      radiusOf(spot.share, fullShare(edges)),
      colour(spot.distance / spot.share),
    ];
  const [large, small] = [true, false].map((side) =>
    spots.filter((spot) => spot.radius > 3 === side),
  );
  const outline = ({ x, y, radius }) => {
    const r = Math.round(5 * radius) / 5;
    return `M${(x - r).toFixed(1)},${y.toFixed(1)}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
  };
  const dots = d3
    .groups(small, (spot) => spot.fill)
    .map(([fill, own]) => svg("path", { d: own.map(outline).join(""), fill, "fill-opacity": 0.8 }));
  const discs = large.map(({ x, y, radius, fill }) =>
    svg("circle", { cx: x, cy: y, r: radius, fill, "fill-opacity": 0.85, stroke: "#fff" }),
  );
  return { spots, shapes: [dots, discs] };
}

export function massKey(edges, far, width) {
  const [symbol, [near, middle, distant]] = [
    d3.symbolCircle,
    limits(far).map((limit) => +limit.toFixed(3)),
  ];
  const labels = [
    `under ${near}`,
    `${near} to ${middle}`,
    `${middle} to ${distant}`,
    `over ${distant}`,
  ];
  const most = fullShare(edges);
  const sizes = [1, 0.1].map((part) => 10 ** Math.floor(Math.log10(most)) * part);
  return [
    legend(
      labels.map((label, at) => ({ label, symbol, colour: NEAR_TO_FAR[at] })),
      width,
      "Distance to the nearest tip",
    ),
    legend(
      sizes.map((share) => ({
        label: d3.format("~p")(share),
        symbol,
        colour: GREY,
        radius: radiusOf(share, most),
      })),
      width,
      "Share of reads",
    ),
  ];
}

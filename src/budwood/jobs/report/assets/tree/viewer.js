// A tree to zoom, drag, search and click.
import { INK, ORANGE } from "../ui/colours.js";
import { html, replace, searchBox, svg } from "../ui/dom.js";
import { canvas, figure } from "../ui/figure.js";
import { labelRoom, plural } from "../ui/format.js";
import { Axis, everyFrame, movable, zoomButtons } from "../ui/panning.js";
import { showTip } from "../ui/tooltip.js";
import { layOut } from "./model.js";
import {
  LEGIBLE,
  branches,
  cladeLabels,
  depthsInView,
  innerLabels,
  scaleBar,
  tipLabels,
  tipText,
} from "./scene.js";

const [MARGIN, FOOT, TALLEST_ROW, NEAR] = [14, 24, 22, 8];

/**
 * `overlay(at)` may draw on the edges, given `at(node)`, the middle of an edge or null if it is out
 * of view; it returns {shapes, spots}, the spots being {node, x, y, radius} to click.
 * `describe(node)` makes a tooltip, `picked(node)` hears of clicks, and `key(width)` is a legend.
 */
export class TreeViewer {
  constructor({ title, about, controls = [], overlay, describe, picked, key }) {
    Object.assign(this, { overlay, describe, picked, query: "", selected: null });
    this.repaint = everyFrame(() => this.paint());
    this.found = html("span", { role: "status" });
    const search = searchBox("Find a tip or taxon", (query) => this.find(query));
    this.card = figure({
      ...{ title, about },
      controls: [...controls, search, zoomButtons(() => [this.axis], this.repaint), this.found],
      draw: (width) => [this.mount(width), key?.(width)],
    });
  }

  /** Shows a tree, or the part of it that is `kept`. */
  show(tree, kept) {
    this.layout = layOut(tree, kept);
    this.labelled = this.layout.rows.slice(0, 300).map((tip) => tipText(tree, tip));
    this.axis = new Axis(this.layout.rows.length, this.height(), TALLEST_ROW);
    this.depths = this.selected = null;
    this.find(this.query);
    this.card.redraw();
  }

  height() {
    const room = Math.max(360, innerWidth < 900 ? innerHeight * 0.65 : innerHeight - 350);
    const rows = this.layout.rows.length;
    const named = rows <= 70 ? rows * (LEGIBLE + 1) : 0; // A small tree shows all its names at once.
    return Math.round(Math.min(Math.max(room, named), rows * TALLEST_ROW));
  }

  find(query) {
    const { tree, rows } = this.layout;
    const has = (text) => text.toLowerCase().includes(query);
    this.query = query;
    this.matches = query
      ? d3
          .range(rows.length)
          .filter((row) => has(tree.labels[rows[row]]) || tree.names[rows[row]].some(has))
      : [];
    this.found.textContent = query && `${plural(this.matches.length, "tip")} found`;
    if (this.matches.length) this.axis.show(this.matches[0] - 2, this.matches.at(-1) + 3);
    this.repaint();
  }

  select(node, { centre = false } = {}) {
    this.selected = node;
    if (centre) this.axis.place(LEGIBLE + 4, this.layout.y[node], this.axis.size / 2);
    this.picked(node);
    this.repaint();
  }

  mount(width) {
    this.width = width;
    this.axis.resize(this.height());
    this.drawing = canvas(width, this.axis.size + 2 * MARGIN + FOOT);
    movable(this.drawing, { y: { axis: this.axis, origin: MARGIN } }, this.repaint);
    this.drawing.addEventListener("click", (event) => {
      this.select(this.nodeAt(event));
      // On a narrow screen the panel lies below the tree.
      if (this.selected !== null)
        this.card.nextSibling
          .querySelector("dl")
          .scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
    this.drawing.addEventListener("pointermove", (event) => {
      const node = event.buttons ? null : this.nodeAt(event);
      this.drawing.style.cursor = node === null ? "" : "pointer";
      showTip(event, node !== null && this.describe(node));
    });
    this.paint();
    return this.drawing;
  }

  nodeAt(event) {
    const { tree, y, rows } = this.layout;
    const [x, down] = d3
      .zip(d3.pointer(event, this.drawing), [0, MARGIN])
      .map(([at, origin]) => at - origin);
    const offSpot = (spot) => Math.hypot(spot.x - x, spot.y - down);
    const spot = d3.least(
      this.spots.filter((each) => offSpot(each) < each.radius + 3),
      offSpot,
    );
    if (spot) return spot.node;
    const offEdge = (node) => {
      const [left, right] = [tree.depth[tree.parent[node]] ?? 0, tree.depth[node]].map(this.x);
      return Math.hypot(Math.max(left - x, x - right, 0), this.axis.pixel(y[node]) - down);
    };
    const node = d3.least(this.nodes, offEdge);
    if (offEdge(node) < NEAR) return node;
    const tip = rows[Math.floor(this.axis.unit(down))];
    return this.axis.scale >= LEGIBLE && x > this.x(tree.depth[tip]) ? tip : null;
  }

  /** Widens the clade in view to the whole figure, a little with each frame. */
  ease(wanted) {
    const eased = wanted.map((end, at) => end + 0.7 * ((this.depths?.[at] ?? end) - end));
    const settled = eased.every(
      (end, at) => Math.abs(end - wanted[at]) < (wanted[1] - wanted[0]) / 300,
    );
    if (!settled) this.repaint();
    return (this.depths = settled ? wanted : eased);
  }

  paint() {
    if (!this.drawing) return;
    const { layout, axis, width } = this;
    const { tree, y } = layout;
    const legible = axis.scale >= LEGIBLE;
    const cladeRoom = tree.named && (width > 600 || !legible) ? Math.min(150, width * 0.34) : 0;
    const tipRoom = legible ? labelRoom(this.labelled, width, width > 600 ? 0.27 : 0.5) + 16 : 16;
    const x = (this.x = d3.scaleLinear(this.ease(depthsInView(layout, axis)), [
      4,
      width - cladeRoom - tipRoom,
    ]));
    const middle = (node) => {
      const down = axis.pixel(y[node]);
      if (!layout.to[node] || down < 0 || down > axis.size) return null;
      const start = Math.max(tree.depth[node] - tree.length[node], this.depths[0]);
      return tree.depth[node] < start ? null : [x((start + tree.depth[node]) / 2), down];
    };
    const { path, nodes } = branches(layout, axis, x);
    const { shapes, spots } = this.overlay?.(middle) ?? {
      shapes: innerLabels(layout, nodes, axis, x),
      spots: [],
    };
    Object.assign(this, { nodes, spots });
    const reaches = new Map(spots.map((spot) => [spot.node, spot.x + spot.radius]));
    const labels = tipLabels(
      layout,
      axis,
      (tip) => Math.max(x(tree.depth[tip]), reaches.get(tip) ?? 0) + 5,
      width - cladeRoom - 4,
    );
    const clipped = svg("svg", { width, height: axis.size }, this.highlights(), path, labels);
    const clades = cladeRoom > 0 && cladeLabels(layout, axis, width - cladeRoom, cladeRoom);
    const body = svg(
      "g",
      { transform: `translate(0,${MARGIN})` },
      clipped,
      clades,
      shapes,
      this.ring(middle),
    );
    replace(this.drawing, body, tree.measured && scaleBar(x, axis.size + MARGIN + FOOT));
  }

  highlights() {
    const { axis } = this;
    const tops = new Set(this.matches.map((row) => Math.round(axis.pixel(row))));
    const d = [...tops]
      .filter((top) => top > -axis.scale && top < axis.size)
      .map((top) => `M0,${top}H${this.width}v${Math.max(1.5, axis.scale)}H0z`);
    return svg("path", { d: d.join(""), fill: ORANGE, "fill-opacity": 0.16 });
  }

  ring(middle) {
    const at = this.selected !== null && middle(this.selected);
    const r = (this.spots.find((spot) => spot.node === this.selected)?.radius ?? 3) + 3;
    return (
      at && svg("circle", { cx: at[0], cy: at[1], r, fill: "none", stroke: INK, "stroke-width": 2 })
    );
  }
}

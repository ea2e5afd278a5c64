// A tree as arrays in post-order, and its layout in rows. Nothing recurses.
import { count } from "../ui/format.js";
import { RANKS, namesOf } from "../ui/lineages.js";

export class Tree {
  constructor({ up, length, unit, labels, lineages, numbers, sizes }) {
    const size = labels.length;
    Object.assign(this, { size, labels, root: size - 1, named: Boolean(lineages) });
    Object.assign(this, { numbers, sizes }); // In the whole tree, if this is only its outline.
    this.parent = Int32Array.from(labels, (_, node) => (node < size - 1 ? node + up[node] : -1));
    this.length = Float64Array.from(labels, (_, node) => (length[node] ?? 0) * unit);
    this.measured = this.length.some(Boolean);
    this.first = Int32Array.from(labels, (_, node) => node); // A subtree runs from here to its top.
    for (let node = 0; node < this.root; node++) {
      this.first[this.parent[node]] = Math.min(this.first[this.parent[node]], this.first[node]);
    }
    this.depth = new Float64Array(size);
    for (let node = this.root - 1; node >= 0; node--) {
      this.depth[node] = this.depth[this.parent[node]] + (this.measured ? this.length[node] : 1);
    }
    this.tips = this.tipsOf(this.root);
    this.names = []; // By tip, from the domain down.
    this.tips.forEach((tip, row) => (this.names[tip] = namesOf(lineages?.[row])));
  }

  isTip(node) {
    return this.first[node] === node;
  }

  tipsOf(node) {
    return d3.range(this.first[node], node + 1).filter((below) => this.isTip(below));
  }

  countTips(node) {
    return this.sizes?.[node] ?? this.tipsOf(node).length;
  }

  /** Says that this is an outline, if it is. */
  get caveat() {
    if (!this.sizes) return "";
    const [drawn, all] = [this.tips.length, this.countTips(this.root)].map(count);
    return `This outline has ${drawn} of the tree's ${all} tips.`;
  }

  /** The names that four in five of a clade's tips share; references have stray labels. */
  sharedNames(node) {
    const [all, shared] = [this.tipsOf(node), []];
    for (let [tips, rank] = [all, 0]; rank < RANKS.length; rank++) {
      const [name, own] = d3.greatest(
        d3.group(tips, (tip) => this.names[tip][rank]),
        ([, group]) => group.length,
      );
      if (name === undefined || own.length < 0.8 * all.length) break;
      shared.push(name);
      tips = own;
    }
    return shared;
  }

  title(node) {
    const shared = this.named ? this.sharedNames(node) : [];
    const name = shared.findLast(Boolean);
    if (this.isTip(node)) return name || this.labels[node];
    const tips = `${count(this.countTips(node))} tips`;
    if (shared.length === 1) {
      // A domain says too little, so the largest phyla stand for the clade.
      const phyla = d3
        .groupSort(
          this.tipsOf(node),
          (own) => -own.length,
          (tip) => this.names[tip][1],
        )
        .filter(Boolean);
      if (phyla.length > 1)
        return `${phyla.slice(0, 2).join(", ")}${phyla.length > 2 ? ", …" : ""} (${tips})`;
    }
    const ends = [this.first[node], this.tipsOf(node).at(-1)].map((tip) => this.labels[tip]);
    return `${name || ends.join(" to ")} (${tips})`;
  }

  /** Marks the paths to the root from the given edges, and on to the nearest tip below each. */
  spanning(edges) {
    const kept = new Uint8Array(this.size);
    const closest = Int32Array.from(this.labels, (_, node) => this.first[node]);
    const wanted = new Set(edges);
    const keep = (node) => {
      for (; node >= 0 && !kept[node]; node = this.parent[node]) kept[node] = 1;
    };
    for (let node = 0; node < this.size; node++) {
      if (wanted.has(node) && !kept[node]) keep(closest[node]);
      const above = this.parent[node];
      if (above >= 0 && this.depth[closest[node]] < this.depth[closest[above]])
        closest[above] = closest[node];
    }
    return kept;
  }
}

/** Gives each tip that is `kept` a row. A node spans rows `from` to `to`, and is drawn at `y`. */
export function layOut(tree, kept) {
  const fresh = (value) => new Float64Array(tree.size).fill(value);
  const [from, to, y, top, bottom, reach] = [Infinity, 0, 0, Infinity, 0, 0].map(fresh);
  const rows = [];
  for (let node = 0; node < tree.size; node++) {
    if (kept && !kept[node]) continue;
    if (tree.isTip(node)) {
      from[node] = rows.length;
      to[node] = rows.push(node);
      top[node] = bottom[node] = from[node] + 0.5;
      reach[node] = tree.depth[node];
    }
    y[node] = (top[node] + bottom[node]) / 2;
    const above = tree.parent[node];
    if (above < 0) break;
    from[above] = Math.min(from[above], from[node]);
    top[above] = Math.min(top[above], y[node]);
    [to[above], bottom[above]] = [to[node], y[node]];
    reach[above] = Math.max(reach[above], reach[node]);
  }
  return {
    tree,
    rows,
    from,
    to,
    y,
    top,
    bottom,
    reach,
    runs: RANKS.map((_, rank) => runs(tree, rows, rank)),
  };
}

/** Stretches of rows that have one name at a rank. */
function runs(tree, rows, rank) {
  const found = [];
  rows.forEach((tip, row) => {
    const [name, last] = [tree.names[tip][rank], found.at(-1)];
    if (name && last?.name === name && last.to === row) last.to++;
    else if (name) found.push({ name, from: row, to: row + 1 });
  });
  return found;
}

// The taxa that were found, with each sample's reads and share.
import { RANKS } from "../ui/lineages.js";

/** Adds arrays of one length, element by element. */
export function sumOf(arrays, length) {
  const sums = new Float64Array(length);
  for (const own of arrays) for (let at = 0; at < length; at++) sums[at] += own[at];
  return sums;
}

export class Taxa {
  constructor({ composition, samples }) {
    this.samples = samples;
    this.filled = d3.range(samples.length).filter((sample) => samples[sample].placed > 0);
    this.root = this.make("", null);
    this.byLineage = new Map([["", this.root]]);
    const listed = composition.lineages.map((lineage) => this.taxon(lineage));
    composition.samples.forEach(({ lineage, reads, share }, sample) => {
      lineage.forEach((at, row) => {
        listed[at].reads[sample] = reads[row];
        listed[at].shares[sample] = share[row];
      });
      [this.root.reads[sample], this.root.shares[sample]] = [
        samples[sample].placed,
        Number(samples[sample].placed > 0),
      ];
    });
    this.all = [...this.byLineage.values()];
    for (const taxon of this.all.toReversed()) {
      const below = (key) =>
        sumOf(
          taxon.children.map((child) => child[key]),
          samples.length,
        );
      const shares = below("shares");
      // A rank that a lineage skips has no row of its own.
      if (taxon.parent && !taxon.name) [taxon.reads, taxon.shares] = [below("reads"), shares];
      taxon.ending = taxon.children.length
        ? shares.map((share, sample) => Math.max(0, taxon.shares[sample] - share))
        : taxon.shares;
      taxon.mean = this.mean(taxon.shares);
    }
    this.named = RANKS.map((_, rank) =>
      d3.sort(
        this.all.filter((taxon) => taxon.rank === rank && taxon.name),
        (taxon) => -taxon.mean,
      ),
    );
    this.ranks = d3.range(RANKS.length).filter((rank) => this.named[rank].length);
  }

  make(lineage, parent) {
    const name = lineage.slice(parent?.lineage ? parent.lineage.length + 5 : 3);
    const [reads, shares] = [0, 0].map(() => new Float64Array(this.samples.length));
    return { lineage, name, parent, rank: (parent?.rank ?? -2) + 1, children: [], reads, shares };
  }

  taxon(lineage) {
    if (!this.byLineage.has(lineage)) {
      const parent = this.taxon(lineage.slice(0, Math.max(0, lineage.lastIndexOf("; "))));
      parent.children.push(this.make(lineage, parent));
      this.byLineage.set(lineage, parent.children.at(-1));
    }
    return this.byLineage.get(lineage);
  }

  /** Over the samples that have reads, so that each counts alike. */
  mean(shares) {
    let sum = 0;
    for (let at = 0; at < shares.length; at++) sum += shares[at];
    return sum / (this.filled.length || 1);
  }

  labelled(rank) {
    return d3.sum(this.named[rank], (taxon) => taxon.mean);
  }

  /** Genus, or the nearest rank above it that names a fair part of the reads. */
  get usualRank() {
    return this.ranks.findLast((rank) => rank < 6 && this.labelled(rank) > 0.2) ?? this.ranks[0];
  }

  /** The taxa of a rank, and the reads without one by the last name they have; commonest first. */
  groups(rank) {
    const named = this.named[rank].map(({ name, lineage, shares, mean }) => ({
      label: name,
      lineage,
      shares,
      mean,
      named: true,
    }));
    const rests = new Map();
    for (const taxon of this.all.filter(
      (each) => each.rank < rank || (each.rank === rank && !each.name),
    )) {
      let owner = taxon;
      while (owner.parent && !owner.name) owner = owner.parent;
      if (!rests.has(owner)) rests.set(owner, []);
      rests.get(owner).push(taxon.rank < rank ? taxon.ending : taxon.shares);
    }
    const unnamed = [...rests].map(([{ name, lineage }, parts]) => {
      const shares = sumOf(parts, this.samples.length);
      const label = name ? `unclassified ${name}` : "Unassigned";
      return { label, lineage, shares, mean: this.mean(shares) };
    });
    return d3.sort(
      [...named, ...unnamed.filter((group) => group.mean > 1e-6)],
      (group) => -group.mean,
    );
  }
}

// Each sample as a bar of taxa.
import { stackedShares } from "../ui/charts.js";
import { GREY, MANY, PALE } from "../ui/colours.js";
import { checkbox, menu } from "../ui/dom.js";
import { figure } from "../ui/figure.js";
import { PLURALS, RANKS } from "../ui/lineages.js";
import { cellOf, columnMenu, sheetColumns } from "./samples.js";
import { sumOf } from "./taxa.js";

export function composition({ samples, note }, taxa) {
  const state = { rank: taxa.usualRank, split: true };
  const changed = () => card.redraw();
  const card = figure({
    title: "Composition",
    about: note,
    controls: [
      menu(
        "Rank",
        taxa.ranks.map((rank) => [rank, RANKS[rank]]),
        state,
        "rank",
        changed,
      ),
      columnMenu(
        "Group by",
        sheetColumns(samples).filter((column) => column.groups),
        state,
        changed,
      ),
      checkbox("Split unclassified reads by their last named rank", state, "split", changed),
    ],
    draw: (width) => {
      const { order, headings } = arrange(samples, state.column);
      const parts = choose(taxa, state).map((part) => ({
        ...part,
        shares: order.map((at) => part.shares[at] ?? 0),
      }));
      return stackedShares(
        order.map((at) => samples[at]?.name),
        parts,
        width,
        { axis: "Share of the sample", headings },
      );
    },
  });
  return card;
}

/** Colours go to the groups that are large somewhere, so that an odd sample is not all grey. */
function choose(taxa, { rank, split }) {
  const groups = taxa.groups(rank);
  const top = d3
    .sort(
      groups.filter((group) => group.named || (split && group.lineage)),
      (group) => -d3.sum(group.shares, (share) => share ** 2),
    )
    .slice(0, MANY.length)
    .sort((a, b) => b.mean - a.mean);
  const pooled = (named) => {
    const rest = groups.filter((group) => Boolean(group.named) === named && !top.includes(group));
    return sumOf(
      rest.map((group) => group.shares),
      taxa.samples.length,
    );
  };
  return [
    ...top.map((group, at) => ({ ...group, colour: MANY[at] })),
    { label: `other ${PLURALS[rank]}`, colour: GREY, shares: pooled(true) },
    {
      label: top.every((group) => group.named) ? "unclassified" : "other unclassified",
      colour: PALE,
      shares: pooled(false),
    },
  ];
}

/** Returns the sample of each row, null for a heading, and the headings by row. */
function arrange(samples, column) {
  const [all, order, headings] = [d3.range(samples.length), [], new Map()];
  for (const value of column?.values ?? []) {
    headings.set(order.length, `${column.name}: ${value}`);
    order.push(null, ...all.filter((at) => cellOf(samples[at], column.name) === value));
  }
  return { order: column ? order : all, headings };
}

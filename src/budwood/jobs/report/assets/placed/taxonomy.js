// The taxonomy as columns of boxes to zoom into, and as a table.
import { GREY, MANY, SOFT, inkOn } from "../ui/colours.js";
import { box, captioned, link, menu, replace, svg } from "../ui/dom.js";
import { canvas, figure } from "../ui/figure.js";
import { count, percent, shorten, textWidth, words } from "../ui/format.js";
import { RANKS, readable } from "../ui/lineages.js";
import { table } from "../ui/table.js";
import { ALL, sampleMenu } from "./samples.js";

const [HEAD, HEIGHT, ANY_RANK] = [22, 480, -1];

export function taxonomy({ samples }, taxa) {
  const state = { focus: taxa.root, rank: ANY_RANK };
  const share = (taxon) => (state.sample === ALL ? taxon.mean : taxon.shares[state.sample]);
  const reads = (taxon) => (state.sample === ALL ? d3.sum(taxon.reads) : taxon.reads[state.sample]);
  const crumbs = box("crumbs");
  const changed = () => [chart, listing].forEach((card) => card.redraw());

  function zoom(taxon) {
    state.focus = taxon;
    changed();
  }

  const chart = figure({
    title: "Taxonomy",
    about: "Click a taxon to zoom in. The gap beside a taxon is the reads whose label ends there.",
    controls: [
      sampleMenu(samples, state, () => zoom(share(state.focus) ? state.focus : taxa.root)),
    ],
    above: crumbs,
    draw: (width) => {
      replace(
        crumbs,
        path(state.focus).map((taxon, at) => [
          at > 0 && " › ",
          link(taxon.parent ? taxon.name || "unnamed" : "All reads", () => zoom(taxon)),
        ]),
      );
      return icicle(state.focus, taxa.ranks.at(-1), width, { share, reads, zoom });
    },
  });
  const within = (taxon) => taxon.name && share(taxon) && path(taxon).includes(state.focus);
  const listing = table({
    title: "Taxa",
    about:
      "Those of the sample and taxon chosen above. The saved file has a column for each sample.",
    controls: [
      menu(
        "Rank",
        [[ANY_RANK, "any"], ...taxa.ranks.map((rank) => [rank, RANKS[rank]])],
        state,
        "rank",
        () => listing.redraw(),
      ),
    ],
    rows: () =>
      d3.sort((taxa.named[state.rank] ?? taxa.all).filter(within), (taxon) => -share(taxon)),
    columns: () => [
      {
        name: "Taxon",
        value: (taxon) => taxon.name,
        show: (taxon) => captioned(taxon.name, readable(taxon.parent.lineage)),
      },
      { name: "Lineage", value: (taxon) => taxon.lineage, saveOnly: true },
      { name: "Rank", value: (taxon) => RANKS[taxon.rank] },
      { name: "Reads", value: reads, format: count },
      {
        name: state.sample === ALL && samples.length > 1 ? "Mean share" : "Share",
        value: share,
        format: percent,
      },
      samples.length > 1 && {
        name: "Samples",
        value: (taxon) => d3.sum(taxon.reads, (own) => own > 0),
        format: count,
      },
      ...samples.map(({ name }, at) => ({
        name,
        value: (taxon) => taxon.shares[at],
        format: percent,
        saveOnly: true,
      })),
    ],
  });
  return [chart, listing];
}

const path = (taxon) => (taxon ? [...path(taxon.parent), taxon] : []);

function icicle(focus, deepest, width, { share, reads, zoom }) {
  const first = Math.max(0, focus.rank);
  const ranks = d3.range(
    first,
    Math.min(deepest + 1, first + Math.max(3, Math.floor(width / 150))),
  );
  const [across, scale] = [width / ranks.length, HEIGHT / share(focus)];
  const shapes = ranks.map((rank, at) =>
    svg("text", { x: at * across + 6, y: 13, fill: SOFT }, words(RANKS[rank])),
  );
  const colours = hues(focus, share);
  const pending = [[focus, HEAD, GREY]];
  for (let [taxon, top, colour] of pending) {
    colour = colours.get(taxon) ?? colour;
    const height = share(taxon) * scale;
    if (taxon.parent) {
      const fill = d3.interpolateLab(
        colour,
        "#fff",
      )(colour === GREY ? 0.55 : 0.1 + 0.09 * (taxon.rank - first));
      const tip = `${taxon.name || "unnamed"}\n${RANKS[taxon.rank]}, ${percent(share(taxon))}, ${count(reads(taxon))} reads`;
      const group = svg("g", {
        transform: `translate(${(taxon.rank - first) * across},${top})`,
        cursor: "pointer",
        "data-tip": tip,
        onclick: () => zoom(taxon === focus ? taxon.parent : taxon),
      });
      group.append(
        svg("rect", { width: across - 1.5, height: Math.max(0.5, height - 1), fill }),
        ...label(taxon.name, percent(share(taxon)), across, height, inkOn(fill)),
      );
      shapes.push(group);
    }
    for (const child of taxon.rank < ranks.at(-1)
      ? d3.sort(taxon.children, (each) => -share(each))
      : []) {
      if (share(child) * scale > 0.3) pending.push([child, top, colour]);
      top += share(child) * scale;
    }
  }
  return canvas(width, HEAD + HEIGHT, shapes);
}

/** Colours go to the first rank below the focus at which the reads part ways. */
function hues(focus, share) {
  let level = [focus];
  while (
    d3.max(level, share) > 0.9 * share(focus) &&
    d3.greatest(level, share).children.some(share)
  ) {
    level = level.flatMap((taxon) => taxon.children);
  }
  return new Map(
    d3.zip(
      d3.sort(level, (taxon) => -share(taxon)),
      MANY,
    ),
  );
}

function label(name, share, width, height, fill) {
  if (height < 14) return [];
  const text = (content, more) =>
    svg("text", { x: 6, y: Math.min(16, height / 2 + 3.5), fill, ...more }, content);
  const beside =
    textWidth(`${name}  ${share}`) < width - 14 &&
    text(share, { x: width - 7, "text-anchor": "end", opacity: 0.8 });
  return [
    text(shorten(name, width - 12)),
    height > 36 ? text(share, { y: 31, opacity: 0.8 }) : beside,
  ].filter(Boolean);
}

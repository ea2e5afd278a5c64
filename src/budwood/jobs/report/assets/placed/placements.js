// The reference tree with the reads on it, beside a panel for the edge that was clicked.
import { Tree } from "../tree/model.js";
import { HOW_TO_MOVE } from "../tree/plain.js";
import { TreeViewer } from "../tree/viewer.js";
import {
  box,
  button,
  captioned,
  card,
  checkbox,
  empty,
  facts,
  html,
  link,
  list,
  replace,
} from "../ui/dom.js";
import { count, decimal, distance, percent, plural } from "../ui/format.js";
import { openTab } from "../ui/shell.js";
import { edgeMasses, massKey, massOverlay } from "./mass.js";
import { ALL, markerMenu, sampleMenu } from "./samples.js";
import { sequenceList, sequencesOf } from "./sequences.js";

export const treeOf = (marker) => (marker.model ??= new Tree(marker.tree));

let reveal;

/** Opens the tree at an edge of a marker. */
export function showEdge(marker, node) {
  openTab("Tree");
  reveal(marker, node);
}

export function placements({ samples, markers, far, lineages }, taxa) {
  const drawn = markers.filter((marker) => marker.tree);
  const [state, panel] = [{ pruned: drawn[0].tree.labels.length > 150 }, box("stack")];
  let edges, byNode;
  const menus = [markerMenu(drawn, state, update), sampleMenu(samples, state, update)];
  const viewer = new TreeViewer({
    title: "Reads on the tree",
    about: `${HOW_TO_MOVE} Click a circle for its sequences.${drawn.length < markers.length ? ` Only the ${plural(drawn.length, "marker")} with most reads are drawn.` : ""}`,
    controls: [...menus, checkbox("Only branches with reads", state, "pruned", update)],
    overlay: (middle) => massOverlay(edges, far, middle),
    key: (width) => massKey(edges, far, width),
    describe: (node) =>
      `${treeOf(state.marker).title(node)}\n${byNode.has(node) ? `${plural(byNode.get(node).reads, "read")}, ${percent(byNode.get(node).share)}` : "no reads"}`,
    picked: (node) => replace(panel, node === null ? fullest() : edgeCard(node)),
  });

  function update() {
    const tree = treeOf(state.marker);
    edges = edgeMasses(state.marker, state.sample);
    byNode = new Map(edges.map((edge) => [edge.node, edge]));
    viewer.show(tree, state.pruned && edges.length ? tree.spanning(byNode.keys()) : null);
    viewer.select(null);
  }

  function fullest() {
    const name = ({ node }) =>
      link(treeOf(state.marker).title(node), () => viewer.select(node, { centre: true }));
    const entry = (edge) => [
      captioned(name(edge), `reads lie ${distance(edge.distance)} from a tip`),
      percent(edge.share),
    ];
    const [tree, own] = [treeOf(state.marker), state.marker.bySample[state.sample]];
    const about = [
      `${plural(own?.edges ?? edges.length, "edge")} of ${count(tree.root)} have reads.`,
      own?.edges > edges.length && `This page holds the fullest ${count(edges.length)}.`,
      tree.caveat && `${tree.caveat} Reads on other branches are shown where those join it.`,
    ]
      .filter(Boolean)
      .join(" ");
    return card({ title: "Edges with most reads", about }, list(edges.slice(0, 12).map(entry)));
  }

  function edgeCard(node) {
    const [tree, edge, pooled] = [
      treeOf(state.marker),
      byNode.get(node),
      state.sample === ALL && samples.length > 1,
    ];
    const about = facts([
      [
        "Lineage",
        tree.named ? tree.sharedNames(node).slice(0, -1).filter(Boolean).join(" › ") : null,
      ],
      [tree.isTip(node) ? "Tip" : "Label", tree.labels[node]],
      ["Edge", `${tree.numbers?.[node] ?? node}, of length ${decimal(tree.length[node])}`],
      [
        "Reads",
        edge && `${count(edge.reads)}${pooled ? ` in ${plural(edge.samples, "sample")}` : ""}`,
      ],
      [pooled ? "Mean share" : "Share", edge && percent(edge.share)],
      ["To nearest tip", edge && distance(edge.distance)],
    ]);
    const own = sequencesOf(state.marker)
      .filter((sequence) => sequence.edge === node)
      .slice(0, 8);
    const heading =
      edge &&
      html(
        "h3",
        null,
        `Most abundant of ${plural(edge.variants, "sequence")}${samples.length > 1 ? ", in all samples" : ""}`,
      );
    const listed = edge
      ? [heading, sequenceList(`edge ${node}`, own, lineages, taxa.ranks.length > 0)]
      : empty("No read has its best placement here.");
    return card(
      { title: tree.title(node), actions: button("×", () => viewer.select(null), "Close") },
      about,
      listed,
    );
  }

  reveal = (marker, node) => {
    Object.assign(state, { marker, sample: ALL });
    menus.forEach(
      (label, at) => label && (label.lastChild.selectedIndex = at ? 0 : drawn.indexOf(marker)),
    );
    update();
    viewer.select(node, { centre: true });
  };
  update();
  return box("aside", viewer.card, panel);
}

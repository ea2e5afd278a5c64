// A tree with nothing placed on it, beside a panel for the branch that was clicked.
import { box, button, card, facts, note, replace } from "../ui/dom.js";
import { save } from "../ui/download.js";
import { count, decimal } from "../ui/format.js";
import { TreeViewer } from "./viewer.js";

export const HOW_TO_MOVE = "Scroll or pinch to zoom, and drag to move.";

/** Returns the element, and `show(tree)`. `about()` gives [term, value] pairs for the idle panel. */
export function plainTree({ title, controls, about }) {
  const panel = box("stack");
  const viewer = new TreeViewer({
    title,
    controls,
    about: HOW_TO_MOVE,
    describe: (node) => tree().title(node),
    picked,
  });
  const tree = () => viewer.layout.tree;

  function picked(node) {
    const whole = card(
      { title: "About this tree" },
      facts(about()),
      note(`${tree().caveat} Click a branch for its length and tips.`),
    );
    replace(panel, node === null ? whole : branchCard(tree(), node));
  }

  function show(shown) {
    viewer.show(shown);
    picked(null);
  }

  return { element: box("aside", viewer.card, panel), show };
}

function branchCard(tree, node) {
  const [tips, isTip] = [tree.tipsOf(node).map((tip) => tree.labels[tip]), tree.isTip(node)];
  const about = facts([
    [isTip ? "Tip" : "Support or label", tree.labels[node]],
    ["Lineage", tree.named ? tree.sharedNames(node).filter(Boolean).join(" › ") : null],
    ["Branch length", tree.measured ? decimal(tree.length[node]) : null],
    ["From the root", tree.measured ? decimal(tree.depth[node]) : null],
    [
      "Tips",
      isTip
        ? null
        : tips.slice(0, 50).join("\n") +
          (tips.length > 50 ? `\nand ${count(tips.length - 50)} more` : ""),
    ],
  ]);
  const download = () => save("tips", "txt", "text/plain", `${tips.join("\n")}\n`);
  return card(
    { title: tree.title(node) },
    about,
    !isTip && button(`Save ${tree.sizes ? "drawn " : ""}tip names`, download),
  );
}

"""Node distances on trees too large for sets of tips."""

import json
from collections.abc import Mapping
from pathlib import Path

from budwood.core.tree import Tree
from budwood.formats.newick import parse_tagged_newick


def node_distances(truth: Path, jplace: Path) -> dict[str, int]:
    """Count the nodes between each read's best edge and its true one, on the same rooting."""
    result = json.loads(jplace.read_text())
    tree, tags = parse_tagged_newick(result["tree"])
    node_of = {tag: node for node, tag in enumerate(tags.tolist())}
    edge, weight = map(result["fields"].index, ("edge_num", "like_weight_ratio"))
    edges = {}
    for entry in result["placements"]:
        found = node_of[max(entry["p"], key=lambda row: row[weight])[edge]]
        for name in entry["n"] if "n" in entry else [name for name, _ in entry["nm"]]:
            edges[name] = found
    return distances_of(truth, tree, edges)


def distances_of(truth: Path, tree: Tree, edges: Mapping[str, int]) -> dict[str, int]:
    """Take, for each read, the node below its edge."""
    tip = dict(zip(tree.tip_names, tree.tips.tolist(), strict=True))
    rows = (line.split("\t") for line in truth.read_text().splitlines()[1:])
    true = {source: _meet(tree, tip[first], tip[last])[0] for source, _, first, last, _ in rows}
    return {
        name: node_distance(tree, edge, true[name.rpartition("_")[0]])
        for name, edge in edges.items()
    }


def node_distance(tree: Tree, first: int, second: int) -> int:
    """Take the edges above two nodes. A root with two children is no node of the unrooted tree."""
    top, steps = _meet(tree, first, second)
    if top in (first, second):
        return steps
    return steps - 1 - (top == tree.root and tree.child_offsets[-1] - tree.child_offsets[-2] == 2)


def _meet(tree: Tree, first: int, second: int) -> tuple[int, int]:
    steps = 0
    while first != second:
        first, second, steps = int(tree.parent[min(first, second)]), max(first, second), steps + 1
    return first, steps

"""Root trees by an outgroup, at the midpoint, or by minimum variance."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal

import numpy as np

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.inference import rooting
from budwood.jobs import display
from budwood.jobs.options import check_choice
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.tree.inputs import NamedTree, Trees, absent, check_lengths, load_trees

if TYPE_CHECKING:
    from skbio import TreeNode

RootMethod = Literal["midpoint", "min-variance", "unroot"]
Labels = Literal["supports", "names"]
Outgroup = str | Sequence[str]

# 95, 0.95, 80.1/95 and Node3/95 are all supports.
_SUPPORT = re.compile(r"(?:^|/)[\d.]+(?:[eE]-?\d+)?%?(?:$|/)")
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RootResult:
    trees: list[Tree]

    @property
    def newick(self) -> str:
        """One tree a line."""
        return "".join(f"{format_newick(tree)}\n" for tree in self.trees)

    def to_skbio(self) -> "list[TreeNode]":
        return [display.skbio_tree(tree) for tree in self.trees]

    def _repr_html_(self) -> str:
        facts = {"trees": len(self.trees), "tips of the first": len(self.trees[0].tips)}
        return display.summary_html("Rooted trees", facts, display.tree_html(self.trees[0]))


def root(
    trees: Trees,
    output: FilePath | None = None,
    *,
    outgroup: Outgroup = (),
    method: RootMethod | None = None,
    labels: Labels | None = None,
    force: bool = False,
) -> RootResult:
    """Root each tree on the branch to `outgroup`, or by `method` (by default, at the midpoint).

    Supports stay with their splits, and names with their nodes. An inner label is a support if it
    is a number, and both if it reads `95:name`, unless `labels` says which they are.
    """
    check_choice("--method", method, RootMethod)
    check_choice("--labels", labels, Labels)
    if outgroup and method:
        raise InputError("give either --outgroup or --method, not both")
    check_files(output, force=force)
    rooted = []
    for named in load_trees(trees):
        names = outgroup_names(outgroup, named.tree.tip_names, named.name)
        rooted.append(move_root(named, names, method or "midpoint", labels))
    result = RootResult(rooted)
    write_files({output: [result.newick]})
    return result


def outgroup_names(outgroup: Outgroup, known: Sequence[str], source: str) -> list[str]:
    """Check an outgroup. Commas separate names, unless the whole is itself a name."""
    given = [outgroup] if isinstance(outgroup, str) else outgroup
    names = [
        name
        for entry in given
        for name in ([entry] if entry in known else map(str.strip, entry.split(",")))
    ]
    if unknown := absent(names, known):
        close = get_close_matches(unknown[0], known, n=3)
        advice = f"; the nearest are {some(close)}" if close else f", which has {some(known, 3)}"
        raise InputError(f"the outgroup {some(unknown)} is not in {source}{advice}")
    if len(set(names)) == len(known) > 1:
        raise InputError(f"the outgroup holds every name in {source}; some must be left")
    return names


def move_root(
    named: NamedTree, outgroup: list[str], method: RootMethod, labels: Labels | None = None
) -> Tree:
    """Root on the outgroup if there is one, and otherwise by the method."""
    if len(named.tree.tips) == 1:
        return named.tree
    given, supports = _lift_supports(named.tree, labels)
    tree, edges = rooting.unroot(given)
    if outgroup:
        tree, old = rooting.gather(tree, np.isin(tree.tip_names, outgroup))
        edges = edges[old]
    if outgroup or method != "unroot":
        tree, old = rooting.reroot(tree, _spot(NamedTree(named.name, tree), outgroup, method))
        edges = edges[old]
    names = list(tree.labels)
    if _is_rooted(given) and _is_rooted(tree):  # The root's name is that of the whole tree.
        names[-1] = given.labels[-1]
    for node in np.flatnonzero(tree.row[:-1] < 0).tolist():
        names[node] = ":".join(filter(None, (supports[edges[node]], names[node])))
    return replace(tree, labels=names)


def _spot(named: NamedTree, outgroup: list[str], method: RootMethod) -> rooting.Spot:
    tree = named.tree
    if not outgroup:
        # Other programs' distance trees have negative lengths, which count as 0 and are kept.
        tree = tree.with_lengths(np.maximum(tree.length, 0))
        check_lengths(NamedTree(named.name, tree), f"{method} rooting")
        find = rooting.midpoint_spot if method == "midpoint" else rooting.minimum_variance_spot
        return find(tree)
    spot, cut_off = rooting.outgroup_spot(tree, np.isin(tree.tip_names, outgroup))
    if others := absent([tree.tip_names[row] for row in np.flatnonzero(cut_off)], outgroup):
        log.warning(
            "%s: the outgroup is not a clade; the least that holds it also has %s",
            named.name,
            some(others),
        )
    return spot


def _is_rooted(tree: Tree) -> bool:
    return np.count_nonzero(tree.parent == tree.root) == 2


def _lift_supports(tree: Tree, labels: Labels | None) -> tuple[Tree, list[str]]:
    """Leave only names on the nodes; return the support of the edge above each."""
    names, supports = list(tree.labels), [""] * len(tree)
    inner = [node for node in np.flatnonzero(tree.row < 0).tolist() if names[node]]
    for node in inner if labels != "names" else ():
        support, _, name = names[node].partition(":")
        if _SUPPORT.search(support):
            supports[node], names[node] = support, name
        elif labels == "supports":
            supports[node], names[node] = names[node], ""
    supports[-1] = ""
    if _is_rooted(tree):  # Its two branches are one split, whose support may stand on either.
        first, second = np.flatnonzero(tree.parent == tree.root)
        supports[first] = supports[second] = supports[first] or supports[second]
    return replace(tree, labels=names), supports

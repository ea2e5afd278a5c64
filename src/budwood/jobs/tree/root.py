"""Root trees by an outgroup, at the midpoint, or by minimum variance."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

import numpy as np

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.inference import rooting
from budwood.jobs.options import check_choice
from budwood.jobs.tree.inputs import NamedTree, Trees, absent, check_lengths, load_trees
from budwood.jobs.tree.outputs import check_files, write_files

RootMethod = Literal["midpoint", "min-variance", "unroot"]
Labels = Literal["supports", "names"]
Outgroup = str | Sequence[str]

# 95, 0.95, 80.1/95, Node3/95 and 95:g__Bacillus all hold a support.
_SUPPORT = re.compile(r"(?:^|/)[\d.]+(?:[eE]-?\d+)?%?(?:$|[/:])")
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RootResult:
    trees: list[Tree]

    @property
    def newick(self) -> str:
        """One tree a line."""
        return "".join(f"{format_newick(tree)}\n" for tree in self.trees)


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

    Inner labels that are supports stay with their splits, and names with their nodes. They count
    as supports if most hold a number, unless `labels` says which they are.
    """
    check_choice("--method", method, RootMethod)
    check_choice("--labels", labels, Labels)
    if outgroup and method:
        raise InputError("give either --outgroup or --method, not both")
    check_files(output, force=force)
    rooted = []
    for named in load_trees(trees):
        names = outgroup_names(outgroup, named.tree.tip_names, named.name)
        rooted.append(move_root(named, names, method or "midpoint", labels or _kind(named.tree)))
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


def _kind(tree: Tree) -> Labels:
    labels = [label for label, row in zip(tree.labels, tree.row, strict=True) if label and row < 0]
    numbers = sum(bool(_SUPPORT.search(label)) for label in labels)
    return "supports" if 2 * numbers > len(labels) else "names"


def move_root(named: NamedTree, outgroup: list[str], method: RootMethod, labels: Labels) -> Tree:
    """Root on the outgroup if there is one, and otherwise by the method."""
    if len(named.tree.tips) == 1:
        return named.tree

    def carried(before: Tree, moved: rooting.Moved) -> Tree:
        return _carry_supports(before, moved) if labels == "supports" else moved.tree

    given = _share_top_support(named.tree) if labels == "supports" else named.tree
    tree = carried(given, rooting.unroot(given))
    if outgroup:
        tree = carried(tree, rooting.gather(tree, np.isin(tree.tip_names, outgroup)))
        spot, cut_off = rooting.outgroup_spot(tree, np.isin(tree.tip_names, outgroup))
        if others := absent([tree.tip_names[row] for row in np.flatnonzero(cut_off)], outgroup):
            log.warning(
                "%s: the outgroup is not a clade; the least that holds it also has %s",
                named.name,
                some(others),
            )
    elif method == "unroot":
        return tree
    else:
        check_lengths(NamedTree(named.name, tree), f"{method} rooting")
        find = rooting.midpoint_spot if method == "midpoint" else rooting.minimum_variance_spot
        spot = find(tree)
    return carried(tree, rooting.reroot(tree, spot))


def _share_top_support(tree: Tree) -> Tree:
    """The two branches at a root are one split, whose support may stand on either."""
    halves = np.flatnonzero(tree.parent == tree.root)
    if len(halves) != 2 or (tree.row[halves] >= 0).any():
        return tree
    labels = list(tree.labels)
    labels[halves[0]] = labels[halves[1]] = labels[halves[0]] or labels[halves[1]]
    return replace(tree, labels=labels)


def _carry_supports(before: Tree, moved: rooting.Moved) -> Tree:
    labels = list(moved.tree.labels)
    for node in np.flatnonzero(moved.tree.row < 0).tolist():
        edge = int(moved.edges[node])
        labels[node] = before.labels[edge] if edge != before.root and before.row[edge] < 0 else ""
    labels[-1] = ""
    return replace(moved.tree, labels=labels)

"""Carry points on the edges of one tree to the same tree, written or rooted in another way."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.newick import check_tip_names
from budwood.inference.splits import Splits, difference

_ROUNDING = 1e-5  # Programs print lengths to about six decimals.


class Carried(NamedTuple):
    edge: NDArray[np.int32]
    distal: NDArray[np.float64]
    rescaled: bool  # The trees differ in their lengths, so points kept their share of the way.


class _Chains:
    """A tree's edges by split. Those of one split form a chain, which ends toward the first tip.

    A chain is longer than one edge at a root with two children, and at a node with one.
    """

    def __init__(self, tree: Tree, splits: Splits) -> None:
        hashes, (start, stop) = splits.hashes(tree), tree.tip_span
        first = splits.ranks(tree).argmin()
        turned = (start <= first) & (first < stop)
        nodes = np.arange(len(tree))
        self.node = np.lexsort((np.where(turned, -nodes, nodes), turned, hashes)).astype(np.int32)
        self.place = np.argsort(self.node)
        self.hash, self.turned = hashes[self.node], turned[self.node]
        self.length = _lengths(tree)[self.node]
        self.end = np.cumsum(self.length)
        self.splits, self.first, self.chain, size = np.unique(
            self.hash, return_index=True, return_inverse=True, return_counts=True
        )
        self.last = self.first + size - 1
        self.start = self.end[self.first] - self.length[self.first]
        self.total = np.bincount(self.chain, self.length)


def carry(
    source: Tree, target: Tree, edge: NDArray[np.int32], distal: NDArray[np.float64]
) -> Carried:
    """Match edges by the tips on either side; refuse trees that differ as unrooted trees."""
    if source is target:
        return Carried(edge, distal, False)
    old, new = _matched(source, target)
    rescaled = not np.allclose(old.total[1:], new.total[1:], rtol=_ROUNDING, atol=_ROUNDING)
    alike = np.array_equal(old.hash, new.hash) and np.array_equal(old.turned, new.turned)
    if alike and np.allclose(old.length, new.length, rtol=_ROUNDING, atol=_ROUNDING):
        return Carried(new.node[old.place[edge]], distal, rescaled)

    # An edge above all tips has no place in an unrooted tree: its points go to their ancestor.
    start, stop = source.tip_span
    child = int((stop - start).argmax()) - 1
    place = old.place[np.minimum(edge, child)]
    length, chain = old.length[place], old.chain[place]
    height = np.where(edge > child, length, distal.clip(0, length))
    along = old.end[place] - np.where(old.turned[place], height, length - height) - old.start[chain]
    scale = np.divide(new.total, old.total, out=np.zeros(len(old.total)), where=old.total > 0)
    point = new.start[chain] + along * scale[chain]
    place = np.searchsorted(new.end, point).clip(new.first[chain], new.last[chain])
    left = (new.end[place] - point).clip(0, new.length[place])
    height = np.where(new.turned[place], left, new.length[place] - left)
    return Carried(new.node[place], height.round(10), rescaled)


@lru_cache(maxsize=1)  # A file's points come in blocks.
def _matched(source: Tree, target: Tree) -> tuple[_Chains, _Chains]:
    _check_tips(source, target)
    splits = Splits(target.tip_names)
    old, new = _Chains(source, splits), _Chains(target, splits)
    if not np.array_equal(old.splits, new.splits):
        gap = difference(target, source)
        raise InputError(
            f"it lacks {gap.missed:,} of that tree's splits, and has {gap.false:,} of its own"
        )
    return old, new


def _lengths(tree: Tree) -> NDArray[np.float64]:
    return np.maximum(np.nan_to_num(tree.length), 0)


def _check_tips(source: Tree, target: Tree) -> None:
    check_tip_names(source)
    check_tip_names(target)
    own, wanted = set(source.tip_names), set(target.tip_names)
    faults = {"lacks the tips": wanted - own, "has the further tips": own - wanted}
    if listed := [f"{fault} {some(sorted(names))}" for fault, names in faults.items() if names]:
        raise InputError("it " + " and ".join(listed))

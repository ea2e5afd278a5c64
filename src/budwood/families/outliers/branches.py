"""Tips on long branches of a given tree."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.families.outliers.verdict import Verdict, by_threshold, cannot_judge, too_few
from budwood.inference.rooting import depths

_TIMES = 4.0  # The distance from the centre within which three tips in four lie.
_LEAST = 0.2  # Substitutions a site; among near copies, a longer branch is still a short one.


def find_long_branches(
    tree: Tree, outgroup: NDArray[np.bool_], threshold: float | None = None
) -> Verdict:
    """Score each of `tree.tips` by its share of the branches between it and the tree's centre.

    A branch is shared among the tips beyond it, so a clade needs a far longer stem than one tip
    does. The stem of the outgroup counts against nobody else. The root makes no difference.
    """
    count = len(tree.tips)
    if why := too_few(count - int(outgroup.sum()), "tips"):
        return cannot_judge(count, why)
    start, stop = tree.tip_span
    before, length = offsets_of(outgroup), np.append(tree.length[:-1], 0)
    below, spared_below = stop - start, before[stop] - before[start]
    inward = 2 * below > count  # The centre lies below such a branch.
    halving = 2 * below == count  # Both sides share such a branch, wherever the root is.

    def from_centre(lengths: NDArray[np.float64]) -> NDArray[np.float64]:
        upward = np.where(inward, lengths, halving * lengths / 2)
        return depths(tree.with_lengths(lengths - 2 * upward))[tree.tips] + upward.sum()

    shares = length / np.maximum(np.minimum(below, count - below), 1)
    to_outgroup = np.where(inward, before[-1] - spared_below, spared_below) > 0
    score = np.where(outgroup, from_centre(shares), from_centre(shares * (halving | ~to_outgroup)))
    if threshold is None:
        threshold = max(_TIMES * float(np.quantile(from_centre(length)[~outgroup], 0.75)), _LEAST)
    verdict = by_threshold((score > threshold) & ~outgroup, score, threshold, "on a long branch")
    return verdict.sparing(outgroup)

"""Cut a tree into subsets, align each, and merge them, as SATé and PASTA do."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.choices import Decomposition, Merger
from budwood.core.sequences import Batch, offsets_of
from budwood.core.tree import Tree, rows_of
from budwood.core.workers import Workers
from budwood.ensemble.decompose import centroid_subsets
from budwood.msa.alignment import Msa, nest
from budwood.msa.chains import best_chain, interleave
from budwood.msa.following import follow
from budwood.msa.guide import nearest_across, numbered
from budwood.msa.means import Means
from budwood.msa.profile import Profile
from budwood.msa.progressive import align_along
from budwood.msa.scoring import Scoring

Aligner = Callable[[Batch], Msa]


class _Way(NamedTuple):
    scoring: Scoring
    aligner: Aligner | None
    consistent: bool


def cut(tree: Tree, how: Decomposition, size: int) -> NDArray[np.int64]:
    """Number the subset of each tip; none has more than `size`."""
    piece: NDArray[np.integer]
    if how == "centroid":
        piece = centroid_subsets(tree, size)
    elif how == "longest":
        piece = _cut_longest_edges(tree, size)
    else:
        start, stop = tree.tip_span
        piece = np.arange(len(tree))
        for node in np.flatnonzero((stop - start)[tree.parent[:-1]] <= size)[::-1].tolist():
            piece[node] = piece[tree.parent[node]]
    return np.unique(piece[tree.tips], return_inverse=True)[1]


def _cut_longest_edges(tree: Tree, size: int) -> NDArray[np.int64]:
    """Cutting the longest edges first is the same as keeping the shortest ones first."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    pieces, tips = DisjointSet(range(len(tree))), (tree.row >= 0).astype(np.int64)
    for node in np.argsort(tree.length[:-1], kind="stable").tolist():
        ends = [pieces[node], pieces[int(tree.parent[node])]]
        if (both := tips[ends].sum()) <= size:
            pieces.merge(*ends)
            tips[pieces[node]] = both
        else:
            tips[ends] = size + 1  # Longer edges of these pieces were cut before this one.
    return np.array([pieces[node] for node in range(len(tree))])


def align_in_subsets(
    sequences: Batch,
    tree: Tree,
    scoring: Scoring,
    subset: NDArray[np.int64],
    aligner: Aligner | None,
    merger: Merger,
    *,
    consistent: bool,
    means: Means,
) -> Msa:
    """`subset` goes by the tree's tips."""
    every, rows, tasks = rows_of(tree), [], []
    for number in range(subset.max() + 1):
        rows.append(every[subset == number])
        tasks.append((sequences.take(rows[-1]), numbered(tree.keep_tips(subset == number)[0])))
    aligned = means.map("subset", _align_subset, _Way(scoring, aligner, consistent), tasks)
    parts, profiles = zip(*aligned, strict=True)
    between = _tree_of_subsets(tree, subset)
    if merger == "progressive":
        whole = align_along(profiles, between, scoring, consistent=consistent, means=means).msa
    else:
        whole = _merge_by_transitivity(profiles, between, scoring, means.workers)
    return nest(whole, parts, rows, sequences.offsets)


def _align_subset(way: _Way, task: tuple[Batch, Tree]) -> tuple[Msa, Profile]:
    sequences, tree = task
    if way.aligner is not None and len(sequences) > 1:
        msa = way.aligner(sequences).squeezed()
    else:
        msa = align_along(sequences, tree, way.scoring, consistent=way.consistent).msa
    return msa, deque(follow(sequences, msa, tree, way.scoring), maxlen=1)[0].profile


def _tree_of_subsets(tree: Tree, subset: NDArray[np.int64]) -> Tree:
    """Keep a tip of each subset, named by it, and take the subset's own depth off its edge."""
    kept = np.zeros(len(subset), np.bool_)
    kept[np.unique(subset, return_index=True)[1]] = True
    pruned = tree.keep_tips(kept)[0]
    labels, lengths = np.full(len(pruned), "", object), pruned.length.copy()
    labels[pruned.tips] = subset[kept].astype(str)
    large = pruned.tips[np.bincount(subset)[subset[kept]] > 1]
    lengths[large] = np.minimum(lengths[large], np.nanmean(tree.length[:-1]))
    return Tree(pruned.parent, lengths, labels.tolist())


def _merge_by_transitivity(
    profiles: tuple[Profile, ...], between: Tree, scoring: Scoring, workers: Workers
) -> Msa:
    """Align neighbours along a spanning tree; columns that are linked become one."""
    edges = nearest_across(between)[::-1]  # From the root down, each brings in one new subset.
    pairs = ((profiles[old], profiles[new], distance) for old, new, distance in edges)
    top = edges[0].near if edges else 0
    width = profiles[top].width
    frames = {top: np.arange(width)}
    for (old, new, _), found in zip(edges, workers.map(_align_pair, scoring, pairs), strict=True):
        partner = np.full(width, -1, np.int32)
        partner[frames[old]] = found
        sources = interleave(partner, profiles[new].width, False)
        moved, added = (np.flatnonzero(own >= 0) for own in sources)
        frames = {number: moved[frame] for number, frame in frames.items()} | {new: added}
        width = sources.shape[1]
    columns = np.concatenate([frames[number] for number in range(len(profiles))])
    return Msa(columns.astype(np.int32), offsets_of(np.array([it.width for it in profiles])), width)


def _align_pair(scoring: Scoring, pair: tuple[Profile, Profile, float]) -> NDArray[np.int32]:
    first, second = (scoring.raised(profile, pair[2] / 2) for profile in pair[:2])
    return best_chain(scoring.match(first, second)[0])

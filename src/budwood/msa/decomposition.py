"""Cut a tree into subsets, align each, and merge them, as SATé and PASTA do."""

from collections import deque
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, gather, offsets_of
from budwood.core.tree import Tree, rows_of
from budwood.core.workers import ordered_map
from budwood.ensemble.decompose import centroid_subsets
from budwood.msa.alignment import Msa
from budwood.msa.chains import best_chain, interleave
from budwood.msa.guide import Pair, nearest_across
from budwood.msa.profile import Profile
from budwood.msa.progressive import REGION_SIZE, align_along, follow, merge_along
from budwood.msa.scoring import Scoring

Decomposition = Literal["clades", "centroid", "longest"]
Merger = Literal["progressive", "transitivity"]
Aligner = Callable[[Batch], Msa]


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
    threads: int,
) -> Msa:
    """`subset` goes by the tree's tips."""
    rows = rows_of(tree)

    def align(number: int) -> tuple[Msa, Profile]:
        own, subtree = sequences.take(rows[subset == number]), _numbered(tree, subset == number)
        if aligner is not None and len(own) > 1:
            msa = aligner(own).squeezed()
        else:
            msa = align_along(own, subtree, scoring, consistent=consistent).msa
        return msa, deque(follow(own, msa, subtree, scoring), maxlen=1)[0][1]

    parts, profiles = zip(*ordered_map(align, range(subset.max() + 1), threads), strict=True)
    offsets = offsets_of(np.array([part.width for part in parts]))
    between = _tree_of_subsets(tree, subset)
    if merger == "progressive":
        tip = profiles.__getitem__
        whole = merge_along(tip, offsets, between, scoring, consistent, REGION_SIZE, threads).msa
    else:
        whole = _merge_by_transitivity(profiles, offsets, between, scoring, threads)
    columns = np.empty(len(sequences.data), np.int32)
    for number, part in enumerate(parts):
        residues = gather(sequences.offsets, rows[subset == number])[0]
        columns[residues] = whole.columns[offsets[number] + part.columns]
    return Msa(columns, sequences.offsets, whole.width)


def _numbered(tree: Tree, wanted: NDArray[np.bool_]) -> Tree:
    """Prune, and name the tips 0, 1 and so on."""
    pruned = tree.keep_tips(wanted)[0]
    return Tree(pruned.parent, pruned.length, [str(max(row, 0)) for row in pruned.row.tolist()])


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
    profiles: tuple[Profile, ...],
    offsets: NDArray[np.int64],
    between: Tree,
    scoring: Scoring,
    threads: int,
) -> Msa:
    """Align neighbours along a spanning tree; columns that are linked become one."""

    def align(edge: Pair) -> NDArray[np.int32]:
        first, second = (scoring.raised(profiles[end], edge.distance / 2) for end in edge[:2])
        return best_chain(scoring.match(first, second)[0])

    edges = nearest_across(between)[::-1]  # From the root down, each brings in one new subset.
    top = edges[0].near if edges else 0
    width = profiles[top].width
    frames = {top: np.arange(width)}
    for (old, new, _), found in zip(edges, ordered_map(align, edges, threads), strict=True):
        partner = np.full(width, -1, np.int32)
        partner[frames[old]] = found
        sources = interleave(partner, profiles[new].width, False)
        moved, added = (np.flatnonzero(own >= 0) for own in sources)
        frames = {number: moved[frame] for number, frame in frames.items()} | {new: added}
        width = sources.shape[1]
    columns = np.concatenate([frames[number] for number in range(len(profiles))])
    return Msa(columns.astype(np.int32), offsets, width)

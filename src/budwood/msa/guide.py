"""Rooted binary trees that give the order of merging. Tips are named by row number."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, rows_of
from budwood.inference.distance_trees import upgma
from budwood.inference.distances import differences_between, pairwise_distances
from budwood.inference.rooting import depths, midpoint_spot, reroot, resolve_polytomies, unroot
from budwood.msa.parameters import PARAMETERS
from budwood.msa.sparse import Floats
from budwood.msa.subsequences import Rows, common_lengths

MOST_COMPARED = 2500  # Sequences, each with every other.
_SEEDS = 600
_BLOCK = 64  # Rows of distances that are worked out together.
_USUAL_EDGE, _LONGEST_EDGE = 0.1, 3.0

_Measure = Callable[[Rows, Rows | None], Floats]  # From some rows to others, or to each other.


def tip_rows(tree: Tree) -> Rows:
    """Return each node's row; -1 for an inner node."""
    row = np.full(len(tree), -1)
    row[tree.tips] = rows_of(tree)
    return row


def children_of(tree: Tree) -> dict[int, list[int]]:
    """Return the two children of each inner node, in post-order."""
    inner, pairs = np.flatnonzero(tree.row < 0), tree.children.reshape(-1, 2)
    return dict(zip(inner.tolist(), pairs.tolist(), strict=True))


def numbered(tree: Tree) -> Tree:
    """Name the tips 0, 1 and so on."""
    return Tree(tree.parent, tree.length, [str(row) * (row >= 0) for row in tree.row.tolist()])


def split_at_clades(tree: Tree, size: int) -> tuple[Tree, list[Tree]]:
    """Return the tree above the largest clades of up to `size` tips, and those; all numbered."""
    start, stop = tree.tip_span
    large = stop - start > size
    kept = np.flatnonzero(np.append(large[tree.parent[:-1]], True))
    parent = np.append(np.searchsorted(kept, tree.parent[kept[:-1]]), -1).astype(np.int32)
    clades = []
    for top in kept[~large[kept]].tolist():
        first = tree.tips[start[top]]
        own = np.append(tree.parent[first:top] - first, -1).astype(np.int32)
        clades.append(numbered(Tree(own, tree.length[first : top + 1], ())))
    return numbered(Tree(parent, tree.length[kept], ())), clades


class Pair(NamedTuple):
    near: int
    far: int
    distance: float


def nearest_across(tree: Tree) -> list[Pair]:
    """Return the closest rows on either side of each inner node; the pairs span all the rows.

    `near` is the one that stands for the node further up.
    """
    nearest: list[tuple[float, int]] = []
    pairs = []
    for row, length in zip(tip_rows(tree).tolist(), tree.length.tolist(), strict=True):
        near = 0.0, row
        if row < 0:
            near, far = sorted([nearest.pop(), nearest.pop()])
            pairs.append(Pair(near[1], far[1], near[0] + far[0]))
        nearest.append((near[0] + length, near[1]))
    return pairs


def as_guide(tree: Tree) -> Tree:
    """Root any tree in its middle. Lengths that cannot be substitutions per site are replaced."""
    lengths = np.clip(np.nan_to_num(tree.length, nan=_USUAL_EDGE), 0, None)
    if np.median(lengths) > _LONGEST_EDGE:
        lengths[:] = _USUAL_EDGE
    tree = resolve_polytomies(unroot(tree.with_lengths(np.minimum(lengths, _LONGEST_EDGE))).tree)
    return reroot(tree, midpoint_spot(tree)).tree if len(tree.tips) > 2 else tree


def tree_from_rows(alignment: NDArray[np.uint8], alphabet: Alphabet, threads: int) -> Tree:
    limit = 0.8 if alphabet is DNA else 0.95

    def measure(rows: Rows, others: Rows | None) -> Floats:
        if others is None:
            differing = pairwise_distances(alignment[rows], alphabet, "p", threads=threads).matrix
        else:
            differing = differences_between(alignment[rows], alignment[others], alphabet, threads)
        return -limit * np.log1p(-np.fmin(differing / limit, 0.97))

    return _by_average_linkage(len(alignment), measure)


def tree_from_sequences(sequences: Batch, alphabet: Alphabet, threads: int) -> Tree:
    return _by_average_linkage(
        len(sequences), partial(rough_distances, sequences, alphabet, threads)
    )


def _by_average_linkage(count: int, measure: _Measure) -> Tree:
    """Too many rows are first grouped around seeds, and each group gets a tree of its own."""
    parents, lengths = [], []
    labels: list[str] = []
    pending = [(np.arange(count), -1, np.nan)]
    while pending:
        rows, above, room = pending.pop()
        seeds, groups = rows, dict[str, Rows]()
        if len(rows) > MOST_COMPARED:
            seeds, groups = _around_seeds(rows, measure)
        tree = upgma(measure(seeds, None), list(map(str, seeds)))
        parent = np.append(tree.parent[:-1] + len(labels), above)
        length = np.append(tree.length[:-1], np.maximum(room - depths(tree).max(), 0))
        # A seed that stands for a group gives its place to the group's tree.
        hosts = np.array([label in groups for label in tree.labels])
        parent[:-1] -= np.cumsum(hosts)[tree.parent[:-1]]
        for host in np.flatnonzero(hosts).tolist():
            pending.append((groups[tree.labels[host]], int(parent[host]), length[host]))
        parents.append(parent[~hosts])
        lengths.append(length[~hosts])
        labels += [label for label in tree.labels if label not in groups]
    return Tree.from_parents(np.concatenate(parents), np.concatenate(lengths), labels)[0]


def _around_seeds(rows: Rows, measure: _Measure) -> tuple[Rows, dict[str, Rows]]:
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:_SEEDS])
    seeds = rows[chosen]
    nearest = measure(seeds, rows).argmin(0)
    nearest[chosen] = np.arange(len(seeds))
    return seeds, {str(seed): rows[nearest == at] for at, seed in enumerate(seeds.tolist())}


def rough_distances(
    sequences: Batch, alphabet: Alphabet, threads: int, rows: Rows, others: Rows | None
) -> Floats:
    """Estimate substitutions per site, roughly, from the longest common subsequences."""
    common = common_lengths(sequences, rows, others, threads)
    lengths = sequences.lengths.astype(np.float32)
    theirs = lengths[rows if others is None else others]
    match = PARAMETERS[alphabet].chance_match
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        common[block] = _from_common(common[block], lengths[rows[block], None], theirs, match)
    return common


def _from_common(common: Floats, own: Floats, theirs: Floats, match: float) -> Floats:
    short, long = np.minimum(own, theirs), np.maximum(own, theirs)
    # What unrelated sequences have in common, by the Bernoulli matching model.
    useful = np.minimum(long, short / match)
    chance = (2 * np.sqrt(match * short * useful) - match * (short + useful)) * (0.95 / (1 - match))
    similarity = np.clip((common - chance) / (np.sqrt(short * long) - chance), 0, 1)
    return np.abs(np.log(0.98 * similarity + 0.02)) * np.float32(0.55)

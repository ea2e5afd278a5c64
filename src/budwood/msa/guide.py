"""Rooted binary trees that give the order of merging. Tips are named by row number."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.inference.distance_trees import nj, upgma
from budwood.inference.distances import pairwise_distances
from budwood.inference.rooting import midpoint_spot, reroot, resolve_polytomies, unroot
from budwood.msa.subsequences import common_lengths



def row_names(count: int) -> list[str]:
    return [str(row) for row in range(count)]


def rows_of(tree: Tree) -> NDArray[np.int64]:
    return np.array([int(name) for name in tree.tip_names])


def rooted(tree: Tree) -> Tree:
    if len(tree.tips) > 2:
        tree = resolve_polytomies(unroot(tree).tree)
        tree = reroot(tree, midpoint_spot(tree)).tree
    return tree.with_lengths(np.nan_to_num(tree.length))


def word_distances(sequences: Batch, alphabet: Alphabet, kind=0) -> NDArray[np.float32]:
    """Estimate substitutions per site from longest common subsequences."""
    common = common_lengths(sequences, np.arange(len(sequences)))
    a = sequences.lengths.astype(np.float32)[:, None]
    if kind == 1:
        return np.sqrt(a + a.T - 2 * common) / np.maximum(common, 1) * np.sqrt(a.mean())
    short, long = np.minimum(a, a.T), np.maximum(a, a.T)
    p = 0.25 if alphabet is DNA else 0.06
    capped = np.minimum(long, short / p)
    chance = 0.95 * (2 * np.sqrt(p * short * capped) - p * (short + capped)) / (1 - p)
    similar = np.clip((common - chance) / (np.sqrt(short * long) - chance), 0, 1)
    distance = -np.log(0.98 * similar + 0.02) * np.float32(0.55)
    np.fill_diagonal(distance, 0)
    return np.maximum(distance, 0).astype(np.float32)


def aligned_distances(rows: NDArray[np.uint8], alphabet: Alphabet) -> NDArray[np.float32]:
    p = pairwise_distances(rows, alphabet, "p").matrix
    limit = 0.8 if alphabet is DNA else 0.95
    return -limit * np.log1p(-np.minimum(p / limit, 0.97))


def tree_of(distances, how="upgma") -> Tree:
    if how == "nj":
        return rooted(nj(distances, row_names(len(distances))))
    if how != "upgma":
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform
        count = len(distances)
        parent, height = np.full(2 * count - 1, -1), np.zeros(2 * count - 1)
        joins = linkage(squareform(distances, checks=False), how)
        parent[joins[:, :2].astype(np.int64)] = np.arange(count, len(parent))[:, None]
        height[count:] = joins[:, 2] / 2
        length = np.where(parent < 0, 0, np.maximum(height[parent] - height, 0))
        return Tree.from_parents(parent, length, row_names(count) + [""] * (count - 1))[0]
    return upgma(distances, row_names(len(distances)))

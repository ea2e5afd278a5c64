"""Trees from a symmetric matrix of distances, which is left as it is. No length is negative."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.tree import Tree, row_names, rows_of
from budwood.inference.distances import pairwise_distances
from budwood.inference.joining import join_neighbours, link_averages
from budwood.inference.packing import Codes
from budwood.likelihood.fit import fit, starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec, Part

FITTED_ROWS = 200

Matrix = NDArray[np.floating]


def nj(matrix: Matrix, names: Sequence[str]) -> Tree:
    """Return the unrooted neighbour-joining tree."""
    count = len(names)
    if count < 3:
        return upgma(matrix, names)
    work = np.array(matrix, np.float32 if matrix.dtype == np.float32 else np.float64, order="C")
    parent, length = np.full(2 * count - 2, -1), np.full(2 * count - 2, np.nan)
    join_neighbours(work, work.sum(axis=1, dtype=np.float64), parent, length)
    return _named(parent, length, names)


def upgma(matrix: Matrix, names: Sequence[str]) -> Tree:
    """Return the rooted tree of average linkage, whose tips are all as far from the root."""
    count = len(names)
    parent, height = np.full(2 * count - 1, -1), np.zeros(2 * count - 1)
    link_averages(np.array(matrix, np.float64, order="C"), parent, height)
    order = np.append(np.arange(count), count + np.argsort(height[count:], kind="stable"))
    parent, height = np.append(np.argsort(order), -1)[parent[order]], height[order]
    length = np.where(parent < 0, np.nan, np.maximum(height[parent] - height, 0))
    return _named(parent, length, names)


def bme(matrix: Matrix, names: Sequence[str]) -> Tree:
    """Return an unrooted tree of balanced minimum evolution (Desper and Gascuel 2002).

    Tips are added greedily; then neighbours are interchanged until no swap shortens the tree.
    """
    count = len(names)
    if count < 4:
        return nj(matrix, names)
    import skbio.tree  # Slow to import.

    # In float32, rounding can make a swap and its reverse both look like gains.
    distances = skbio.DistanceMatrix(np.array(matrix, np.float64), validate=False)
    found = skbio.tree.nni(skbio.tree.bme(distances, parallel=False), distances)
    nodes = [*sorted(found.tips(), key=lambda tip: int(tip.name)), *found.non_tips(True)]
    number = {id(node): at for at, node in enumerate(nodes)}
    parent = np.array([number.get(id(node.parent), -1) for node in nodes])
    length = np.where(parent < 0, np.nan, [node.length or 0.0 for node in nodes])
    return _named(parent, length, names)


def fitted_model(
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
    spec: ModelSpec | None,
    *,
    threads: int = 1,
) -> Model:
    """Complete a model for maximum-likelihood distances, on the NJ tree of some of the rows."""
    model, free = starting_model(alignment, alphabet, spec)
    if not free & ~Part.LENGTHS or len(names) < 2:
        return model
    sample = alignment[np.sort(np.random.default_rng(0).permutation(len(names))[:FITTED_ROWS])]
    matrix = pairwise_distances(sample, alphabet, "jc").matrix
    tree = nj(matrix, row_names(len(sample)))
    rows = rows_of(tree)
    wanted = ModelSpec(model, free | Part.LENGTHS)
    return fit(tree, sample[rows], alphabet, wanted, threads=threads)[1]


def _named(parent: NDArray[np.int64], length: NDArray[np.float64], names: Sequence[str]) -> Tree:
    return Tree.from_parents(parent, length, [*names, *[""] * (len(parent) - len(names))])[0]

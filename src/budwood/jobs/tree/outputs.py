"""Make a tree ready to be written."""

import numpy as np

from budwood.core.tree import Tree

_DIGITS = 10  # Significant, of a branch length.


def fit_for_placement(tree: Tree) -> Tree:
    """EPA-ng refuses polytomies, and takes a length of 0 as missing."""
    from budwood.inference.rooting import resolve_polytomies
    from budwood.likelihood.pruning import MIN_LENGTH

    tree = resolve_polytomies(tree)
    return tree.with_lengths(np.maximum(tree.length, MIN_LENGTH))


def rounded(tree: Tree) -> Tree:
    return tree.with_lengths(np.array([float(f"{it:.{_DIGITS}g}") for it in tree.length.tolist()]))

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_tree

from budwood.core.tree import Tree
from budwood.ensemble.decompose import centroid_subsets, nested_pieces


def tree_of(parents):
    return Tree.from_parents(parents, np.ones(len(parents)), [""] * len(parents))[0]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(3, 80), st.integers(1, 20), st.integers(0, 99))
def test_pieces_are_small_connected_and_nested(tips, size, seed):
    tree = random_tree(tips, np.random.default_rng(seed))
    piece = centroid_subsets(tree, size)
    sizes = np.bincount(piece[tree.tips], minlength=piece.max() + 1)
    assert sizes.min() >= 1 and sizes.max() <= size
    assert np.count_nonzero(piece[:-1] != piece[tree.parent[:-1]]) == len(sizes) - 1
    assert len(set(zip(piece, centroid_subsets(tree, 3 * size), strict=True))) == len(sizes)


def test_the_first_cut_is_the_most_even():
    tree = random_tree(101, np.random.default_rng(0))
    start, stop = tree.tip_span
    halves = [len(piece.rows) for piece in nested_pieces(tree, 10) if piece.depth == 1]
    assert abs(halves[0] - halves[1]) == np.abs(2 * (stop - start) - 101).min()


def test_a_star_is_cut_in_halves_and_not_tip_by_tip():
    star = tree_of([-1] + [0] * 1024)
    assert np.bincount(centroid_subsets(star, 16)[star.tips]).tolist() == [16] * 64


def test_a_deep_ladder():
    ladder = tree_of([-1, *range(4999), *range(5000), 4999])
    sizes = np.bincount(centroid_subsets(ladder, 50)[ladder.tips])
    assert sizes.min() >= 25 and sizes.max() <= 50

"""Short trees by stepwise addition, SPR and a ratchet (Nixon 1999)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.simd import aligned_zeros
from budwood.core.tree import Tree
from budwood.inference import fitch
from budwood.inference.packing import WORDS, Codes, block_count, pack
from budwood.inference.parsimony import deciding_sites, with_parsimony_lengths

_RADIUS = 12
_DROPPED = (0.1, 0.5)  # The share of columns that a round of the ratchet ignores is in this range.
_MAX_WORK = 4e9  # Vectors of edges tried; some tens of seconds.

Rows = NDArray[np.int64]


class Builder:
    """An unrooted binary tree of three or more rows, which join it in `order`.

    Its costs leave out the columns that cost the same on every tree.
    """

    def __init__(self, alignment: Codes, alphabet: Alphabet, order: Rows) -> None:
        self.order = order
        self.codes = alignment.compress(deciding_sites(alignment, alphabet), axis=1)[order]
        tips, columns = self.codes.shape
        blocks, halves = block_count(columns), 4 * tips - 6
        sets = aligned_zeros((halves + fitch.MAX_RADIUS, blocks * alphabet.size * WORDS), np.int64)
        pack(self.codes, alphabet.allowed > 0, sets)
        turn = np.full(halves, -1, np.int32)
        turn[tips:] = np.roll(np.arange(tips, halves).reshape(-1, 3), -1, axis=1).ravel()
        facing, stack = np.full(halves, -1, np.int32), np.empty(halves, np.int32)
        facing[:2] = 1, 0
        counted = aligned_zeros((blocks * WORDS,), np.int64)
        self.rings = fitch.Rings(sets, counted, facing, turn, stack, tips, alphabet.size)
        self.count(np.ones(columns, np.bool_))
        self.work = 0

    def count(self, wanted: NDArray[np.bool_]) -> None:
        """Choose the columns that cost."""
        bits = np.packbits(wanted)
        self.rings.counted.view(np.uint8)[: len(bits)] = bits

    def climb(self, radius: int, rng: np.random.Generator, rounds: int) -> None:
        """Try to move every subtree, until a round saves nothing."""
        for _ in range(rounds):
            joints = self.rings.tips + rng.permutation(3 * (self.rings.tips - 2))
            saved, tried = fitch.regraft(self.rings, joints, radius)
            self.work += tried * self.rings.sets.shape[1] // WORDS
            if not saved:
                break

    def snapshot(self) -> tuple[int, fitch.Integers]:
        """Return the cost, and each node's parent; the tips come first."""
        parent = np.empty(2 * self.rings.tips - 2, np.int32)
        return fitch.hang(self.rings, parent), parent


def measured_tree(
    parent: NDArray[np.integer],
    order: Rows,
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
) -> tuple[Tree, Rows]:
    """The first nodes are the rows in `order`. Return a tree with lengths, and its tips' rows."""
    labels = [names[row] for row in order.tolist()] + [""] * (len(parent) - len(order))
    tree, old = Tree.from_parents(parent, np.zeros(len(parent)), labels)
    rows = order[old[tree.tips]]
    return with_parsimony_lengths(tree, alignment[rows], alphabet), rows


def starting_tree(
    names: Sequence[str], alignment: Codes, alphabet: Alphabet, *, seed: int = 0, radius: int = 6
) -> tuple[Tree, Rows]:
    """Return a quick tree, and the row of each of its tips. Time and memory are near linear."""
    count = len(names)
    if count < 4:
        star = np.append(np.full(count if count > 1 else 0, count), -1)
        return measured_tree(star, np.arange(count), names, alignment, alphabet)
    rng = np.random.default_rng(seed)
    builder = Builder(alignment, alphabet, rng.permutation(count))
    fitch.add_tips(builder.rings)
    builder.climb(min(radius, fitch.MAX_RADIUS), rng, rounds=3 if radius else 0)
    return measured_tree(builder.snapshot()[1], builder.order, names, alignment, alphabet)


def search_parsimony(
    names: Sequence[str],
    alignment: Codes,
    alphabet: Alphabet,
    *,
    seed: int = 0,
    stage: Callable[[str], None] = lambda _: None,
) -> tuple[Tree, Rows]:
    """Return the shortest tree found, and the row of each of its tips.

    Each round climbs on a random part of the columns, which leaves a local optimum, then on all.
    """
    if len(names) < 4:
        return starting_tree(names, alignment, alphabet)
    rng = np.random.default_rng(seed)
    stage("Adding sequences")
    builder = Builder(alignment, alphabet, rng.permutation(len(names)))
    rings, columns = builder.rings, builder.codes.shape[1]
    fitch.add_tips(rings)
    stage("Moving subtrees")
    builder.climb(fitch.MAX_RADIUS if len(names) < 5000 else _RADIUS, rng, rounds=20)
    least, best = builder.snapshot()
    sets, facing = rings.sets.copy(), rings.facing.copy()
    idle, patience = 0, min(10 + 2 * len(names), 200)
    while idle < patience and builder.work < _MAX_WORK:
        builder.count(np.greater(rng.random(columns), rng.uniform(*_DROPPED)))
        builder.climb(_RADIUS, rng, rounds=2)
        builder.count(np.ones(columns, np.bool_))
        builder.climb(_RADIUS, rng, rounds=20)
        cost, parent = builder.snapshot()
        idle = 0 if cost < least else idle + 1
        if cost <= least:
            least, best = cost, parent
            sets[:], facing[:] = rings.sets, rings.facing
        elif idle % 5 == 0:  # A few steps through longer trees may lead to a shorter one.
            rings.sets[:], rings.facing[:] = sets, facing
    return measured_tree(best, builder.order, names, alignment, alphabet)

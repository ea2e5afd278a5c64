"""The fewest changes that explain an alignment on a tree.

Every change costs 1. A gap is missing data, and an ambiguous letter may be any of its states.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import N_CODES, Alphabet
from budwood.core.jit import kernel
from budwood.core.simd import LANES, load, maximum, splat, store, total, where
from budwood.core.tree import Tree
from budwood.inference.packing import Codes
from budwood.likelihood.kernels import Integers, gather_tips
from budwood.likelihood.pruning import state_bits


def parsimony_score(tree: Tree, alignment: Codes, alphabet: Alphabet) -> int:
    """A node of any degree is one ancestor, with one state (Hartigan 1973)."""
    return int(_changes_by_edge(tree, alignment, alphabet).sum())


def with_parsimony_lengths(tree: Tree, alignment: Codes, alphabet: Alphabet) -> Tree:
    """Give each edge its changes per column, in one of the shortest histories."""
    lengths = _changes_by_edge(tree, alignment, alphabet) / max(alignment.shape[1], 1)
    lengths[-1] = np.nan
    return tree.with_lengths(lengths)


def informative_sites(alignment: Codes, alphabet: Alphabet) -> NDArray[np.bool_]:
    """Mark the columns that have two states, each in two or more rows."""
    return (_count_codes(alignment)[:, : alphabet.size] > 1).sum(axis=1) > 1


def deciding_sites(alignment: Codes, alphabet: Alphabet) -> NDArray[np.bool_]:
    """Mark the columns whose cost may depend on the tree; ambiguity adds to the informative ones.

    A column is settled if the rows that rule out one of its states have no state in common.
    """
    counts = _count_codes(alignment).astype(np.float32)
    settled = np.zeros(len(counts), np.bool_)
    for state in range(alphabet.size):
        others = ((counts * (1 - alphabet.allowed[:, state])) @ alphabet.allowed).max(axis=1)
        settled |= others <= np.minimum(counts[:, state], 1)
    return ~settled


def _count_codes(alignment: Codes) -> NDArray[np.int64]:
    """Return counts by (column, code)."""
    columns = alignment.shape[1]
    counts = np.zeros(columns * N_CODES, np.int64)
    for rows in np.array_split(alignment, 1 + min(alignment.size >> 18, len(alignment) >> 6)):
        counts += np.bincount((rows + N_CODES * np.arange(columns)).ravel(), minlength=len(counts))
    return counts.reshape(columns, N_CODES)


def _changes_by_edge(tree: Tree, alignment: Codes, alphabet: Alphabet) -> NDArray[np.int64]:
    if len(alignment) != len(tree.tips):
        raise ValueError(f"{len(alignment)} rows for {len(tree.tips)} tips")
    alignment = np.require(alignment, np.uint8, ["C", "W"])
    meanings, changes = state_bits(alphabet), np.zeros(len(tree), np.int64)
    masks, sets = (
        np.empty((len(alignment), LANES), np.int32),
        np.empty((len(tree), LANES), np.int32),
    )
    links = tree.child_offsets, tree.children, tree.row
    for first in range(0, alignment.shape[1], LANES):
        gather_tips(alignment, first, meanings, masks)
        _add_changes(*links, alphabet.size, masks, sets, changes)
    return changes


@kernel
def _add_changes(
    offsets: NDArray[np.int64],
    children: Integers,
    row: Integers,
    states: int,
    masks: Integers,
    sets: Integers,
    changes: NDArray[np.int64],
) -> None:
    """Going up, keep the states that most children allow; going down, choose one of them."""
    zero = splat(np.int32(0), LANES)
    for node in range(len(row)):
        if row[node] >= 0:
            store(sets, node * LANES, load(masks, row[node] * LANES, LANES))
            continue
        most = best = zero
        for state in range(states):
            votes = zero
            for at in range(offsets[node], offsets[node + 1]):
                votes += (load(sets, children[at] * LANES, LANES) >> state) & 1
            best = where(votes > most, zero, best) | where(votes >= most, 1 << state, zero)
            most = maximum(most, votes)
        store(sets, node * LANES, best)
    for node in range(len(row) - 1, -1, -1):
        allowed = load(sets, node * LANES, LANES)
        chosen = allowed & (zero - allowed)
        for at in range(offsets[node], offsets[node + 1]):
            below = load(sets, children[at] * LANES, LANES)
            differs = (below & chosen) == 0
            store(sets, children[at] * LANES, where(differs, below, chosen))
            changes[children[at]] += total(where(differs, 1, zero))

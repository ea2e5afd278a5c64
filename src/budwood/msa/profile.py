"""What a group of aligned sequences says about its ancestor, column by column."""

from typing import NamedTuple

import numpy as np

from budwood.core.jit import kernel
from budwood.msa.pair_hmm import CLOSE, GAP_PLANES, HEAD, LONG, OPEN, SKIP, STAY, TAIL
from budwood.msa.parameters import Gaps
from budwood.msa.sparse import Floats, Indices

# After a share for each state come the shares of rows that have a residue here, that have one here
# and in the next column, and whose first or last residue this is.
FILLED, LINKED, FIRST, LAST = range(-4, 0)
_TINY = 1e-9


class Profile(NamedTuple):
    likelihoods: Floats  # (column, rate and state), over their mean under the model.
    shares: Floats  # (column, state and more), of the rows, weighted.
    spread: float  # How far the rows' weighted mean may lie from the ancestor.

    @property
    def width(self) -> int:
        return len(self.shares)

    @property
    def frequencies(self) -> Floats:
        return self.shares[:, :FILLED] / self.shares[:, FILLED, None]


@kernel
def merge_columns(
    first: tuple[Floats, Floats],
    second: tuple[Floats, Floats],
    sources: Indices,
    weight: float,
    prior: Floats,
) -> tuple[Floats, Floats]:
    """Join two profiles' arrays; `weight` is the first one's."""
    width, size = sources.shape[1], len(prior)
    likelihoods = np.empty((width, size), np.float32)
    shares = np.zeros((width, first[1].shape[1]), np.float32)
    for column in range(width):
        for state in range(size):
            likelihoods[column, state] = 1
        for side in range(2):
            source = sources[side, column]
            if source < 0:
                continue
            own, own_shares = second if side else first
            own_weight = np.float32(1 - weight if side else weight)
            for state in range(size):
                likelihoods[column, state] *= own[source, state]
            linked = shares[column, LINKED]
            for state in range(shares.shape[1]):
                shares[column, state] += own_weight * own_shares[source, state]
            if column + 1 == width or sources[side, column + 1] < 0:
                shares[column, LINKED] = linked
        if shares[column, FILLED] < 1e-12:  # A deep ladder would wear a rare column down to 0.
            for state in range(shares.shape[1]):
                shares[column, state] *= np.float32(1e3)
        mean = np.float32(0)
        for state in range(size):
            mean += prior[state] * likelihoods[column, state]
        for state in range(size):
            likelihoods[column, state] *= np.float32(1) / mean
    return likelihoods, shares


@kernel
def gap_weights(shares: Floats, looseness: Floats, chances: Gaps, indels: float) -> Floats:
    """Return the planes of `Side.gaps`.

    The short gap follows the rows' own gaps, as a profile HMM's delete state does, and may be new
    too. The long gap is always new. `looseness` multiplies the chances at each column's far side.
    """
    width = len(shares)
    gaps = np.zeros((width, GAP_PLANES), np.float32)
    gaps[0, SKIP] = chances.short_extend
    inside = 0.0  # The share of rows that have begun and not ended.
    for column in range(width):
        filled, after = shares[column, FILLED], column + 1
        inside += shares[column, FIRST]
        gaps[column, SKIP + LONG] = 1 - (1 - chances.long_extend) * filled / max(inside, filled)
        gaps[column, HEAD] = gaps[column, TAIL] = 1 - (1 - chances.end_extend) * filled
        inside -= shares[column, LAST]
        if after == width:
            break
        staying = np.float64(shares[column, LINKED])
        opening = max(filled - shares[column, LAST] - staying, 0.0)
        closing = max(shares[after, FILLED] - shares[after, FIRST] - staying, 0.0)
        extending = max(inside - staying - opening - closing, 0.0)
        ragged = shares[column, LAST] + shares[after, FIRST]
        leave = opening / (staying + opening + ragged + _TINY)
        heat = min(1.0, 10 * (opening + closing) / (abs(inside) + _TINY))
        rate = indels * looseness[column] * (1 + chances.hot_spot * heat)
        short, long = min(chances.short_open * rate, 0.2), min(chances.long_open * rate, 0.1)
        new = chances.novelty * staying + _TINY
        extend = (extending + new * chances.short_extend) / (extending + closing + new)
        extend = min(max(extend, 0.02), 0.999)
        gaps[column, STAY] = max(1 - leave, 1e-4) * (1 - short - long)
        gaps[after, OPEN], gaps[after, SKIP] = (leave + short) / extend, extend
        gaps[after, OPEN + LONG] = long
        gaps[column, CLOSE] = (1 - extend) * looseness[column]
        gaps[column, CLOSE + LONG] = (1 - chances.long_extend) * looseness[column]
    for turned in range(2):
        overhang = 0.0
        for step in range(width):
            column = width - 1 - step if turned else step
            ending, skip = shares[column, FIRST + turned], gaps[column, HEAD + turned]
            gaps[column, HEAD + turned] = ending + overhang + chances.least_end
            overhang = (overhang + ending * chances.end_open) * skip + 1e-30
    return gaps

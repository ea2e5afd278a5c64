"""Forward scores: the odds of a query under a model, summed over every alignment.

The query may be a fragment of the model, hold it among other residues, or hold it many times. The
chances of all the ways to begin and end sum to about 1, so the odds are a Bayes factor: a query
drawn from the background reaches s bits with a chance of about 2^-s at most, whatever its length.

States are striped (Farrar 2007): each lane takes a run of them, so that only the deletions that
pass from lane to lane need shifts, once a row.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import (
    LANES,
    aligned_zeros,
    convert,
    item,
    load,
    reinterpret,
    splat,
    store,
    total,
    where,
    window,
)
from budwood.ensemble.viterbi import BIT, CLOSE, EMIT, II, IM, MI, MM, OPEN, Profiles

# How a match begins: at the first residue or a later one, at the first state or any.
WHOLE, FRAGMENT, FLANKED, LOCAL = 0.15, 0.35, 0.15, 0.35
LEAVE = 0.5  # Early exits expected along a whole model.
AGAIN = 1 / 16  # Of another match after one has ended.

# With d[k] the odds of deleting state k and going on to match the next,
# d[k + 1] = d[k] * _KEEP[k] + match[k] * _START[k]. `_REACH` is the product of `_KEEP` from the
# start of the lane. It and `_EXIT` are two more rows, counted from the end of a stripe.
_START, _KEEP = OPEN, CLOSE
_REACH, _EXIT = 1, 2
_LEAPS = 4  # Products of `_KEEP` over 1, 2, 4 and 8 lanes follow the last stripe.
_NEGLIGIBLE = -50 * BIT  # Products of smaller odds would be denormal, and so slow.
_UNIT = 2.0**-20  # Sums are kept between this and 1.


def forward(
    profiles: Profiles,
    model: ArrayLike,
    queries: Batch,
    query: ArrayLike,
    discount: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """Return the bits of pairs of a model and a query; one model may stand for all.

    Queries are codes without gaps. Pairs are fastest when those of one model are adjacent.
    `discount` runs parallel to the queries' data, and multiplies the odds of each match.
    """
    models, rows = (np.array(x, np.int64) for x in np.broadcast_arrays(model, query))
    stripes = -(-int(profiles.length[models].max(initial=1)) // LANES)
    odds = aligned_zeros((stripes + 1, profiles.scores.shape[1] + 2, LANES), np.float32)
    ahead = aligned_zeros((stripes, 2, LANES), np.float32)
    bits = np.empty(len(rows), np.float32)
    work = odds.view(np.int32).ravel(), odds, ahead
    factors = np.empty(0, np.float32) if discount is None else discount
    _score_pairs(profiles, models, queries.data, factors, queries.offsets, rows, *work, bits)
    return bits


@kernel
def _score_pairs(
    profiles: Profiles,
    models: NDArray[np.int64],
    data: NDArray[np.uint8],
    factors: NDArray[np.float32],
    offsets: NDArray[np.int64],
    rows: NDArray[np.int64],
    logs: NDArray[np.int32],
    odds: NDArray[np.float32],
    ahead: NDArray[np.float32],
    bits: NDArray[np.float32],
) -> None:
    for pair in range(len(rows)):
        model, row = models[pair], rows[pair]
        if pair == 0 or model != models[pair - 1]:
            _exponentiate(logs, _stripe(profiles, model, logs), odds)
        start, stop = offsets[row], offsets[row + 1]
        bits[pair] = _sum(odds, profiles.length[model], data, factors, start, stop, ahead)


@subkernel
def _closing(profiles: Profiles, model: int, state: int) -> int:
    """Return the score of deleting every state up to this one, and then matching."""
    block, lane = divmod(max(min(state, profiles.length[model] - 1), 0), LANES)
    block += profiles.first_block[model]
    return profiles.scores[block, CLOSE, lane] + profiles.deleted[block]


@subkernel
def _stripe(profiles: Profiles, model: int, logs: NDArray[np.int32]) -> int:
    """Lay out a model's scores by (stripe, row, lane); return how many there are."""
    scores, states, kinds = profiles.scores, profiles.length[model], profiles.scores.shape[1]
    stripes, stride = (states + LANES - 1) // LANES, (kinds + 2) * LANES
    leave = int(BIT * np.log2(LEAVE / states))
    for lane in range(LANES):
        here = opening = _closing(profiles, model, lane * stripes)
        for leap in range(_LEAPS):
            behind = _closing(profiles, model, (lane - (1 << leap)) * stripes)
            logs[stripes * stride + leap * LANES + lane] = opening - behind
        for stripe in range(stripes):
            state, at = lane * stripes + stripe, stripe * stride + lane
            block = profiles.first_block[model] + state // LANES
            source = block * kinds * LANES + state % LANES
            for kind in range(kinds):
                logs[np.uint64(at + kind * LANES)] = item(scores, source + kind * LANES)
            onward = _closing(profiles, model, state + 1)
            logs[at + _START * LANES] += onward - profiles.deleted[block]
            logs[at + _KEEP * LANES] = onward - here
            logs[at + stride - _REACH * LANES] = here - opening
            logs[at + stride - _EXIT * LANES] = leave if state < states - 1 else 0
            here = onward
    return stripes * stride + _LEAPS * LANES


@subkernel
def _exponentiate(logs: NDArray[np.int32], count: int, odds: NDArray[np.float32]) -> None:
    for at in range(0, count, LANES):
        scores = load(logs, at, LANES)
        part = convert(scores & (BIT - 1), np.float32) * (1 / BIT)
        power = 1 + part * (0.693018 + part * (0.241449 + part * (0.051948 + part * 0.013582)))
        whole = reinterpret(((scores >> 8) + 127) << 23, np.float32)
        store(odds, at, where(scores < _NEGLIGIBLE, 0.0, whole * power))


@subkernel
def _sum(
    odds: NDArray[np.float32],
    states: int,
    data: NDArray[np.uint8],
    factors: NDArray[np.float32],
    start: int,
    stop: int,
    ahead: NDArray[np.float32],
) -> float:
    stripes, stride = (states + LANES - 1) // LANES, odds.shape[1] * LANES
    unknown, reach = odds.shape[1] - EMIT - 3, stride - _REACH * LANES
    leaps, later = stripes * stride, 1 / max(stop - start - 1, 1)
    zero = splat(np.float32(0), LANES)
    for at in range(2 * stripes):
        store(ahead, at * LANES, zero)
    unit, ended, rescalings = _UNIT, 0.0, 0
    first, anywhere = WHOLE * unit, FRAGMENT * unit / states
    carried = zero  # The deletions that enter each lane; `ahead` does not hold them yet.
    for position in range(start, stop):
        emit = (EMIT + min(item(data, position), unknown)) * LANES
        # After the last residue every state is an end, and the neutral row is all ones.
        end = (EMIT + unknown) * LANES if position == stop - 1 else stride - _EXIT * LANES
        last = load(ahead, (stripes - 1) * 2 * LANES, LANES)
        last += carried * load(odds, leaps - stride + reach, LANES)
        before = window(splat(np.float32(first), LANES), last, 15)
        entry, ends, deleting = splat(np.float32(anywhere), LANES), zero, zero
        factor = item(factors, position) if len(factors) else np.float32(1)
        for stripe in range(stripes):
            at, here = stripe * stride, stripe * 2 * LANES
            match = (before + entry) * (load(odds, at + emit, LANES) * factor)
            before = load(ahead, here, LANES) + carried * load(odds, at + reach, LANES)
            insert = load(ahead, here + LANES, LANES)
            onward = deleting + insert * load(odds, at + IM * LANES, LANES)
            store(ahead, here, onward + match * load(odds, at + MM * LANES, LANES))
            inserting = insert * load(odds, at + II * LANES, LANES)
            store(ahead, here + LANES, inserting + match * load(odds, at + MI * LANES, LANES))
            deleting *= load(odds, at + _KEEP * LANES, LANES)
            deleting += match * load(odds, at + _START * LANES, LANES)
            ends += match * load(odds, at + end, LANES)
        carried = window(zero, deleting, 15)
        carried += window(zero, carried, 15) * load(odds, leaps, LANES)
        carried += window(zero, carried, 14) * load(odds, leaps + LANES, LANES)
        carried += window(zero, carried, 12) * load(odds, leaps + 2 * LANES, LANES)
        carried += window(zero, carried, 8) * load(odds, leaps + 3 * LANES, LANES)

        # A residue lies between two matches, so that the next row need not wait for this sum.
        waiting = (unit + AGAIN * ended) * later
        first, anywhere = FLANKED * waiting, LOCAL * waiting / states
        ended += total(ends)
        if ended > 1:
            for at in range(2 * stripes):
                store(ahead, at * LANES, load(ahead, at * LANES, LANES) * _UNIT)
            first, anywhere, unit = first * _UNIT, anywhere * _UNIT, unit * _UNIT
            carried, ended, rescalings = carried * _UNIT, ended * _UNIT, rescalings + 1
    return np.log2(ended) - (rescalings + 1) * np.log2(_UNIT)

"""Tell homology from chance and from biased composition."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import subkernel
from budwood.core.simd import LANES, bits, convert, item, largest, load, lowest_bit, splat, where
from budwood.ensemble.viterbi import BIT, EMIT, Profiles

# A path with odds of 2^s arises by chance in at most 2^-s of the cells. Neighbouring cells share
# their luck, so at this many bits above the cell count under one random query in 1,000 passes.
SURPRISE = 9.0
PERIODS = np.arange(1, LANES + 1, dtype=np.int32)


def independent_states(
    profiles: Profiles, background: NDArray[np.float32], root: int, screens: int
) -> float:
    """Return the size of the search that one strand of a random query meets.

    Related models share most of their chance hits, and vague models have few. The powers are
    fitted to random queries on real and simulated references, from conserved to saturated.
    """
    sample = profiles.scores[:: 1 + len(profiles.scores) // 1000, EMIT:] / BIT
    emissions, is_state = sample[:, :-1], sample[:, -1] == 0
    information = (background[:, None] * 2**emissions * emissions).sum(1)[is_state].mean()
    models = max(root, 1) ** 0.5 * screens**0.25  # The root follows the last subset.
    return float(profiles.length[root] * models * np.clip(information, 0.1, 1) ** 1.5)


@subkernel
def threshold(residues: int, length: int, states: float) -> float:
    """Return the bits that a query needs after a search of so many independent states.

    A model of a few columns could never give that many: a copy of it passes all the same.
    """
    return min(np.log2(residues * states) + SURPRISE, 1.1 * max(residues, length))


@subkernel
def bias(
    query: NDArray[np.uint8],
    path: NDArray[np.int32],
    background: NDArray[np.float32],
    counts: NDArray[np.int64],
) -> float:
    """Return the bits that the aligned part would gain from its own composition or repeats.

    `LANES` bytes past the end of the query must be readable.
    """
    start, stop, letters = 0, len(query), len(background)
    while path[start] < 0:
        start += 1
    while path[stop - 1] < 0:
        stop -= 1
    for code in range(letters + 1):
        counts[code] = 0
    periods = load(PERIODS, 0, LANES)
    repeats = splat(np.int32(0), LANES)
    for position in range(start, stop):
        code = item(query, position)
        counts[code] += 1
        if code < letters:
            later = convert(load(query, position + 1, LANES), np.int32)
            later = where(periods < stop - position, later, -1)
            repeats = where(later == code, repeats + 1, repeats)
    known = max(stop - start - counts[letters], 1)
    skew = chance = 0.0
    for code in range(letters):
        chance += background[code] ** 2
        if counts[code]:
            skew += counts[code] * np.log2(counts[code] / (known * background[code]))
    skew -= (letters - 1) * 0.72 + 2  # What fitting the frequencies gains on any sequence.
    compared = max(known - 1 - lowest_bit(bits(repeats == largest(repeats))), largest(repeats))
    same = (largest(repeats) + chance) / (compared + 1)
    periodic = same * np.log2(same / chance) + (1 - same) * np.log2((1 - same) / (1 - chance))
    return max(skew, compared * periodic - 6 if same > chance else 0.0, 0.0)

"""Find where counts change across samples along a path, as where an isoform ends in another."""

import numpy as np
from numpy.typing import NDArray

from budwood.binning.chance import disagreement
from budwood.binning.evidence import MATES
from budwood.core.jit import kernel, routine
from budwood.core.sequences import offsets_of
from budwood.kmers.graph import Graph
from budwood.kmers.spectrum import Profiles, Spectrum

_BLOCK = 6  # Edges that are summed, with up to `_SAMPLES` samples; more take longer blocks.
_SAMPLES = 16
_WINDOWS = (4, 8, 16, 32, 64)  # Blocks on each side of a cut.
_FEWEST = 3
_LONGEST_SPAN = 1000  # Longer reads straddle every window.
_SURE = 4.0  # A normal deviate. A needless cut costs little, as binning joins its two sides.
_SHIFT = 0.05  # The share of the counts that must move between samples; bias moves some too.
_MATE_DISTANCE = 200  # In a wider window, both mates count.


def change_points(graph: Graph, spectrum: Spectrum, samples: int, span: float) -> NDArray[np.int64]:
    """Return positions in `graph.steps`. `span` is the number of edges in a read."""
    if samples == 1:
        return np.empty(0, np.int64)
    size = _BLOCK * -(-samples // _SAMPLES)
    blocks = graph.lengths // size
    bounds = offsets_of(np.where(blocks >= 2 * _FEWEST, blocks, 0))
    block_of = np.full(len(graph.edges.words), -1, np.int32)
    _assign_blocks(graph.steps, graph.offsets, bounds, size, block_of)
    sums = np.zeros((bounds[-1], samples), np.float32)
    for first, profiles in spectrum.parts():
        _add_counts(profiles, block_of[first:], sums)
    inflations = np.array([_inflation(window * size, span) for window in _WINDOWS])
    cuts = np.flatnonzero(_scan(sums, bounds, inflations))
    paths = np.searchsorted(bounds, cuts, "right") - 1
    return graph.offsets[paths] + (cuts - bounds[paths]) * size


def _inflation(edges: int, span: float) -> float:
    """Return how many times Poisson's variance the difference of two adjacent windows has.

    A read adds to many edges of one window, and cancels out where it straddles the two.
    """
    reach = min(round(span), _LONGEST_SPAN)
    added = np.convolve(np.repeat([1.0, -1.0], edges), np.ones(reach))
    return float(added @ added) / (2 * edges * reach) * (MATES if edges > _MATE_DISTANCE else 1)


@kernel
def _assign_blocks(
    steps: NDArray[np.int32],
    offsets: NDArray[np.int64],
    bounds: NDArray[np.int64],
    size: int,
    block_of: NDArray[np.int32],
) -> None:
    for path in range(len(offsets) - 1):
        for at in range((bounds[path + 1] - bounds[path]) * size):
            block_of[steps[offsets[path] + at] >> 1] = bounds[path] + at // size


@kernel
def _add_counts(profiles: Profiles, block_of: NDArray[np.int32], sums: NDArray[np.float32]) -> None:
    for row in range(len(profiles.offsets) - 1):
        if block_of[row] >= 0:
            for entry in range(profiles.offsets[row], profiles.offsets[row + 1]):
                sums[block_of[row], profiles.samples[entry]] += profiles.counts[entry]


@routine
def _contrast(left: NDArray[np.float64], right: NDArray[np.float64], inflation: float) -> float:
    """Return the test's deviate, or 0 if the shift is too small to matter or to be sure of."""
    first = second = moved = 0.0
    for sample in range(len(left)):
        first += left[sample]
        second += right[sample]
    for sample in range(len(left)):
        moved += abs(left[sample] * second - right[sample] * first)
    moved /= 2 * first * second
    if moved < _SHIFT or 8 * moved**2 * first * second / (first + second) < _SURE**2 * inflation:
        return 0.0
    return disagreement(left, right, inflation)


@kernel
def _scan(
    sums: NDArray[np.float32], bounds: NDArray[np.int64], inflations: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Mark the blocks that start a new piece. Narrow windows cut first; wide ones stop at cuts."""
    cuts, samples = np.zeros(len(sums), np.bool_), sums.shape[1]
    left, right, scores = np.empty(samples), np.empty(samples), np.zeros(len(sums), np.float32)
    for scale in range(len(_WINDOWS)):
        window, inflation = _WINDOWS[scale], inflations[scale]
        for path in range(len(bounds) - 1):
            start = bounds[path]
            while start < bounds[path + 1]:
                stop = start + 1
                while stop < bounds[path + 1] and not cuts[stop]:
                    stop += 1
                for sample in range(samples):
                    left[sample] = right[sample] = 0
                for at in range(start - window + 1, stop):  # The windows slide in from the left.
                    for sample in range(samples):
                        passed = sums[at - 1, sample] if at > start else 0.0
                        gone = sums[at - 1 - window, sample] if at - window > start else 0.0
                        come = sums[at - 1 + window, sample] if at + window <= stop else 0.0
                        left[sample] += np.float64(passed) - gone
                        right[sample] += np.float64(come) - passed
                    if at >= start:
                        inside = start + _FEWEST <= at <= stop - _FEWEST
                        scores[at] = _contrast(left, right, inflation) if inside else 0
                for at in range(start + 1, stop):
                    if scores[at] > _SURE:
                        cuts[at] = True
                        for near in range(max(start, at - window + 1), min(stop, at + window)):
                            cuts[at] &= (scores[near], at) <= (scores[at], near)
                start = stop
    return cuts

"""Place aligned queries: screen the tree, optimise the shortlist, rank the edges."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import gather, offsets_of, owners
from budwood.core.simd import LANES
from budwood.placement.optimise import Optima, optimise
from budwood.placement.screen import screen
from budwood.placement.sites import Sites
from budwood.placement.tables import Placer

TIE = 0.02  # Log-likelihoods this close to the best are beyond the precision of the search.


class Placements(NamedTuple):
    """The rows of query i are `offsets[i]:offsets[i + 1]`, best first."""

    offsets: NDArray[np.int64]
    edge: NDArray[np.int32]
    likelihood: NDArray[np.float64]
    weight: NDArray[np.float32]
    distal: NDArray[np.float32]
    pendant: NDArray[np.float32]

    def best_rows(self, most: int = 7, least_share: float = 0.01) -> "Placements":
        """Keep what pplacer would: a few rows, each with a fair share of the best weight."""
        first = self.offsets[owners(self.offsets)]
        rows = np.flatnonzero(
            (np.arange(len(first)) - first < most)
            & (self.weight >= least_share * self.weight[first])
        )
        return self._select(rows, np.searchsorted(rows, self.offsets))

    def take(self, queries: NDArray[np.integer]) -> "Placements":
        return self._select(*gather(self.offsets, queries))

    def spread(self, placed: NDArray[np.bool_]) -> "Placements":
        """Renumber the queries as the true entries of `placed`; the others get no rows."""
        return self._replace(offsets=self.offsets[offsets_of(placed)])

    def pool(self, query: NDArray[np.int64], share: NDArray[np.float32]) -> "Placements":
        """Pool alternatives: alternative i belongs to `query[i]` and has `share[i]` of it.

        Weights on one edge add up; its other fields are those of the heaviest row.
        """
        alternative = owners(self.offsets)
        owner = query[alternative]
        weight = self.weight * share[alternative] / np.bincount(query, share)[owner]
        rows = np.lexsort((-weight, self.edge, owner))
        fresh = (np.diff(owner[rows], prepend=-1) != 0) | (
            np.diff(self.edge[rows], prepend=-1) != 0
        )
        summed = np.bincount(np.cumsum(fresh) - 1, weight[rows]).astype(np.float32)
        order = np.lexsort((rows[fresh], -summed, owner[rows[fresh]]))
        rows = rows[fresh][order]
        offsets = offsets_of(np.bincount(owner[rows]))
        return self._select(rows, offsets)._replace(weight=summed[order])

    def _select(self, rows: NDArray[np.int64], offsets: NDArray[np.int64]) -> "Placements":
        fields: list[Any] = [field[rows] for field in self[1:]]
        return Placements(offsets, *fields)


def place(
    placer: Placer,
    sites: Sites,
    piece: NDArray[np.int32] | None = None,
    wanted: NDArray[np.int32] | None = None,
) -> Placements:
    """Place on the whole tree, or on the edges whose `piece` is each query's `wanted` one."""
    return rank_edges(placer, optimise(placer, sites, screen(placer, sites, piece, wanted)))


def rank_edges(placer: Placer, optima: Optima) -> Placements:
    return Placements(optima.offsets, *_rank(optima, placer.first_edge))


def bits_over_chance(placer: Placer, sites: Sites, placements: Placements) -> NDArray[np.float32]:
    """Return how much better each query's best placement explains it than the frequencies do."""
    by_chance = np.add.reduceat(placer.log_frequency[sites.codes], sites.offsets[:-1])
    given_reference = placements.likelihood[placements.offsets[:-1]] - placer.log_likelihood
    return ((given_reference - by_chance) / math.log(2)).astype(np.float32)


@kernel
def _rank(optima: Optima, first_edge: NDArray[np.int32]) -> Any:
    """Sort by likelihood. Edges tied with the best share its likelihood and weight; among them the
    first is the one that splits the weight most evenly, as it is nearest to all the others;
    then the lower edge number.
    """
    rows, most = len(optima.edge), 0
    for query in range(len(optima.offsets) - 1):
        most = max(most, optima.offsets[query + 1] - optima.offsets[query])
    edge, likelihood = np.empty(rows, np.int32), np.empty(rows, np.float64)
    weight = np.empty(rows, np.float32)
    distal, pendant = np.empty(rows, np.float32), np.empty(rows, np.float32)
    behind, before = np.empty(most), np.zeros(most + 1)
    keys = np.empty(most + LANES, np.int64)
    for query in range(len(optima.offsets) - 1):
        start, count = optima.offsets[query], optima.offsets[query + 1] - optima.offsets[query]
        best = -np.inf
        for at in range(count):
            best = max(best, optima.likelihood[start + at])
        for at in range(count):
            gap = best - optima.likelihood[start + at]
            behind[at] = gap if gap > TIE else 0.0
            before[at + 1] = before[at] + math.exp(-behind[at])
        total = before[count]
        for at in range(count):
            key = behind[at]
            if key == 0.0:
                lowest, first = at, first_edge[optima.edge[start + at]]
                while lowest and optima.edge[start + lowest - 1] >= first:
                    lowest -= 1
                below = before[at] - before[lowest]
                key = max(below, total - below - 1.0) / total - 1.0
            keys[at] = int(min(key, 1e3) * 1e9) * count + at  # No two are equal.
        simd.store(keys, count, simd.splat(np.int64(1 << 62), LANES))
        for at in range(count):
            source, row = start + at, start + _count_below(keys, count, keys[at])
            edge[row], likelihood[row] = optima.edge[source], best - behind[at]
            distal[row], pendant[row] = optima.distal[source], optima.pendant[source]
            weight[row] = math.exp(-behind[at]) / total
    return edge, likelihood, weight, distal, pendant


@subkernel
def _count_below(keys: NDArray[np.int64], count: int, key: int) -> int:
    """For a list this short, counting sorts faster than any branch would."""
    below = simd.splat(np.int64(0), LANES)
    for first in range(0, count, LANES):
        below = simd.where(simd.load(keys, first, LANES) < key, below + 1, below)
    return simd.total(below)

"""Find each query's two best families, in three passes that each cost more and see fewer.

An ungapped scan meets every family's whole model; Forward scores the survivors with that model;
and the last few are scored with all their models. No pass looks at another query.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, gather, owners
from budwood.ensemble.composition import composition_discount
from budwood.ensemble.forward import forward
from budwood.ensemble.ungapped import UNITS, scan
from budwood.families.library import PROBE_LENGTH, Library

PASSING = 4.0  # Over a peptide's length: the share of unrelated families that pass the scan.
PASSING_RANGE = 0.02, 0.15
LEAST_PASSING = 4  # So many of them, if the library is small.
EXCESS = 2  # The most that pass, relative to that number.
STRIKING = 10.0  # Bits above chance that pass the scan, however strong the best family is.
SCAN_LEAD = 0.2  # Short of that, the share of the best family's bits that another needs.
HOPEFUL = 2.0  # The E-value of the whole model up to which the ensemble is tried.
LEAD = 0.4  # The share of the best whole model's bits that another family needs.
NOTABLE = 0.1  # Or the E-value that it needs, to be the runner-up.
TAIL = 1 / 8  # Chance reaches s bits less often than this share of the bound, 2^-s.
_BYTES_A_PAIR = 150  # Of a peptide and a family that pass the scan by chance.
_CELLS = 1 << 22  # Pairs of a peptide and a family that are scanned at once.

Indices = NDArray[np.int64]


class Matches(NamedTuple):
    """Arrays of (place, query), for the best family and the runner-up."""

    family: Indices  # -1 if there is none.
    bits: NDArray[np.float64]
    peptide: Indices


class _Pairs(NamedTuple):
    family: Indices  # Rising.
    peptide: Indices

    def take(self, wanted: NDArray[Any]) -> "_Pairs":
        return _Pairs(self.family[wanted], self.peptide[wanted])


def search(library: Library, peptides: Batch, offsets: Indices, room: int = 1 << 30) -> Matches:
    """Query i has the peptides from `offsets[i]` up to `offsets[i + 1]`; none of them is empty.

    So many queries are taken at once that what passes the scan fits in `room` bytes.
    """
    families = len(library.chance)
    pairs = np.append(0, np.cumsum(families * _passing(peptides, families).clip(max=1)))[offsets]
    cuts = np.flatnonzero(np.diff(pairs[:-1] * _BYTES_A_PAIR // room)) + 1
    found = []
    for start, stop in pairwise([0, *cuts.tolist(), len(offsets) - 1]):
        first, own = offsets[start], offsets[start : stop + 1]
        matches = _search(library, peptides.take(np.arange(first, own[-1])), own - first)
        found.append(matches._replace(peptide=matches.peptide + first * (matches.peptide >= 0)))
    return Matches(*(np.concatenate(field, axis=1) for field in zip(*found, strict=True)))


def _search(library: Library, peptides: Batch, offsets: Indices) -> Matches:
    count, families = len(offsets) - 1, len(library.chance)
    matches = Matches(np.full((2, count), -1), np.full((2, count), np.nan), np.full((2, count), -1))
    if not len(peptides):
        return matches
    query = owners(offsets)
    pairs, above = _scan(library, peptides, query)
    leader = _largest(above, query[pairs.peptide], count)
    pairs = pairs.take(above >= np.minimum(SCAN_LEAD * leader, STRIKING))

    discount = composition_discount(peptides, library.background)
    whole = _forward(library, library.first_model[pairs.family], peptides, pairs.peptide, discount)
    asking = query[pairs.peptide]
    chance = evalues(whole, families * np.diff(offsets)[asking])
    close = (whole >= LEAD * _largest(whole, asking, count)) & (chance <= HOPEFUL)
    pairs = pairs.take(close | ((_places(whole, asking) < 2) & (chance <= NOTABLE)))

    bits, asking = score_families(library, peptides, discount, *pairs), query[pairs.peptide]
    kept = np.flatnonzero(_places(bits, asking * families + pairs.family) == 0)
    place = _places(bits[kept], asking[kept])
    kept, place = kept[place < 2], place[place < 2]
    for field, values in zip(matches, (pairs.family, bits, pairs.peptide), strict=True):
        field[place, asking[kept]] = values[kept]
    return matches


def score_families(
    library: Library,
    peptides: Batch,
    discount: NDArray[np.float32],
    family: Indices,
    peptide: Indices,
) -> NDArray[np.float64]:
    """Return the bits of pairs: the weighted mean of the odds under a family's models.

    Chance is the background or the peptide's own local composition, whichever explains the
    matched residues better.
    """
    model, offsets = gather(library.first_model, family)
    pair = owners(offsets)
    plain = _forward(library, model, peptides, peptide[pair])
    bits = plain + library.prior[model]
    best = _places(bits, pair) == 0
    bias = plain[best] - _forward(library, model[best], peptides, peptide, discount)
    return np.logaddexp2.reduceat(bits, offsets[:-1]) - np.logaddexp2(0, bias)


def evalues(bits: NDArray[Any], comparisons: Indices | int) -> NDArray[np.float64]:
    """Return how many of so many pairs of a peptide and a family reach these bits by chance."""
    return TAIL * comparisons * np.exp2(-bits.astype(np.float64))


def _forward(
    library: Library,
    model: Indices,
    peptides: Batch,
    peptide: Indices,
    discount: NDArray[np.float32] | None = None,
) -> NDArray[np.float64]:
    order, bits = np.argsort(model), np.empty(len(model))
    bits[order] = forward(library.profiles, model[order], peptides, peptide[order], discount)
    return bits


def _passing(peptides: Batch, families: int) -> NDArray[np.float64]:
    return np.maximum(np.clip(PASSING / peptides.lengths, *PASSING_RANGE), LEAST_PASSING / families)


def _scan(library: Library, peptides: Batch, query: Indices) -> tuple[_Pairs, NDArray[np.float64]]:
    """Return the pairs that pass, and their bits above the mean of chance."""
    families = len(library.chance)
    passing = _passing(peptides, families)
    # Chance scores follow a Gumbel law whose mean rises by a bit as the length doubles.
    needed = np.where(passing < 1, -np.log2(-np.log1p(-passing.clip(max=0.999))) - 0.83, -np.inf)
    longer = np.log2(peptides.lengths / PROBE_LENGTH)
    least = np.floor(UNITS * (needed + longer)).clip(-255).astype(np.int16)
    found = []
    for start, stop in pairwise([*range(0, len(peptides), 1 + _CELLS // families), len(peptides)]):
        part = Batch(peptides.data, peptides.offsets[start : stop + 1])
        above = scan(library.screen, part) - library.chance
        row, family = np.divmod(np.flatnonzero(above >= least[start:stop, None]), families)
        found.append((family, start + row, above[row, family]))
    family, peptide, units = map(np.concatenate, zip(*found, strict=True))
    bits = units / UNITS - longer[peptide]
    # A query that is biased, or has many peptides, passes with far more than its share.
    kept = np.flatnonzero(
        (_places(bits, query[peptide]) < EXCESS * families * passing[peptide]) | (bits >= STRIKING)
    )
    order = kept[np.argsort(family[kept], kind="stable")]
    return _Pairs(family, peptide).take(order), bits[order]


def _largest(values: NDArray[Any], group: Indices, count: int) -> NDArray[Any]:
    """Return, for each value, the largest of its group."""
    largest = np.full(count, -np.inf, values.dtype)
    np.maximum.at(largest, group, values)
    return largest[group]


def _places(values: NDArray[Any], group: Indices) -> Indices:
    """Rank values within their groups, the largest first and ties in the order given."""
    order = np.lexsort((-values, group))
    ranked, places = group[order], np.empty(len(values), np.int64)
    places[order] = np.arange(len(values)) - np.searchsorted(ranked, ranked)
    return places

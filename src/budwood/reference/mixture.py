"""Estimate a sample's organisms from the reads of all markers, by expectation maximisation.

The components are origins (see `origins.py`) in the taxonomy of all markers together. In a marker
that lacks a taxon, its reads look novel within the deepest taxon that the marker does have.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.core.taxonomy import NO_TAXON, RANKS, Lineage, Taxonomy
from budwood.reference.origins import Origins

_SPARSENESS = 2.0  # In reads: what an origin must gain over the others to stay.
_MOST_ROUNDS = 400
_SETTLED = 2e-3  # Change in a round, over the square root of the reads.
_EXTINCT = 1e-3  # Reads.
_UNIT = 2.0**24  # Sums are whole numbers of this part, so that their order does not matter.


class Catalogue(NamedTuple):
    """The taxa of all markers. An array by taxon ends with the root, which is NO_TAXON."""

    taxonomy: Taxonomy  # It has no tips.
    pooled: tuple[NDArray[np.int32], ...]  # By marker and its own taxon.
    holds: NDArray[np.bool_]  # (marker, taxon)
    length: NDArray[np.float64]  # By taxon: the bases of marker that one of its genomes has.


class Observations(NamedTuple):
    """Pieces of reads; the states of piece i are `offsets[i]:offsets[i + 1]`."""

    offsets: NDArray[np.int64]
    state: NDArray[np.int64]
    likelihood: NDArray[np.float32]
    reads: NDArray[np.float64]  # A read with several pieces is split among them.
    bases: NDArray[np.float64]

    @classmethod
    def join(cls, parts: Sequence["Observations"]) -> "Observations":
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        columns = zip(*(part[1:] for part in parts), strict=True)
        return cls(offsets_of(sizes), *map(np.concatenate, columns))


def catalogue_taxa(taxonomies: Sequence[Taxonomy], bases: Sequence[NDArray[np.int64]]) -> Catalogue:
    """Join markers' taxonomies by lineage; `bases` has the length of each marker's tips."""
    taxonomy, pooled = taxonomies[0], [np.arange(len(taxonomies[0]), dtype=np.int32)]
    if len(taxonomies) > 1:
        whole = Taxonomy.from_lineages(each for own in taxonomies for each in _lineages(own))
        ends = np.cumsum([len(own) for own in taxonomies])[:-1]
        pooled = np.split(whole.of_tip.max(axis=1), ends)
        taxonomy = Taxonomy(whole.names, whole.parent, whole.rank, whole.taxid, whole.of_tip[:0])
    pooled = [np.append(own, np.int32(NO_TAXON)) for own in pooled]
    holds, length = np.zeros((len(pooled), len(taxonomy) + 1), bool), np.zeros(len(taxonomy) + 1)
    for marker, (own, sizes) in enumerate(zip(taxonomies, bases, strict=True)):
        holds[marker, pooled[marker]] = True
        length[NO_TAXON] += np.median(sizes)
        for domain in np.flatnonzero(own.rank == 0):
            length[pooled[marker][domain]] += np.median(sizes[own.of_tip[:, 0] == domain])
    for rank in range(1, len(RANKS)):
        taxa = np.flatnonzero(taxonomy.rank == rank)
        length[taxa] = length[taxonomy.parent[taxa]]
    return Catalogue(taxonomy, tuple(pooled), holds, length)


def _lineages(taxonomy: Taxonomy) -> list[Lineage]:
    """Return that of every taxon."""
    paths: list[tuple[tuple[str, ...], tuple[int, ...]]] = []
    columns = taxonomy.names, taxonomy.taxid.tolist(), taxonomy.parent.tolist()
    for name, taxid, parent in zip(*columns, strict=True):
        names, taxids = ((), ()) if parent == NO_TAXON else paths[parent]
        paths.append(((*names, name), (*taxids, taxid)))
    return [Lineage(*path) for path in paths]


def states_of(catalogue: Catalogue, marker: int, origins: Origins) -> NDArray[np.int64]:
    """Number an origin for its marker; a whole clade has one number in all of them."""
    size = len(catalogue.length)
    row = np.where(origins.anywhere, len(catalogue.holds), marker)
    return row * size + catalogue.pooled[marker][origins.taxon] % size


class Estimate(NamedTuple):
    """By taxon, for the organisms whose name ends there."""

    reads: NDArray[np.float64]
    depth: NDArray[np.float64]  # Of coverage, over all markers.


def estimate(
    catalogue: Catalogue, blocks: Callable[[], Iterable[Observations]], *, shares_out: bool
) -> Estimate:
    """`blocks` is called in every round. Without `shares_out`, each piece has one origin."""
    size = len(catalogue.length)
    seen = np.zeros((len(catalogue.holds) + 1) * size, np.bool_)
    for block in blocks():
        seen[block.state] = True
    used, number = np.flatnonzero(seen), np.cumsum(seen, dtype=np.int32) - 1
    taxa, member = np.unique(used % size, return_inverse=True)
    state = np.arange(len(used))
    if shares_out:
        member, state = _memberships(catalogue, taxa)
        member, state = member[seen[state]], number[state[seen[state]]].astype(np.int64)

    def expected(weight: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the pieces, reads and bases that fall to each origin."""
        held, sums = (
            np.bincount(state, weight[member], len(used)),
            np.zeros((len(used), 3), np.int64),
        )
        for block in blocks():
            _share(block, number, held.astype(np.float64), sums)
        rates = sums.T / _UNIT / np.maximum(held, 1e-300)
        return np.stack([weight * np.bincount(member, each[state], len(taxa)) for each in rates])

    found = expected(np.ones(len(taxa)))
    for _ in range(_MOST_ROUNDS if shares_out else 0):
        before = found[0]
        found = expected(before**2 / (before + _SPARSENESS) + 1e-12)
        if np.all(np.abs(found[0] - before) <= _SETTLED * np.sqrt(before) + 1e-9):
            break
    _, reads, bases = found * (found[0] >= _EXTINCT)
    result = Estimate(np.zeros(size), np.zeros(size))
    result.reads[taxa] = reads * found[1].sum() / max(reads.sum(), _EXTINCT)
    result.depth[taxa] = bases / catalogue.length[taxa]
    return result


def _memberships(
    catalogue: Catalogue, taxa: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pair each origin, by its place in `taxa`, with every state that its reads can show."""
    size, markers = len(catalogue.length), len(catalogue.holds)
    parent = np.append(catalogue.taxonomy.parent, NO_TAXON) % size
    places, above = np.arange(len(taxa)), taxa
    members, states = [np.tile(places, markers), places], [markers * size + taxa]
    rows, shown = np.arange(markers)[:, None], np.tile(taxa, (markers, 1))
    for _ in RANKS:
        shown = np.where(catalogue.holds[rows, shown], shown, parent[shown])
        places, above = places[above != size - 1], parent[above[above != size - 1]]
        members.append(places)
        states.append(markers * size + above)
    return np.concatenate(members), np.concatenate([(rows * size + shown).ravel(), *states])


@kernel
def _share(
    block: Observations,
    number: NDArray[np.int32],
    held: NDArray[np.float64],
    sums: NDArray[np.int64],
) -> None:
    for piece in range(len(block.reads)):
        total = 0.0
        for at in range(block.offsets[piece], block.offsets[piece + 1]):
            total += block.likelihood[at] * held[number[block.state[at]]]
        for at in range(block.offsets[piece], block.offsets[piece + 1]):
            state = number[block.state[at]]
            share = _UNIT * (block.likelihood[at] * held[state] / total)
            sums[state, 0] += np.int64(share + 0.5)
            sums[state, 1] += np.int64(share * block.reads[piece] + 0.5)
            sums[state, 2] += np.int64(share * block.bases[piece] + 0.5)

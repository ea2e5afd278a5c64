"""Estimate a sample's organisms from the reads of all markers, by expectation maximisation.

The components are origins (see `origins.py`) in the taxonomy of all markers together. In a marker
that lacks a taxon, its reads look novel within the deepest taxon that the marker does have.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import offsets_of
from budwood.core.taxonomy import NO_TAXON, RANKS, Lineage, Taxonomy
from budwood.labels.calibrated import MOST_NOVELTY
from budwood.reference.origins import Origins

_SPARSENESS = 2.0  # In reads: what an origin must gain over the others to stay.
_MOST_ROUNDS = 400
_SETTLED = 2e-3  # Change in a round, over the square root of the reads.
_EXTINCT = 1e-3  # Reads.
_MOST_NOVEL = np.array([0.5, 0.5, 0.5, 0.5, 0.4, 0.3, 0.5])  # Mean chances, by rank.
# Sister species share many peptides, so even a perfect match leaves this much doubt.
_MOST_NOVEL_BY_PROTEIN = np.append(_MOST_NOVEL[:-1], 0.65)
_LEAST_GAP = 0.05  # In novelty, between all the reads nearest to a species and those that it keeps.
_PIECES, _READS, _BASES, _NOVEL = range(4)  # The last starts bases times novelty, by rank.
_COLUMNS = _NOVEL + len(RANKS)
_UNIT = 2.0**24  # Sums are whole numbers of this part, so that their order does not matter.


class Catalogue(NamedTuple):
    """The taxa of all markers. An array by taxon ends with the root, which is NO_TAXON."""

    taxonomy: Taxonomy  # It has no tips.
    pooled: tuple[NDArray[np.int32], ...]  # By marker and its own taxon.
    holds: NDArray[np.bool_]  # (marker, taxon)
    length: NDArray[np.float64]  # By taxon: the bases of marker that one of its genomes has.
    twin: NDArray[np.int64]  # By taxon: the first species with the same sequences, or itself.


class Observations(NamedTuple):
    """Pieces of reads; the states of piece i are `offsets[i]:offsets[i + 1]`."""

    offsets: NDArray[np.int64]
    state: NDArray[np.int64]
    likelihood: NDArray[np.float32]
    reads: NDArray[np.float64]  # A read with several pieces is split among them.
    bases: NDArray[np.float64]
    novel: NDArray[np.float32]  # As in `Origins`.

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
    return Catalogue(taxonomy, tuple(pooled), holds, length, np.arange(len(length)))


def with_twins(
    catalogue: Catalogue, taxonomies: Sequence[Taxonomy], digests: Sequence[Sequence[bytes]]
) -> Catalogue:
    """Note the species that no read can tell apart; `digests` is by marker and tip."""
    sequences: dict[int, set[tuple[int, bytes]]] = defaultdict(set)
    for marker, (own, tips) in enumerate(zip(taxonomies, digests, strict=True)):
        species = catalogue.pooled[marker][own.of_tip[:, -1]].tolist()
        for taxon, digest in zip(species, tips, strict=True):
            sequences[taxon].add((marker, digest))
    sequences.pop(NO_TAXON, None)
    twin = catalogue.twin.copy()
    first: dict[frozenset[tuple[int, bytes]], int] = {}
    for taxon, held in sequences.items():
        twin[taxon] = first.setdefault(frozenset(held), taxon)
    return catalogue._replace(twin=twin)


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
    catalogue: Catalogue,
    blocks: Callable[[], Iterable[Observations]],
    *,
    shares_out: bool,
    by_protein: bool = False,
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

    def held_by(weight: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(state, weight[member], len(used)).astype(np.float64)

    def summed(held: NDArray[np.float64], columns: int) -> NDArray[np.float64]:
        """Share every piece among its states, and return the first of their columns of sums."""
        sums = np.zeros((len(used), columns), np.int64)
        for block in blocks():
            _share(block, number, held, sums)
        return sums / _UNIT

    def expected(weight: NDArray[np.float64], columns: int) -> NDArray[np.float64]:
        """Return what falls to each origin."""
        held = held_by(weight)
        rates = summed(held, columns).T[:_NOVEL] / np.maximum(held, 1e-300)
        return np.stack([weight * np.bincount(member, each[state], len(taxa)) for each in rates])

    def novelty(held: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return (origin, rank): the mean chance of novelty of the bases that show just it."""
        own = np.zeros((len(taxa), _COLUMNS))
        np.add.at(own, np.searchsorted(taxa, used[exact] % size), summed(held, _COLUMNS)[exact])
        return own[:, _NOVEL:] / np.maximum(own[:, [_BASES]], 1e-300)

    weight, pieces = np.ones(len(taxa)), np.zeros(len(taxa))
    for _ in range(_MOST_ROUNDS if shares_out else 0):
        before, pieces = pieces, expected(weight, 1)[_PIECES]
        weight = pieces**2 / (pieces + _SPARSENESS) + 1e-12
        if np.all(np.abs(pieces - before) <= _SETTLED * np.sqrt(before) + 1e-9):
            break
    found, held = expected(weight, _COLUMNS), held_by(weight)
    _, reads, bases = found * (found[_PIECES] >= _EXTINCT)
    exact = used < len(catalogue.holds) * size
    is_species = np.append(catalogue.taxonomy.rank, -1)[used % size] == len(RANKS) - 1
    kept, nearest = novelty(held), novelty(held * (exact & is_species))
    novel = kept > (_MOST_NOVEL_BY_PROTEIN if by_protein else _MOST_NOVEL)
    novel[:, -1] |= _is_splinter(kept[:, -1], nearest[:, -1])
    trusted = _trusted(catalogue.taxonomy, taxa, novel)
    reads *= found[_READS].sum() / max(reads.sum(), _EXTINCT)
    depth = bases / catalogue.length[taxa]
    # Among twins the mixture favours one by chance.
    twin = catalogue.twin if shares_out else np.arange(size)
    totals = (np.bincount(twin[trusted], each, size) for each in (reads, depth))
    return Estimate(*(each[twin] / np.bincount(twin)[twin] for each in totals))


def _is_splinter(kept: NDArray[np.float64], nearest: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Find species that hold only the conserved stretches of a novel relative.

    The mixture gives its other reads to a novel origin, so those that the species keeps look too
    good. It is judged by all the reads that are nearest to it, unless its own are beyond doubt.
    """
    return (nearest > _MOST_NOVEL[-1]) & (nearest > kept + _LEAST_GAP) & (kept > MOST_NOVELTY)


def _trusted(
    taxonomy: Taxonomy, taxa: NDArray[np.int64], novel: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Cut each origin's name above the ranks at which its reads, on average, look novel.

    All reads of an organism lie equally far from the reference, so their number must not count as
    evidence that it belongs to its nearest relative's taxon.
    """
    size = len(taxonomy) + 1
    parent, rank = np.append(taxonomy.parent, NO_TAXON) % size, np.append(taxonomy.rank, -1)
    rows, last = np.arange(len(taxa)), len(RANKS) - 1
    doubtful = (rank[taxa] < last) | novel[:, last]
    for _ in RANKS:
        taxa = np.where(doubtful & novel[rows, rank[taxa]], parent[taxa], taxa)
    return taxa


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
        if total == 0:
            continue
        for at in range(block.offsets[piece], block.offsets[piece + 1]):
            state = number[block.state[at]]
            share = _UNIT * (block.likelihood[at] * held[state] / total)
            sums[state, _PIECES] += np.int64(share + 0.5)
            if sums.shape[1] > 1:
                bases = share * block.bases[piece]
                sums[state, _READS] += np.int64(share * block.reads[piece] + 0.5)
                sums[state, _BASES] += np.int64(bases + 0.5)
                for rank in range(block.novel.shape[1]):
                    sums[state, _NOVEL + rank] += np.int64(bases * block.novel[piece, rank] + 0.5)

"""Align, place and label one batch of queries."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import INVALID, UNKNOWN, Alphabet
from budwood.core.sequences import Batch, gather
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.ensemble.align import Alignments, align, align_several
from budwood.ensemble.decompose import centroid_subsets
from budwood.labels.calibrated import label_by_confidence
from budwood.labels.evidence import gather_evidence
from budwood.labels.tipp import edge_lineages, label_by_support
from budwood.placement.place import Placements, place
from budwood.placement.sites import AlignedReads, Sites
from budwood.reference.index import Index

STATUSES = ("placed", "empty", "too_short", "too_long", "wrong_alphabet", "off_target")
PLACED, EMPTY, TOO_SHORT, TOO_LONG, WRONG_ALPHABET, OFF_TARGET = range(len(STATUSES))
LONGEST_QUERY = 100_000
_SHORT = {"nucleotide": 50, "protein": 17}  # Below this, no match says little about the source.


@dataclass(frozen=True)
class Settings:
    aligned: bool = False
    labels: Literal["calibrated", "tipp"] = "calibrated"
    confidence: float | None = None
    alignment_support: float = 0.95
    placement_support: float = 0.95
    placement_subset_size: int | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """Arrays by query; one that was not placed has NaN, -1 and no rows of placements."""

    status: NDArray[np.uint8]  # Index into STATUSES.
    strand: NDArray[np.int8]
    score: NDArray[np.float32]  # Of the alignment, in bits.
    taxon: NDArray[np.int32]
    confidence: NDArray[np.float32]
    nearest_tip: NDArray[np.int32]
    tip_distance: NDArray[np.float32]
    placements: Placements
    alignments: Alignments | None  # Of `queries.without_gaps()`.


class Analyser:
    """A pure function of a batch of queries; threads may share one."""

    def __init__(
        self,
        tree: Tree,
        alphabet: Alphabet,
        taxonomy: Taxonomy | None,
        index: Index,
        settings: Settings,
    ) -> None:
        self._alphabet, self._index, self._settings = alphabet, index, settings
        self._named = _named_ancestors(taxonomy)
        self._lineages = self._piece = None
        if taxonomy is not None and settings.labels == "tipp":
            self._lineages = edge_lineages(tree, taxonomy)
        if settings.placement_subset_size and index.ensemble is not None and not settings.aligned:
            self._piece = centroid_subsets(tree, settings.placement_subset_size)
            self._piece_of_subset = np.zeros(index.ensemble.piece.max() + 1, np.int32)
            self._piece_of_subset[index.ensemble.piece[tree.tips]] = self._piece[tree.tips]

    def __call__(self, queries: Batch, mates: Batch | None = None) -> Findings:
        """Take codes, gaps and `INVALID` included; `mates[i]` is query i's mate, or empty."""
        if self._settings.aligned:
            return self._analyse_aligned(queries)
        return self._analyse_raw(queries.without_gaps(), mates and mates.without_gaps())

    def _analyse_aligned(self, queries: Batch) -> Findings:
        placer = self._index.placer
        sites = Sites.from_rows(queries.data.reshape(len(queries), len(placer.column)))
        status = _judge(sites.lengths, _count(queries, queries.data == INVALID))
        sites = sites.take(np.flatnonzero(status == PLACED))
        placements = place(placer, sites)

        # With no HMM to ask, a query is off target if the tree explains it no better than chance.
        best = placements.offsets[:-1]
        by_chance = np.add.reduceat(placer.log_frequency[sites.codes], sites.offsets[:-1])
        gain = placements.likelihood[best] - placer.log_likelihood - by_chance
        fits = (placements.pendant[best] < 1) | (gain > np.log(len(placer.first_edge)))
        score = _scatter((gain / np.log(2)).astype(np.float32), status == PLACED, np.nan)
        status[status == PLACED] = np.where(fits, PLACED, OFF_TARGET)
        if not fits.all():
            sites = sites.take(np.flatnonzero(fits))
            placements = placements.take(np.flatnonzero(fits))
        strand = np.ones(len(status), np.int8)
        return self._label(status, strand, score, placements, sites, [sites.as_reads()], None)

    def _analyse_raw(self, queries: Batch, mates: Batch | None) -> Findings:
        first = self._align(queries, several=self._settings.labels == "tipp")
        status, sites, reads = first.status, first.reads.sites(), [first.reads]
        strand, score, subset = first.best.strand, first.best.score, first.subset
        if mates:
            second = self._align(mates, several=False)
            reads.append(second.reads.take(first.query))
            sites = sites.merge(reads[1].sites())
            found, helps = status == PLACED, second.status == PLACED
            alone = helps & ~found
            strand = np.where(alone, -second.best.strand, strand)
            score = np.where(alone, second.best.score, score + helps * second.best.score)
            subset = np.where(alone[first.query], second.subset[first.query], subset)
            status = np.where(helps | (status == EMPTY), second.status, status)
        usable = np.flatnonzero(sites.lengths)
        query = first.query[usable]
        placed = np.bincount(query, minlength=len(status)) > 0
        status[(status == PLACED) & ~placed] = OFF_TARGET
        if len(usable) < len(first.query):
            sites, reads = sites.take(usable), [each.take(usable) for each in reads]
        wanted = None if self._piece is None else self._piece_of_subset[subset[usable]]
        placements = place(self._index.placer, sites, self._piece, wanted)
        if len(query) > placed.sum():
            placements = placements.pool(np.cumsum(placed)[query] - 1, first.share[usable])
        score = np.where(placed | np.isin(status, (TOO_SHORT, OFF_TARGET)), score, np.nan)
        return self._label(status, strand, score, placements, sites, reads, first.best)

    def _align(self, queries: Batch, several: bool) -> "_Aligned":
        ensemble = self._index.ensemble
        assert ensemble is not None, "this index was built for aligned queries"
        known = _count(queries, queries.data < UNKNOWN)
        status = _judge(known, _count(queries, queries.data == INVALID))
        status[queries.lengths > LONGEST_QUERY] = TOO_LONG
        tried = np.repeat(status == PLACED, queries.lengths)
        clean = Batch(np.minimum(queries.data, UNKNOWN), queries.offsets)
        if not tried.all():
            clean = clean.keep(tried)
        if several:
            query, share, found = align_several(ensemble, clean, self._settings.alignment_support)
            clean = clean.take(query)
            best = _first_alignments(found, query, clean.offsets)
        else:
            query, share = np.arange(len(clean)), np.ones(len(clean), np.float32)
            found = best = align(ensemble, clean)
        missed = (status == PLACED) & ~best.homologous
        status[missed] = np.where(known < _SHORT[self._alphabet.name], TOO_SHORT, OFF_TARGET)[
            missed
        ]
        reads = AlignedReads(clean.data, clean.offsets, found.columns, found.strand)
        best = replace(best, columns=_scatter(best.columns, tried, -1))
        return _Aligned(status, best, query, share, found.subset, reads)

    def _label(
        self,
        status: NDArray[np.uint8],
        strand: NDArray[np.int8],
        score: NDArray[np.float32],
        placements: Placements,
        sites: Sites,
        reads: list[AlignedReads],
        alignments: Alignments | None,
    ) -> Findings:
        """Finish from the placements, sites and reads of just those queries that were placed."""
        placed, best = status == PLACED, placements.offsets[:-1]
        tip, distance = self._index.nearest.of(
            placements.edge[best], placements.distal[best], placements.pendant[best]
        )
        if self._lineages is not None:
            support = self._settings.placement_support
            taxon, confidence = label_by_support(self._lineages, placements, support)
        elif self._settings.labels == "calibrated" and (labeller := self._index.labeller):
            placer = self._index.placer
            evidence = gather_evidence(labeller.landscape, placer, placements, sites, reads)
            taxon, confidence = label_by_confidence(labeller, evidence, self._settings.confidence)
        else:
            taxon = np.full(len(best), NO_TAXON, np.int32)
            confidence = np.full(len(best), np.nan, np.float32)
        return Findings(
            status,
            strand,
            score,
            _scatter(self._named[taxon], placed, NO_TAXON),
            _scatter(confidence, placed, np.nan),
            _scatter(tip, placed, -1),
            _scatter(distance, placed, np.nan),
            placements.best_rows().spread(placed),
            alignments,
        )


class _Aligned(NamedTuple):
    """The first two fields go by query, the others by alternative alignment."""

    status: NDArray[np.uint8]
    best: Alignments
    query: NDArray[np.int64]
    share: NDArray[np.float32]
    subset: NDArray[np.int32]
    reads: AlignedReads


def _named_ancestors(taxonomy: Taxonomy | None) -> NDArray[np.int32]:
    """Map each taxon, and NO_TAXON, to itself; but a skipped rank to the last name above it."""
    if taxonomy is None:
        return np.array([NO_TAXON], np.int32)
    named = np.append(np.arange(len(taxonomy)), NO_TAXON).astype(np.int32)
    for taxon, name in enumerate(taxonomy.names):
        if not name:
            named[taxon] = named[taxonomy.parent[taxon]]
    return named


def _count(queries: Batch, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.diff(np.searchsorted(np.flatnonzero(marked), queries.offsets))


def _judge(known: NDArray[np.int64], invalid: NDArray[np.int64]) -> NDArray[np.uint8]:
    """A stray character counts as an unknown residue; many mean another alphabet."""
    status = np.where(known > 0, PLACED, EMPTY).astype(np.uint8)
    status[10 * invalid > known] = WRONG_ALPHABET
    return status


def _scatter(values: NDArray[Any], where: NDArray[np.bool_], blank: float) -> NDArray[Any]:
    if len(values) == len(where):
        return values
    spread = np.full(len(where), blank, values.dtype)
    spread[where] = values
    return spread


def _first_alignments(
    alignments: Alignments, query: NDArray[np.int64], offsets: NDArray[np.int64]
) -> Alignments:
    first = np.flatnonzero(np.diff(query, prepend=-1))
    return Alignments(
        alignments.columns[gather(offsets, first)[0]],
        alignments.strand[first],
        alignments.score[first],
        alignments.subset[first],
        alignments.homologous[first],
    )

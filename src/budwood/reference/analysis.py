"""Align, place and label one batch of queries."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import INVALID, Alphabet
from budwood.core.sequences import Batch, scatter
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.ensemble.align import Alignments
from budwood.ensemble.decompose import centroid_subsets
from budwood.labels.calibrated import chances, label_by_confidence
from budwood.labels.evidence import evidence_and_votes
from budwood.labels.tipp import edge_lineages, label_by_support
from budwood.placement.place import Placements, bits_over_chance, place
from budwood.placement.sites import AlignedReads, Sites
from budwood.reference.aligning import align_queries
from budwood.reference.index import Index
from budwood.reference.origins import Origins, calibration_shares, weigh_origins
from budwood.reference.status import OFF_TARGET, PLACED, SHORT, TOO_SHORT, judge_letters

_FAR = 1.5  # A pendant length, or a multiple of the reference's long edges if that is more.
_LONG = 0.999  # A quantile, so that the one edge between two domains does not let in a third.


@dataclass(frozen=True)
class Settings:
    aligned: bool = False
    labels: Literal["calibrated", "tipp"] = "calibrated"
    confidence: float | None = None
    alignment_support: float = 0.95
    placement_support: float = 0.95
    placement_subset_size: int | None = None
    weighs_origins: bool = False
    presume_homology: bool = False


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
    origins: Origins | None  # Of just the placed queries, if the settings ask for them.
    sites: NDArray[np.int64] | None = None  # Aligned residues, of raw queries and their mates.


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
        self._named = taxonomy.named_ancestors() if taxonomy else np.array([NO_TAXON], np.int32)
        self._farthest = _FAR * max(np.quantile(tree.length[:-1], _LONG, method="higher"), 1.0)
        self._snippet = min(SHORT[alphabet.name], int(index.placer.column.max()) // 4)
        self._lineages = self._piece = self._shares = None
        if taxonomy is not None and settings.weighs_origins:
            self._shares = calibration_shares(taxonomy)
        if taxonomy is not None and settings.labels == "tipp":
            self._lineages = edge_lineages(tree, taxonomy)
        if settings.placement_subset_size and index.ensemble is not None and not settings.aligned:
            subset = index.ensemble.piece[tree.tips]
            # A smaller piece would put some of an HMM's own tips out of reach.
            size = max(settings.placement_subset_size, int(np.bincount(subset).max()))
            self._piece = centroid_subsets(tree, size)
            self._piece_of_subset = np.zeros(subset.max() + 1, np.int32)
            self._piece_of_subset[subset] = self._piece[tree.tips]

    def __call__(self, queries: Batch, mates: Batch | None = None) -> Findings:
        """Take codes, gaps and `INVALID` included; `mates[i]` is query i's mate, or empty."""
        if self._settings.aligned:
            return self._analyse_aligned(queries)
        return self._analyse_raw(queries.without_gaps(), mates.without_gaps() if mates else None)

    def _analyse_aligned(self, queries: Batch) -> Findings:
        placer = self._index.placer
        sites = Sites.from_rows(queries.data.reshape(len(queries), len(placer.column)))
        status = judge_letters(sites.lengths, queries.count(queries.data == INVALID))
        tried = status == PLACED
        sites = sites.take(np.flatnonzero(tried))
        placements = place(placer, sites)
        # With no HMM to ask, a query is off target if the tree explains it no better than chance.
        bits = bits_over_chance(placer, sites, placements)
        near = placements.pendant[placements.offsets[:-1]] < 1
        fits = near | (bits > np.log2(len(placer.first_edge)))
        # Letters in columns where no tip has one fit every edge, at any distance.
        fits &= np.maximum.reduceat(placer.column[sites.columns], sites.offsets[:-1]) >= 0
        status[tried] = np.where(fits, PLACED, OFF_TARGET)
        if not fits.all():
            kept = np.flatnonzero(fits)
            sites, placements = sites.take(kept), placements.take(kept)
        strand, score = np.ones(len(status), np.int8), scatter(bits, tried, np.nan)
        return self._label(status, strand, score, placements, sites, [sites.as_reads()], None)

    def _analyse_raw(self, queries: Batch, mates: Batch | None) -> Findings:
        ensemble, placer, settings = self._index.ensemble, self._index.placer, self._settings
        assert ensemble is not None, "this index was built for aligned queries"
        support = settings.alignment_support if settings.labels == "tipp" else None
        status, known, strand, score, alignments, candidates = align_queries(
            ensemble, queries, mates, support, lenient=settings.presume_homology
        )
        wanted = None if self._piece is None else self._piece_of_subset[candidates.subset]
        placements = place(placer, candidates.sites, self._piece, wanted)
        fits = bits_over_chance(placer, candidates.sites, placements) >= candidates.bits_needed
        if ensemble.screen_count == 1:
            fits &= self._is_typical(placements, candidates.sites, known[candidates.query])
        if not fits.all():
            candidates, placements = candidates.keep(fits), placements.take(np.flatnonzero(fits))
        placed = np.bincount(candidates.query, minlength=len(status)) > 0
        if support is not None:
            placements = placements.pool(np.cumsum(placed)[candidates.query] - 1, candidates.share)
        score = np.where(status == PLACED, score, np.nan)
        missed = (status == PLACED) & ~placed
        status[missed] = np.where(known[missed] < SHORT[self._alphabet.name], TOO_SHORT, OFF_TARGET)
        found = self._label(
            status, strand, score, placements, candidates.sites, candidates.reads, alignments
        )
        sites = np.zeros(len(status), np.int64)
        np.maximum.at(sites, candidates.query, candidates.sites.lengths)
        return replace(found, sites=sites)

    def _is_typical(
        self, placements: Placements, sites: Sites, residues: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """On a conserved reference, a true read neither lies far out nor aligns only in a snippet.

        What does is a distant homologue, such as 18S beside 16S, or a primer dimer.
        """
        near = placements.pendant[placements.offsets[:-1]] <= self._farthest
        return near & (sites.lengths >= np.minimum(residues // 2, self._snippet))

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
        origins = None
        if self._lineages is not None:
            support = self._settings.placement_support
            taxon, confidence = label_by_support(self._lineages, placements, support)
        elif self._settings.labels == "calibrated" and (labeller := self._index.labeller):
            placer, landscape = self._index.placer, labeller.landscape
            evidence, votes = evidence_and_votes(landscape, placer, placements, sites, reads)
            if self._shares is not None:
                outcomes = chances(labeller.terms, labeller.long_from, evidence)
                origins = weigh_origins(landscape.taxa, self._shares, evidence, votes, *outcomes)
            taxon, confidence = label_by_confidence(labeller, evidence, self._settings.confidence)
        else:
            taxon = np.full(len(best), NO_TAXON, np.int32)
            confidence = np.full(len(best), np.nan, np.float32)
        return Findings(
            status,
            strand,
            score,
            scatter(self._named[taxon], placed, NO_TAXON),
            scatter(confidence, placed, np.nan),
            scatter(tip, placed, -1),
            scatter(distance, placed, np.nan),
            placements.best_rows().spread(placed),
            alignments,
            origins,
        )

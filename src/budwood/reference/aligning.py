"""From raw queries and their mates to the alignments that are worth placing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import INVALID, UNKNOWN
from budwood.core.sequences import Batch, gather, scatter
from budwood.ensemble.align import Alignments, align, align_several
from budwood.ensemble.ensemble import Ensemble
from budwood.placement.sites import AlignedReads, Sites
from budwood.reference.status import EMPTY, LONGEST_QUERY, PLACED, TOO_LONG, judge_letters

# A query that just misses the HMM's threshold is kept if its placement, which knows its closest
# relatives better, passes that threshold by this many bits.
_SECOND_OPINION = 7.0
_LENIENCY = 8.0  # Bits off the threshold; about one random query in 20 then passes.


class Candidates(NamedTuple):
    """Alignments to place: up to one for each query, or several under TIPP's rule."""

    query: NDArray[np.int64]
    share: NDArray[np.float32]
    subset: NDArray[np.int32]
    bits_needed: NDArray[np.float32]  # Of the placement, over chance.
    sites: Sites
    reads: list[AlignedReads]  # The reads and, if there are any, their mates.

    def keep(self, wanted: NDArray[np.bool_]) -> "Candidates":
        if wanted.all():
            return self
        rows = np.flatnonzero(wanted)
        fields = self.query[rows], self.share[rows], self.subset[rows], self.bits_needed[rows]
        return Candidates(*fields, self.sites.take(rows), [each.take(rows) for each in self.reads])


class Aligned(NamedTuple):
    """Arrays by query."""

    status: NDArray[np.uint8]  # PLACED if its letters allow that.
    known: NDArray[np.int64]  # Residues.
    strand: NDArray[np.int8]
    score: NDArray[np.float32]
    alignments: Alignments  # The best of each first read.
    candidates: Candidates


def align_queries(
    ensemble: Ensemble,
    queries: Batch,
    mates: Batch | None,
    support: float | None,
    *,
    lenient: bool = False,
) -> Aligned:
    """Take codes without gaps. With `support`, a first read may get several alignments."""
    aligned = _align_reads(ensemble, queries, support, lenient)
    if mates is not None:
        aligned = _add_mates(aligned, _align_reads(ensemble, mates, None, lenient))
    candidates = aligned.candidates
    return aligned._replace(candidates=candidates.keep(candidates.sites.lengths > 0))


def _align_reads(ensemble: Ensemble, reads: Batch, support: float | None, lenient: bool) -> Aligned:
    known = reads.lengths - reads.count(reads.data >= UNKNOWN)
    status = judge_letters(known, reads.count(reads.data == INVALID))
    status[reads.lengths > LONGEST_QUERY] = TOO_LONG
    tried = np.repeat(status == PLACED, reads.lengths)
    clean = Batch(np.minimum(reads.data, UNKNOWN), reads.offsets).keep(tried)
    if support is None:
        query, share = np.arange(len(clean)), np.ones(len(clean), np.float32)
        found = best = align(ensemble, clean)
        if lenient and ensemble.screen_count > 1:  # A conserved reference misses no true read.
            _retry_missed(ensemble, clean, found)
    else:
        query, share, found = align_several(ensemble, clean, support)
        clean = clean.take(query)
        first = np.flatnonzero(np.diff(query, prepend=-1))
        by_query = found.strand[first], found.score[first], found.subset[first], found.margin[first]
        best = Alignments(found.columns[gather(clean.offsets, first)[0]], *by_query)
    needed = np.where(found.homologous, -np.inf, found.score - found.margin + _SECOND_OPINION)
    views = AlignedReads(clean.data, clean.offsets, found.columns, found.strand)
    candidates = Candidates(query, share, found.subset, needed, views.sites(), [views])
    best = replace(best, columns=scatter(best.columns, tried, -1))
    return Aligned(status, known, best.strand, best.score, best, candidates)


def _retry_missed(ensemble: Ensemble, reads: Batch, found: Alignments) -> None:
    """Only those: a lower threshold also ends the search for the best model sooner."""
    missed = ~found.homologous
    eager = ensemble._replace(searched=ensemble.searched / 2**_LENIENCY)
    again = align(eager, reads.take(np.flatnonzero(missed)))
    found.columns[np.repeat(missed, reads.lengths)] = again.columns
    found.strand[missed], found.score[missed] = again.strand, again.score
    found.subset[missed], found.margin[missed] = again.subset, again.margin


def _add_mates(first: Aligned, second: Aligned) -> Aligned:
    helps = np.isfinite(second.alignments.margin)
    alone = helps & ~np.isfinite(first.alignments.margin)
    own, query = first.candidates, first.candidates.query
    mates = second.candidates.reads[0].take(query)
    candidates = own._replace(
        subset=np.where(alone[query], second.candidates.subset[query], own.subset),
        bits_needed=np.minimum(own.bits_needed, second.candidates.bits_needed[query]),
        sites=own.sites.merge(mates.sites()),
        reads=[*own.reads, mates],
    )
    return Aligned(
        np.where((second.status == PLACED) | (first.status == EMPTY), second.status, first.status),
        np.maximum(first.known, second.known),
        np.where(alone, -second.strand, first.strand),
        np.where(alone, second.score, first.score + helps * second.score),
        first.alignments,
        candidates,
    )

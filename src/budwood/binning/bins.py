"""Put pseudo-exons in bins, and reads with them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.binning.composition import composition
from budwood.binning.evidence import Evidence, Ties, ranked
from budwood.binning.linking import absorb, link
from budwood.binning.mixture import cluster_genomes, cluster_transcripts, recluster
from budwood.binning.pseudo_exons import PseudoExons
from budwood.kmers.counting import Chunk
from budwood.kmers.graph import Links
from budwood.kmers.room import Room
from budwood.kmers.tracing import Index, build_index, trace

_LENIENT = 0.01  # Reads of a popped variant differ from the graph by more than errors.
_LONGEST_TRANSCRIPT = 20_000
_GAPLESS = 20  # At this depth, chance leaves no gap in a genome.
_TRANSCRIBED = 0.25  # The share of reads that decides.


class Located(NamedTuple):
    """Where the reads of one chunk lie."""

    homes: NDArray[np.int32]  # By read: a pseudo-exon, or -1.
    visited: NDArray[np.int64]  # The pseudo-exons that reads run through.
    visits: NDArray[np.int64]
    ties: Ties  # Of mates.


def locate(
    pieces: PseudoExons,
    chunks: Sequence[tuple[Chunk, bool]],
    k: int,
    stranded: bool,
    error_rate: float,
    room: Room,
) -> Iterator[Located]:
    """With each chunk comes whether its reads are mates in turn."""
    source, target, depth = pieces.links
    ways = np.append(source, target ^ 1), np.append(target, source ^ 1), np.append(depth, depth)
    index = build_index(pieces.sequences, Links(*ways), k, stranded)
    return room.map(_locate, (index, max(error_rate, _LENIENT)), chunks)


def _locate(shared: tuple[Index, float], item: tuple[Chunk, bool]) -> Located:
    (index, error_rate), (chunk, paired) = shared, item
    traces = trace(index, chunk()[1], error_rate)
    visited, visits = np.unique(traces.visits, return_counts=True)
    firsts, seconds = (traces.homes if paired else traces.homes[:0]).reshape(-1, 2).T
    ties = Ties.summed(firsts, seconds, np.ones(len(firsts)))
    return Located(traces.homes.copy(), visited.astype(np.int64), visits, ties)


class Bins(NamedTuple):
    labels: NDArray[np.int64]  # By pseudo-exon, or -1. Bin 0 has the most reads.
    of_transcripts: bool


def make_bins(
    pieces: PseudoExons,
    counts: NDArray[np.int64],
    pairs: Ties,
    k: int,
    read_length: float,
    wanted: int | None = None,
    of_transcripts: bool | None = None,
) -> Bins:
    """Unless given, the number of bins is estimated, and so is what they are of."""
    if not len(counts):
        return Bins(np.empty(0, np.int64), bool(of_transcripts))
    if (used := counts.any(axis=0)).any():
        # Beside an empty sample, one sample still has no profile.
        counts = counts.compress(used, 1)
    bases, span = pieces.sequences.lengths.astype(np.float64), max(read_length - k, 0) + 1.0
    kmers = bases - k + 1
    reads = counts * (kmers / (kmers + span - 1))[:, None]
    whole = Evidence(reads, kmers, bases, composition(pieces.sequences).astype(np.float64))
    source, target, depth = pieces.links
    ties = Ties.joined([pairs, Ties.summed(source >> 1, target >> 1, depth)])

    groups = link(whole, ties)
    evidence = whole.pooled(groups)
    if of_transcripts is None:
        of_transcripts = _are_transcripts(pieces.links, groups, evidence, span)
    clusters = cluster_transcripts(evidence, span) if of_transcripts else cluster_genomes(evidence)
    found = clusters.max() + 1
    units = np.where(clusters >= 0, clusters, found + np.cumsum(clusters < 0) - 1)
    hosts = np.empty(len(units), np.int64)
    hosts[groups] = absorb(whole, ties, units[groups])
    labels = np.where(np.isin(hosts, hosts[clusters >= 0]), hosts, -1)
    if wanted is not None and wanted != len(np.unique(labels[labels >= 0])):
        labels = _in_number(evidence, labels, wanted)
    return Bins(ranked(labels[groups], reads.sum(axis=1)), of_transcripts)


def _are_transcripts(
    links: Links, groups: NDArray[np.int64], evidence: Evidence, span: float
) -> bool:
    """A deep stretch of a genome stops only at a branch; a transcript just ends."""
    loose = np.ones(2 * len(groups), np.bool_)
    loose[links.source ^ 1] = loose[links.target] = False
    reads, kmers = evidence.reads.sum(axis=1), evidence.kmers
    ends = np.bincount(np.repeat(groups, 2), loose) > 0
    whole = ends & (kmers < _LONGEST_TRANSCRIPT) & (reads * span >= _GAPLESS * kmers)
    return bool(reads[whole].sum() > _TRANSCRIBED * reads.sum())


def _in_number(evidence: Evidence, labels: NDArray[np.int64], wanted: int) -> NDArray[np.int64]:
    """Keep the bins that fit within the number as they are."""
    labels = ranked(labels, evidence.kmers)
    moved = recluster(evidence, labels, wanted)
    if wanted > labels.max():
        return np.where(moved > labels.max(), moved, labels)
    return np.where((labels >= 0) & (labels < wanted), labels, moved)


def homes_of_pairs(homes: NDArray[np.int32], bins: NDArray[np.int64]) -> NDArray[np.int32]:
    """Choose one mate's pseudo-exon: a binned one, then the longer, which is less often shared.

    `bins` ends in -1, for the reads that have no pseudo-exon.
    """
    ranks = homes % len(bins) + (bins[homes] < 0) * len(bins)
    return np.where(ranks[::2] <= ranks[1::2], homes[::2], homes[1::2])

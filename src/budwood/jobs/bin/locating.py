"""Find where every read lies among the pseudo-exons."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.binning.assembly import Assembly, Settings
from budwood.binning.bins import Located, locate
from budwood.binning.evidence import Ties
from budwood.core.checkpoints import Checkpoints
from budwood.core.spill import Kept
from budwood.jobs.bin.library import Lot
from budwood.jobs.resuming import Journal
from budwood.kmers.room import Room

_BYTES_A_COUNT = 40  # Of one pseudo-exon in one sample, while bins are made.
_BYTES_A_PIECE = 1200  # Its composition, ties and names.


class Whereabouts(NamedTuple):
    counts: NDArray[np.int64]  # Reads by pseudo-exon and sample.
    ties: Ties  # Of mates.
    homes: list[Kept]  # By lot.


def locate_reads(
    assembly: Assembly,
    lots: Sequence[Lot],
    samples: int,
    settings: Settings,
    room: Room,
    checkpoints: Checkpoints,
) -> Whereabouts:
    pieces = len(assembly.pseudo_exons.depth)
    room.require(
        pieces * (_BYTES_A_PIECE + samples * _BYTES_A_COUNT),
        f"binning {pieces:,} pseudo-exons in {samples:,} samples",
        f"drop rare k-mers with --min-count {settings.min_count + 1}",
    )
    counts: NDArray[np.int64] = np.zeros((pieces, samples), np.int64)
    homes, spill, ties = [], room.spill(1 / 32), [Ties.summed(*np.empty((3, 0), np.int64))]

    def work(rest: Iterator[Lot]) -> Iterator[Located]:
        chunks = [(lot.reads, lot.paired) for lot in rest]
        how = settings.k, settings.stranded, assembly.error_rate
        return locate(assembly.pseudo_exons, chunks, *how, room)

    for lot, found in zip(lots, Journal(checkpoints).map(work, lots, _size), strict=True):
        counts[found.visited, lot.sample] += found.visits
        homes.append(spill.keep(found.homes))
        ties.append(found.ties)
        if sum(len(each.one) for each in ties[1:]) > len(ties[0].one):
            ties = [Ties.joined(ties)]
    return Whereabouts(counts, Ties.joined(ties), homes)


def _size(found: Located) -> int:
    return sum(it.nbytes for it in (found.homes, found.visited, found.visits, *found.ties))

"""Find where every read lies among the pseudo-exons."""

from collections.abc import Sequence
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
    homes, spill = list[Kept](), room.spill(1 / 32)
    ties, journal = [Ties.summed(*np.empty((3, 0), np.int64))], Journal(checkpoints)

    def add(found: Located) -> None:
        counts[found.visited, lots[len(homes)].sample] += found.visits
        homes.append(spill.keep(found.homes))
        ties.append(found.ties)
        if sum(len(each.one) for each in ties[1:]) > len(ties[0].one):
            ties[:] = [Ties.joined(ties)]

    for found in journal.replay():
        add(found)
    chunks = [(lot.reads, lot.paired) for lot in lots[len(homes) :]]
    for found in locate(
        assembly.pseudo_exons, chunks, settings.k, settings.stranded, assembly.error_rate, room
    ):
        add(found)
        journal.add(found, sum(it.nbytes for it in (*found[:-1], *found.ties)))
    return Whereabouts(counts, Ties.joined(ties), homes)

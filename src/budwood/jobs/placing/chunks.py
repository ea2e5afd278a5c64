"""Reads in portions for one worker each, and the molecules that they stand for."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from budwood.core.mates import merge_mates
from budwood.core.primers import primer_free_spans
from budwood.core.sequences import Batch, Spans
from budwood.core.weaving import weave
from budwood.formats.packed import PackedReads

CHUNK = 1000  # Enough to hide a call's overhead, few enough to share a small input among threads.
CHUNK_LETTERS = 2_000_000
# Chunks grow after so many reads, since the reads of one share cache lines.
_LARGE_INPUT, LARGEST_CHUNK = 20_000, 4000


class Molecules(NamedTuple):
    """What is analysed of reads or pairs."""

    reads: Batch
    mates: Batch  # Empty, but for mates that did not merge.

    @classmethod
    def single(cls, reads: Batch) -> "Molecules":
        return cls(reads, Batch(reads.data[:0], np.zeros_like(reads.offsets)))

    def take(self, rows: np.ndarray) -> "Molecules":
        return Molecules(*(weave(side.spans.take(rows)) for side in self))

    def keys(self) -> Batch:
        """Return each as the last two cells of a row of sequences.tsv."""
        return weave(self.reads.spans, b"\t", self.mates.spans)


class Chunk(NamedTuple):
    """Holds only its own bytes, so that it is cheap to send."""

    ids: Batch
    sides: list[Batch]  # The reads, and perhaps their mates.
    qualities: list[Batch]  # Only pairs need them.

    @classmethod
    def of(cls, reads: PackedReads) -> "Chunk":
        sides = [weave(side) for side in (reads.sequences, reads.mates) if side]
        both = (reads.qualities, reads.mate_qualities) if reads.mates else ()
        return cls(weave(reads.ids), sides, [weave(side) for side in both if side])

    def molecules(self, *, merge: bool, trim: bool) -> tuple[Molecules, dict[str, int]]:
        """Merge pairs and cut primers, so that reads of one molecule become the same.

        Also count how many were pairs, were merged, and had primers.
        """
        sides, handling = self.sides, {}
        if len(sides) == 2:
            paired = sides[1].lengths > 0
            if merge:
                sides = list(merge_mates(sides[0], sides[1], *(q.data for q in self.qualities)))
            handling["pairs"] = len(self.ids)
            handling["merged"] = int(np.count_nonzero(paired & (sides[1].lengths == 0)))
        spans = [side.spans for side in sides]
        if trim:
            spans = [Spans(side.data, *primer_free_spans(side)) for side in sides]
            cut = [own.lengths < side.lengths for own, side in zip(spans, sides, strict=True)]
            handling["primers_trimmed"] = int(np.count_nonzero(np.any(cut, axis=0)))
        if len(sides) == 1:
            return Molecules.single(weave(spans[0]) if trim else sides[0]), handling
        first, second = spans
        alone = first.lengths == 0
        return Molecules(weave(first, second.only(alone)), weave(second.only(~alone))), handling


def portions(packs: Iterable[PackedReads]) -> Iterator[PackedReads]:
    """Cut packs into parts of about equal size. Where the cuts fall depends on the input alone."""
    done = 0
    for pack in packs:
        count, letters = len(pack.ids.start), int(pack.sequences.lengths.sum())
        size, done = LARGEST_CHUNK if done >= _LARGE_INPUT else CHUNK, done + count
        parts = min(count, max(-(-count // size), -(-letters // CHUNK_LETTERS)))
        for start, stop in pairwise(count * part // parts for part in range(parts + bool(parts))):
            yield pack.take(slice(start, stop))

"""The reads of all samples, read once and kept for several passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, UNKNOWN, guess_alphabet
from budwood.core.errors import InputError
from budwood.core.jit import kernel
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.simd import item
from budwood.core.workers import ordered_map
from budwood.formats.packed import PackedReads
from budwood.jobs.progress import Progress, Watcher
from budwood.jobs.sources import Source
from budwood.kmers.spill import Kept, Spill, fetch

_SAME = np.arange(256, dtype=np.uint8)
_FORWARD = np.where(DNA.codes < DNA.size, DNA.codes, UNKNOWN).astype(np.uint8)
_TURNED = COMPLEMENT[_FORWARD]
_JUDGED = 200  # Reads of each sample by which protein is told from nucleotides.


class KeptBatch(NamedTuple):
    data: Kept
    lengths: Kept

    @classmethod
    def of(cls, batch: Batch, spill: Spill) -> "KeptBatch":
        lengths = batch.lengths
        narrow = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))
        return cls(spill.keep(batch.data), spill.keep(narrow))

    def load(self) -> Batch:
        return Batch(fetch(self.data), offsets_of(fetch(self.lengths)))


class Lot(NamedTuple):
    """Consecutive reads of one sample. In `codes`, `letters` and `qualities`, mates alternate."""

    sample: int
    paired: bool
    codes: KeptBatch
    ids: KeptBatch | None
    letters: KeptBatch | None
    qualities: KeptBatch | None

    def reads(self) -> tuple[int, Batch]:
        return self.sample, self.codes.load()


@dataclass
class Library:
    """With a `strand`, codes are turned so that all are on the transcripts' own."""

    spill: Spill
    strand: str | None
    keeps_ids: bool
    keeps_text: bool
    lots: list[Lot] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)  # Reads or pairs, by sample.
    bases: int = 0
    reads: int = 0  # Mates count apart.

    def read(self, sources: Sequence[Source], threads: int, progress: Watcher | None) -> None:
        size, done = sum(source.size for source in sources), 0
        found = ordered_map(self._read_sample, enumerate(sources), threads)
        for source, (lots, reads, bases) in zip(sources, found, strict=True):
            self.lots += lots
            self.inputs.append(sum(lot.codes.lengths.size >> lot.paired for lot in lots))
            self.reads, self.bases, done = (
                self.reads + reads,
                self.bases + bases,
                done + source.size,
            )
            if progress:
                progress(Progress(sum(self.inputs), done / size))

    @property
    def read_length(self) -> float:
        return self.bases / max(self.reads, 1)

    def _read_sample(self, numbered: tuple[int, Source]) -> tuple[list[Lot], int, int]:
        sample, source = numbered
        lots: list[Lot] = []
        for packed in source.packs():
            if not lots:
                _refuse_protein(packed.sequences, source)
            lots.append(self._lot(sample, packed))
        sizes = [(lot.codes.lengths.size, lot.codes.data.size) for lot in lots]
        return lots, sum(reads for reads, _ in sizes), sum(bases for _, bases in sizes)

    def _lot(self, sample: int, packed: PackedReads) -> Lot:
        def keep(*sides: Spans | None, turned: int | None = None, codes: bool = False) -> KeptBatch:
            present = [side for side in sides if side is not None]
            lengths = np.stack([side.stop - side.start for side in present], axis=1)
            batch = Batch(np.empty(lengths.sum(), np.uint8), offsets_of(lengths.ravel()))
            for place, side in enumerate(present):
                table = _TURNED if place == turned else _FORWARD if codes else _SAME
                starts = batch.offsets[place : -1 : len(present)].copy()
                _copy(*side, table, place == turned, starts, batch.data)
            return KeptBatch.of(batch, self.spill)

        both = packed.sequences, packed.mates
        turned = {None: None, "forward": 1, "reverse": 0}[self.strand]
        has_qualities = packed.qualities and (packed.mate_qualities or not packed.mates)
        return Lot(
            sample,
            packed.mates is not None,
            keep(*both, turned=turned, codes=True),
            keep(packed.ids) if self.keeps_ids else None,
            keep(*both) if self.keeps_text else None,
            keep(packed.qualities, packed.mate_qualities)
            if self.keeps_text and has_qualities
            else None,
        )


def _refuse_protein(sequences: Spans, source: Source) -> None:
    text = np.frombuffer(b"".join(sequences.take(slice(_JUDGED)).texts()), np.uint8)
    if guess_alphabet(text) is not DNA:
        raise InputError(
            f"{source.name}: the sequences are not nucleotides, so they cannot be binned"
        )


@kernel
def _copy(
    text: NDArray[np.uint8],
    start: NDArray[np.int64],
    stop: NDArray[np.int64],
    table: NDArray[np.uint8],
    backward: bool,
    targets: NDArray[np.int64],
    out: NDArray[np.uint8],
) -> None:
    for row in range(len(start)):
        at, way = (stop[row] - 1, -1) if backward else (start[row], 1)
        for target in range(
            np.uint64(targets[row]), np.uint64(targets[row] + stop[row] - start[row])
        ):
            out[target] = item(table, item(text, at))
            at += way

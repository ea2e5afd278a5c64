"""The reads of all samples, read once and kept for several passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, UNKNOWN, guess_alphabet
from budwood.core.errors import InputError
from budwood.core.jit import kernel
from budwood.core.sequences import Batch, Spans, offsets_of
from budwood.core.simd import item
from budwood.core.spill import Kept, Spill, fetch
from budwood.core.workers import Workers
from budwood.formats.packed import PackedReads
from budwood.jobs.progress import Progress, Watcher
from budwood.jobs.sources import Source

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


class Library(NamedTuple):
    lots: list[Lot]
    inputs: list[int]  # Reads or pairs, by sample.

    @property
    def read_length(self) -> float:
        reads = sum(lot.codes.lengths.size for lot in self.lots)
        return sum(lot.codes.data.size for lot in self.lots) / max(reads, 1)


@dataclass(frozen=True)
class Reader:
    """With a `strand`, codes are turned so that all are on the transcripts' own."""

    spill: Spill
    strand: str | None
    keeps_ids: bool
    keeps_text: bool

    def read(
        self, sources: Sequence[Source], workers: Workers, progress: Watcher | None
    ) -> Library:
        library, size, done = Library([], []), sum(source.size for source in sources), 0
        if workers.remote and (reachable := _for_cluster(sources, workers)):
            sources = reachable
        else:
            workers = Workers(workers.threads)
        found = workers.map(Reader._read_sample, self, enumerate(sources))
        for source, lots in zip(sources, found, strict=True):
            library.lots.extend(lots)
            library.inputs.append(sum(lot.codes.lengths.size >> lot.paired for lot in lots))
            done += source.size
            if progress:
                progress(Progress(sum(library.inputs), done / size))
        return library

    def _read_sample(self, numbered: tuple[int, Source]) -> list[Lot]:
        sample, source = numbered
        lots: list[Lot] = []
        for packed in source.packs():
            if not lots:
                _refuse_protein(packed.sequences, source)
            lots.append(self._lot(sample, packed))
        return lots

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


def _for_cluster(sources: Sequence[Source], workers: Workers) -> list[Source] | None:
    """Name the files as workers in other folders can open them, if they can."""
    if not all(source.stamp for source in sources):
        return None
    anchored = [source.anchored() for source in sources]
    return anchored if all(workers.map(_are_here, anchored, range(2 * workers.slots))) else None


def _are_here(sources: Sequence[Source], _: int) -> bool:
    return all(source.is_here() for source in sources)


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

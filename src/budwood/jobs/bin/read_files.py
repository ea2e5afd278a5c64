"""Write each read's bin, and the reads of each bin."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from budwood.core.jit import kernel
from budwood.core.sequences import Batch
from budwood.formats.fasta import format_records
from budwood.jobs.bin.library import Lot
from budwood.jobs.bin.result import UNBINNED
from budwood.jobs.store import Store

_HELD_BYTES = 48 << 20  # Whatever the budget: each turn begins a new gzip member.


class ReadTable:
    def __init__(
        self, file: BinaryIO, names: list[bytes], bins: list[bytes], labels: NDArray[np.int64]
    ) -> None:
        cells, rows = [*bins, b""], zip(labels.tolist(), names, strict=True)
        self._places = Batch.join([b"\t\t\t", *(b"\t%b\t%b\t" % (cells[b], n) for b, n in rows)])
        self._file = file
        file.write(b"id\tbin\tpseudo_exon\tsample\n")

    def add(self, lot: Lot, homes: NDArray[np.int32], sample: str) -> None:
        assert lot.ids is not None
        ids, places, end = lot.ids.load(), self._places, Batch.join([f"{sample}\n".encode()]).data
        rows = _rows(ids.data, ids.offsets, places.data, places.offsets, homes + 1, end)
        self._file.write(rows.data)


class BinFiles:
    """Thousands of files cannot all be open, so records are held and appended in turns."""

    def __init__(self, store: Store, bins: Sequence[bytes], suffix: str) -> None:
        self._store, self._suffix = store, suffix
        self._stems = [*(name.decode() for name in bins), UNBINNED]
        self._held: dict[str, list[bytes]] = defaultdict(list)
        self._size = 0
        self.names: set[str] = set()

    def add(self, lot: Lot, labels: NDArray[np.int64], sample: str) -> None:
        assert lot.ids is not None and lot.letters is not None
        order = np.argsort(labels, kind="stable")
        bounds = [*np.flatnonzero(np.diff(labels[order], prepend=-2)).tolist(), len(order)]
        mark = f" sample={sample}".encode()
        headers = [name + mark for name in lot.ids.load().spans.take(order).texts()]
        texts = [each.load().spans for each in (lot.letters, lot.qualities) if each]
        kind = "fastq" if lot.qualities else "fasta"
        sides = ("_R1", "_R2") if lot.paired else ("",)
        for place, side in enumerate(sides):
            columns: Iterable[list[bytes]] = (
                t.take(len(sides) * order + place).texts() for t in texts
            )
            records = list(zip(headers, *columns, strict=True))
            for start, stop in pairwise(bounds):
                name = f"bins/{self._stems[labels[order[start]]]}{side}.{kind}{self._suffix}"
                self._held[name].append(format_records(records[start:stop]))
                self._size += len(self._held[name][-1])
        if self._size > _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        for name, parts in self._held.items():
            path = self._store.path(name)
            assert path is not None
            path.parent.mkdir(exist_ok=True)
            with xopen(path, "ab" if name in self.names else "wb", threads=0) as file:
                file.writelines(parts)
            self.names.add(name)
        self._held.clear()
        self._size = 0


@kernel
def _rows(
    ids: NDArray[np.uint8],
    id_offsets: NDArray[np.int64],
    places: NDArray[np.uint8],
    place_offsets: NDArray[np.int64],
    homes: NDArray[np.int32],
    ending: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    size = len(ids) + len(homes) * len(ending)
    for home in homes:
        size += place_offsets[home + 1] - place_offsets[home]
    text, end = np.empty(size, np.uint8), 0
    for row in range(len(homes)):
        own = ids[id_offsets[row] : id_offsets[row + 1]]
        place = places[place_offsets[homes[row]] : place_offsets[homes[row] + 1]]
        for part in (own, place, ending):
            for at in range(len(part)):
                text[end + at] = part[at]
            end += len(part)
    return text

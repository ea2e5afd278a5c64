"""Files of k-mer counts by sample: a table, or NumPy arrays one after the other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np

from budwood.core.alphabet import DNA
from budwood.core.sequences import offsets_of, owners
from budwood.formats.numbers import format_cells
from budwood.kmers.counting import Counts

_CELLS = 1 << 20  # Printed at once.


def write_table(
    file: BinaryIO, partitions: Iterable[Counts], length: int, samples: Sequence[str]
) -> None:
    file.write("\t".join(["kmer", *samples]).encode() + b"\n")
    shifts, step = np.arange(2 * length - 2, -1, -2, dtype=np.uint64), _CELLS // len(samples)
    for part in partitions:
        for start in range(0, len(part.words), step):
            words, offsets = (
                part.words[start : start + step],
                part.offsets[start : start + step + 1],
            )
            entries = slice(offsets[0], offsets[-1])
            table = np.zeros((len(samples), len(words)), np.int64)
            table[part.samples[entries], owners(offsets)] = part.counts[entries]
            letters = DNA.decode((words[:, None] >> shifts).astype(np.uint8) & 3)
            names = letters.view(f"S{length}").ravel().tolist()
            rows = zip(names, format_cells(list(table), [0] * len(table)), strict=True)
            file.write(b"".join([b"%b\t%b\n" % row for row in rows]))


def write_arrays(file: BinaryIO, partitions: Iterable[Counts]) -> None:
    """Each lot is four arrays: words, their numbers of entries, and the entries' samples and counts."""
    for part in partitions:
        if len(part.words):
            np.save(file, part.words)
            for array in (np.diff(part.offsets), part.samples, part.counts):
                np.save(file, array.astype(np.min_scalar_type(array.max())))


def read_arrays(file: BinaryIO) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield lots of entries: the word, the sample and the count of each."""
    while file.read(1):
        file.seek(-1, 1)
        words, sizes, samples, counts = (np.load(file) for _ in range(4))
        yield words[owners(offsets_of(sizes))], samples, counts

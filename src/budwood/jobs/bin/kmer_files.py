"""Files of k-mer counts by sample: a table, or NumPy arrays one after the other."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from budwood.core.alphabet import DNA
from budwood.core.sequences import owners
from budwood.formats.numbers import format_cells
from budwood.kmers.counting import Counts
from budwood.kmers.words import spell_words

_CELLS = 1 << 20  # Printed at once.


def write_table(
    file: BinaryIO, partitions: Iterable[Counts], length: int, samples: Sequence[str]
) -> None:
    file.write("\t".join(["kmer", *samples]).encode() + b"\n")
    step = _CELLS // len(samples)
    for part in partitions:
        for start in range(0, len(part.words), step):
            words, offsets = (
                part.words[start : start + step],
                part.offsets[start : start + step + 1],
            )
            entries = slice(offsets[0], offsets[-1])
            table = np.zeros((len(samples), len(words)), np.int64)
            table[part.samples[entries], owners(offsets)] = part.counts[entries]
            letters = DNA.decode(spell_words(words, length))
            names = letters.view(f"S{length}").ravel().tolist()
            rows = zip(names, format_cells(list(table), [0] * len(table)), strict=True)
            file.write(b"".join([b"%b\t%b\n" % row for row in rows]))


def write_arrays(file: BinaryIO, partitions: Iterable[Counts]) -> None:
    """A lot is four arrays: words, their numbers of entries, the entries' samples and counts."""
    for part in partitions:
        if len(part.words):
            _save(file, part.words)
            for array in (np.diff(part.offsets), part.samples, part.counts):
                _save(file, array.astype(np.min_scalar_type(array.max())))


def _save(file: BinaryIO, array: np.ndarray) -> None:
    """`numpy.save` writes behind the file object's back, where a full disk can go unnoticed."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)

"""Files of k-mer counts by sample: a table, or NumPy arrays one after the other."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA
from budwood.core.sequences import offsets_of, owners
from budwood.formats.numbers import format_cells
from budwood.kmers.counting import Counts
from budwood.kmers.words import spell_words

_CELLS = 1 << 20  # Printed at once.


class Entries(NamedTuple):
    """A partition's counts, in the narrowest types that hold them."""

    words: NDArray[np.uint64]
    sizes: NDArray[Any]  # The number of entries of each word.
    samples: NDArray[Any]
    counts: NDArray[Any]


def narrowed(part: Counts) -> Entries:
    arrays = np.diff(part.offsets), part.samples, part.counts
    return Entries(part.words, *(it.astype(np.min_scalar_type(it.max(initial=0))) for it in arrays))


def write_table(
    file: BinaryIO, partitions: Iterable[Entries], length: int, samples: Sequence[str]
) -> None:
    file.write("\t".join(["kmer", *samples]).encode() + b"\n")
    step = _CELLS // len(samples)
    for part in partitions:
        bounds = offsets_of(part.sizes)
        for start in range(0, len(part.words), step):
            words, offsets = part.words[start : start + step], bounds[start : start + step + 1]
            entries = slice(offsets[0], offsets[-1])
            table = np.zeros((len(samples), len(words)), np.int64)
            table[part.samples[entries], owners(offsets)] = part.counts[entries]
            letters = DNA.decode(spell_words(words, length))
            names = letters.view(f"S{length}").ravel().tolist()
            rows = zip(names, format_cells(list(table), [0] * len(table)), strict=True)
            file.write(b"".join([b"%b\t%b\n" % row for row in rows]))


def write_arrays(file: BinaryIO, partitions: Iterable[Entries]) -> None:
    for part in partitions:
        for array in part if len(part.words) else ():
            _save(file, array)


def _save(file: BinaryIO, array: np.ndarray) -> None:
    """`numpy.save` writes behind the file object's back, where a full disk can go unnoticed."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)

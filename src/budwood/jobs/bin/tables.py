"""Write pseudo-exons, bins and what cleaning removed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.binning.cleaning import Removed
from budwood.binning.pseudo_exons import PseudoExons
from budwood.core.alphabet import DNA
from budwood.core.sequences import Batch
from budwood.formats.fasta import format_records
from budwood.formats.gfa import format_gfa
from budwood.formats.numbers import format_cells
from budwood.jobs.bin import result
from budwood.jobs.bin.result import Bin
from budwood.jobs.store import Store

_ROWS_AT_ONCE = 20_000


def numbered(stem: str, count: int) -> list[bytes]:
    return [f"{stem}{number}".encode() for number in range(1, count + 1)]


def letters_of(pieces: PseudoExons) -> list[bytes]:
    return Batch(DNA.decode(pieces.sequences.data), pieces.sequences.offsets).spans.texts()


def n50(lengths: NDArray[np.int64]) -> int:
    """Take lengths that descend."""
    sums = np.cumsum(lengths)
    return int(lengths[np.searchsorted(sums, sums[-1] / 2)]) if len(lengths) else 0


def write_pseudo_exons(store: Store, pieces: PseudoExons, names: list[bytes], k: int) -> None:
    texts = letters_of(pieces)
    with store.open(result.PSEUDO_EXONS) as file:
        headers = (b"%b depth=%.1f" % it for it in zip(names, pieces.depth.tolist(), strict=True))
        file.write(format_records(zip(headers, texts, strict=True)))
    occurrences = np.rint(pieces.depth * (pieces.sequences.lengths - k + 1)).astype(np.int64)
    links = zip(*(column.tolist() for column in pieces.links), strict=True)
    with store.open(result.GRAPH) as file:
        file.writelines(format_gfa(names, texts, occurrences.tolist(), links, k - 1))


def write_matrix(
    store: Store, name: str, header: Sequence[str], rows: Sequence[bytes], values: NDArray[Any]
) -> None:
    """Write named rows of numbers, with at most one decimal."""
    with store.open(name) as file:
        file.write(_line(header).encode())
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            cells = format_cells(list(values[part].T), [1] * values.shape[1])
            file.writelines(b"%b\t%b\n" % row for row in zip(rows[part], cells, strict=True))


def write_cleaning(store: Store, removed: Mapping[str, Removed]) -> None:
    header = ["step", *(column.name for column in fields(Removed))]
    rows = ([step, *astuple(numbers)] for step, numbers in removed.items())
    store.write(result.CLEANING, "".join(map(_line, [header, *rows])))


def write_bins(
    store: Store,
    pieces: PseudoExons,
    names: list[bytes],
    labels: NDArray[np.int64],
    reads: NDArray[np.int64],
    lineages: Mapping[int, tuple[str, int]],
    samples: Sequence[str],
) -> tuple[Bin, ...]:
    """`reads` has a row for each bin and a last one for no bin, and a column for each sample."""
    sequences, bin_names = pieces.sequences, numbered("bin", len(reads) - 1)
    lengths, cells = sequences.lengths, [*bin_names, b""]
    rows = [
        b"%b\t%b" % (name, cells[own]) for name, own in zip(names, labels.tolist(), strict=True)
    ]
    columns = np.stack([lengths, pieces.depth], axis=1)
    write_matrix(store, result.BINS, ("id", "bin", "length", "depth"), rows, columns)
    cells[-1] = result.UNBINNED.encode()
    write_matrix(store, result.BIN_COUNTS, ("bin", *samples), cells, reads)

    is_strong = (sequences.data == 1) | (sequences.data == 2)
    strong = np.add.reduceat(is_strong, sequences.offsets[:-1], dtype=np.int64)
    order = np.argsort(labels, kind="stable")
    members = np.split(order, np.searchsorted(labels[order], np.arange(len(bin_names))))[1:]
    bins = []
    for number, (name, own) in enumerate(zip(bin_names, members, strict=True)):
        bases = int(lengths[own].sum())
        sizes = len(own), bases, n50(lengths[own]), round(float(strong[own].sum() / bases), 4)
        lineage = lineages.get(number, ("", 0))
        bins.append(Bin(name.decode(), *sizes, int(reads[number].sum()), *lineage))
    store.write(result.SUMMARY, "".join(map(_line, [Bin._fields, *bins])))
    return tuple(bins)


def _line(cells: Iterable[object]) -> str:
    return "\t".join(map(str, cells)) + "\n"

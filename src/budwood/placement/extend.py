"""The reference alignment with queries added, built a chunk of rows at a time.

As in A2M, reference columns hold upper case and `-`; insertion columns hold lower case and `.`.
Slot i is the place for insertions before reference column i. A read's unaligned ends go in the
first and last slots, where all reads share them. Reads are ASCII text without gaps; `columns` and
`strand` are those of their `Alignments`.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT_LETTERS, GAP_LETTERS
from budwood.core.sequences import Batch, owners

_GAP, _PAD = b"-."
_BYTES = bytes(range(256))
_LOWER = np.frombuffer(_BYTES.lower(), np.uint8)
_UPPER = np.frombuffer(
    _BYTES.upper().translate(bytes.maketrans(GAP_LETTERS.encode(), b"-" * len(GAP_LETTERS))),
    np.uint8,
)


def insertion_widths(
    offsets: NDArray[np.int64], columns: NDArray[np.int32], strand: NDArray[np.int8], width: int
) -> NDArray[np.int64]:
    """Return the longest insertion in each of the `width + 1` slots."""
    _, slot, rank, _ = insertion_runs(offsets, columns[_forward(offsets, strand)], width)
    widths = np.zeros(width + 1, np.int64)
    np.maximum.at(widths, slot, rank + 1)
    return widths


def extend_reference(rows: NDArray[np.uint8], insertions: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Open the insertion columns in rows that have the reference's width."""
    extended = np.full((len(rows), rows.shape[1] + insertions.sum()), _PAD, np.uint8)
    extended[:, (_slot_starts(insertions) + insertions)[:-1]] = _UPPER[rows]
    return extended


def mask_queries(
    reads: Batch, columns: NDArray[np.int32], strand: NDArray[np.int8], width: int
) -> NDArray[np.uint8]:
    """Return the reads' rows in the reference's columns alone."""
    rows = np.full((len(reads), width), _GAP, np.uint8)
    matched = columns >= 0
    rows[owners(reads.offsets)[matched], columns[matched]] = _letters(reads, strand)[matched]
    return rows


def extend_queries(
    reads: Batch,
    columns: NDArray[np.int32],
    strand: NDArray[np.int8],
    insertions: NDArray[np.int64],
) -> NDArray[np.uint8]:
    """Return the reads' rows with every residue, on the reference's strand."""
    width = len(insertions) - 1
    rows = extend_reference(mask_queries(reads, columns, strand, width), insertions)
    forward = _forward(reads.offsets, strand)
    inserted, slot, rank, run_length = insertion_runs(reads.offsets, columns[forward], width)
    rank += np.where(slot == 0, insertions[0] - run_length, 0)  # Flush with the first column.
    letters = _LOWER[_letters(reads, strand)[forward[inserted]]]
    rows[owners(reads.offsets)[inserted], _slot_starts(insertions)[slot] + rank] = letters
    return rows


def _slot_starts(insertions: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(insertions + 1) - insertions - 1


def _forward(offsets: NDArray[np.int64], strand: NDArray[np.int8]) -> NDArray[np.int64]:
    """Return the positions of the residues in the order of the reference."""
    read, position = owners(offsets), np.arange(offsets[-1])
    return np.where(strand[read] < 0, offsets[read] + offsets[read + 1] - 1 - position, position)


def _letters(reads: Batch, strand: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Return upper-case letters, complemented on the reverse strand; RNA stays RNA."""
    read, letters = owners(reads.offsets), _UPPER[reads.data]
    is_rna = np.bincount(read[letters == ord("U")], minlength=len(reads)) > 0
    complement = COMPLEMENT_LETTERS[letters]
    complement[is_rna[read] & (complement == ord("T"))] = ord("U")
    return np.where(strand[read] < 0, complement, letters)


def insertion_runs(
    offsets: NDArray[np.int64], columns: NDArray[np.int32], width: int
) -> tuple[NDArray[np.int64], ...]:
    """Return each inserted residue's position, slot, rank in its run, and the run's length."""
    inserted = np.flatnonzero(columns < 0)
    read = np.searchsorted(offsets, inserted, side="right") - 1
    opens = (np.diff(inserted, prepend=-2) > 1) | (inserted == offsets[read])
    run = np.cumsum(opens) - 1
    start, length = inserted[opens][run], np.bincount(run)[run]
    slot = np.where(start + length == offsets[read + 1], width, columns[start - 1] + 1)
    return inserted, np.where(start == offsets[read], 0, slot), inserted - start, length

"""Find columns for the residues that the ensemble left between the backbone's, or beyond them.

Slot i holds the insertions before the backbone's column i. Ends that fit nowhere share the first
and the last slot, where they do not pull the alignment apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch, gather, offsets_of
from budwood.core.workers import ordered_map
from budwood.msa.backbone import Rows, chunks, first_copies
from budwood.msa.fragments import Draft
from budwood.msa.quick import align_quickly
from budwood.placement.extend import insertion_runs

_SHORTEST, _LONGEST = 8, 5000  # Of the runs that are aligned with the others in their slot.
_MOST_RUNS = 1000


class Runs(NamedTuple):
    start: NDArray[np.int64]  # In the draft's data.
    length: NDArray[np.int64]
    slot: NDArray[np.int64]


def open_insertions(
    draft: Draft, backbone: Rows, added: Rows, width: int, alphabet: Alphabet, threads: int
) -> tuple[NDArray[np.int32], int]:
    """Give every residue a column; return where the backbone's went, and the new width."""
    runs = _find_runs(draft, added, width)
    order = np.argsort(runs.slot, kind="stable")
    slots, firsts = np.unique(runs.slot[order], return_index=True)

    def lay_out(members: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        offsets = offsets_of(runs.length[members])
        shifts = np.repeat(runs.start[members] - offsets[:-1], runs.length[members])
        positions = np.arange(offsets[-1]) + shifts
        residues = Batch(draft.sequences.data[positions], offsets)
        return positions, _within_slot(residues, alphabet, flush_right=runs.slot[members[0]] == 0)

    laid = list(ordered_map(lay_out, np.split(order, firsts)[1:], threads))
    widths = np.zeros(width + 1, np.int64)
    widths[slots] = [within.max() + 1 for _, within in laid]
    ends = np.cumsum(widths + 1) - 1
    moved = ends.astype(np.int32)
    for row in np.concatenate([backbone, added]).tolist():
        draft.of_row(row)[:] = moved[draft.of_row(row)]
    for slot, (positions, within) in zip(slots.tolist(), laid, strict=True):
        draft.columns[positions] = ends[slot] - widths[slot] + within
    return moved[:-1], int(ends[-1])


def _find_runs(draft: Draft, rows: Rows, width: int) -> Runs:
    found = [np.zeros((3, 0), np.int64)]
    for chunk in chunks(draft.sequences, rows):
        positions, offsets = gather(draft.sequences.offsets, chunk)
        inserted, slot, rank, length = insertion_runs(offsets, draft.columns[positions], width)
        found.append(np.stack([positions[inserted], length, slot])[:, rank == 0])
    return Runs(*np.concatenate(found, axis=1))


def _within_slot(runs: Batch, alphabet: Alphabet, *, flush_right: bool) -> NDArray[np.int64]:
    """Return each residue's column. Short runs say too little, and are just lined up."""
    lengths = runs.lengths
    columns = np.arange(len(runs.data)) - np.repeat(runs.offsets[:-1], lengths)
    widest = int(lengths.max())
    telling = np.flatnonzero((lengths >= _SHORTEST) & (lengths <= _LONGEST))
    distinct, copy_of = first_copies(runs, telling)
    distinct = distinct[np.argsort(-lengths[distinct], kind="stable")[:_MOST_RUNS]]
    spans = lengths.copy()
    if len(distinct) > 1:
        msa = align_quickly(runs.take(distinct), alphabet)
        place = {run: at for at, run in enumerate(distinct.tolist())}
        widest = max(widest, msa.width)
        for run, first in zip(telling.tolist(), copy_of.tolist(), strict=True):
            if (at := place.get(first)) is not None:
                columns[runs.offsets[run] : runs.offsets[run + 1]], spans[run] = msa[at], msa.width
    return columns + np.repeat(widest - spans, lengths) if flush_right else columns

"""Translate DNA in all six frames, by the bacterial and archaeal code."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, N_CODES, PROTEIN, UNKNOWN
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch, offsets_of

FRAMES = 6  # Frames 0 to 2 start at that base; 3 to 5 do so on the reverse complement.
STOP = 29  # A code that `PROTEIN` leaves free, and treats as unknown.
_CODE = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"  # TTT, TTC, TTA, ...


def _codon_table() -> NDArray[np.uint8]:
    """A codon with ambiguous bases has a meaning if all that it may stand for agree."""
    residues = [STOP if letter == "*" else PROTEIN.codes[ord(letter)] for letter in _CODE]
    order = ["TCAG".index(base) for base in DNA.states]
    table = np.array(residues, np.uint8).reshape(4, 4, 4)[np.ix_(order, order, order)]
    for axis in range(3):
        meanings = [table.compress(allowed > 0, axis) for allowed in DNA.allowed]
        agreed = [np.where(np.ptp(each, axis) == 0, each.max(axis), UNKNOWN) for each in meanings]
        table = np.stack(agreed, axis)
    return table.ravel()


CODONS = _codon_table()  # By the codes of three bases, as digits to the base N_CODES.


def six_frames(dna: Batch, *, stop: int = UNKNOWN) -> Batch:
    """Take DNA codes without gaps; row `FRAMES * i + frame` is that frame of sequence i.

    Stop codons become `stop`; give `STOP` to tell them from unknown residues.
    """
    lengths = np.maximum(dna.lengths[:, None] - np.arange(FRAMES) % 3, 0) // 3
    offsets = offsets_of(lengths.ravel())
    residues = np.empty(offsets[-1], np.uint8)
    table = np.where(CODONS == STOP, np.uint8(stop), CODONS)
    _translate(np.minimum(dna.data, UNKNOWN), dna.offsets, table, residues)
    return Batch(residues, offsets)


@subkernel
def codon(first: int, second: int, third: int) -> np.int64:
    """Return the index into `CODONS`."""
    return (np.int64(first) * N_CODES + np.int64(second)) * N_CODES + np.int64(third)


@kernel
def _translate(
    dna: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    table: NDArray[np.uint8],
    residues: NDArray[np.uint8],
) -> None:
    out = 0
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        for frame in range(3):
            for at in range(start + frame, stop - 2, 3):
                residues[out] = table[codon(dna[at], dna[at + 1], dna[at + 2])]
                out += 1
        for frame in range(3):
            for at in range(stop - 1 - frame, start + 1, -3):
                first, second = COMPLEMENT[dna[at]], COMPLEMENT[dna[at - 1]]
                residues[out] = table[codon(first, second, COMPLEMENT[dna[at - 2]])]
                out += 1

"""Turn queries of either alphabet into the peptides that are searched."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, INVALID, PROTEIN, UNKNOWN
from budwood.core.sequences import Batch, offsets_of, owners
from budwood.core.translation import FRAMES, STOP, six_frames

SHORTEST = 15  # Residues between stop codons; fewer could hardly be significant.
_BASES = 0.9  # Of a nucleotide sequence's letters, N and X apart.


class Peptides(NamedTuple):
    residues: Batch
    query: NDArray[np.int64]
    frame: NDArray[np.int64]  # 1 to 3, or -1 to -3 on the reverse strand; 0 for a protein.


def are_nucleotides(text: Batch) -> NDArray[np.bool_]:
    """Judge each sequence alone. Silk is nearly all G, A and S, so the share of bases is high."""
    codes = DNA.encode(text.data)
    letters = text.count(
        (codes != UNKNOWN) & (codes != GAP) & (PROTEIN.encode(text.data) != INVALID)
    )
    return text.count(codes < DNA.size) >= _BASES * letters


def find_peptides(
    text: Batch, translated: NDArray[np.bool_], wanted: NDArray[np.bool_]
) -> Peptides:
    """Take the wanted proteins whole, and the open frames of the rest, in order of query."""
    rows = np.flatnonzero(wanted & ~translated)
    found = Peptides(_codes(text.take(rows).encode(PROTEIN)), rows, np.zeros_like(rows))
    genes = np.flatnonzero(wanted & translated)
    if not len(genes):
        return found
    pieces, owner = _open_frames(six_frames(_codes(text.take(genes).encode(DNA)), stop=STOP))
    gene, frame = np.divmod(owner, FRAMES)
    query = np.append(rows, genes[gene])
    frames = np.append(found.frame, np.where(frame < 3, frame + 1, 2 - frame))
    lengths = np.append(found.residues.lengths, pieces.lengths)
    both = Batch(np.append(found.residues.data, pieces.data), offsets_of(lengths))
    order = np.argsort(query, kind="stable")
    return Peptides(both.take(order), query[order], frames[order])


def _codes(codes: Batch) -> Batch:
    """Drop gaps; a stray character stands for an unknown residue."""
    codes = codes.without_gaps()
    return Batch(np.minimum(codes.data, UNKNOWN), codes.offsets)


def _open_frames(frames: Batch) -> tuple[Batch, NDArray[np.int64]]:
    """Return the long runs between stops, and the frame of each."""
    stops = frames.data == STOP
    cuts = np.union1d(frames.offsets, np.flatnonzero(stops) + 1)
    runs = Batch(frames.data, cuts).keep(~stops)
    long = np.flatnonzero(runs.lengths >= SHORTEST)
    return runs.take(long), owners(frames.offsets)[cuts[long]]

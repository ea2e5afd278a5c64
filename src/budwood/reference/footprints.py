"""The memory that indexing takes at its peaks, from the shape of a reference."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, Alphabet
from budwood.ensemble.ensemble import default_subset_size
from budwood.inference.footprints import Footprint

TIP_BYTES = 1200  # A tip's name, lineage and nodes, as Python holds them.
_SAMPLED_ROWS = 500
_TRIALS = 150 << 20  # The features of a calibration's reads.


def usual_residues(alignment: NDArray[np.uint8]) -> int:
    sample = alignment[:: 1 + len(alignment) // _SAMPLED_ROWS]
    return int(np.count_nonzero(sample != GAP)) // len(sample)


def of_index(
    tips: int,
    columns: int,
    residues: int,
    alphabet: Alphabet,
    subset_size: int | None = None,
    *,
    aligns: bool = True,
    labelled: bool,
    calibrates: bool,
) -> list[Footprint]:
    """`residues` are those of a usual row. The alignment itself is not counted."""
    states = alphabet.size
    placer = tips * residues * states // 2
    subsets = 1.5 * tips / (subset_size or default_subset_size(tips)) * (aligns or calibrates)
    ensemble = subsets * (residues * (4 * states + 64) + 32_000)
    landscape = tips * (residues + columns // 5 + 1200) * labelled
    trial = (tips * columns + min(_TRIALS, 100_000 * tips)) * calibrates
    return [Footprint(placer + ensemble + landscape + trial, tips * states * 600 + (50 << 20))]

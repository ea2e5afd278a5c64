"""The memory that indexing takes at its peaks, from the shape of a reference.

The terms are fitted to real and simulated references, from conserved to saturated.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.tree import Tree
from budwood.ensemble.ensemble import default_subset_size
from budwood.inference.footprints import Footprint, Shape

TIP_BYTES = 1200  # A tip's name, lineage and nodes, as Python holds them.
_SAMPLED_ROWS = 500
_UNKNOWN_EDGE = 0.05
_TRIALS, _TRIAL_BATCH = 200 << 20, 60 << 20  # The reads of a calibration, and a thread's share.


class Density(NamedTuple):
    residues: int  # Of a usual row.
    edge: float  # The mean length.


def usual_residues(alignment: NDArray[np.uint8]) -> int:
    sample = alignment[:: 1 + len(alignment) // _SAMPLED_ROWS]
    return int(np.count_nonzero(sample != GAP)) // len(sample)


def mean_edge(tree: Tree | None) -> float:
    mean = 0.0 if tree is None else float(tree.length[:-1].clip(0, 1).mean())
    return mean if mean > 0 else _UNKNOWN_EDGE


def of_index(
    shape: Shape,
    density: Density,
    subset_size: int | None = None,
    *,
    aligns: bool = True,
    labelled: bool,
    calibrates: bool,
) -> list[Footprint]:
    """The alignment itself is not counted."""
    tips, columns, states = shape.tips, shape.columns, shape.alphabet.size
    residues, edge = density
    cuts = tips * edge / min(max(1.5 * edge, 0.03), 0.1)
    points = 2 * tips + 200 + min(0.7 * cuts, max(tips, 40e6 / (columns * states)))
    tables = points * max(residues, columns / 4) * states * min(0.05 + 4 * edge**0.5, 1.8)
    chances = points * shape.rates * states**2 * 4
    subsets = 1.5 * tips / (subset_size or default_subset_size(tips)) * (aligns or calibrates)
    ensemble = (subsets + 1) * (residues * (8 * states + 70) + 40_000) + (10 << 20)
    landscape = tips * (residues * states.bit_length() / 8 + columns / 5 + 1200) * labelled
    trial = (tips * columns + min(_TRIALS, 200_000 * tips)) * calibrates
    return [
        Footprint(1.2 * tables + chances + trial, points * states * 190),
        Footprint(1.2 * tables + ensemble + landscape + trial, _TRIAL_BATCH * calibrates),
    ]

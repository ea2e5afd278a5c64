"""Align what an added sequence has beyond a long gap.

An HMM's best path stops at an intron or a large indel. So each stretch that is left over is
searched for on its own, and kept as far as it falls between its neighbours' columns.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, offsets_of
from budwood.ensemble.align import align
from budwood.ensemble.ensemble import Ensemble

_SHORTEST = 30  # Residues of a stretch, and columns that are free for it.

_Stretch = tuple[int, int, int, int]  # Start and stop in the data, and in the columns.


def add_pieces(ensemble: Ensemble, queries: Batch, columns: NDArray[np.int32], width: int) -> None:
    """Fill in more of `columns`, which runs parallel to the data and is -1 where there is none."""
    bounds = queries.offsets.tolist()
    left = np.flatnonzero(queries.count(columns < 0) >= _SHORTEST).tolist()
    pending = [
        stretch
        for row in left
        for stretch in _left_over(columns, (bounds[row], bounds[row + 1], 0, width))
    ]
    while pending:
        texts = [queries.data[start:stop] for start, stop, _, _ in pending]
        pieces = Batch(np.concatenate(texts), offsets_of(np.array([*map(len, texts)])))
        found = align(ensemble, pieces)
        searched, pending = pending, []
        for at in np.flatnonzero(found.homologous & (found.strand > 0)).tolist():
            start, stop, low, high = searched[at]
            path = found.columns[pieces.offsets[at] : pieces.offsets[at + 1]]
            fits = (path >= low) & (path < high)
            if 2 * fits.sum() > (path >= 0).sum():  # Or else it is a repeat of another part.
                columns[start:stop] = np.where(fits, path, -1)
                pending += _left_over(columns, searched[at])


def _left_over(columns: NDArray[np.int32], within: _Stretch) -> list[_Stretch]:
    """Return the long stretches without columns; none if all of `within` has none."""
    start, stop, low, high = within
    placed = start + np.flatnonzero(columns[start:stop] >= 0)
    if not len(placed):
        return []
    starts, stops = np.append(start, placed + 1), np.append(placed, stop)
    lows, highs = np.append(low, columns[placed] + 1), np.append(columns[placed], high)
    roomy = np.minimum(stops - starts, highs - lows) >= _SHORTEST
    return list(zip(*(it[roomy].tolist() for it in (starts, stops, lows, highs)), strict=True))

"""How much of a match a query's own composition explains.

Each residue is predicted from those before it, as a mixture of two regimes: a mild bias over a
long window, and a stretch of low complexity, which a short window shows.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import Batch

WINDOWS = 100, 24  # Residues, in each regime.
PRIOR_WEIGHTS = 120.0, 5.0  # Of the background, in residues.
ENTER, LEAVE = 0.001, 0.02  # Chances, at each residue, for a stretch of low complexity.


def composition_discount(queries: Batch, background: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each residue's background frequency over the predicted one.

    Given to `forward`, this charges a match for the bias around it and not for any elsewhere.
    """
    discount = np.ones(len(queries.data), np.float32)
    counts = np.empty((2, len(background) + 1), np.int64)
    _discount(queries.data, queries.offsets, background, counts, np.empty(2), discount)
    return discount


@kernel
def _discount(
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    background: NDArray[np.float32],
    counts: NDArray[np.int64],
    chance: NDArray[np.float64],
    discount: NDArray[np.float32],
) -> None:
    letters = len(background)  # Also the code under which all ambiguities are counted.
    for row in range(len(offsets) - 1):
        start, simple = offsets[row], ENTER / (ENTER + LEAVE)
        for code in range(letters + 1):
            counts[0, code] = counts[1, code] = 0
        for at in range(start, offsets[row + 1]):
            code = min(data[at], letters)
            for regime in range(2):
                window, weight = WINDOWS[regime], PRIOR_WEIGHTS[regime]
                if code < letters:
                    known = min(at - start, window) - counts[regime, letters]
                    seen = counts[regime, code] + weight * background[code]
                    chance[regime] = seen / (known + weight)
                counts[regime, code] += 1
                if at - window >= start:
                    counts[regime, min(data[at - window], letters)] -= 1
            if code < letters:
                predicted = (1 - simple) * chance[0] + simple * chance[1]
                discount[at] = background[code] / predicted
                simple = ENTER + (1 - ENTER - LEAVE) * simple * chance[1] / predicted

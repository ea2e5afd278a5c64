"""The check for outliers that other jobs make before their own work."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.errors import some
from budwood.core.sequences import Batch
from budwood.families.outliers import find_outliers

log = logging.getLogger(__name__)


def screen(
    names: Sequence[str],
    sequences: Batch,
    alphabet: Alphabet,
    *,
    drop: bool,
    seed: int,
    threads: int,
    where: str = "",
) -> NDArray[np.bool_]:
    """Warn of the outliers, and return their mask; the caller drops them if it said it would."""
    verdict = find_outliers(sequences, alphabet, seed=seed, threads=threads)
    flagged = some([names[row] for row in np.flatnonzero(verdict.outlier).tolist()])
    lead = where and f"{where}: "
    if verdict.undecided and drop:
        log.warning("%sno outlier is dropped, as none can be told: %s", lead, verdict.undecided)
    elif flagged and drop:
        log.warning("%sdropped, as they show no homology with the majority: %s", lead, flagged)
    elif flagged:
        advice = "--drop-outliers leaves them out"
        log.warning("%sthese show no homology with the majority; %s: %s", lead, advice, flagged)
    return verdict.outlier

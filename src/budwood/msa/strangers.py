"""Find unrelated sequences where the search for outliers cannot: among few, or among strangers."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch
from budwood.msa.backbone import Rows, first_copies
from budwood.msa.scoring import Scoring, default_model

_PARTNERS = 3
_TELLING = 30  # Residues; fewer may well fail to show that they are related.


def find_strangers(
    sequences: Batch, backbone: Rows, alphabet: Alphabet, score: float
) -> NDArray[np.bool_]:
    """Mark the rows that are likelier unrelated than related to each of a few others.

    `score` is the log odds of the backbone's alignment.
    """
    strangers = np.zeros(len(sequences), np.bool_)
    judged = backbone[sequences.lengths[backbone] >= _TELLING]
    distinct, copy_of = first_copies(sequences, judged)
    count = len(distinct)
    if count < 2 or (score > 0 and not 2 < count <= _PARTNERS + 1):
        return strangers
    scoring = Scoring(default_model(sequences.take(distinct), alphabet))
    half = scoring.parameters.telling_distance / 2
    strangers[distinct] = True
    for step in range(1, min(count // 2, _PARTNERS) + 1):
        for pair in np.column_stack([distinct, np.roll(distinct, step)]):
            if strangers[pair].any():
                first, second = (scoring.raised(scoring.tip(sequences[it]), half) for it in pair)
                strangers[pair] &= scoring.match(first, second)[1] < 0
    strangers[judged] = strangers[copy_of]
    return strangers

"""Learn from pairs of sequences how common indels are."""

import numpy as np

from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.likelihood.model import Model
from budwood.msa.guide import nearest_across
from budwood.msa.scoring import Scoring

_PAIRS = 16
_RESIDUES = 30_000  # Enough to tell, in one member of each pair.
_RATES = (1.0, 1 / 3, 1 / 9, 1 / 27, 1 / 81)
_ALLOWANCE = 2.5  # A gap that is too dear does more harm than one that is too cheap.


def fitted_scoring(sequences: Batch, tree: Tree, model: Model) -> Scoring:
    """Make gaps dearer than usual if the sequences show clearly that they are rarer."""
    scoring = Scoring(model)
    # Close pairs have too few indels to count, and distant ones cannot be aligned.
    telling = scoring.parameters.telling_distance
    chosen = sorted(nearest_across(tree), key=lambda pair: abs(pair.distance - telling))
    count = min(_PAIRS, 1 + int(_RESIDUES // sequences.lengths.mean()), 1 + len(chosen) // 3)
    pairs = [
        [scoring.raised(scoring.tip(sequences[row]), distance / 2) for row in rows]
        for *rows, distance in chosen[:count]
    ]
    best, fitted = -np.inf, 1.0
    for rate in _RATES:
        scoring.indels = rate
        score = sum(scoring.match(first, second)[1] for first, second in pairs)
        score -= np.log(rate) ** 2 / 2  # A log-normal prior.
        if score <= best:
            break
        best, fitted = score, rate
    scoring.indels = min(1.0, _ALLOWANCE * fitted)
    return scoring

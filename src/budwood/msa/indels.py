"""Learn from sister sequences how common indels are."""

import numpy as np

from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.likelihood.model import Model
from budwood.msa.guide import joins, tip_rows
from budwood.msa.scoring import Scoring

_PAIRS = 16
_RESIDUES = 30_000  # Enough to tell, in one member of each pair.
_RATES = np.array([1 / 81, 1 / 27, 1 / 9, 1 / 3, 1])
# Close relatives understate the gaps between distant ones, most of all in real families.
_ALLOWANCE = 2.5


def fitted_scoring(sequences: Batch, tree: Tree, model: Model) -> Scoring:
    """Make gaps dearer than usual if the sequences show clearly that they are rarer."""
    scoring, row = Scoring(model), tip_rows(tree)
    sisters = joins(tree)[(row[joins(tree)] >= 0).all(1)]
    sisters = sisters[np.argsort(tree.length[sisters].sum(1), kind="stable")][len(sisters) // 3 :]
    count = min(len(sisters), _PAIRS, 1 + int(_RESIDUES // sequences.lengths.mean()))
    pairs = [
        [scoring.raised(scoring.tip(sequences[row[tip]]), tree.length[tip]) for tip in pair]
        for pair in sisters[np.linspace(0, len(sisters) - 1, count).astype(np.int64)]
    ]
    best, rate = -np.inf, 1.0
    for scoring.indels in _RATES[::-1].tolist():
        score = sum(scoring.match(*pair)[1] for pair in pairs) - np.log(scoring.indels) ** 2 / 2
        if score <= best:
            break
        best, rate = score, scoring.indels
    scoring.indels = min(1.0, _ALLOWANCE * rate)
    return scoring

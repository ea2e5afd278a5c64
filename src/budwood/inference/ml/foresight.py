"""Foretell from a sample how many rates a search will leave out of its columns; see `Slabs`."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.tree import row_names
from budwood.inference.ml.duplicates import group_rows
from budwood.inference.ml.infer import ALWAYS_EXHAUSTIVE, first_tree
from budwood.inference.ml.strategies import FAST_FLOOR, THOROUGH_FLOOR
from budwood.likelihood.fit import refit, starting_model
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.slabs import Slabs, rate_posteriors
from budwood.likelihood.spec import ModelSpec, Part

_ROWS, _COLUMNS = 300, 1000  # Fewer of either only leave more rates in.
_MARGIN = 1.1


def share_of_rates(
    alignment: NDArray[np.uint8], alphabet: Alphabet, spec: ModelSpec | None, *, thorough: bool
) -> float:
    """Return the mean share of the model's rates that a column keeps, on the high side."""
    rng = np.random.default_rng(0)
    some = alignment[rng.permutation(len(alignment))[:_ROWS]]
    some = some[[rows[0] for rows in group_rows(row_names(len(some)), some, None)]]
    columns = some.take(rng.permutation(some.shape[1])[:_COLUMNS], axis=1)
    if len(some) <= ALWAYS_EXHAUSTIVE or not len((patterns := find_patterns(columns)).counts):
        return 1.0
    tree, rows = first_tree(row_names(len(some)), columns, alphabet, None, 0)
    model, free = starting_model(columns, alphabet, spec)
    tree, model, _ = refit(tree, patterns.of_rows(rows), model, free | Part.LENGTHS, tolerance=1e-3)
    patterns = find_patterns(some)
    patterns = patterns.in_order(rng.permutation(len(patterns.counts))[:_COLUMNS]).of_rows(rows)
    posteriors = rate_posteriors(tree, patterns.codes, model)
    slabs = Slabs(patterns, model, posteriors, THOROUGH_FLOOR if thorough else FAST_FLOOR)
    whole = len(slabs.counts) * len(model.rates) * (alphabet.size + 1)
    return min(_MARGIN * slabs.stride / whole, 1.0)

import numpy as np
import pytest
from support import evolve, random_tree

from budwood.core.alphabet import GAP
from budwood.likelihood.fit import refit
from budwood.likelihood.patterns import Patterns, find_patterns
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import Part, parse_model


def test_patterns_count_equal_columns_and_drop_empty_ones():
    alignment = np.array([[0, 1, GAP, 0, 1, 0], [0, 2, GAP, 0, 3, 0]], np.uint8)
    patterns = find_patterns(alignment)
    assert patterns.codes.tolist() == [[0, 1, 1], [0, 2, 3]]
    assert patterns.counts.tolist() == [3, 1, 1]


def test_a_fit_to_patterns_is_the_fit_to_their_columns():
    rng = np.random.default_rng(0)
    tree = random_tree(5, rng, 0.1)
    alignment = evolve(tree, 400, rng)
    model, free = parse_model("HKY+G").model, Part.LENGTHS | Part.EXCHANGE | Part.VARIATION
    counted = refit(tree, find_patterns(alignment), model, free, tolerance=1e-8)
    plain = refit(tree, Patterns(alignment, np.ones(400)), model, free, tolerance=1e-8)
    assert counted.log_likelihood == pytest.approx(plain.log_likelihood, abs=0.01)
    assert counted.tree.length[:-1] == pytest.approx(plain.tree.length[:-1], abs=2e-3)
    assert log_likelihood(counted.tree, alignment, counted.model) == pytest.approx(
        counted.log_likelihood, abs=1e-3
    )

from dataclasses import replace
from itertools import product

import numpy as np
from support import evolve, random_tree

from budwood.likelihood.gamma_peaks import highest_peak
from budwood.likelihood.model import Gamma
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model


def test_no_point_of_a_plain_grid_is_higher():
    rng = np.random.default_rng(0)
    tree = random_tree(400, rng)
    alignment, model = evolve(tree, 48, rng), parse_model("JC+G4{1}").model
    plain = [
        log_likelihood(
            tree.with_lengths(tree.length * scale),
            alignment,
            replace(model, variation=Gamma(4, shape)),
        )
        for shape, scale in product(np.geomspace(0.8, 1.25, 7), repeat=2)
    ]
    scaled, best = highest_peak(tree, find_patterns(alignment), model)
    assert log_likelihood(scaled, alignment, best) > max(plain) - 0.1 > np.median(plain)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from support import random_tree, tip_distances

from budwood.core.alphabet import COMPLEMENT, GAP
from budwood.core.taxonomy import NO_TAXON, Lineage, Taxonomy
from budwood.formats.newick import parse_newick
from budwood.labels import regression
from budwood.labels.edit_distance import edit_distances
from budwood.labels.landscape import _find_rivals
from budwood.labels.tip_text import index_tips
from budwood.labels.tipp import edge_lineages, label_by_support
from budwood.placement.place import Placements
from budwood.placement.sites import AlignedReads


def plain_edit_distance(read, tip):
    """The fewest edits that turn the read into any part of the tip."""
    row = [0] * (len(tip) + 1)
    for at, residue in enumerate(read, 1):
        above, row = row, [at]
        for column, other in enumerate(tip):
            row.append(min(above[column] + (residue != other), above[column + 1] + 1, row[-1] + 1))
    return min(row)


@given(st.integers(0, 10_000), st.sampled_from([4, 20]), st.integers(20, 160), st.booleans())
def test_edit_distances_agree_with_plain_alignment(seed, states, length, reverse):
    rng = np.random.default_rng(seed)
    source = rng.integers(states, size=300, dtype=np.uint8)
    tips = np.where(rng.random((19, 300)) < 0.05, np.roll(source, 1), source)
    tips[rng.random(tips.shape) < 0.02] = GAP
    columns = np.arange(60, 60 + length, dtype=np.int32)[rng.random(length) > 0.02]
    read = given_read = source[columns]
    strand = -1 if reverse and states == 4 else 1
    if strand < 0:
        given_read, columns = COMPLEMENT[read][::-1].copy(), columns[::-1].copy()
    reads = AlignedReads(given_read, np.array([0, len(read)]), columns, np.array([strand], np.int8))
    everyone = np.arange(len(tips), dtype=np.int32), np.array([0, len(tips)])
    found, lengths = edit_distances(index_tips(tips, states), reads, *everyone)
    assert lengths.tolist() == [len(read)]
    plain = np.array([plain_edit_distance(read.tolist(), t[t != GAP].tolist()) for t in tips[14:]])
    # Stretches are matched apart, so an edit or two can hide where they meet.
    seams = (len(read) - 1) // 48
    assert (found[14:] <= plain).all()
    assert (found[14:] >= plain - 3 * seams).all()


def test_the_missing_end_of_a_tip_costs_a_little():
    tips = np.tile(np.random.default_rng(0).integers(4, size=400, dtype=np.uint8), (9, 1))
    tips[0, 200:] = GAP
    columns = np.arange(250, 346, dtype=np.int32)
    reads = AlignedReads(tips[1, columns], np.array([0, 96]), columns, np.ones(1, np.int8))
    found, _ = edit_distances(index_tips(tips, 4), reads, np.int32([0, 1]), np.array([0, 2]))
    assert found.tolist() == pytest.approx([0.08 * 96, 0])


@given(st.integers(0, 10_000))
def test_rivals_are_the_nearest_tips_of_another_taxon(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(9, rng)
    taxa = np.append(rng.integers(3, size=7), [0, 1]).astype(np.int32)[:, None]
    rival, isolation = _find_rivals(tree.parent, tree.length, tree.row, taxa)
    distances, names = tip_distances(tree), tree.tip_names
    for tip, name in enumerate(names):
        others = [(distances[name, names[i]], i) for i in np.flatnonzero(taxa != taxa[tip])]
        assert (isolation[tip, 0], rival[tip, 0]) == pytest.approx(min(others))


def test_regression_reaches_the_optimum_of_its_loss():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, regression.TERMS - 1)).astype(np.float32)
    features -= features.mean(axis=0)
    outcome = np.digitize(features[:, 0] + rng.normal(size=300), [0, 1])
    design = np.column_stack([features, np.ones(300)])

    def loss(terms):
        odds = np.vstack([np.zeros(300), terms.reshape(2, -1) @ design.T])
        fit = np.log(np.exp(odds).sum(axis=0)) - odds[outcome, np.arange(300)]
        drift = terms.reshape(2, -1) - regression._PRIOR
        return fit.sum() + (regression._STIFFNESS * drift**2).sum() / 2

    found = regression.fit_outcomes(features, outcome, np.ones(300)).astype(float).ravel()
    assert loss(found) == pytest.approx(minimize(loss, np.zeros(len(found))).fun, abs=0.05)


@pytest.mark.parametrize(
    ("weights", "support", "lineage", "confidence"),
    [
        ([0.96, 0.04, 0], 0.95, "d__D; p__X; c__A", 0.96),
        ([0.6, 0.38, 0.02], 0.95, "d__D; p__X", 0.98),
        ([0.6, 0.38, 0.02], 0.5, "d__D; p__X; c__A", 0.6),
        ([0.6, 0.2, 0.2], 0.95, "d__D", 1),
    ],
)
def test_tipp_takes_the_common_ancestor_of_the_supported_edges(
    weights, support, lineage, confidence
):
    tree = parse_newick("((A:1,B:1):1,(C:1,E:1):1);")
    taxonomy = Taxonomy.from_lineages(Lineage(names) for names in ["DXA", "DXB", "DYC", "DYE"])
    blank = np.zeros(3)
    rows = Placements(np.array([0, 3]), np.array([0, 1, 3]), blank, np.array(weights), blank, blank)
    (taxon,), (found,) = label_by_support(edge_lineages(tree, taxonomy), rows, support)
    assert (taxonomy.lineages[taxon], found) == (lineage, pytest.approx(confidence))


def test_a_taxon_may_span_the_arbitrary_root_of_an_unrooted_tree():
    tree = parse_newick("(A:1,B:1,(C:1,(D:1,E:1):1):1);")
    taxonomy = Taxonomy.from_lineages(Lineage(name) for name in "XXYYZ")
    assert edge_lineages(tree, taxonomy)[:-1, 0].tolist() == [0, 0, 1, 1, 2, NO_TAXON, 0]

"""Distances, diversity, ordinations and quantiles against scikit-bio and plain loops."""

from itertools import combinations, pairwise, product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skbio import DistanceMatrix, TreeNode
from skbio.diversity import alpha, beta
from skbio.stats.ordination import pcoa
from support import random_tree, tip_distances

from budwood.formats.newick import format_newick, parse_newick
from budwood.jobs.report.lengths import QUANTILES
from budwood.jobs.report.tally import LengthTally
from budwood.placement.diversity import Counts, Points, measure
from budwood.placement.graft import graft
from budwood.placement.novelty import SUMS, add_far, find_novel
from budwood.placement.ordination import Sample, edge_pca, principal_coordinates
from budwood.placement.paths import Paths

seeds = given(st.integers(0, 2**32))
few = settings(max_examples=12)


def scenario(seed, count=14, samples=4):
    """A small tree, so that points share edges; some lie at an end of theirs."""
    rng = np.random.default_rng(seed)
    tree = random_tree(rng.integers(3, 9), rng)
    edge = rng.integers(tree.root, size=count)
    distal = tree.length[edge] * rng.uniform(-0.2, 1.2, count).clip(0, 1)
    points = Points(edge, distal, rng.uniform(-0.02, 0.1, count).clip(0))
    counts = rng.integers(1, 9, (samples, count)) * (rng.random((samples, count)) < 0.4)
    counts[np.arange(samples), rng.integers(count, size=samples)] += 1
    return Paths(tree), points, counts


def as_counts(counts):
    return Counts(*np.nonzero(counts), counts[counts > 0].astype(float))


def on_edges(paths, points, counts):
    reads = (np.bincount(points.edge, row, len(paths.tree)) for row in counts)
    return [Sample(np.flatnonzero(row), row[row > 0]) for row in reads]


def measured(paths, points, counts, pieces=1, **options):
    rows = np.array_split(np.lexsort((points.distal, points.edge)), pieces)
    parts = [(Points(*(each[own] for each in points)), as_counts(counts[:, own])) for own in rows]
    return measure(paths, counts.sum(axis=1), parts, **options)


def grafted(paths, points, *, pendants):
    names = [f"q{at}" for at in range(len(points.edge))]
    return names, graft(paths.tree, names, points.edge, points.distal, points.pendant * pendants)


def for_skbio(paths, points, *, pendants):
    names, tree = grafted(paths, points, pendants=pendants)
    rooted = TreeNode.read([f"({format_newick(tree).split(';')[0]}):0;"])
    rooted.children[0].length = 0
    return {"taxa": names, "tree": rooted}


@few
@seeds
def test_diversity_and_distances_equal_those_of_scikit_bio(seed):
    paths, points, counts = scenario(seed)
    whole, bare = (for_skbio(paths, points, pendants=each) for each in (True, False))
    pieces = 1 + seed % 14
    diversity, distances = measured(paths, points, counts / 7, pieces)
    for row, found in zip(counts, np.transpose(diversity), strict=True):
        expected = (
            alpha.faith_pd(row, **whole),
            alpha.faith_pd(row, **bare),
            alpha.phydiv(row, **bare, rooted=False),
            alpha.phydiv(row, **bare, rooted=False, weight=True),
        )
        assert found[:4] == pytest.approx(expected, abs=1e-12)
    found = np.array(distances)
    for one, other in product(range(len(counts)), repeat=2):
        pair = counts[one], counts[other]
        expected = (
            beta.weighted_unifrac(*pair, **bare),
            beta.weighted_unifrac(*pair, **whole),
            beta.weighted_unifrac(*pair, **whole, normalized=True),
            beta.unweighted_unifrac(*pair, **whole),
        )
        assert found[:, one, other] == pytest.approx(expected, abs=1e-12)
    diversity, distances = measured(paths, points, counts, pieces, denoised=False)
    assert np.array_equal(diversity.faith_pd, diversity.rooted_pd)
    assert distances.unweighted_unifrac[0, 1] == pytest.approx(
        beta.unweighted_unifrac(*counts[:2], **bare)
    )


def test_threads_change_no_distance_and_equal_samples_have_none():
    paths, points, counts = scenario(3, samples=450)
    counts[-1] = counts[0]
    one, three = (np.array(measured(paths, points, counts, 2, threads=n)[1]) for n in (1, 3))
    assert np.array_equal(one, three) and not one[:, 0, -1].any()


def test_paths_on_a_deep_ladder():
    paths = Paths(parse_newick("(" * 999 + "t:1" + ",t:1):1" * 998 + ",t:1);"))
    rungs, zero = paths.tree.tips[1:], np.zeros(1)
    assert paths.between(np.zeros(1, int), zero, rungs, zero).tolist() == list(range(2, 1001))


@few
@seeds
def test_paths_spread_and_entropies_follow_from_the_grafted_tree(seed):
    paths, points, counts = scenario(seed)
    names, tree = grafted(paths, points, pendants=False)
    by_name = tip_distances(tree)
    apart = np.array([[by_name[one, other] for other in names] for one in names])
    found = paths.between(points.edge[:, None], points.distal[:, None], *points[:2])
    assert found == pytest.approx(apart, abs=1e-12)

    offsets, weight = np.array([0, 1, 5, 7, 14]), points.pendant + 0.01
    expected = [
        sum(2 * weight[i] * weight[j] * apart[i, j] for i, j in combinations(range(start, stop), 2))
        / weight[start:stop].sum() ** 2
        for start, stop in pairwise(offsets)
    ]
    assert paths.spread(offsets, *points[:2], weight) == pytest.approx(expected, abs=1e-12)

    share = counts[0] / counts[0].sum()
    found = measured(paths, points, counts, 3, compare=False)[0]
    assert found.quadratic_entropy[0] == pytest.approx(share @ apart @ share / 2, abs=1e-12)
    of_tip = [dict(zip(names, share, strict=True)).get(tip, 0) for tip in tree.tip_names]
    below = [sum(of_tip[start:stop]) for start, stop in zip(*tree.tip_span, strict=True)]
    terms = [-tree.length[n] * below[n] * np.log(below[n]) for n in range(tree.root) if below[n]]
    assert found.phylogenetic_entropy[0] == pytest.approx(sum(terms), abs=1e-12)


def test_principal_coordinates_equal_those_of_scikit_bio():
    paths, points, counts = scenario(1, count=30, samples=8)
    matrix = measured(paths, points, counts)[1].weighted_unifrac
    found, expected = (
        principal_coordinates(matrix),
        pcoa(DistanceMatrix(matrix), warn_neg_eigval=False),
    )
    assert abs(found.coordinates) == pytest.approx(abs(expected.samples.values[:, :5]), abs=1e-9)
    assert found.explained == pytest.approx(expected.proportion_explained.values[:5])
    assert not np.any(principal_coordinates(np.zeros((3, 3))).coordinates)


@few
@seeds
def test_edge_pca_is_the_pca_of_the_imbalance_of_inner_edges(seed):
    paths, points, counts = scenario(seed)
    tree = paths.tree

    def side(edge, other):
        while other < edge:
            if (other := tree.parent[other]) == edge:
                return 1
        return 0 if other == edge else -1

    inner = [edge for edge in range(tree.root) if tree.row[edge] < 0]
    sides = np.array([[side(edge, own) for edge in inner] for own in points.edge])
    imbalance = counts @ sides / counts.sum(axis=1, keepdims=True)
    imbalance -= imbalance.mean(axis=0)
    with patch("budwood.placement.ordination._CELLS", 5):
        found, loadings = edge_pca(paths, lambda: on_edges(paths, points, counts))
    used = imbalance[:, np.searchsorted(inner, loadings.edge)]
    assert used @ loadings.values == pytest.approx(found.coordinates, abs=1e-7)
    products = found.coordinates @ found.coordinates.T
    assert products == pytest.approx(imbalance @ imbalance.T, abs=1e-9)


@few
@seeds
def test_quantiles_are_those_of_the_reads(seed):
    rng = np.random.default_rng(seed)
    values, mass = rng.integers(60, size=40) / 500, rng.integers(1, 30, 40) + rng.random(40)
    group = rng.permutation(40) % rng.integers(1, 40)
    tally = LengthTally()
    for own in np.array_split(np.arange(40), 3):
        tally.add(group[own], values[own], mass[own])
    for at, found in enumerate(tally.quantiles(QUANTILES)):
        own = group == at
        expected = np.quantile(values[own], QUANTILES, weights=mass[own], method="inverted_cdf")
        assert found.tolist() == expected.tolist()


def test_a_population_outranks_a_noisy_fringe_and_wild_reads():
    paths = Paths(parse_newick("((a:0.002,b:0.002):0.5,c:0.5,d:0.5);"))
    # Near reads and their fringe; a population on two edges; wild reads.
    edge, mass = np.array([3, 3, 0, 1, 4]), np.array([5000.0, 200, 40, 20, 5])
    distance = np.array([0, 0.07, 0.07, 0.07, 1.5])
    sums = np.zeros((SUMS, len(paths.tree)))
    add_far(sums, Points(edge, np.zeros(5), distance), distance, mass)
    assert find_novel(paths, sums, 10).of_edge.tolist() == [0, 0, -1, 2, 1, -1]

"""Labels on a simulated reference, for reads of organisms that it has never seen."""

from dataclasses import replace

import numpy as np
import pytest
from support import evolve

from budwood.core.alphabet import DNA
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, Lineage, Taxonomy
from budwood.core.tree import Tree
from budwood.likelihood.spec import parse_model
from budwood.reference.analysis import Analyser, Settings
from budwood.reference.index import build_index
from budwood.reference.reference import Reference

FAMILY, GENUS = 4, 5
MODEL = parse_model("JC+G4m{1.0}").model


def taxa_on_a_tree(rng):
    """Nested clades, from one domain down to species; many genera have a single one."""
    parent, length, paths = [-1], [np.nan], [["Life"]]
    children = [lambda: 3, lambda: 2, lambda: 2, lambda: 2]
    children += [lambda: rng.integers(2, 9), lambda: rng.geometric(0.3)]
    for node, path in enumerate(paths):
        for child in range(children[len(path) - 1]() if len(path) < 7 else 0):
            parent.append(node)
            length.append(rng.gamma(4, [0.05, 0.04, 0.03, 0.03, 0.03, 0.01][len(path) - 1] / 4))
            paths.append([*path, f"{path[-1]}.{child}"])
    tree, old = Tree.from_parents(parent, length, [path[-1] for path in paths])
    return tree, [Lineage(paths[node]) for node in old[tree.tips]]


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    full, lineages = taxa_on_a_tree(rng)
    rows, taxonomy = evolve(full, 600, rng), Taxonomy.from_lineages(lineages)
    kept = rng.random(len(rows)) > 0.2
    known = replace(taxonomy, of_tip=taxonomy.of_tip[kept])
    reference = Reference(rows[kept], full.keep_tips(kept)[0], MODEL, known)
    tips = rng.choice(np.flatnonzero(~kept), 3000)
    reads = np.array([rows[tip, (start := rng.integers(450)) : start + 150] for tip in tips])
    reads = np.where(rng.random(reads.shape) < 0.005, (reads + 1) % 4, reads)
    return reference, build_index(reference), Batch.from_rows(reads), taxonomy.of_tip[tips]


def label(world, **settings):
    reference, index, reads, truth = world
    analyse = Analyser(reference.tree, DNA, reference.taxonomy, index, Settings(**settings))
    found = analyse(reads)
    depth = np.where(found.taxon == NO_TAXON, -1, reference.taxonomy.rank[found.taxon])
    return found, depth, (truth == found.taxon[:, None]).any(axis=1)


@pytest.mark.parametrize("least", [0.5, 0.7, 0.9])
def test_stated_confidence_is_about_the_share_that_is_right(world, least):
    found, depth, right = label(world, confidence=least)
    judged = (depth >= 0) & (depth <= GENUS)
    assert (found.confidence[judged] >= least).all()
    for low, high in [(0.5, 0.8), (0.8, 0.95), (0.95, 1.01)]:
        band = judged & (low <= found.confidence) & (found.confidence < high)
        if band.sum() > 200:
            assert right[band].mean() == pytest.approx(found.confidence[band].mean(), abs=0.08)
    assert right[judged].mean() == pytest.approx(found.confidence[judged].mean(), abs=0.04)


def test_known_genera_are_named_and_novel_ones_stop_higher_up(world):
    reference, *_, truth = world
    known = np.isin(truth[:, GENUS], reference.taxonomy.of_tip)
    _, depth, right = label(world)
    assert np.mean((right & (depth >= GENUS))[known]) > 0.85
    assert np.mean((right & (depth >= FAMILY))[~known]) > 0.85
    assert np.mean(depth[~known] >= GENUS) < 0.15


def test_tipp_rule_names_most_known_genera(world):
    reference, *_, truth = world
    known = np.isin(truth[:, GENUS], reference.taxonomy.of_tip)
    found, depth, _ = label(world, labels="tipp")
    genus = np.where(depth > GENUS, reference.taxonomy.parent[found.taxon], found.taxon)
    assert np.mean((genus == truth[:, GENUS])[known]) > 0.85


def test_a_full_length_copy_of_a_tip_gets_its_species(world):
    reference, index, *_ = world
    analyse = Analyser(reference.tree, DNA, reference.taxonomy, index, Settings())
    found = analyse(Batch.from_rows(reference.alignment))
    assert np.mean(found.taxon == reference.taxonomy.of_tip[:, -1]) > 0.8


def test_calibration_does_not_depend_on_threads(world):
    reference = world[0]
    some = np.arange(len(reference.alignment)) % 12 == 0
    taxonomy = replace(reference.taxonomy, of_tip=reference.taxonomy.of_tip[some])
    small = Reference(reference.alignment[some], reference.tree.keep_tips(some)[0], MODEL, taxonomy)
    one, two = (build_index(small, threads=threads).labeller.terms for threads in (1, 2))
    assert np.array_equal(one, two)

"""Odd trees, alignments and queries. They are worth running under NUMBA_BOUNDSCHECK=1 too."""

import numpy as np
import pytest
from support import evolve, random_tree

import budwood
from budwood.core.alphabet import GAP
from budwood.formats.newick import parse_newick
from budwood.likelihood.spec import parse_model
from budwood.placement.place import place
from budwood.placement.sites import Sites
from budwood.placement.tables import build_placer
from budwood.placement.window import letter_chances

JC = parse_model("JC+G4m{1.0}").model


def star(tips, length):
    return parse_newick(f"({','.join(f't{tip}:{length}' for tip in range(tips))});")


def placed(tree, alignment, rows):
    placer, sites = build_placer(tree, alignment, JC), Sites.from_rows(rows)
    found = place(placer, sites)
    assert np.isfinite(found.likelihood).all()
    assert np.add.reduceat(found.weight, found.offsets[:-1]) == pytest.approx(1, abs=1e-3)
    assert ((found.edge >= 0) & (found.edge < tree.root)).all()
    assert ((found.distal >= 0) & (found.distal <= tree.length[found.edge] + 1e-6)).all()
    assert ((found.pendant > 0) & (found.pendant < 10)).all()
    assert not (letter_chances(placer, sites, found.edge[found.offsets[:-1]]) > 1).any()
    return placer, found


@pytest.mark.parametrize("width", [1, 16, 129])
@pytest.mark.parametrize(("tips", "length"), [(2, 0), (2, 50), (3, 0.1), (64, 0), (10_000, 0.05)])
def test_any_query_gets_a_sound_placement(tips, length, width):
    rng, tree = np.random.default_rng(0), star(tips, length)
    alignment = np.pad(evolve(tree, width, rng), ((0, 0), (1, 1)), constant_values=GAP)
    own, outside, ambiguous, last = rows = np.full((4, width + 2), GAP, np.uint8)
    own[:], outside[[0, -1]], ambiguous[:], last[-2] = alignment[0], 0, 5, 3
    own[1] = 2
    placer, found = placed(tree, alignment, rows)
    if tips == 64:
        assert np.diff(placer.segments.block_starts)[-1] == 1  # The root has a block to itself.
    nowhere = found.likelihood[found.offsets[1] : found.offsets[2]]
    assert nowhere == pytest.approx(placer.log_likelihood + 2 * np.log(0.25))


def test_over_65536_columns():
    rng = np.random.default_rng(0)
    tree = random_tree(6, rng, 0.1)
    alignment = evolve(tree, 66_000, rng)
    rows = np.repeat(alignment[:1], 4, axis=0)
    for row, share in zip(rows[1:], (0.2, 0.6, 0.9), strict=True):
        changed = rng.random(len(row)) < share
        row[changed] = rng.integers(4, size=changed.sum())
    _, found = placed(tree, alignment, rows)
    assert (found.edge[found.offsets[:3]] == tree.tips[0]).all()


def test_a_query_only_in_columns_that_no_tip_has_is_not_placed():
    rows = {"a": "----ACGTACGT", "b": "----ACGAACGA", "c": "----TCGAACGA"}
    queries = {"outside": "ACGT--------", "both": "ACGTACGTACGT", "last": "---T--------"}
    parts = {"alignment": rows, "tree": "(a:0.1,b:0.1,c:0.1);", "model": "JC"}
    counts = budwood.place(queries, aligned=True, **parts).counts
    assert (counts.placed, counts.left_out) == (1, {"off_target": 2})

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import codes, evolve, random_tree

from budwood.core.alphabet import COMPLEMENT, DNA, GAP, INVALID, UNKNOWN
from budwood.core.sequences import Batch
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.ensemble.align import align
from budwood.formats.newick import parse_newick
from budwood.likelihood.spec import parse_model
from budwood.reference.analysis import Analyser, Settings
from budwood.reference.index import build_index
from budwood.reference.reference import Reference
from budwood.reference.status import STATUSES

MODEL = parse_model("JC+G4m{1.0}").model
NOTHING = np.empty(0, np.uint8)


def batch(*rows):
    return Batch.join([np.asarray(row, np.uint8).tobytes() for row in rows])


def statuses(found):
    return [STATUSES[status] for status in found.status]


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(3)
    tree = random_tree(40, rng, 0.03)
    rows = evolve(tree, 400, rng, deletions=0.02)
    lineages = (Lineage(["D", "", f"C{tip // 10}", f"O{tip // 2}"]) for tip in range(40))
    reference = Reference(rows, tree, MODEL, Taxonomy.from_lineages(lineages))
    index = build_index(reference)
    return rows, lambda **given: Analyser(tree, DNA, reference.taxonomy, index, Settings(**given))


def test_each_hopeless_query_gets_its_reason(world):
    rows, analyser = world
    junk = np.random.default_rng(0).integers(4, size=100_001)
    queries = [[GAP] * 9, [UNKNOWN] * 9, junk[:12], junk, [INVALID, 0] * 30, junk[:250], rows[0]]
    found = analyser()(batch(*queries))
    reasons = ["empty", "empty", "too_short", "too_long", "wrong_alphabet", "off_target", "placed"]
    assert statuses(found) == reasons
    assert np.diff(found.placements.offsets)[:-1].sum() == 0
    assert len(found.alignments.columns) == len(batch(*queries).without_gaps().data)


def test_aligned_junk_is_off_target(world):
    rows, analyser = world
    junk = np.random.default_rng(0).integers(4, size=400)
    found = analyser(aligned=True)(batch(junk, [GAP] * 400, rows[3]))
    assert statuses(found) == ["off_target", "empty", "placed"]
    assert found.nearest_tip.tolist() == [-1, -1, 3]


def test_a_snippet_of_the_marker_in_a_foreign_read_is_off_target(world):
    rows, analyser = world
    marker, junk = rows[5][rows[5] != GAP], np.random.default_rng(0).integers(4, size=150)
    found = analyser()(batch(marker[-35:], [*marker[-35:], *junk], [*marker[-80:], *junk]))
    assert statuses(found) == ["placed", "off_target", "placed"]


def test_a_copy_of_a_tip_is_placed_on_a_reference_of_ten_columns():
    rows = np.array([codes(row) for row in ("ACGGTCATTG", "ACGGTCATAG", "ACTGTCCTAG")])
    tree = parse_newick("(A:0.1,B:0.1,C:0.2);")
    index = build_index(Reference(rows, tree, MODEL))
    found = Analyser(tree, DNA, None, index, Settings())(batch(*rows))
    assert found.nearest_tip.tolist() == [0, 1, 2]


def test_both_mates_inform_a_pair_and_either_can_carry_it(world):
    rows, analyser = world
    left, right = rows[7, :120], COMPLEMENT[rows[7, 280:]][::-1]
    junk = np.random.default_rng(0).integers(4, size=120)
    found = analyser()(batch(left, left, junk, NOTHING), batch(right, junk, right, right))
    assert statuses(found) == ["placed"] * 4
    assert found.strand.tolist() == [1] * 4
    both, first, second, second_alone = found.placements.likelihood[found.placements.offsets[:-1]]
    assert second == second_alone
    assert both != first
    assert found.score[0] == pytest.approx(found.score[1] + found.score[2], rel=1e-5)


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 39), min_size=2, max_size=6),
    st.sampled_from([{}, {"labels": "tipp"}, {"placement_subset_size": 10}]),
)
def test_findings_do_not_depend_on_the_batch(world, tips, options):
    rows, analyser = world
    reads = [rows[tip, 5 * tip : 8 * tip + 5] for tip in tips]
    together, alone = analyser(**options)(batch(*reads)), analyser(**options)(batch(reads[-1]))
    for field in ("status", "score", "taxon", "confidence", "tip_distance"):
        np.testing.assert_array_equal(getattr(together, field)[-1:], getattr(alone, field))
    last = together.placements.take(np.array([len(tips) - 1]))
    assert all(map(np.array_equal, last, alone.placements))


@pytest.mark.parametrize("options", [{}, {"labels": "tipp"}, {"aligned": True}])
def test_an_empty_batch_has_no_findings(world, options):
    assert statuses(world[1](**options)(batch())) == []


def test_placement_rescues_near_misses_on_a_saturated_reference():
    rng = np.random.default_rng(0)
    full = random_tree(120, rng, 0.25)
    rows, kept = evolve(full, 400, rng, shape=5.0), np.arange(120) % 4 > 0
    tree = full.keep_tips(kept)[0]
    index = build_index(Reference(rows[kept], tree, parse_model("JC+G4m{5.0}").model))
    analyse = Analyser(tree, DNA, None, index, Settings())
    reads = batch(*(row[at : at + 130] for row in rows[~kept] for at in range(0, 270, 30)))
    placed, by_hmm = analyse(reads).status == 0, align(index.ensemble, reads).homologous
    assert placed[by_hmm].all()
    assert placed.sum() >= by_hmm.sum() + 10
    assert np.mean(analyse(batch(*rng.integers(4, size=(1000, 130)))).status == 0) <= 0.005

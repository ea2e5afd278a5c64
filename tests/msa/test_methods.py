import gzip
from typing import NamedTuple

import numpy as np
import pytest
from support import codes

import budwood
from budwood.core.alphabet import DNA, GAP, PROTEIN, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, row_names, rows_of
from budwood.core.workers import Workers
from budwood.inference.splits import difference
from budwood.msa import guide, long_gaps
from budwood.msa.alignment import Msa
from budwood.msa.band import area
from budwood.msa.compare import compare
from budwood.msa.decomposition import cut
from budwood.msa.following import score_of
from budwood.msa.indels import fitted_scoring
from budwood.msa.means import Means
from budwood.msa.pasta import Settings, co_estimate
from budwood.msa.progressive import align_along
from budwood.msa.quick import align_quickly
from budwood.msa.refine import refine
from budwood.msa.scoring import Scoring, default_model


class Truth(NamedTuple):
    sequences: Batch
    alphabet: Alphabet
    msa: Msa
    tree: Tree

    def error(self, msa):
        assert msa.occupancy().min() > 0
        assert all(np.diff(msa.take(np.array([row])).columns).min() > 0 for row in range(len(msa)))
        return compare(self.msa, msa).error

    def estimate(self, threads=1, wants_tree=False, **options):
        settings = Settings(**options)
        return co_estimate(
            *self[:2], settings, wants_tree=wants_tree, means=Means(Workers(threads))
        )


def simulated(alphabet, **options):
    made = budwood.tree.simulate(model="GTR+G" if alphabet is DNA else "LG+G", seed=3, **options)
    tree = made.tree
    rows = np.array([codes(made.alignment[name], alphabet) for name in tree.tip_names])
    numbered = Tree(tree.parent, tree.length, [str(row) * (row >= 0) for row in tree.row.tolist()])
    return Truth(Batch.from_rows(rows).without_gaps(), alphabet, Msa.of_rows(rows), numbered)


@pytest.fixture(scope="module")
def saturated():
    return simulated(DNA, tips=60, length=400, branch_length=0.25, indel_rate=0.001)


@pytest.fixture(scope="module")
def family():
    return simulated(PROTEIN, tips=40, length=150, branch_length=0.15, indel_rate=0.04)


def test_iterating_aligns_saturated_sequences(saturated):
    found = saturated.estimate(wants_tree=True)
    assert saturated.error(found.msa) < 0.03
    assert difference(saturated.tree, found.tree).missed <= 18
    (kept,) = [it for it in found.rounds if it.kept]
    assert kept.score > found.rounds[0].score
    assert kept.width == found.msa.width


def test_of_the_rounds_asked_for_the_best_is_kept(saturated):
    rounds = saturated.estimate(iterations=3).rounds
    assert len(rounds) == 4
    assert [it.score for it in rounds if it.kept] == [max(it.score for it in rounds[1:])]


def test_rare_indels_are_noticed_and_common_ones_left_alone(saturated, family):
    def rate(truth):
        model = default_model(*truth[:2])
        return fitted_scoring(truth.sequences, guide.as_guide(truth.tree), model).indels

    assert rate(saturated) < 0.5
    assert rate(family) == 1


def test_a_simulated_family(family):
    assert family.error(align_quickly(*family[:2])) < 0.21
    assert family.error(family.estimate().msa) < 0.21


def test_consistency_beats_the_plain_merge_on_real_rrna(shared):
    text = gzip.decompress((shared / "alignment/crw/ssu-metamito.ref.fasta.gz").read_bytes())
    letters = np.array(
        [list(b"".join(it.split(b"\n")[1:])) for it in text.split(b">")[1:]], np.uint8
    )
    rows = DNA.encode(letters)
    sequences, core = Batch.from_rows(rows).without_gaps(), letters[rows != GAP] < ord("a")
    both = (
        align_quickly(sequences, DNA),
        co_estimate(sequences, DNA, Settings(), wants_tree=False).msa,
    )
    quick, accurate = (compare(Msa.of_rows(rows), msa, core).error for msa in both)
    assert accurate < min(0.07, quick)


@pytest.mark.parametrize("clade", [2, 9, 64])
def test_refinement_repairs_and_the_score_notices(saturated, clade, monkeypatch):
    monkeypatch.setattr("budwood.msa.refine.REGION_SIZE", clade)
    sequences, tree = saturated.sequences, guide.as_guide(saturated.tree)
    scoring = fitted_scoring(sequences, tree, default_model(sequences, DNA))
    shifted = saturated.msa.columns + 6
    shifted[: sequences.offsets[1]] -= 6
    damaged = Msa(shifted, sequences.offsets, saturated.msa.width + 6).squeezed()
    repaired, score = refine(sequences, damaged, tree, scoring, Workers(2))
    assert saturated.error(repaired) < 0.08
    pair = np.array([0, 1])
    before, after = (compare(saturated.msa.take(pair), it.take(pair)) for it in (damaged, repaired))
    assert before.error > 0.9
    assert after.error < 0.15
    scores = [score_of(sequences, msa, tree, scoring) for msa in (damaged, repaired)]
    assert scores[0] < scores[1] == pytest.approx(score)


@pytest.mark.parametrize("decomposition", ["clades", "centroid", "longest"])
@pytest.mark.parametrize("merger", ["progressive", "transitivity"])
def test_every_way_to_cut_and_merge(family, decomposition, merger):
    found = family.estimate(decomposition=decomposition, merger=merger, subset_size=9)
    assert family.error(found.msa) < (0.3 if merger == "progressive" else 0.5)


def test_a_given_aligner_decides_within_its_subsets(family):
    sizes = []

    def flush_left(batch):
        sizes.append(len(batch))
        columns = np.concatenate([np.arange(length, dtype=np.int32) for length in batch.lengths])
        return Msa(columns, batch.offsets, int(batch.lengths.max()))

    found = family.estimate(aligner=flush_left, subset_size=40)
    assert sizes == [40]
    assert found.msa.width == family.sequences.lengths.max()


@pytest.mark.parametrize("how", ["clades", "centroid", "longest"])
@pytest.mark.parametrize("size", [1, 7, 60])
def test_subsets_keep_to_their_size(saturated, how, size):
    sizes = np.bincount(cut(guide.as_guide(saturated.tree), how, size))
    assert sizes.min() > 0
    assert sizes.max() <= size
    assert (len(sizes) == 1) == (size == 60)


def test_the_longest_edge_is_cut_first(saturated):
    tree = guide.as_guide(saturated.tree)
    node = int(tree.length[:-1].argmax())
    start, stop = (it[node] for it in tree.tip_span)
    subset = cut(tree, "longest", 59)
    assert np.flatnonzero(subset == subset[start]).tolist() == list(range(start, stop))


def test_an_earlier_alignment_narrows_the_pairs_and_loses_nothing(saturated, monkeypatch):
    sequences, tree = saturated.sequences, guide.as_guide(saturated.tree)
    scoring = fitted_scoring(sequences, tree, default_model(sequences, DNA))
    draft = align_along(sequences, tree, scoring, consistent=False).msa
    cells, errors, posteriors = [], [], long_gaps.posteriors

    def counted(rows, columns, band):
        cells[-1] += len(rows.gaps) * columns.width if band is None else area(band)
        return posteriors(rows, columns, band)

    monkeypatch.setattr(long_gaps, "posteriors", counted)
    for near in (None, draft):
        cells.append(0)
        errors.append(
            saturated.error(align_along(sequences, tree, scoring, consistent=True, near=near).msa)
        )
    assert cells[1] < cells[0] / 2
    assert errors[1] < errors[0] + 0.005


def test_threads_change_nothing(family):
    one, three = (family.estimate(threads, subset_size=8).msa for threads in (1, 3))
    assert one.columns.tolist() == three.columns.tolist()


def test_a_time_limit_stops_the_rounds(saturated):
    assert len(saturated.estimate(time_limit=1e-6).rounds) == 1


def test_grouping_around_seeds_keeps_every_row(family, monkeypatch):
    monkeypatch.setattr(guide, "MOST_COMPARED", 6)
    monkeypatch.setattr(guide, "_SEEDS", 5)
    tree = guide.tree_from_sequences(*family[:2], 1)
    assert sorted(rows_of(tree)) == list(range(40))
    assert set(np.diff(tree.child_offsets)) == {0, 2}
    assert difference(family.tree, tree).shared >= 10


def test_distances_to_seeds_are_those_among_all(family, monkeypatch):
    monkeypatch.setattr(guide, "_by_average_linkage", lambda count, measure: measure)
    rows, seeds = np.arange(40), np.array([3, 8, 21, 30])
    aligned = guide.tree_from_rows(family.msa.rows(family.sequences.data), PROTEIN, 1)
    for measure in (aligned, guide.tree_from_sequences(*family[:2], 1)):
        assert measure(seeds, rows) == pytest.approx(measure(rows, None)[seeds])


def test_a_deep_ladder():
    count, rng = 1200, np.random.default_rng(0)
    rows = np.tile(rng.integers(0, 4, 20, np.uint8), (count, 1))
    sequences = Batch.from_rows(rows).keep(
        (np.arange(rows.size) % 20 != 9) | (np.arange(rows.size) < 20)
    )
    parent = [count, *range(count, 2 * count - 1), *range(count + 1, 2 * count - 1), -1]
    labels = row_names(count) + [""] * (count - 1)
    tree = Tree.from_parents(parent, np.full(len(parent), 0.01), labels)[0]
    scoring = Scoring(default_model(sequences, DNA))
    merged = align_along(sequences, tree, scoring, consistent=False)
    assert np.isfinite(merged.score)
    assert refine(sequences, merged.msa, tree, scoring, Workers(1)).msa.width == 20

import gzip
import tarfile
from itertools import pairwise

import dnaio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import evolve, random_tree

from budwood.core.alphabet import COMPLEMENT, DNA, GAP, PROTEIN, UNKNOWN
from budwood.core.sequences import Batch
from budwood.families.outliers import Settings, find_long_branches, find_outliers
from budwood.families.outliers.distances import edit_distances, mean_gap_distances
from budwood.families.outliers.model import align_to, model_of
from budwood.formats.newick import parse_newick
from budwood.inference.rooting import Spot, reroot

both = pytest.mark.parametrize("alphabet", [DNA, PROTEIN], ids=lambda it: it.name)


def family(count, alphabet, seed=0, width=240, branch=0.03):
    rng = np.random.default_rng(seed)
    rows = evolve(random_tree(count, rng, branch), width, rng, alphabet.size, deletions=0.03)
    return [row[row != GAP] for row in rows]


def batch(rows):
    return Batch.join([np.asarray(row, np.uint8).tobytes() for row in rows])


def flagged(verdict):
    assert verdict.undecided is None
    return np.flatnonzero(verdict.outlier).tolist()


@both
@pytest.mark.parametrize("foreign", [0, 2, 10, 25])
def test_a_tight_foreign_group_is_found_and_no_member(alphabet, foreign):
    rows = family(40, alphabet) + family(30, alphabet, 1, 200, 0.005)[:foreign]
    assert flagged(find_outliers(batch(rows), alphabet)) == list(range(40, 40 + foreign))


@pytest.mark.parametrize("method", ["ensemble", "hmm", "edit", "gaps"])
@both
def test_other_methods_find_a_plain_outlier(alphabet, method):
    rows = family(40, alphabet) + family(3, alphabet, 1, 300)[:1]
    assert flagged(find_outliers(batch(rows), alphabet, Settings(method))) == [40]


@pytest.mark.parametrize("method", ["majority", "ensemble", "hmm", "edit"])
def test_strand_makes_no_outlier(method):
    rows = family(30, DNA) + family(3, DNA, 1)[:1]
    rows[:9] = [COMPLEMENT[row[::-1]] for row in rows[:9]]
    verdict = find_outliers(batch(rows), DNA, Settings(method))
    assert flagged(verdict) == [30]
    if method == "majority":
        assert ["strand" in reason for reason in verdict.reasons] == [True] * 9 + [False] * 22


@both
def test_fragments_and_flanks_are_not_outliers(alphabet):
    rng, rows = np.random.default_rng(2), family(60, alphabet)
    rows[:20] = [row[7 * at :][: 3 + 4 * at] for at, row in enumerate(rows[:20])]
    rows[20] = np.concatenate([rng.integers(alphabet.size, size=3000), rows[20]])
    verdict = find_outliers(batch(rows + family(3, alphabet, 1, 130)), alphabet)
    assert flagged(verdict)[-3:] == [60, 61, 62] and not verdict.outlier[10:60].any()
    assert verdict.outlier[:10].sum() <= 1  # Pieces under 40 residues may show no homology.
    assert verdict.reasons[0] == "too short to tell"


def test_sequences_longer_than_the_model():
    rows = family(6, DNA, width=6000, branch=0.01)
    rows += [rows[0][:700], family(3, DNA, 1, 4000)[0]]
    assert flagged(find_outliers(batch(rows), DNA)) == [7]


def test_estimated_scores_give_the_same_verdict():
    rows = family(500, DNA, width=500, branch=0.01) + family(20, DNA, 2, 500)
    rows[:200] = [COMPLEMENT[row[::-1]] for row in rows[:200]]
    quick = find_outliers(batch(rows), DNA)
    exact = find_outliers(batch(rows), DNA, Settings(exact_scores=True))
    assert flagged(quick) == list(range(500, 520)) and quick.reasons == exact.reasons
    assert quick.score[:500] == pytest.approx(exact.score[:500], rel=0.5)
    assert (quick.score != exact.score).any()


def test_a_lucky_stranger_does_not_bring_its_relatives_into_the_model():
    rows = family(500, DNA, width=500, branch=0.01) + family(20, DNA, 1, 500)
    rows[:200] = [COMPLEMENT[row[::-1]] for row in rows[:200]]
    scores = find_outliers(batch(rows), DNA).score[500:]
    assert 10 < scores.max() < 20 and np.median(scores) < 5


def test_shared_composition_is_no_homology():
    rng, skew = np.random.default_rng(3), np.array([0, 0, 0, 0, 1, 2, 3, 3, 3, 3], np.uint8)
    rows = [skew[row] for row in evolve(random_tree(20, rng, 0.02), 600, rng, 10)]
    rows += [skew[rng.integers(10, size=900)], [0] * 500, [0, 3] * 300]
    assert flagged(find_outliers(batch(rows), DNA)) == [20, 21, 22]


def test_copies_count_towards_the_majority():
    rows = family(3, DNA)[:1] * 50 + family(4, DNA, 1)
    assert flagged(find_outliers(batch(rows), DNA)) == [50, 51, 52, 53]


def test_rows_without_residues_are_listed_and_not_flagged():
    verdict = find_outliers(batch([[], [GAP] * 9, [UNKNOWN] * 90, *family(8, DNA)]), DNA)
    assert flagged(verdict) == []
    assert np.isnan(verdict.score).tolist() == [True] * 3 + [False] * 8
    assert verdict.reasons[2].startswith("not judged")


@pytest.mark.parametrize("method", ["majority", "ensemble", "hmm", "edit", "gaps"])
@pytest.mark.parametrize(
    ("sizes", "why"), [((3, 1), "too few"), ((15, 15), "no majority"), ((9, 8, 7), "no majority")]
)
def test_says_when_it_cannot_judge(method, sizes, why):
    rows = [row for seed, size in enumerate(sizes) for row in family(20, PROTEIN, seed)[:size]]
    verdict = find_outliers(batch(rows), PROTEIN, Settings(method))
    assert verdict.undecided.startswith(why) and not verdict.outlier.any()


@pytest.mark.parametrize("method", ["majority", "ensemble", "edit", "gaps"])
def test_order_and_threads_make_no_difference(method):
    count = 600 if method == "majority" else 40
    rows = family(count, PROTEIN, width=80) + family(9, PROTEIN, 1, 80)
    order = np.random.default_rng(0).permutation(len(rows))
    first = find_outliers(batch(rows), PROTEIN, Settings(method))
    second = find_outliers(batch(rows).take(order), PROTEIN, Settings(method), threads=3)
    np.testing.assert_array_equal(first.score[order], second.score)
    np.testing.assert_array_equal(first.outlier[order], second.outlier)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from([0, 1, 2, 3, 4, UNKNOWN, GAP]), max_size=40), max_size=7),
    st.integers(1, 4),
    st.sampled_from([DNA, PROTEIN]),
    st.sampled_from(["majority", "ensemble", "edit", "gaps"]),
)
def test_any_input_gets_a_row_each(rows, copies, alphabet, method):
    rows = rows + rows[:1] * 2 * copies
    verdict = find_outliers(batch(rows), alphabet, Settings(method))
    assert len(verdict.reasons) == len(verdict.score) == len(verdict.outlier) == len(rows)
    assert all(verdict.reasons[row] for row in np.flatnonzero(verdict.outlier))


def test_aligning_to_a_model_opens_columns_for_what_most_rows_have():
    whole = np.random.default_rng(0).integers(20, size=90).astype(np.uint8)
    short = np.concatenate([whole[10:40], whole[45:80]])
    rows, _ = align_to(model_of(short, PROTEIN), batch([whole, whole, short]), PROTEIN)
    np.testing.assert_array_equal(rows.codes[0, rows.columns], whole)
    np.testing.assert_array_equal(rows.codes[2][rows.codes[2] != GAP], short)


@pytest.mark.parametrize("length", [1, 5, 63, 64, 65, 128, 150])
def test_edit_distances_agree_with_the_full_table(length):
    rng = np.random.default_rng(length)
    pattern = rng.integers(3, size=length).astype(np.uint8)
    others = batch([pattern, pattern[2:], *(rng.integers(3, size=n) for n in (1, 60, 140))])
    expected = []
    for other in (others[row] for row in range(len(others))):
        row = list(range(length + 1))
        for letter in other:
            above, row = row, [row[0] + 1]
            for at, own in enumerate(pattern):
                row.append(min(above[at] + (own != letter), above[at + 1] + 1, row[-1] + 1))
        expected.append(row[-1])
    assert edit_distances(pattern, others.data, others.offsets).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_gap_distances_agree_with_all_pairs(seed):
    gaps = np.random.default_rng(seed).random((7, 20)) < 0.4

    def distance(a, b):
        differ = [False, *(a != b)]
        return sum((1 if differ[at] else 3) for at in range(20) if differ[at + 1])

    expected = [sum(distance(a, b) for b in gaps) / 6 for a in gaps]
    assert mean_gap_distances(gaps) == pytest.approx(expected)


def long_branches(extra, usual=0.1):
    tree = parse_newick("(" + ",".join([*(f"t{at}:{usual}" for at in range(30)), extra]) + ");")
    verdict = find_long_branches(tree, np.array(tree.tip_names) == "out")
    return [tree.tip_names[row] for row in flagged(verdict)]


def test_small_clades_short_branches_and_the_outgroups_sister_stay():
    assert long_branches("(a:0.1,b:0.1,c:0.1):0.8") == []
    assert long_branches("a:0.05", usual=0.0001) == []
    assert long_branches("(a:0.1,out:0.1):3") == []
    assert long_branches("(a:0.1,b:0.1):5") == ["a", "b"]


@pytest.mark.parametrize("seed", range(8))
def test_the_root_makes_no_difference_to_branch_scores(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(8, rng)
    moved = [reroot(tree, Spot(node, tree.length[node] / 3)).tree for node in range(tree.root)]
    scores = [
        find_long_branches(it, np.array(it.tip_names) == "t0").score[np.argsort(it.tip_names)]
        for it in (tree, *moved)
    ]
    np.testing.assert_allclose(scores[1:], [scores[0]] * len(moved), atol=1e-12)


def real(stream, alphabet):
    records = dnaio.FastaReader(stream)
    codes = Batch.join([it.sequence.encode() for it in records]).encode(alphabet).without_gaps()
    return [codes[row] for row in range(len(codes))]


def nucleotides(shared, name):
    with gzip.open(shared / f"alignment/{name}.fasta.gz") as stream:
        return real(stream, DNA)


@pytest.fixture
def families(shared):
    with tarfile.open(shared / "families/pfam/families.tar.xz") as archive:
        entries = [entry for entry in archive if entry.isfile()][::16]
        found = [real(archive.extractfile(entry), PROTEIN) for entry in entries]
    return sorted(found, key=lambda rows: np.median([len(row) for row in rows]))


def test_true_fragments_are_seldom_flagged_where_most_sequences_are_fragments(families):
    flags = []
    for rows in families:
        whole = len(rows) // 4
        pieces = [row[len(row) // 4 : len(row) // 2] for row in rows[whole:]]
        verdict = find_outliers(batch(rows[:whole] + pieces), PROTEIN)
        flags += [] if verdict.undecided else verdict.outlier[whole:].tolist()
    assert len(flags) > 1500 and np.mean(flags) < 0.01


def test_accuracy_on_pfam(families):
    found = wrong = 0
    for members, other in pairwise(families):
        outlier = find_outliers(batch(other[:5] + members), PROTEIN).outlier
        found, wrong = found + outlier[:5].sum(), wrong + outlier[5:].sum()
    assert found >= 0.95 * 5 * (len(families) - 1)
    assert wrong <= 0.003 * sum(map(len, families))


def test_archaea_among_bacteria_are_not_outliers(shared):
    rows = nucleotides(shared, "crw/ssu-bacteria.ref")[:30]
    rows += nucleotides(shared, "crw/ssu-archaea.ref")[:2]
    rows += [COMPLEMENT[rows[-1][500:700][::-1]], nucleotides(shared, "rose/1000M4-R1.true")[0]]
    assert flagged(find_outliers(batch(rows), DNA)) == [33]


@pytest.mark.parametrize("rows", [slice(10), slice(30), slice(0, None, 20)])
def test_no_member_of_a_saturated_set_is_flagged(shared, rows):
    verdict = find_outliers(batch(nucleotides(shared, "rose/1000M1-R3.true")[rows]), DNA)
    assert not verdict.outlier.any()

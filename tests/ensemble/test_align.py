from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import codes, evolve, random_tree

from budwood.core.alphabet import COMPLEMENT, DNA, GAP, PROTEIN, UNKNOWN
from budwood.core.sequences import Batch
from budwood.ensemble.align import align, align_several
from budwood.ensemble.decompose import centroid_subsets
from budwood.ensemble.ensemble import build_ensemble
from budwood.ensemble.viterbi import BIT, fill, new_matrix
from budwood.formats.alignment import read_alignment
from budwood.formats.tree_files import read_tree

KINDS = {  # Alphabet, columns, mean branch length, gamma shape.
    "conserved": (DNA, 1000, 0.015, 0.5),
    "saturated": (DNA, 500, 0.12, 5.0),
    "protein": (PROTEIN, 300, 0.06, 1.0),
}


class Family:
    """A simulated reference, and the aligned rows of tips that it lacks."""

    def __init__(self, kind):
        self.alphabet, width, length, shape = KINDS[kind]
        rng = np.random.default_rng(1)
        tree = random_tree(150, rng, length)
        rows = evolve(tree, width, rng, self.alphabet.size, shape, deletions=0.02)
        kept = np.arange(150) % 5 > 0
        self.tree, self.rows, self.novel = tree.keep_tips(kept)[0], rows[kept], rows[~kept]
        self.ensemble = build_ensemble(self.tree, self.rows, self.alphabet)

    def reads(self, count, length, indels=0.0):
        """Return fragments of the novel tips, and the true column of each residue."""
        rng = np.random.default_rng(2)
        reads, truth = [], []
        for row in rng.choice(self.novel, count):
            columns = np.flatnonzero(row != GAP)
            columns = columns[rng.integers(max(len(columns) - length, 1)) :][:length]
            columns = columns[rng.random(len(columns)) >= indels / 2]
            columns = np.insert(columns, np.flatnonzero(rng.random(len(columns)) < indels / 2), -1)
            errors = rng.integers(self.alphabet.size, size=len(columns))
            reads.append(np.where(columns < 0, errors, row[columns]).astype(np.uint8))
            truth.append(columns)
        return reads, np.concatenate(truth)


family = cache(Family)


def batch(sequences):
    return Batch.join([np.asarray(sequence, np.uint8).tobytes() for sequence in sequences])


def records(ensemble, sequences):
    queries = batch(sequences)
    found = align(ensemble, queries)
    columns = [part.tolist() for part in np.split(found.columns, queries.offsets[1:-1])]
    return list(zip(columns, found.strand, found.score, found.subset, found.margin, strict=True))


@pytest.mark.parametrize(
    ("kind", "length", "indels", "kept", "right"),
    [
        ("conserved", 150, 0.0, 1.0, 0.99),
        ("conserved", 50, 0.0, 1.0, 0.99),
        ("conserved", 1000, 0.1, 1.0, 0.9),
        ("saturated", 150, 0.0, 0.95, 0.93),
        ("protein", 60, 0.0, 1.0, 0.99),
        ("protein", 25, 0.0, 0.98, 0.97),
    ],
)
def test_accuracy_on_novel_tips(kind, length, indels, kept, right):
    reads, truth = family(kind).reads(200, length, indels)
    found = align(family(kind).ensemble, batch(reads))
    assert found.homologous.mean() >= kept
    assert (found.columns == truth)[truth >= 0].mean() >= right


def test_the_ensemble_beats_one_model_on_a_saturated_reference():
    saturated = family("saturated")
    reads, truth = saturated.reads(200, 150)
    single = build_ensemble(saturated.tree, saturated.rows, DNA, subset_size=1000)
    wrong = [(align(e, batch(reads)).columns != truth).mean() for e in (saturated.ensemble, single)]
    assert wrong[0] < wrong[1] / 3


def test_one_screen_serves_a_conserved_reference_but_not_a_saturated_one():
    assert family("conserved").ensemble.screen_count == 1
    assert family("saturated").ensemble.screen_count > 10


@pytest.mark.parametrize("length", [80, 300, 1000])
def test_noisy_reads_end_where_the_full_matrix_does(length):
    ensemble = family("conserved").ensemble
    profiles, reads = ensemble.profiles, family("conserved").reads(60, length, 0.1)[0]
    matrix = new_matrix(2 * length, 1000)
    for read, (columns, _, bits, subset, _) in zip(reads, records(ensemble, reads), strict=True):
        score, row, state = fill(profiles, int(subset), read, matrix, False)
        if bits < score / BIT + 10:  # Else the model of the whole reference did better.
            assert bits > score / BIT - 10
            assert columns[row] == profiles.columns[profiles.first_block[subset] * 16 + state]


@pytest.mark.parametrize("kind", ["conserved", "saturated"])
def test_both_strands_give_the_same_alignment(kind):
    reads = family(kind).reads(60, 120, 0.05)[0]
    reads[0][[0, 30, -1]] = codes("RNY")
    turned = [COMPLEMENT[read[::-1]] for read in reads]
    ensemble = family(kind).ensemble
    for forward, back in zip(records(ensemble, reads), records(ensemble, turned), strict=True):
        assert forward[0] == back[0][::-1] and forward[2:] == back[2:]
        assert forward[4] < 0 or (forward[1], back[1]) == (1, -1)


@pytest.mark.parametrize(
    ("kind", "count", "length"),
    [
        ("conserved", 6000, 50),
        ("conserved", 6000, 250),
        ("saturated", 2000, 100),
        ("protein", 6000, 60),
    ],
)
def test_random_sequence_is_rejected(kind, count, length):
    junk = np.random.default_rng(3).integers(family(kind).alphabet.size, size=(count, length))
    found = align(family(kind).ensemble, batch(junk))
    assert found.homologous.mean() <= 0.001
    assert (found.columns.reshape(count, length)[np.isinf(found.margin)] == -1).all()


@pytest.mark.parametrize("unit", ["A", "G", "CA", "CAG", "TTAGGG"])
def test_a_repeat_is_rejected_even_if_the_reference_holds_it(unit):
    conserved = family("conserved")
    rows = conserved.rows.copy()
    rows[:, 500:560] = np.resize(codes(unit), 60)
    across = rows[0, 450:600]
    queries = [np.resize(codes(unit), 150), np.resize(codes(unit), 50), across[across != GAP]]
    found = align(build_ensemble(conserved.tree, rows, DNA), batch(queries))
    assert found.homologous.tolist() == [False, False, True]


def test_a_result_does_not_depend_on_the_batch():
    rng = np.random.default_rng(4)
    for kind in KINDS:
        queries = [*family(kind).reads(10, 100)[0], *family(kind).reads(5, 900, 0.1)[0], [], [1]]
        queries += [rng.integers(4, size=size) for size in (20, 150, 3000)]
        queries = [queries[index] for index in rng.permutation(len(queries))]
        alone = [records(family(kind).ensemble, [query])[0] for query in queries]
        assert records(family(kind).ensemble, queries) == alone


def ungapped_stretch(rows, length):
    whole = np.lib.stride_tricks.sliding_window_view(rows[0, 200:] != GAP, length).all(1)
    columns = np.arange(length) + 200 + whole.argmax()
    return rows[0, columns], columns


def test_adapters_are_clipped_and_a_mismatched_end_is_not():
    read, columns = ungapped_stretch(family("conserved").rows, 100)
    adapter, tail = codes("AGATCGGAAGAGCACACGTCTGAACTCCAGTCA"), np.full(80, 2)
    mismatched = read.copy()
    mismatched[[0, 2, -4, -1]] ^= 1
    flanked, ends = records(family("conserved").ensemble, [np.r_[adapter, read, tail], mismatched])
    assert flanked[0][33:133] == columns.tolist()
    assert set(flanked[0][:28] + flanked[0][138:]) == {-1}
    assert ends[0] == columns.tolist()


def test_a_gene_is_found_inside_a_long_contig():
    rng = np.random.default_rng(5)
    (gene,), truth = family("conserved").reads(1, 1000)
    contig = np.r_[rng.integers(4, size=60_000), gene, rng.integers(4, size=39_000)]
    found = align(family("conserved").ensemble, batch([contig]))
    assert (found.columns[60_000 : 60_000 + len(gene)] == truth).mean() > 0.99
    assert np.count_nonzero(found.columns >= 0) < len(gene) + 10


def test_ambiguities_are_neutral():
    read, columns = ungapped_stretch(family("conserved").rows, 100)
    variants = [
        np.r_[read[:50], code, read[51:]] for code in (read[50] ^ 1, *codes("NR"), read[50])
    ]
    wrong, unknown, ambiguous, right = records(family("conserved").ensemble, variants)
    assert wrong[2] < unknown[2] == ambiguous[2] < right[2]
    assert unknown[0] == columns.tolist()
    assert not align(family("conserved").ensemble, batch([[UNKNOWN] * 200])).homologous[0]


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN], ids=lambda alphabet: alphabet.name)
@pytest.mark.parametrize("tips", [3, 4, 7])
def test_a_tiny_reference(alphabet, tips):
    rng = np.random.default_rng(tips)
    tree = random_tree(tips, rng)
    rows = evolve(tree, 30, rng, alphabet.size)
    found = align(build_ensemble(tree, rows, alphabet), batch([rows[0], rows[1, 5:25]]))
    assert found.columns.tolist() == [*range(30), *range(5, 25)]


def test_end_gaps_of_fragments_are_not_deletions():
    conserved = family("conserved")
    read, columns = ungapped_stretch(conserved.rows, 100)
    rows = conserved.rows.copy()
    rows[:-10, : columns[50]] = GAP
    whole = records(conserved.ensemble, [read])[0]
    partial = records(build_ensemble(conserved.tree, rows, DNA), [read])[0]
    assert partial[0] == columns.tolist() and partial[2] > 0.75 * whole[2]


def test_empty_columns_change_nothing():
    conserved = family("conserved")
    wide = np.full((len(conserved.rows), 50_000), GAP, np.uint8)
    wide[:, 7::50] = conserved.rows
    queries = batch(conserved.reads(50, 150)[0])
    narrow = align(conserved.ensemble, queries).columns
    found = align(build_ensemble(conserved.tree, wide, DNA), queries).columns
    assert found.tolist() == np.where(narrow < 0, -1, 50 * narrow + 7).tolist()


def test_subsets_are_the_centroid_pieces_whatever_the_threads():
    conserved = family("conserved")
    one, two = (
        build_ensemble(conserved.tree, conserved.rows, DNA, subset_size=12, threads=threads)
        for threads in (1, 2)
    )
    assert np.array_equal(one.profiles.scores, two.profiles.scores)
    assert np.array_equal(one.piece, centroid_subsets(conserved.tree, 12))
    found = align(one, batch([row[row != GAP] for row in conserved.rows]))
    assert (found.subset == one.piece[conserved.tree.tips]).mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_several_alignments_follow_tipps_rule(kind):
    ensemble = family(kind).ensemble
    queries = batch([*family(kind).reads(80, 60)[0], [], [0] * 50])
    query, weight, found = align_several(ensemble, queries, 0.95)
    assert np.allclose(np.bincount(query, weight), np.ones(len(queries)))
    assert len(found.columns) == len(queries.take(query).data)
    every, _, candidates = align_several(ensemble, queries, 1.0)
    for index in range(len(queries)):
        odds = 2.0 ** candidates.score[every == index].astype(float)
        assert (np.diff(odds) <= 0).all()
        odds = odds[: 1 + np.searchsorted(np.cumsum(odds), 0.95 * odds.sum())]
        assert np.allclose(weight[query == index], odds / odds.sum())
    assert len(query) > len(queries)
    first = np.searchsorted(query, np.arange(len(queries)))
    assert (found.homologous[first] == align(ensemble, queries).homologous).mean() > 0.97


def test_an_empty_batch():
    ensemble = family("conserved").ensemble
    assert len(align(ensemble, batch([])).score) == len(align_several(ensemble, batch([]))[0]) == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(3, 14), st.integers(1, 90), st.floats(0, 1), st.integers(1, 6), st.integers(0))
def test_columns_are_in_order_on_any_reference(tips, width, gaps, size, seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(tips, rng)
    rows = evolve(tree, width, rng)
    rows[rng.random(rows.shape) < 0.03] = UNKNOWN
    rows[rng.random(rows.shape) < gaps**3] = GAP
    queries = [np.tile(row[row != GAP], rng.integers(1, 3)) for row in rows]
    queries += [rng.integers(6, size=length) for length in (0, 1, 17, 200)]
    ensemble = build_ensemble(tree, rows, DNA, subset_size=size)
    for columns, strand, score, subset, margin in records(ensemble, queries):
        used = [column for column in columns[::strand] if column >= 0]
        assert used == sorted(set(used)) and all(column < width for column in used)
        assert bool(used) == np.isfinite(margin) and np.isfinite(score)
        assert 0 <= subset <= ensemble.piece.max()


def test_real_reads_land_in_their_true_columns(shared):
    folder = shared / "placement/16s-gold"
    tree = read_tree(folder / "ref.nwk")
    rows = dict(zip(*read_alignment(folder / "ref.fasta.gz"), strict=True))
    alignment = DNA.encode(np.array([rows[name] for name in tree.tip_names]))
    reads = DNA.encode(read_alignment(folder / "reads.aln.fasta.gz")[1])
    found = align(build_ensemble(tree, alignment, DNA), Batch.from_rows(reads).without_gaps())
    assert found.homologous.all()
    assert (found.columns == np.nonzero(reads != GAP)[1]).mean() > 0.985


def test_a_subset_that_lost_the_places_of_its_kmers_still_aligns_its_own_rows():
    """Unrelated rows, so that no coarser model can stand in."""
    rng = np.random.default_rng(0)
    rows = rng.integers(PROTEIN.size, size=(300, 120), dtype=np.uint8)
    ensemble = build_ensemble(random_tree(300, rng), rows, PROTEIN, subset_size=3)
    reads = Batch.from_rows(rows[::10, 30:70].copy())
    expected = align(ensemble, reads)
    ensemble.router.places[:] = -1
    ensemble.screen[:] = ensemble.root
    found = align(ensemble._replace(screen_count=1), reads)
    assert found.homologous.all() and (found.subset == expected.subset).all()
    np.testing.assert_array_equal(found.columns, np.tile(np.arange(30, 70), 30))

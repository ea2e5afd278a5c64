from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.alphabet import DNA
from budwood.core.sequences import Batch
from budwood.msa import pair_hmm as hmm
from budwood.msa.band import band_along, chain_words
from budwood.msa.chains import best_chain, interleave, overlay
from budwood.msa.scoring import Scoring, default_model
from budwood.msa.sparse import blend, from_entries, product
from budwood.msa.subsequences import common_lengths


def dense(matrix):
    full = np.zeros((len(matrix.offsets) - 1, matrix.width))
    np.add.at(full, (matrix.rows, matrix.columns), matrix.values)
    return full


def sparse(full):
    rows, columns = (np.ascontiguousarray(it, np.int32) for it in np.nonzero(full))
    return from_entries(rows, columns, full[rows, columns].astype(np.float32), full.shape)


def random_sparse(rng, shape):
    return rng.random(shape) * (rng.random(shape) < 0.4)


def random_side(rng, width):
    gaps = rng.uniform(0.02, 0.6, (width, hmm.GAP_PLANES))
    return hmm.Side(rng.gamma(0.5, 1, (width, 3)).astype(np.float32), gaps.astype(np.float32))


def steps(gaps):
    """What a profile charges for going from each column to each later one."""
    charges = np.zeros((len(gaps), len(gaps)))
    for here, there in combinations(range(len(gaps)), 2):
        if there == here + 1:
            charges[here, there] = gaps[here, hmm.STAY]
            continue
        for kind in (0, hmm.LONG):
            ends = gaps[here + 1, hmm.OPEN + kind] * gaps[there - 1, hmm.CLOSE + kind]
            skips = gaps[here + 1 : there, hmm.SKIP + kind].astype(float).prod()
            charges[here, there] += ends * skips
    return charges


def plain_posteriors(rows, columns):
    odds = rows.states.astype(float) @ columns.states.T
    down, across = steps(rows.gaps), steps(columns.gaps)
    before, after = (np.outer(rows.gaps[:, it], columns.gaps[:, it]) for it in (hmm.HEAD, hmm.TAIL))
    before, after, ends = before.astype(float), after.astype(float), after
    for row in range(len(odds)):
        before[row] += down[:, row] @ (before * odds) @ across
    for row in reversed(range(len(odds))):
        after[row] += down[row] @ (after * odds) @ across.T
    whole = (before * odds * ends).sum()
    return before * odds * after / whole, np.log(whole)


@pytest.mark.parametrize("height", [1, 2, 17, 45])
@pytest.mark.parametrize("width", [1, 15, 16, 33, 70])
def test_posteriors_agree_with_summing_over_every_step(height, width):
    rng = np.random.default_rng(height * 100 + width)
    rows, columns = random_side(rng, height), random_side(rng, width)
    found, score = hmm.posteriors(rows, hmm.stripe(columns))
    expected, expected_score = plain_posteriors(rows, columns)
    assert score == pytest.approx(expected_score, abs=1e-4)
    clear = np.abs(expected - hmm.LEAST) > 1e-5
    assert dense(found)[clear] == pytest.approx((expected * (expected > hmm.LEAST))[clear], 1e-3)


@pytest.mark.parametrize("held", [1, 100, 700])
@pytest.mark.parametrize("banded", [False, True])
def test_a_matrix_held_in_stretches_gives_the_same_bits(held, banded, monkeypatch):
    rng = np.random.default_rng(held)
    rows, columns = random_side(rng, 90), hmm.stripe(random_side(rng, 100))
    rows.states[:] *= 10
    band = (np.arange(90)[:, None] + [-20, 30]).clip(0, 100).astype(np.int32) if banded else None
    whole, score = hmm.posteriors(rows, columns, band)
    monkeypatch.setattr(hmm, "HELD_CELLS", held)
    pieced, pieced_score = hmm.posteriors(rows, columns, band)
    assert len(whole.values) and score == pieced_score
    assert all(map(np.array_equal, whole, pieced))


def mutated(sequence, rng, share=0.1):
    return np.where(rng.random(len(sequence)) < share, rng.permutation(sequence), sequence)


def tips(*sequences):
    scoring = Scoring(default_model(Batch.join([it.tobytes() for it in sequences]), DNA))
    return scoring, *(scoring.raised(scoring.tip(it), 0.05) for it in sequences)


def test_a_band_changes_nothing_that_matters():
    rng = np.random.default_rng(1)
    first = rng.integers(0, 4, 1500, np.uint8)
    scoring, a, b = tips(first, np.delete(mutated(first, rng), np.r_[300:305, 700:900]))
    band = band_along(chain_words(scoring.words(a), scoring.words(b)), b.width)
    assert (band[:, 1] - band[:, 0]).mean() < 300
    whole = np.tile(np.array([0, b.width], np.int32), (a.width, 1))
    (narrow, score), (wide, wide_score) = scoring.match(a, b), scoring.match(a, b, whole)
    assert score == pytest.approx(wide_score, abs=0.01)
    assert dense(narrow) == pytest.approx(dense(wide), abs=0.011)


@pytest.mark.parametrize("turned", [False, True])
def test_a_gap_too_dear_for_float32_is_still_crossed(turned):
    rng = np.random.default_rng(2)
    long = rng.integers(0, 4, 6000, np.uint8)
    kept = np.r_[:600, 5400:6000]
    scoring, *pair = tips(long, mutated(long[kept], rng))
    partner = best_chain(scoring.match(*pair[:: -1 if turned else 1])[0])
    right = partner == kept if turned else partner[kept] == np.arange(len(kept))
    assert right.mean() > 0.95


@given(st.integers(0, 1000))
def test_sparse_arithmetic(seed):
    rng = np.random.default_rng(seed)
    a, b, c = (random_sparse(rng, shape) for shape in [(5, 7), (7, 4), (3, 7)])
    expected = 0.5 * a @ b
    assert dense(product(sparse(a), sparse(b), 0.5, 0.05)) == pytest.approx(
        expected * (expected > 0.05), abs=1e-6
    )
    assert dense(sparse(a).transposed()) == pytest.approx(a.T)
    sources = np.array([[0, 1, -1, 4], [-1, 0, 1, 2]], np.int32)
    parts = [np.vstack([it, np.zeros(7)])[own] for it, own in zip((a, c), sources, strict=True)]
    mixed = blend(sparse(a), sparse(c), sources, (0.25, 0.75), 0.0)
    assert dense(mixed) == pytest.approx(0.25 * parts[0] + 0.75 * parts[1], abs=1e-6)


def best_rising_sum(gains):
    best = np.zeros((len(gains) + 1, gains.shape[1] + 1))
    for (row, column), gain in np.ndenumerate(gains):
        around = best[row, column + 1], best[row + 1, column]
        best[row + 1, column + 1] = max(best[row, column] + gain, *around)
    return best[-1, -1]


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_the_chain_is_the_best_and_every_column_gets_one_place(seed, height, width, compact):
    gains = random_sparse(np.random.default_rng(seed), (height, width))
    partner = best_chain(sparse(gains))
    pairs = [(row, column) for row, column in enumerate(partner) if column >= 0]
    assert all(a[1] < b[1] for a, b in pairwise(pairs))
    assert sum(gains[pair] for pair in pairs) == pytest.approx(best_rising_sum(gains), abs=1e-5)

    sources = interleave(partner, width, compact)
    for own, size in zip(sources, (height, width), strict=True):
        assert own[own >= 0].tolist() == list(range(size))
    joined = {tuple(column) for column in sources.T if column.min() >= 0}
    assert joined >= set(pairs) if compact else joined == set(pairs)
    assert sources.max(0).min() >= 0
    places = [3 * np.flatnonzero(own >= 0) for own in sources]
    assert overlay(*places)[1].tolist() == sources.tolist()


def test_common_subsequences():
    rng = np.random.default_rng(3)
    lengths = [1, 2, 62, 63, 64, 130, *rng.integers(1, 40, 13)]
    sequences = [rng.integers(0, 4, length, np.uint8) for length in lengths]
    batch, rows = Batch.join([it.tobytes() for it in sequences]), np.arange(len(lengths))
    expected = np.array([[best_rising_sum(a[:, None] == b) for b in sequences] for a in sequences])
    assert common_lengths(batch, rows, threads=2).tolist() == expected.tolist()
    assert common_lengths(batch, rows[3:], rows[:6]).tolist() == expected[3:, :6].tolist()

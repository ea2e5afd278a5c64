import numpy as np
import pyhmmer
import pytest
from numba import njit
from support import evolve, random_tree, text

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.ensemble.band import align_along
from budwood.ensemble.profiles import DELETE, INSERT, MATCH, join, pack
from budwood.ensemble.viterbi import BIT, CLIP, IMPOSSIBLE, best_ungapped, fill, new_matrix


@njit
def along(profiles, query, anchors, goal, matrix):
    path = np.empty(len(query), np.int32)
    return align_along(profiles, 0, query, anchors, len(anchors), goal, matrix, path), path


@njit
def ungapped(profiles, query, matrix):
    return best_ungapped(profiles, 0, query, matrix)


def viterbi(profiles, query):
    """Return the full matrix's score, the score of its path's best stretch, and that path."""
    matrix = new_matrix(len(query), profiles.length[0])
    goal, row, state = fill(profiles, 0, query, matrix, False)
    (score, stretch), path = along(profiles, query, np.array([[row, state]]), goal, matrix)
    assert score == goal
    return score, stretch, path


class Plain:
    """A random profile, with the textbook recurrences."""

    def __init__(self, rng, length, letters=4):
        odds = rng.dirichlet([0.3] * letters, length).T * letters * 0.9 + 0.1
        chances = rng.dirichlet([2, 2, 2], (3, length)).transpose(0, 2, 1) + 0.02
        chances[MATCH, MATCH] += rng.choice([1, 30], length)
        chances /= chances.sum(1, keepdims=True)
        self.length, self.consensus = length, odds.argmax(0)
        self.profiles = join([pack(odds, chances, np.arange(length, dtype=np.int32))])
        self.emit = np.rint(BIT * np.log2(np.vstack([odds, np.ones(length)])))
        self.move = np.rint(BIT * np.log2(chances))

    def query(self, rng):
        start, stop = np.sort(rng.choice(self.length + 1, 2, replace=False))
        residues = list(self.consensus[start:stop])
        for _ in range(rng.integers(5)):  # Mismatches, ambiguities, indels and flanks.
            at = rng.choice([0, len(residues), rng.integers(len(residues) + 1)])
            residues[at : at + rng.choice([0, 1, 2, 20])] = rng.integers(5, size=rng.integers(9))
        return np.array(residues or [0], np.uint8)

    def best(self, query, allowed=lambda row, state: True):
        move, best = self.move, -np.inf
        above = np.full((3, self.length + 1), -np.inf)  # Index -1 stands before the first state.
        for row, code in enumerate(query):
            here = np.full_like(above, -np.inf)
            for k in (k for k in range(self.length) if allowed(row, k)):
                entry = 0 if row == 0 or k == 0 else -CLIP
                reached = max(above[s, k - 1] + move[s, MATCH, k - 1] for s in range(3))
                here[MATCH, k] = max(entry, reached) + self.emit[code, k]
                here[INSERT, k] = max(above[s, k] + move[s, INSERT, k] for s in (MATCH, INSERT))
                here[DELETE, k] = max(
                    here[s, k - 1] + move[s, DELETE, k - 1] for s in (MATCH, DELETE)
                )
                free = row == len(query) - 1 or k == self.length - 1
                best = max(best, here[MATCH, k] - (0 if free else CLIP))
            above = here
        return best

    def rescore(self, query, path):
        rows = np.flatnonzero(path >= 0)
        states = path[rows]
        score = self.emit[query[rows], states].sum()
        score -= CLIP * (rows[0] > 0 and states[0] > 0)
        score -= CLIP * (rows[-1] < len(query) - 1 and states[-1] < self.length - 1)
        for state, inserted, deleted in zip(
            states, np.diff(rows) - 1, np.diff(states) - 1, strict=False
        ):
            kinds = [MATCH, *[INSERT] * inserted, *[DELETE] * deleted, MATCH]
            for source, target in zip(kinds, kinds[1:], strict=False):  # noqa: RUF007
                score += self.move[source, target, state]
                state += target == DELETE
        return score


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 32, 70])
def test_scores_and_paths_agree_with_the_plain_recurrences(length):
    rng = np.random.default_rng(length)
    for _ in range(25):
        plain = Plain(rng, length)
        query = plain.query(rng)
        score, _, path = viterbi(plain.profiles, query)
        assert score == plain.best(query) == plain.rescore(query, path)


def test_any_band_gives_the_best_path_inside_it():
    rng = np.random.default_rng(0)
    for _ in range(30):
        plain = Plain(rng, 75)
        query = plain.query(rng)
        matrix = new_matrix(len(query), plain.length)
        low = np.repeat(rng.integers(4, size=len(query)), 6)[: len(query)]
        high = np.minimum(low + rng.choice([0, 1, 2, 3, 5], len(query)), 5)
        high[0] = 5
        matrix.low[: len(query)], matrix.high[: len(query)] = low, high
        expected = plain.best(query, lambda row, k, a=low, b=high: a[row] <= k // 16 < b[row])
        assert fill(plain.profiles, 0, query, matrix, True)[0] == expected


@pytest.mark.parametrize("skipped", [30, 50])
def test_the_band_widens_to_reach_past_a_long_deletion(skipped):
    plain = Plain(np.random.default_rng(1), 400)
    query = np.delete(plain.consensus[20:330], slice(120, 120 + skipped)).astype(np.uint8)
    matrix = new_matrix(len(query), plain.length)
    anchors = np.array([[0, 20], [119, 139]])
    (score, _), path = along(plain.profiles, query, anchors, IMPOSSIBLE, matrix)
    assert score == viterbi(plain.profiles, query)[0]
    assert (path[0], path[-1]) == (20, 329)


def test_a_band_too_large_for_memory_is_narrowed():
    plain = Plain(np.random.default_rng(2), 2000)
    query = plain.consensus.astype(np.uint8)
    matrix = new_matrix(2000, 2000, max_blocks=8000)
    anchors = np.array([[0, 0], [1999, 1999]])
    (score, _), path = along(plain.profiles, query, anchors, IMPOSSIBLE, matrix)
    assert (matrix.high[:2000] - matrix.low[:2000]).sum() <= 8000
    assert score == plain.rescore(query, path) == viterbi(plain.profiles, query)[0]


def test_ungapped_score_is_the_best_stretch_of_any_diagonal():
    rng = np.random.default_rng(3)
    for _ in range(20):
        plain = Plain(rng, 40)
        query = plain.query(rng)
        cells = np.zeros((len(query) + 1, 41))
        for row, code in enumerate(query):
            cells[row + 1, 1:] = np.maximum(cells[row, :-1] + plain.emit[code], 0)
        assert ungapped(plain.profiles, query, new_matrix(len(query), 40)) == cells.max()


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN], ids=lambda alphabet: alphabet.name)
def test_scores_and_alignments_agree_with_hmmer_on_its_own_model(alphabet):
    rng = np.random.default_rng(4)
    rows = evolve(random_tree(60, rng, 0.02), 300, rng, alphabet.size, deletions=0.05)
    theirs = pyhmmer.easel.Alphabet.dna() if alphabet is DNA else pyhmmer.easel.Alphabet.amino()

    def named(sequences):
        return [
            pyhmmer.easel.TextSequence(name=str(index), sequence=text(sequence, alphabet))
            for index, sequence in enumerate(sequences)
        ]

    background = pyhmmer.plan7.Background(theirs)
    msa = pyhmmer.easel.TextMSA(name="family", sequences=named(rows[::2])).digitize(theirs)
    hmm = pyhmmer.plan7.Builder(theirs, ere=1.2).build_msa(msa, background)[0]
    odds = np.asarray(hmm.match_emissions)[1:] / np.asarray(background.residue_frequencies)
    odds = odds.T[[theirs.symbols.index(state) for state in alphabet.states]]
    mm, mi, md, im, ii, dm, dd = np.maximum(np.asarray(hmm.transition_probabilities)[1:].T, 1e-9)
    chances = np.array([[mm, mi, md], [im, ii, ii], [dm, dd, dd]])
    profiles = join([pack(odds, chances, np.arange(hmm.M, dtype=np.int32))])

    queries = [np.insert(row[row != GAP][40:200], 80, [0, 1, 2]) for row in rows[1::2]]
    block = pyhmmer.easel.TextSequenceBlock(named(queries)).digitize(theirs)
    hits = pyhmmer.plan7.Pipeline(theirs, null2=False).search_hmm(hmm, block)
    forward = {int(hit.name): hit.score for hit in hits}
    aligned = pyhmmer.hmmer.hmmalign(hmm, block).alignment
    agreeing, excess = [], []
    for index, query in enumerate(queries):
        _, stretch, path = viterbi(profiles, query)
        letters = np.array(list(aligned[index]))
        states = np.cumsum(np.char.isupper(letters) | (letters == "-")) - 1
        expected = np.where(np.char.isupper(letters), states, -1)[np.char.isalpha(letters)]
        agreeing.append(np.mean(path == expected))
        # HMMER also charges for entering the model, and for its own model of length.
        n = len(query)
        charged = np.log2(2 / (hmm.M * (hmm.M + 1)) * (3 / (n + 3)) ** 2 / 2 * (n + 1) * np.e)
        excess.append(forward[index] - (stretch / BIT + charged))
    assert np.mean(agreeing) > 0.98
    # It sums over all paths where we take the best, which gives it a few bits more.
    assert min(excess) > 0 and np.median(excess) < 7 and max(excess) < 12


@njit
def along_runs(profiles, query, anchors, matrix):
    path, goal = np.empty(len(query), np.int32), np.int64(IMPOSSIBLE)
    return align_along(profiles, 0, query, anchors, len(anchors), goal, matrix, path, True), path


@pytest.mark.parametrize("seed", range(20))
def test_leaps_along_the_best_path_change_nothing(seed):
    rng = np.random.default_rng(seed)
    plain = Plain(rng, 200)
    query = np.delete(plain.consensus[rng.integers(20) : 180], [50, 51, 120]).astype(np.uint8)
    query[rng.integers(len(query), size=6)] = rng.integers(5, size=6)
    best, _, expected = viterbi(plain.profiles, query)
    rows = np.flatnonzero(expected >= 0)
    runs = np.split(rows, 1 + np.flatnonzero(np.diff(expected[rows] - rows)))
    ends = np.array([run[[0, -1]] for run in runs]).ravel()
    matrix = new_matrix(len(query), plain.length)
    anchors = np.column_stack([ends, expected[ends]])
    (score, _), path = along_runs(plain.profiles, query, anchors, matrix)
    assert score == best == plain.rescore(query, path)
    assert matrix.leap.clip(0).sum() > len(query) / 2

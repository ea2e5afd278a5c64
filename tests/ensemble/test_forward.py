import numpy as np
import pytest

from budwood.core.sequences import Batch
from budwood.ensemble import forward as module
from budwood.ensemble.forward import forward
from budwood.ensemble.profiles import DELETE, INSERT, MATCH, join, pack
from budwood.ensemble.ungapped import UNITS, build_screen, scan
from budwood.ensemble.viterbi import BIT

LETTERS = 20


class Textbook:
    """A random profile, scored in the plainest way."""

    def __init__(self, rng, length, sticky=1.0):
        odds = rng.dirichlet([0.2] * LETTERS, length).T * LETTERS * 0.9 + 0.1
        move = rng.dirichlet([2, 2, 2], (3, length)).transpose(0, 2, 1) + 0.05
        move[MATCH, MATCH] += rng.choice([1, 30], length)
        move[DELETE, DELETE] *= sticky
        move[INSERT, DELETE] = move[DELETE, INSERT] = 1e-9
        move /= move.sum(1, keepdims=True)
        self.model = pack(odds, move, np.arange(length, dtype=np.int32))
        self.emit = 2 ** (np.rint(BIT * np.log2(np.vstack([odds, np.ones(length)]))) / BIT)
        self.move = 2 ** (np.rint(BIT * np.log2(move)) / BIT)
        self.length, self.consensus = length, odds.argmax(0)

    def query(self, rng):
        start, stop = np.sort(rng.choice(self.length + 1, 2, replace=False))
        residues = list(self.consensus[start:stop]) * rng.choice([1, 1, 2])
        for _ in range(rng.integers(4)):
            at = rng.choice([0, len(residues), rng.integers(len(residues) + 1)])
            residues[at : at + rng.choice([0, 1, 30])] = rng.integers(24, size=rng.integers(9))
        return bytes(map(int, residues or [0]))

    def forward(self, query):
        move, states = self.move, self.length
        cells, ended = np.zeros((3, states)), [0.0, 0.0]
        for row, code in enumerate(query):
            waiting = (1 + module.AGAIN * ended[-2]) / max(len(query) - 1, 1)
            first = module.FLANKED * waiting if row else module.WHOLE
            anywhere = (module.LOCAL * waiting if row else module.FRAGMENT) / states
            reached = np.append(first, (cells * move[:, MATCH]).sum(0)[:-1]) + anywhere
            cells[INSERT] = (cells * move[:, INSERT])[:DELETE].sum(0)
            cells[MATCH] = reached * self.emit[min(code, LETTERS)]
            for k in range(states - 1):
                cells[DELETE, k + 1] = cells[::2, k] @ move[::2, DELETE, k]
            leave = 1 if row == len(query) - 1 else module.LEAVE / states
            ended.append(ended[-1] + leave * cells[MATCH, :-1].sum() + cells[MATCH, -1])
        return np.log2(ended[-1])

    def ungapped(self, query):
        scores = np.rint(np.rint(BIT * np.log2(self.emit)) * UNITS / BIT)
        running, best = np.zeros(self.length), 0
        for code in query:
            running = (np.append(0, running[:-1]) + scores[min(code, LETTERS)]).clip(0, 255)
            best = max(best, running.max())
        return best


@pytest.mark.parametrize("sticky", [1, 50])
def test_forward_agrees_with_the_plain_recurrences(sticky):
    rng = np.random.default_rng(sticky)
    plain = [Textbook(rng, length, sticky) for length in (1, 2, 15, 16, 17, 33, 100)]
    pairs = [(model, plain[model].query(rng)) for model in rng.integers(len(plain), size=60)]
    queries = Batch.join([query for _, query in pairs])
    profiles = join([each.model for each in plain])
    found = forward(profiles, [model for model, _ in pairs], queries, np.arange(len(pairs)))
    assert found == pytest.approx([plain[m].forward(query) for m, query in pairs], abs=0.03)


def test_scores_of_thousands_of_bits_do_not_overflow():
    plain = Textbook(np.random.default_rng(0), 200)
    copies = Batch.join([bytes(plain.consensus.tolist()) * count for count in (1, 2, 30)])
    one, two, many = forward(join([plain.model]), 0, copies, np.arange(3))
    assert many > 5000
    assert many == pytest.approx(one + 29 * (two - one), rel=0.02)


@pytest.mark.parametrize("length", [20, 300])
def test_random_queries_reach_s_bits_with_a_chance_below_two_to_the_minus_s(length):
    rng = np.random.default_rng(length)
    queries = Batch.from_rows(rng.integers(LETTERS, size=(5000, length), dtype=np.uint8))
    bits = forward(join([Textbook(rng, 60).model]), 0, queries, np.arange(len(queries)))
    assert all(np.mean(bits >= score) <= 2.0**-score for score in (1, 3, 6))


def test_ungapped_scan_agrees_with_the_plain_recurrence():
    rng = np.random.default_rng(0)
    plain = [Textbook(rng, length) for length in rng.integers(1, 60, size=70)]
    chosen = rng.permutation(70)[:67]
    queries = [b"", b"\x01", *(plain[model].query(rng) for model in chosen[:10])]
    queries.append(bytes(max(plain, key=lambda each: each.length).consensus.tolist()))
    found = scan(build_screen(join([each.model for each in plain]), chosen), Batch.join(queries))
    assert found.tolist() == [[plain[m].ungapped(query) for m in chosen] for query in queries]
    assert found.max() == 255

from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import bases, turn

from budwood.core.alphabet import DNA
from budwood.core.sequences import Batch
from budwood.core.workers import Workers
from budwood.kmers.counting import WordCounter
from budwood.kmers.room import Room
from budwood.kmers.spectrum import collect

ROOM = Room(1 << 30)


def chunk(sample, reads):
    return sample, Batch.join([read.encode() for read in reads]).encode(DNA)


def counted(chunks, length, samples, stranded=False, room=ROOM):
    found = Counter()
    counter = WordCounter(length, samples, stranded, room)
    for part in counter.count([partial(chunk, *c) for c in chunks], lambda counts: counts):
        for row, word in enumerate(part.words.tolist()):
            text = "".join("ACGT"[word >> 2 * place & 3] for place in reversed(range(length)))
            entries = slice(part.offsets[row], part.offsets[row + 1])
            assert part.totals[row] == part.counts[entries].sum()
            for sample, count in zip(part.samples[entries], part.counts[entries], strict=True):
                assert (text, sample) not in found
                found[text, sample] = count
    return found


def plainly(chunks, length, stranded=False):
    return Counter(
        (word if stranded else min(word, turn(word)), sample)
        for sample, reads in chunks
        for read in reads
        for at in range(len(read) - length + 1)
        if "N" not in (word := read[at : at + length])
    )


_READ = st.lists(st.sampled_from(["A" * 17, "T" * 33, "AT" * 9, "GATTACAGC", "C", "N"]), max_size=9)


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.lists(_READ.map("".join), max_size=4)), max_size=4),
    st.sampled_from([15, 16, 30, 31, 32]),
    st.booleans(),
)
def test_counts_agree_with_a_dictionary(chunks, length, stranded):
    assert counted(chunks, length, 3, stranded) == plainly(chunks, length, stranded)


@pytest.mark.parametrize("threads", [1, 3])
def test_spilled_and_sliced_partitions_give_the_same_counts(threads):
    genome = bases(300, np.random.default_rng(0))
    chunks = [(299 * (start % 2), [genome[start:], "A" * 200]) for start in range(12)]
    room = Room(16_000, workers=Workers(threads))
    assert counted(chunks, 32, 300, room=room) == plainly(chunks, 32)


@pytest.mark.parametrize("rate", [0, 0.002, 0.01])
def test_error_rate_is_estimated(rate):
    rng = np.random.default_rng(1)
    genome = rng.integers(4, size=3000, dtype=np.uint8)
    reads = genome[rng.integers(2950, size=(8000, 1)) + np.arange(50)]
    reads ^= (rng.random(reads.shape) < rate) * rng.integers(1, 4, reads.shape, np.uint8)
    spectrum = collect(
        WordCounter(31, 1, False, ROOM), [lambda: (0, Batch.from_rows(reads))], 2, 10**6
    )
    assert spectrum.error_rate(31, False) == pytest.approx(rate, rel=0.2, abs=1e-5)

import numpy as np
import pytest
from support import codes
from world import bases, turn

from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.sequences import Batch
from budwood.msa import strands
from budwood.msa.backbone import diverse_sample, full_length_range
from budwood.msa.sketches import count_shared, sketch
from budwood.msa.strands import find_reversed


def batch(texts):
    return Batch.join([codes(text).tobytes() for text in texts])


def test_sketches_count_the_words_that_sets_share(rng):
    texts = [bases(90, rng) + "N" + bases(length, rng) for length in (0, 3, 50, 400)]
    words = [{text[at : at + 4] for at in range(len(text) - 3)} for text in texts]
    sketches = sketch(batch(texts), 4, 4, 256)
    expected = [sum("N" not in word for word in words[2] & other) for other in words]
    assert count_shared(sketches[2], sketches).tolist() == expected


@pytest.mark.parametrize(
    ("alphabet", "lengths", "full", "not_full"),
    [
        (DNA, [1500] * 20 + [150] * 1000, 1500, 150),
        (DNA, [1400, 1500, 1550, 150_000], 1400, 150_000),
        (DNA, [1500, 150_000], 1500, 150_000),
        (PROTEIN, [100] * 90 + [600] * 10, 100, 600),
    ],
)
def test_which_lengths_are_full(alphabet, lengths, full, not_full):
    low, high = full_length_range(np.array(lengths), alphabet)
    assert low <= full <= high and not low <= not_full <= high


def test_the_sample_finds_a_rare_clade(many, rng):
    common, rare = next(iter(many.sequences.values())), bases(400, rng)
    texts = [common + bases(8, rng) for _ in range(98)] + [rare, rare + "A"]
    for seed in range(5):
        drawn = diverse_sample(batch(texts), np.arange(100), DNA, 6, seed)
        assert len(set(drawn)) == 6 and drawn.max() >= 98


def test_the_majority_keeps_its_strand_and_strangers_stay(genes, rng):
    texts = list(genes.sequences.values())[:4]
    mixed = batch([*texts[:3], turn(texts[3]), bases(300, rng)])
    assert find_reversed(mixed, np.array([1, 1, 1, 1, 1])).tolist() == [0, 0, 0, 1, 0]
    assert find_reversed(mixed, np.array([1, 1, 1, 9, 1])).tolist() == [1, 1, 1, 0, 0]


def test_many_sequences_are_oriented_in_blocks(many, rng, monkeypatch):
    monkeypatch.setattr(strands, "MOST_COMPARED", 25)
    monkeypatch.setattr(strands, "_LEADERS", 5)
    sizes, link = [], strands.link_relatives
    monkeypatch.setattr(strands, "link_relatives", lambda it: sizes.append(len(it)) or link(it))
    turned = rng.random(len(many.sequences)) < 0.5
    texts = zip(many.sequences.values(), turned, strict=True)
    batch = Batch.join([codes(turn(it) if flip else it).tobytes() for it, flip in texts])
    assert len(set(find_reversed(batch, np.ones(len(batch), np.int64)) ^ turned)) == 1
    assert max(sizes) <= 30


def test_skewed_composition_is_no_reversal(rng):
    rich = ["".join(rng.choice(list("AAAACCGT"), 1500)) for _ in range(3)]
    stranger = "".join(rng.choice(list("TTTTGGCA"), 1500))
    assert not find_reversed(batch([*rich, stranger]), np.ones(4, int)).any()

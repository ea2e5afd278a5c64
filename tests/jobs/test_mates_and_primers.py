import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import codes, text
from world import bases, turn

from budwood.core.alphabet import DNA
from budwood.core.mates import merge_mates
from budwood.core.primers import PRIMERS, is_16s, primer_free_spans
from budwood.core.sequences import Batch


def batch(*texts):
    return Batch.join([each.encode() for each in texts])


def merge(first, second, *qualities):
    merged = merge_mates(batch(first), batch(second), *(batch(each).data for each in qualities))
    return tuple(side[0].tobytes().decode() for side in merged)


def trim(read):
    start, stop = primer_free_spans(batch("ACGT", read))
    return read[start[1] - 4 : stop[1] - 4]


@given(st.integers(0, 10**6), st.integers(20, 400), st.integers(40, 160), st.integers(40, 160))
def test_merging_restores_the_fragment(seed, size, cycles, mate_cycles):
    rng = np.random.default_rng(seed)
    fragment = bases(size, rng)
    first = (fragment + bases(160, rng))[:cycles]  # A short fragment reads into its adapter.
    second = (turn(fragment) + bases(160, rng))[:mate_cycles]
    overlap = min(cycles, size) + min(mate_cycles, size) - size
    if overlap >= 20:
        assert merge(first, second) == (fragment, "")
    elif overlap < 12:
        assert merge(first, second) == (first, second)


@pytest.mark.parametrize("seed", range(20))
def test_conflicts_go_as_a_plain_rule_says(seed):
    rng = np.random.default_rng(seed)
    truth = np.array(list(bases(120, rng)))
    ours, theirs = (
        np.where(rng.random(120) < 0.06, rng.choice(list("ACGTN"), 120), truth) for _ in "12"
    )
    quality = rng.integers(35, 38, (2, 120))
    ranks = [
        [(ours[i] != "N", quality[0, i], -i, ours[i])] * (i < 100)
        + [(theirs[i] != "N", quality[1, i], i - 119, theirs[i])] * (i >= 20)
        for i in range(120)
    ]
    scores = ("".join(map(chr, row[:100])) for row in (quality[0], quality[1, ::-1]))
    merged = merge("".join(ours[:100]), turn("".join(theirs[20:])), *scores)
    assert merged == ("".join(max(choices)[-1] for choices in ranks), "")


@pytest.mark.parametrize("pair", [("ACG" * 40, "CGT" * 40), ("N" * 50, "N" * 50), ("", "ACGT")])
def test_repeats_and_blanks_stay_apart(pair):
    assert merge(*pair) == pair


@pytest.mark.parametrize("name", PRIMERS)
@pytest.mark.parametrize("spacer", [0, 7, 24])
def test_each_primer_is_cut_from_either_strand(name, spacer):
    rng = np.random.default_rng(spacer)
    allowed = DNA.allowed[codes(PRIMERS[name])]
    oligo = (allowed * (1 + rng.random(allowed.shape))).argmax(axis=1)
    oligo[5] = (oligo[5] + 1) % 4
    insert = bases(200, rng)
    read = bases(spacer, rng) + text(oligo) + insert
    shared = {"534R": 1, "805R": 2}.get(name, 0)  # Conserved bases past an overlapping primer.
    assert trim(read) in (insert, read[-200 - shared :])
    assert trim(turn(read).lower()) == turn(trim(read)).lower()


def test_sites_inside_a_read_stay():
    rng = np.random.default_rng(0)
    site = "GTGCCAGCAGCCGCGGTAA"
    for read in (bases(80, rng) + site + bases(150, rng), site + bases(40, rng), "", "N" * 90):
        assert trim(read) == read


def test_long_reads_lose_their_adapters_and_primer_dimers_everything():
    rng = np.random.default_rng(0)
    forward, reverse = "AGAGTTTGATCCTGGCTCAG", turn("GGTTACCTTGTTACGACTT")
    gene = bases(1400, rng)
    assert trim(bases(120, rng) + forward + gene + reverse + bases(90, rng)) == gene
    assert trim(forward + reverse) == ""


def test_16s_is_told_by_its_sites():
    sites = "CCTACGGGAGGCAGCAG AACAGGATTAGATACCCTG CAACGCGAAGAACCTTACC".replace(" ", "A")
    assert is_16s([sites]) and is_16s([turn(sites)])
    assert not is_16s([bases(5000, np.random.default_rng(0))])

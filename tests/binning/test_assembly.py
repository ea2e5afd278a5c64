from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import text
from world import bases, turn

from budwood.binning.assembly import BYTES_AN_EDGE, Assembler, Settings
from budwood.binning.bins import locate
from budwood.core.alphabet import DNA
from budwood.core.checkpoints import Checkpoints
from budwood.core.sequences import Batch
from budwood.kmers.graph import Links
from budwood.kmers.room import Room
from budwood.kmers.tracing import build_index, trace


def chunk(sample, reads):
    return sample, Batch.join([read.encode() for read in reads]).encode(DNA)


def assemble(samples, **options):
    chunks = [partial(chunk, *numbered) for numbered in enumerate(samples)]
    room = Room(1 << 30)
    return Assembler(len(samples), 20.0, Settings(**options), room).assemble(chunks)


def texts(assembly):
    sequences = assembly.pseudo_exons.sequences
    return [text(sequences[row]) for row in range(len(sequences))]


def either(letters):
    return min(letters, turn(letters))


def found(assembly):
    return set(map(either, texts(assembly)))


def windows(letters, length=50, step=1):
    return [letters[at : at + length] for at in range(0, len(letters) - length + 1, step)]


def changed(letters, *places):
    for at in places:
        letters = letters[:at] + "CGTA"["ACGT".index(letters[at])] + letters[at + 1 :]
    return letters


def noisy(reads, rate, rng):
    return [changed(read, *np.flatnonzero(rng.random(len(read)) < rate)) for read in reads]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


_HALF = "GATTCAGGCTAACGTC"
_PARTS = ["A" * 20, "AT" * 10, "ACG" * 8, _HALF, turn(_HALF), "CCTGAAGTCGGATTGCA", "G", "T"]


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(_PARTS), max_size=6).map("".join), max_size=4),
    st.sampled_from([15, 16]),
    st.booleans(),
)
def test_pseudo_exons_are_the_unbranched_paths(reads, k, stranded):
    """These parts make cycles, self-edges, hairpins and palindromes."""
    assembly = assemble([reads], k=k, stranded=stranded, clean=False, dominance=1.0)
    name, pieces = (str if stranded else either), texts(assembly)
    edges = {name(word) for read in reads for word in windows(read, k + 1)}
    vertices = Counter(name(word) for piece in pieces for word in windows(piece, k))
    assert vertices == Counter({name(word) for edge in edges for word in windows(edge, k)})

    inner = [word for piece in pieces for word in windows(piece, k + 1)]
    ways = [way for piece in pieces for way in (piece, turn(piece))]
    links = list(zip(*assembly.pseudo_exons.links[:2], strict=True))
    assert all(ways[a][1 - k :] == ways[b][: k - 1] for a, b in links)
    joints = [ways[a][-k:] + ways[b][k - 1] for a, b in links]
    assert sorted(map(name, inner + joints)) == sorted(edges)

    walkable = edges if stranded else edges | set(map(turn, edges))
    leaving, arriving = Counter(e[:-1] for e in walkable), Counter(e[1:] for e in walkable)
    assert all(leaving[edge[:-1]] == arriving[edge[1:]] == 1 for edge in inner)
    for (a, b), edge in zip(links, joints, strict=True):
        assert a >> 1 == b >> 1 or leaving[edge[:-1]] > 1 or arriving[edge[1:]] > 1


def test_four_transcripts_of_the_talk(rng):
    a, b, c, d, e, f = (bases(200, rng) for _ in range(6))
    transcripts = [a + b + c + d, a + b + c + a, a + b + c + d + e + f, f + e]
    levels = [(4, 1, 1), (1, 4, 1), (1, 1, 6), (6, 3, 0)]
    samples = [
        [
            r
            for t, own in zip(transcripts, levels, strict=True)
            for r in windows(t) * 3 * own[sample]
        ]
        for sample in range(3)
    ]
    pieces = texts(assemble(samples))
    assert all(any(either(p) in t or turn(either(p)) in t for t in transcripts) for p in pieces)
    homes = [
        [
            n
            for n, piece in enumerate(pieces)
            if exon[60:140] in piece or exon[60:140] in turn(piece)
        ]
        for exon in (a, b, c, d, e, f)
    ]
    assert all(len(home) == 1 for home in homes) and homes[1] == homes[2]
    assert len({home[0] for home in homes[1:]}) == 4


@pytest.mark.parametrize(("dominance", "pieces"), [(0.97, 2), (1.0, 3)])
def test_dominant_edge_is_kept(rng, dominance, pieces):
    stem, major, minor = bases(100, rng), "A" + bases(99, rng), "C" + bases(99, rng)
    assembly = assemble([[stem + major] * 98 + [stem + minor] * 2], dominance=dominance)
    assert len(texts(assembly)) == pieces
    assert (either(stem + major) in found(assembly)) == (pieces == 2)


def test_errors_go_and_their_counts_come_back_while_a_single_read_survives(rng):
    gene, rare = bases(600, rng), bases(50, rng)
    samples = [noisy(windows(gene) * 4, 0.005, rng) for _ in range(3)]
    samples[0].append(rare)
    assembly = assemble(samples)
    assert found(assembly) == {either(gene), either(rare)}
    assert assembly.removed["kept"].occurrences > 0.998 * assembly.removed["counted"].occurrences
    lost = sum(step.kmers for name, step in assembly.removed.items() if name != "counted")
    assert lost == assembly.removed["counted"].kmers
    assert found(assemble(samples, min_count=2)) == {either(gene)}
    assert len(texts(assemble(samples, clean=False))) > 100


@pytest.mark.parametrize(("variant", "kept"), [((2, 2, 2), False), ((0, 0, 6), True)])
def test_a_bubble_stays_if_its_sides_vary_differently(rng, variant, kept):
    gene = bases(300, rng)
    other = changed(gene, 150)
    samples = [noisy(windows(gene) * 20 + windows(other) * own, 0.001, rng) for own in variant]
    pieces = " ".join(way for piece in texts(assemble(samples)) for way in (piece, turn(piece)))
    assert gene[135:165] in pieces
    assert (other[135:165] in pieces) == kept


def test_an_indel_and_a_join_that_no_sample_holds_are_removed(rng):
    one, two = bases(300, rng), bases(300, rng)
    deep = noisy(windows(one) * 5 + windows(two) * 5, 0.002, rng)
    bridge = one[60:100] + bases(20, rng) + two[200:240]
    assembly = assemble([[*deep, one[150:200] + one[201:250], bridge[:65]], [*deep, bridge[35:]]])
    assert found(assembly) == {either(one), either(two)}
    assert assembly.removed["bubbles"].pieces == assembly.removed["sample_tips"].pieces == 1


def test_errors_that_meet_between_the_copies_of_a_deep_repeat_are_removed(rng):
    repeat = bases(100, rng)
    copies = repeat, changed(repeat, 20, 40, 60, 80)
    gene = "".join(bases(60, rng) + copy for copy in copies) + bases(60, rng)
    assert found(assemble([noisy(windows(gene) * 60, 0.01, rng)])) == {either(gene)}


@pytest.mark.parametrize("step", [1, -1])
def test_a_read_without_a_true_kmer_is_not_turned_into_a_variant(rng, step):
    gene = bases(50, rng)
    _, alleles = chunk(0, [gene, changed(gene, 20)][::step])
    index = build_index(alleles, Links(*np.empty((3, 0), np.int32)), 31, False)
    _, reads = chunk(0, [changed(gene, 25)])
    assert text(trace(index, reads, 0.01).corrected) == gene


def test_a_minor_isoform_that_ends_without_a_branch_is_cut_there(rng):
    gene = bases(900, rng)
    samples = [windows(gene) * 25 + windows(gene[:450]) * own for own in (0, 8)]
    assert [len(piece) for piece in texts(assemble(samples))] == pytest.approx([460, 460], abs=30)
    alike = [windows(gene) * 25 + windows(gene[:450]) * 8] * 2
    assert found(assemble(alike)) == {either(gene)}


def test_errors_seen_twice_that_do_not_fit_are_still_corrected(rng):
    gene = bases(300, rng)
    chunks = [partial(chunk, 0, noisy(windows(gene) * 20, 0.005, rng))]
    assembler = Assembler(1, 20.0, Settings(), Room(2000 * BYTES_AN_EDGE))
    assembly = assembler.assemble(chunks)
    assert found(assembly) == {either(gene)} and assembly.trusted == 4


def test_a_graph_thinned_to_fit_is_not_resumed_with_more_memory(rng, tmp_path):
    chunks = [partial(chunk, 0, noisy(windows(bases(300, rng)) * 20, 0.005, rng))]

    def run(edges):
        stages, room = [], Room(edges * BYTES_AN_EDGE)
        assembler = Assembler(1, 20.0, Settings(), room, stages.append, Checkpoints(tmp_path, ""))
        return assembler.assemble(chunks).trusted, bool(stages)

    assert [run(2000), run(2000)] == [(4, True), (4, False)]
    assert [run(10**6), run(10**7)] == [(2, True), (2, False)]


def test_strands_stay_apart_when_stranded(rng):
    gene = bases(200, rng)
    reads = noisy(windows(gene) * 6 + windows(turn(gene)) * 6, 0.002, rng)
    assert set(texts(assemble([reads], stranded=True))) == {gene, turn(gene)}


def test_reads_are_located_as_by_plain_search(rng):
    stem, ends = bases(120, rng), [letter + bases(80, rng) for letter in "AC"]
    reads = [read for end in ends for read in windows(stem + end)]
    assembly = assemble([reads])
    pieces = texts(assembly)
    damaged = [changed(turn(read), 25) for read in windows(stem)]
    gapped = [stem[:40] + "N" + stem[41:80] + stem[81:], bases(50, rng), ""]
    [located] = locate(
        assembly.pseudo_exons,
        [(partial(chunk, 0, reads + damaged + gapped), False)],
        30,
        False,
        0,
        Room(0),
    )
    touches = [
        sum(any(w in piece or turn(w) in piece for w in windows(read, 30)) for read in reads)
        for piece in pieces
    ]
    touches[0] += len(damaged) + 1
    assert located.visits.tolist() == touches
    assert located.homes[len(reads) :].tolist() == [0] * (len(damaged) + 1) + [-1, -1]

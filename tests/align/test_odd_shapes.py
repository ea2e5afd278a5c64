"""Inputs unlike a benchmark's: introns, huge indels, reads of one gene, very few sequences."""

import numpy as np
import pytest
from world import bases, turn

from budwood import align, compare_alignments


def mutated(letters, rng, share=0.04):
    drawn = bases(len(letters), rng)
    return "".join(np.where(rng.random(len(letters)) < share, list(drawn), list(letters)))


def spliced(rng, with_introns, without):
    """Return the true rows of genes with four short exons; the introns are in lower case."""
    exons, rows = [bases(length, rng) for length in (400, 90, 110, 90)], {}
    for at in range(with_introns + without):
        introns = [
            (bases(rng.integers(900, 1300), rng).lower() * (at < with_introns)).ljust(1300, "-")
            for _ in exons[1:]
        ]
        parts = zip(exons, [*introns, ""], strict=True)
        rows[f"s{at}"] = "".join(mutated(exon, rng) + intron for exon, intron in parts)
    return rows


def roles(result):
    return [role for _, _, role, _ in result.fates]


@pytest.mark.parametrize("count", [2, 4])
def test_short_exons_between_long_introns(rng, count):
    rows = spliced(rng, count, 0)
    assert compare_alignments(rows, align(rows, threads=1), upper_only=True).missed < 0.05


@pytest.mark.parametrize("turned", [False, True])
def test_a_gene_with_introns_among_its_transcripts(rng, turned):
    rows = spliced(rng, 1, 5)
    gene = rows["s0"].replace("-", "").upper()
    result = align(rows | {"s0": turn(gene) if turned else gene}, threads=1)
    assert roles(result)[0] == "long"
    assert compare_alignments(rows, result, upper_only=True).missed < 0.02


def test_an_added_genome_is_aligned_beyond_its_large_indels(rng):
    genome = bases(12_000, rng)
    given = {name: mutated(genome, rng, 0.01) for name in "ab"}
    new = genome[:3000] + genome[5500:9000] + bases(2000, rng).lower() + genome[9000:]
    result = align({"new": new}, add_to=given, threads=1)
    kept = result.masked["new"].upper()
    assert sum(ours == theirs for ours, theirs in zip(kept, genome, strict=True)) > 9480
    assert result.width < 14_020


def test_a_repeated_part_of_an_added_sequence_stays_an_insertion(rng):
    gene = bases(900, rng)
    result = align({"new": gene[:600] + gene[100:300]}, add_to={"a": gene}, threads=1)
    assert result.masked["new"][:600] == gene[:600]
    assert result.alignment["new"].replace("-", "") == gene[:600] + gene[100:300]


@pytest.mark.parametrize("genes", [1, 2])
def test_one_or_two_whole_genes_lead_their_reads(rng, genes):
    gene = bases(1500, rng)
    rows = {f"gene{at}": mutated(gene, rng) for at in range(genes)}
    for start in range(0, 1201, 100):
        rows[f"read{start}"] = ("-" * start + mutated(gene[start:][:300], rng)).ljust(1500, "-")
    result = align(rows, tree=True, threads=1)
    assert roles(result) == ["backbone"] * genes + ["fragment"] * 13
    assert compare_alignments(rows, result).error < 0.01
    assert np.median(result.tree.length[result.tree.tips]) > 0.005


def test_a_contig_with_two_copies_of_the_gene_does_not_lead(rng):
    clades = [mutated(gene := bases(600, rng), rng, 0.1), mutated(gene, rng, 0.1)]
    rows = {f"s{at}": mutated(clades[at % 2], rng, 0.01) for at in range(6)}
    result = align(rows | {"contig": clades[0] + bases(2000, rng) + clades[1]}, threads=1)
    assert roles(result) == ["backbone"] * 6 + ["long"]


@pytest.mark.parametrize(("related", "strangers"), [(0, 2), (0, 8), (2, 1), (3, 1), (2, 0), (4, 0)])
def test_strangers_are_named_where_there_is_no_majority_to_judge_by(rng, related, strangers):
    gene = bases(300, rng)
    family = {f"s{at}": mutated(gene, rng, 0.2) for at in range(related)}
    others = {f"x{at}": bases(300, rng) for at in range(strangers)}
    assert align(family | others, threads=1).unrelated == list(others)


def test_a_genome_whose_middle_is_unknown_is_turned(rng):
    genome = bases(5000, rng)
    holed = turn(genome[:1300] + "N" * 2200 + genome[3500:4800])
    result = align({"a": genome, "b": mutated(genome, rng), "holed": holed}, threads=1)
    assert result.reversed == ["holed"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"decomposition": "longest"}, {"merger": "transitivity"}])
def test_one_sequence_needs_no_subsets(options):
    assert align({"a": "ACGT"}, **options).alignment == {"a": "ACGT"}

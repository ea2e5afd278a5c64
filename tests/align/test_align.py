"""What comes out for sound input."""

import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyhmmer.easel import MSAFile
from support import tip_distances
from world import bases, fasta, table, turn

import budwood
from budwood import align, compare_alignments
from budwood.formats.alignment import read_alignment
from budwood.formats.tree_files import read_tree
from budwood.inference.splits import difference


def check_whole(result, sequences):
    """Every residue comes back, in the order given, and no column is empty."""
    rows = result.alignment
    assert list(rows) == list(sequences)
    for name, letters in sequences.items():
        expected = turn(letters) if name in result.reversed else letters
        assert rows[name].replace("-", "") == expected
    assert all(set(column) != {"-"} for column in zip(*rows.values(), strict=True))


def cut(row, start, length):
    """Keep some residues of an aligned row."""
    columns = [at for at, letter in enumerate(row) if letter != "-"][start : start + length]
    return ("-" * columns[0] + row[columns[0] : columns[-1] + 1]).ljust(len(row), "-")


def ungapped(rows):
    return {name: row.replace("-", "") for name, row in rows.items()}


def roles(result):
    return {name: role for name, _, role, _ in result.fates}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["ACGTN", "AC", "MKLVEQXB"]).flatmap(
        lambda letters: st.lists(st.text(letters, max_size=40), max_size=7).map(
            lambda others: [letters[0], *others]
        )
    ),
    st.sampled_from([None, 1, 2]),
)
def test_any_sequences_come_back_whole(texts, backbone_size):
    sequences = {f"s{at}": text for at, text in enumerate(texts)}
    alphabet = "protein" if texts[0] == "M" else "nucleotide"
    result = align(sequences, alphabet=alphabet, backbone_size=backbone_size, tree=True, threads=1)
    check_whole(result, sequences)
    assert sorted(result.tree.tip_names) == sorted(sequences)
    assert np.isfinite(result.tree.length[:-1]).all()


@pytest.mark.parametrize("kind", ["genes", "proteins"])
def test_accuracy(kind, request):
    truth = request.getfixturevalue(kind)
    result = align(truth.sequences, tree=True)
    check_whole(result, truth.sequences)
    assert compare_alignments(truth.rows, result).error < 0.04
    assert difference(truth.tree, result.tree).missed <= 3


def test_most_sequences_may_be_fragments(many, rng):
    rows = {
        name: cut(row, rng.integers(250), 120) if at % 4 else row
        for at, (name, row) in enumerate(many.rows.items())
    }
    result = align(ungapped(rows), tree=True)
    check_whole(result, ungapped(rows))
    assert list(roles(result).values()) == ["backbone", *["fragment"] * 3] * 30
    assert compare_alignments(rows, result).error < 0.04
    assert sorted(result.tree.tip_names) == sorted(rows)


def test_a_sampled_backbone_loses_little(many):
    result = align(many.sequences, backbone_size=30, tree=True)
    check_whole(result, many.sequences)
    assert list(roles(result).values()).count("backbone") == 30
    assert compare_alignments(many.rows, result).error < 0.04
    assert difference(many.tree, result.tree).missed < 20


def test_threads_and_order_change_nothing(many):
    sequences = dict(list(many.sequences.items())[:30])
    first = next(iter(sequences.values()))
    sequences |= {"copy": first, "twin": first, "piece": first[50:150], "back": turn(first)}
    one = align(sequences, backbone_size=12, tree=True, threads=1)
    other = align(dict(reversed(sequences.items())), backbone_size=12, tree=True, threads=3)
    assert one.alignment == other.alignment
    assert one.newick == other.newick
    assert tip_distances(one.tree)["copy", "twin"] < 1e-4


def test_reversed_sequences_are_turned_and_reported(genes, command):
    names = list(genes.sequences)
    sequences = genes.sequences | {"piece": genes.sequences[names[0]][40:140]}
    turned = [*names[2:7], "piece"]
    mixed = sequences | {name: turn(sequences[name]) for name in turned}
    result = align(mixed)
    assert result.reversed == turned
    assert result.alignment == align(sequences).alignment
    assert align(mixed, keep_strands=True).reversed == []
    printed = command("align", fasta(Path("in"), mixed), "--table-out", "fates", "-q")
    assert "turned round" in printed.err and repr(turned[0]) in printed.err
    assert [row["id"] for row in table(Path("fates")) if row["note"] == "reversed"] == turned


def test_case_and_uracil_survive_turning(genes):
    rna = {name: text.replace("T", "U") for name, text in genes.sequences.items()}
    name, text = next(iter(genes.sequences.items()))
    back = turn(text).replace("T", "U")
    row = align(rna | {name: back[:-10] + back[-10:].lower()}).alignment[name]
    assert row.replace("-", "") == rna[name][:10].lower() + rna[name][10:]


def test_full_lengths_can_be_given(genes):
    first = next(iter(genes.sequences.values()))
    sequences = genes.sequences | {"short": first[:240], "long": first + first[:120]}
    assert set(roles(align(sequences)).values()) == {"backbone"}
    chosen = roles(align(sequences, min_length=260, max_length=380))
    assert (chosen["short"], chosen["long"]) == ("fragment", "long")


def test_adding_leaves_the_columns_as_they_are(genes, rng):
    names = list(genes.rows)
    old = {name: genes.rows[name].lower() for name in names[::2]}
    new = {name: genes.sequences[name] for name in names[1::2]}
    result = align(new | {"junk": bases(90, rng)}, add_to=old, tree=True)
    assert result.names == [*old, *new, "junk"]
    assert {name: result.masked[name] for name in old} == old
    assert result.unrelated == ["junk"]
    assert compare_alignments(genes.rows, result, shared_rows=True).error < 0.03
    assert sorted(result.tree.tip_names) == sorted(result.names)
    guided = align(
        new | {"junk": bases(90, rng)}, add_to=old, start_tree=genes.tree, drop_outliers=True
    )
    assert (guided.names, guided.dropped) == ([*old, *new], ["junk"])


def test_a_shared_insertion_is_aligned(genes, rng):
    text, extra = next(iter(genes.sequences.values())), bases(30, rng)
    inserts = {"a": extra, "b": extra[:10] + extra[14:]}
    new = {name: text[:150] + it + text[150:] for name, it in inserts.items()}
    rows = align(new, add_to=genes.rows).alignment
    pairs = [(a, b) for a, b in zip(rows["a"], rows["b"], strict=True) if "-" not in (a, b)]
    assert len(pairs) == len(new["b"]) and all(a == b for a, b in pairs)


@pytest.mark.parametrize(
    ("suffix", "format"),
    [("fa", "afa"), ("phy", "phylips"), ("sto", "stockholm"), ("clw", "clustal"), ("a2m", "a2m")],
)
def test_formats_are_read_back_by_us_and_by_easel(genes, suffix, format):
    expected = align(genes.sequences, f"out.{suffix}").alignment
    names, rows = read_alignment(f"out.{suffix}")
    texts = [row.tobytes().decode().upper().replace(".", "-") for row in rows]
    assert dict(zip(names, texts, strict=True)) == expected
    with MSAFile(BytesIO(Path(f"out.{suffix}").read_bytes()), format=format) as file:
        read = file.read()
    assert list(read.names) == list(expected)
    insertions = dict.fromkeys(b"acgt.")  # Easel lays those of A2M out anew.
    for theirs, ours in zip(read.alignment, rows, strict=True):
        assert theirs.translate(insertions) == ours.tobytes().decode().translate(insertions)


def test_names_and_descriptions_are_kept(genes, command):
    names = ["r:1(x),y'z", "007", "7", "a_b", "é>"]
    headers = [f"{names[0]} soil; plot 4", *names[1:]]
    fasta(Path("my é (1).fa"), zip(headers, genes.sequences.values(), strict=False))
    printed = command("align", "my é (1).fa", "--tree-out", "t.nwk", "--masked-out", "m.phy.gz")
    assert printed.out.splitlines()[::2] == [f">{header}" for header in headers]
    assert sorted(read_tree("t.nwk").tip_names) == sorted(names)
    assert read_alignment("m.phy.gz")[0] == names


@pytest.mark.parametrize(
    "options",
    [
        {"decomposition": "centroid", "subset_size": 5, "merger": "transitivity"},
        {"decomposition": "longest", "subset_size": 5, "iterations": 2, "tree_method": "bme"},
        {"time_limit": 1e-3, "model": "HKY+G"},
        {"start_tree": True},
        {"aligner": "mafft", "subset_size": 9, "iterations": 1},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_methods_options(genes, options):
    if "aligner" in options and not shutil.which("mafft"):
        pytest.skip("needs mafft")
    if "start_tree" in options:
        options = {"start_tree": genes.tree}
    sequences = genes.sequences
    result = align(sequences, tree=True, **options)
    check_whole(result, sequences)
    assert compare_alignments(genes.rows, result).error < 0.08
    assert "model" not in options or result.model.startswith("HKY")


def test_tree_infer_aligns_what_is_not_aligned(genes, command):
    source = fasta(Path("in"), genes.sequences)
    words = ("--model", "JC", "--alignment-out", "aligned.fa", "--report", "tree.html")
    printed = command("tree", "infer", source, *words)
    assert Path("aligned.fa").read_text() == command("align", source).out
    assert printed.out == command("tree", "infer", "aligned.fa", "--model", "JC").out
    assert difference(genes.tree, budwood.tree.infer(genes.sequences, method="nj").tree).missed < 4
    assert Path("tree.html").read_text().lower().startswith("<!doctype html>")


def test_the_report_and_the_notebook_views(genes):
    result = align(genes.sequences, tree=True, report="page.html")
    assert Path("page.html").read_text().lower().startswith("<!doctype html>")
    assert result.to_skbio().shape == (len(genes.rows), result.width)
    assert list(result.to_pandas()["id"]) == result.names
    assert "<svg" in result._repr_html_()

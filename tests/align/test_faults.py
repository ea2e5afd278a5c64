"""Input that is odd or bad."""

from pathlib import Path

import pytest
from world import bases, fasta, fastq_text

from budwood import align


def test_duplicate_names(command):
    source = fasta(Path("in"), [("s1", "ACGT"), ("s2", "ACG"), ("s1 again", "ACGA")])
    for words in (["align"], ["tree", "infer"]):
        message = command(*words, source, "-o", "out", status=2).err
        assert "in: lines 1 and 5 are both named 's1'" in message


def test_rare_amino_acids():
    sequences = {"a": "MKJLUBZOXV*", "b": "MKILCDEKAV", "c": "mkllcnqkv"}
    assert {name: row.replace("-", "") for name, row in align(sequences)} == sequences


def test_mixed_alphabets(genes, proteins, command):
    gene, protein = next(iter(genes.sequences.values())), "MEEFLPQ"
    for sequences in (genes.sequences | {"odd": protein}, proteins.sequences | {"odd": gene}):
        message = command("align", fasta(Path("in"), sequences), "-o", "out", status=2).err
        assert all(word in message for word in ("in: ", "'odd'", "protein", "nucleotide"))
    for odd, rows in ((protein, genes.rows), (gene, proteins.rows)):
        files = fasta(Path("in"), {"odd": odd}), "--add-to", fasta(Path("old"), rows)
        message = command("align", *files, status=2).err
        assert all(word in message for word in ("in: ", "'odd'", "protein", "nucleotide"))


def test_rna_aligns_like_its_dna_twin(genes):
    name, text = next(iter(genes.sequences.items()))
    rows = align(genes.sequences | {"rna": "." * 900 + text.replace("T", "U")}).alignment
    assert rows["rna"] == rows[name].replace("T", "U")


def test_gaps_are_removed_and_widths_checked(genes, command):
    assert align({"a": "..AC--GT..", "b": "ACGT"}).alignment == {"a": "ACGT", "b": "ACGT"}
    assert align(genes.rows).alignment == align(genes.sequences).alignment
    files = fasta(Path("in"), {"c": "ACGT"}), fasta(Path("old"), {"a": "AC-GT", "b": "ACGT"})
    message = command("align", files[0], "--add-to", files[1], status=2).err
    assert "old: the rows are not aligned: 'b' has 4 columns, but 'a' has 5" in message


def test_one_very_long_sequence_changes_no_other(genes, rng):
    name, text = next(iter(genes.sequences.items()))
    result = align(genes.sequences | {"genome": bases(100_000, rng) + text + bases(50_000, rng)})
    masked = result.masked
    assert masked.pop("genome") == masked[name]
    assert masked == align(genes.sequences).masked
    assert len(result.alignment["genome"].replace("-", "")) == 150_000 + len(text)


@pytest.mark.parametrize(("count", "same"), [(1, False), (2, False), (3, False), (6, True)])
def test_few_or_identical(genes, count, same):
    texts = list(genes.sequences.values())
    sequences = {f"s{at}": texts[0 if same else at] for at in range(count)}
    result = align(sequences, tree=True)
    assert result.names == sorted(result.tree.tip_names) == list(sequences)
    assert not same or result.alignment == sequences


def test_empty_records_are_kept_and_named(genes, command):
    source = fasta(Path("in"), {"none": "", "gaps": "----", "unknown": "NNNN"} | genes.sequences)
    printed = command("align", source, "--tree-out", "tree", "-q")
    assert "'gaps', 'none', 'unknown'" in printed.err
    assert [row.strip("-") for row in printed.out.split()[1:6:2]] == ["", "", "NNNN"]
    assert all(name in Path("tree").read_text() for name in ("none", "gaps", "unknown"))


@pytest.mark.parametrize("length", [100, 300])
def test_unrelated_sequences_are_kept_and_named(genes, rng, command, length):
    sequences = genes.sequences | {"junk": bases(length, rng)}
    printed = command("align", fasta(Path("in"), sequences), "-q")
    assert printed.err.count("'junk'") == 1 and ">junk" in printed.out
    result = align(sequences, drop_outliers=True)
    assert result.dropped == ["junk"]
    assert result.alignment == align(genes.sequences).alignment


def test_a_few_long_strangers_do_not_become_the_backbone(genes, rng):
    result = align(genes.sequences | {f"contig{at}": bases(2000 + at, rng) for at in range(3)})
    assert result.unrelated == ["contig0", "contig1", "contig2"]
    assert {name: result.masked[name] for name in genes.rows} == align(genes.sequences).masked


def test_files_as_they_are_saved(genes, command):
    clean = command("align", fasta(Path("in"), genes.sequences)).out
    wrapped = "".join(f">{n}\r\n{t[:70]}\r\n{t[70:]} \r\n\r\n" for n, t in genes.sequences.items())
    for content in ("\ufeff" + wrapped, fastq_text(genes.sequences), clean):
        Path("other").write_bytes(content.encode())
        assert command("align", "other").out == clean


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("", (), "it is empty"),
        ("(a,b);", (), "not sequences in FASTA"),
        (">a\n>b\n", (), "every record is empty"),
        (">a\nNNN\n>b\nNN\n", (), "nothing but gaps and unknown letters"),
        (">a\nACGTACGT\n>b\nACG7ACGT\n", (), "'b' has '7' as residue 4"),
        (">#a\nACGT\n", ("--format", "stockholm"), "'#a' would be read as markup"),
        (">a\nACGT\n", ("--model", "LG"), "is for protein"),
        (">a\nACGT\n", ("--min-length", 9), "no sequence has"),
        (">a\nACGT\n", ("--min-length", 9, "--max-length", 5), "is above"),
        (">a\nACGT\n", ("--time-limit", 0), "--time-limit"),
        (">a\nACGT\n", ("--start-tree", "tree"), "tree lacks 'a'"),
        (">a\nACGT\n", ("--add-to", "in"), "both have 'a'"),
        (">a\nACGT\n", ("--add-to", "in", "--iterations", 2), "--iterations does not apply"),
        (">a\nACGT\n", ("--tree-out", "out"), "named for two outputs"),
        (">a\nACGT\n", ("--tree-out", "tree"), "use --force"),
    ],
)
def test_refusals(command, content, words, message):
    Path("in").write_text(content)
    Path("tree").write_text("(b,c,d);")
    assert message in command("align", "in", "-o", "out", *words, status=2).err


def test_mafft_must_be_installed_to_be_asked_for(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    source = fasta(Path("in"), {"a": "ACGT"})
    assert "not on PATH" in command("align", source, "--aligner", "mafft", status=2).err

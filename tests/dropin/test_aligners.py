import re
from pathlib import Path

import pytest
from world import fasta

import budwood
from budwood.dropin import pasta
from budwood.formats.tree_files import read_tree


def records(path):
    return dict(record.splitlines() for record in Path(path).read_text().split(">")[1:])


def letters(rows):
    return {name: row.replace("-", "").upper() for name, row in rows.items()}


@pytest.fixture
def genes(world):
    """Two names share their first word, as PASTA allows."""
    rows = dict(list(world.rows.items())[:12])
    names = ["Homo sapiens", "Homo erectus", *list(rows)[2:]]
    return dict(zip(names, rows.values(), strict=True))


def test_upp_adds_to_a_backbone(runs, refuses, world):
    piece = world.piece()
    queries = {"a query": piece[:100] + "ACGTACGTTT" + piece[100:], "t0": piece}
    backbone = ("-a", world.folder / "ref.fasta", "-t", world.folder / "ref.nwk")
    words = ("run_upp.py", "-s", fasta(Path("q.fa"), queries), *backbone, "-A", 10)
    assert "'t0'" in refuses(*words)
    assert "-b is not supported" in refuses(*words, "-b", "q.fa")
    assert "both -a and -t" in refuses(*words[:5])
    tips = ("-s", world.folder / "ref.fasta", "--ignore-overlap")
    assert "ref.fasta: all are named like" in refuses(*words, *tips)
    assert "ignoring -B, -M" in runs(*words, "--ignore-overlap", "-B", 5, "-M", -1)
    whole, masked = records("output_alignment.fasta"), records("output_alignment_masked.fasta")
    assert letters(whole)["a query"] == queries["a query"]
    assert {name: masked[name] for name in world.rows} == world.rows
    spans = re.findall(r"(\d+)-(\d+)", Path("output_insertion_columns.txt").read_text())
    inserted = [at for start, last in spans for at in range(int(start), int(last) + 1)]
    assert inserted == [at for at, letter in enumerate(whole["a query"]) if letter.islower()] != []


@pytest.mark.parametrize("choice", [("-M", -1), ("-M", 490, "-T", 0.2), ("-R", "300 900"), ()])
def test_upp_makes_a_backbone_of_the_full_lengths(runs, genes, world, choice):
    given = letters(genes) | {"piece": world.piece(length=120)}
    runs("run_upp.py", "-s", fasta(Path("in.fa"), given), "-o", "x", "-d", "out", *choice)
    assert letters(records("out/x_alignment.fasta")) == given
    backbone, masked = records("out/x_pasta.fasta"), records("out/x_alignment_masked.fasta")
    assert backbone == {name: masked[name] for name in genes}
    assert sorted(read_tree("out/x_pasta.fasttree").tip_names) == sorted(genes)


def test_pasta_writes_its_files_and_never_over_them(runs, genes):
    path = fasta(Path("in/my genes.fasta"), letters(genes))
    assert "ignoring --aligner" in runs("run_pasta.py", "-i", path, "-d", "DNA", "--aligner=mafft")
    rows = records("in/pastajob.marker001.mygenes.aln")
    assert letters(rows) == letters(genes)
    numbered = ({f"s{at}": each[name] for at, name in enumerate(genes)} for each in (genes, rows))
    assert budwood.compare_alignments(*numbered).error < 0.05
    assert sorted(read_tree("in/pastajob.tre").tip_names) == sorted(genes)
    assert float(Path("in/pastajob.score.txt").read_text()) < 0
    told = re.search("Writing resulting tree to (.*)", Path("in/pastajob.out.txt").read_text())
    assert Path(told[1]).samefile("in/pastajob.tre")
    runs("run_pasta.py", "-i", path, "-t", "in/pastajob.tre", "--iter-limit", 1)
    assert Path("in/pastajob1.tre").exists()


def test_pasta_reads_its_configuration(runs, refuses, genes):
    fasta(Path("in.fa"), {name: f"{row}??" for name, row in letters(genes).items()})
    settings = (
        "[commandline]\ninput = in.fa\njob = mine\nmultilocus = False\nmissing = Absent\n"
        "[sate]\nbuild_mst = False\niter_limit = -1\nmax_subproblem_frac = 0.5\n"
        "break_strategy = centroid\noutput_directory = out\n[mafft]\npath = /nowhere\n"
    )
    Path("c.txt").write_text(settings)
    runs("run_pasta.py", "c.txt", "--alignment-suffix", "fa")
    assert letters(records("out/mine.fa")) == letters(genes)
    assert "--aligner prank is not supported" in refuses(
        "run_pasta.py", "c.txt", "--aligner", "prank"
    )
    Path("c.txt").write_text(settings.replace("multilocus = False", "raxml_search_after = True"))
    assert "--raxml-search-after is not supported" in refuses("run_pasta.py", "c.txt")


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_sequences_are_enough(runs, genes, count):
    given = dict(list(letters(genes).items())[:count])
    runs("run_pasta.py", "-i", fasta(Path("in.fa"), given))
    runs("run_upp.py", "-s", "in.fa")
    for alignment in ("pastajob.marker001.in.fa.aln", "output_alignment.fasta"):
        assert letters(records(alignment)) == given


@pytest.mark.parametrize(
    ("flag", "rounds"),
    [
        ("--iter-limit=0", 0),
        ("--time-limit=0", 0),
        ("--iter-limit=2", 2),
        ("--iter-limit=-1", None),
    ],
)
def test_pastas_limit_of_0_is_a_limit(refuses, genes, monkeypatch, flag, rounds):
    def telling(*_, iterations, **__):
        raise budwood.InputError(f"{iterations} rounds")

    monkeypatch.setattr(pasta, "align", telling)
    assert f" {rounds} rounds" in refuses("run_pasta.py", "-i", fasta(Path("in.fa"), genes), flag)

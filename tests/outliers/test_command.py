import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
from support import evolve, random_tree, text
from world import budwood as command
from world import fasta

import budwood
from budwood.core.alphabet import PROTEIN
from budwood.core.errors import InputError
from budwood.formats.tree_files import read_tree

STAR = "(" + "".join(f"t{at}:0.1," for at in range(30)) + "long:5,out:2);\n"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """Work in a folder with a.fasta: twelve aligned proteins and `odd`."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    tree = random_tree(12, rng)
    aligned = evolve(tree, 120, rng, 20, deletions=0.05)
    made = {name: text(row, PROTEIN) for name, row in zip(tree.tip_names, aligned, strict=True)}
    made["odd"] = text(rng.integers(20, size=120), PROTEIN)
    fasta(Path("a.fasta"), made)
    Path("star.nwk").write_text(STAR)
    return made


@pytest.fixture
def run(capsys):
    def table(*words):
        status, printed = command("outliers", *words), capsys.readouterr()
        assert status == 0, printed.err
        return list(csv.DictReader(printed.out.splitlines(), delimiter="\t"))

    return table


def flagged(table):
    return [row["id"] for row in table if row["outlier"] == "true"]


def test_table_has_a_row_for_each_sequence_in_order(run, rows):
    table = run("a.fasta")
    assert list(table[0])[:4] == ["id", "outlier", "score", "reason"]
    assert [row["id"] for row in table] == list(rows)
    assert [row["outlier"] for row in table] == ["false"] * 12 + ["true"]
    assert float(table[-1]["score"]) < float(table[-1]["threshold"]) < float(table[0]["score"])
    assert table[-1]["reason"] == "no homology with the majority"


def test_gaps_case_and_line_ends_make_no_difference(run, rows):
    untidy = "".join(f">{name}\r\n{row.replace('-', '').lower()}\r\n" for name, row in rows.items())
    Path("b.fasta").write_bytes(b"\xef\xbb\xbf" + untidy.encode())
    assert [row["score"] for row in run("b.fasta")] == [row["score"] for row in run("a.fasta")]


def test_rare_amino_acids_are_accepted_and_kept(run, rows):
    rows["t0"] = "MKJLUBZOXV" + rows["t0"][10:]
    assert flagged(run(fasta(Path("b.fasta"), rows), "--cleaned", "clean.fasta")) == ["odd"]
    assert "MKJLUBZOXV" in Path("clean.fasta").read_text()


def test_cleaned_file_keeps_descriptions_case_and_gaps(run, rows):
    records = [f">{name} from 'here'\n{row.lower()}\n" for name, row in rows.items()]
    Path("b.fasta").write_text("".join(records))
    run("b.fasta", "--cleaned", "clean.fasta.gz")
    assert gzip.decompress(Path("clean.fasta.gz").read_bytes()).decode() == "".join(records[:-1])


@pytest.mark.parametrize("name", ["clean.sto", "clean.phy", "clean.clw"])
def test_cleaned_alignment_goes_by_its_extension(run, rows, name):
    run("a.fasta", "--cleaned", name)
    assert not Path(name).read_text().startswith(">")
    assert [row["id"] for row in run(name)] == list(rows)[:-1]


def test_many_files_are_judged_apart(run, rows, capsys):
    Path("few").mkdir()
    fasta(Path("few/a.fasta"), dict(list(rows.items())[-3:]))
    table = run("a.fasta", "few/a.fasta", "--cleaned", "clean", "--threads", 2)
    assert table[:13] == run("a.fasta")
    assert {(row["outlier"], row["reason"][:19]) for row in table[13:]} == {
        ("false", "not judged: too few")
    }
    assert sorted(path.read_text().count(">") for path in Path("clean").iterdir()) == [3, 12]
    assert command("outliers", "few/a.fasta", "--quiet") == 0
    assert "warning: few/a.fasta: not judged: too few" in capsys.readouterr().err


def test_a_folder_gives_a_folder_however_few_its_files(run):
    Path("genes").mkdir()
    Path("genes/a.fasta").write_text(Path("a.fasta").read_text())
    Path("genes/.hidden").write_text("no sequences")
    assert flagged(run("genes", "--cleaned", "one")) == ["odd"]
    run("a.fasta", "--cleaned", "two/")
    assert [Path(it, "a.fasta").read_text().count(">") for it in ("one", "two")] == [12, 12]
    assert command("outliers", "genes", "--cleaned", "genes", "--force") == 2


def test_each_family_of_a_stockholm_file_is_judged_apart(run, rows):
    lines = [f"{name} {row}\n" for name, row in rows.items()]
    head = "# STOCKHOLM 1.0\n#=GF AC PF0000{}.7\n#=GF RA Sj\xf6lander\n"
    both = "".join([head.format(1), *lines, "//\n", head.format(2), *lines[:-1], "//\n"])
    Path("seed.sto").write_bytes(both.encode("latin-1"))
    table = run("seed.sto", "--cleaned", "clean")
    assert [row["file"] for row in table] == ["seed.sto#PF00001"] * 13 + ["seed.sto#PF00002"] * 12
    assert flagged(table) == ["odd"]
    built = budwood.family.build("clean").families
    assert [(it.family, it.sequences) for it in built] == [("PF00001", 12), ("PF00002", 12)]


def test_only_the_long_branch_is_flagged(run):
    table = run("star.nwk", "--outgroup", "out", "--cleaned", "clean.nwk")
    assert flagged(table) == ["long"]
    assert (table[-2]["score"], table[-2]["threshold"]) == ("5", "0.4")
    assert (table[-1]["score"], table[-1]["reason"]) == ("2", "outgroup")
    assert len(read_tree("clean.nwk").tips) == 31
    assert flagged(run("star.nwk")) == ["long", "out"]


def test_a_file_of_trees_need_not_have_the_outgroup_in_each(run):
    Path("genes.nwk").write_text(STAR + STAR.replace("out:", "in:"))
    table = run("genes.nwk", "--outgroup", "out")
    assert flagged(table) == ["long", "long", "in"]
    assert table[-1]["file"] == "genes.nwk#2"


def test_sequences_can_be_judged_by_their_tree(run, rows):
    tips = ",".join(f"{name}:{4 if name == 't3' else 0.1}" for name in sorted(rows))
    Path("a.nwk").write_text(f"({tips});")
    assert flagged(run("a.fasta", "--tree", "a.nwk", "--cleaned", "clean.fasta")) == ["t3"]
    assert ">t3\n" not in Path("clean.fasta").read_text()


def test_outgroup_and_threshold_apply_to_sequences(run):
    assert flagged(run("a.fasta", "--outgroup", "odd")) == []
    assert flagged(run("a.fasta", "--threshold", -50)) == []
    assert "no majority" in run("a.fasta", "--threshold", 1e6)[0]["reason"]


def test_records_in_memory(rows):
    result = budwood.outliers(rows)
    assert (result.outliers, result.undecided) == (["odd"], {})
    assert budwood.outliers(iter(rows.items())).tsv == result.tsv
    assert budwood.outliers(STAR, outgroup="out").outliers == ["long"]
    assert result.to_pandas().outlier.sum() == 1 and "odd" in result._repr_html_()


def test_report_is_written_beside_the_table(run):
    run("a.fasta", "-o", "out.tsv", "--report", "out.html")
    assert Path("out.html").read_text().lower().startswith("<!doctype html")
    assert "odd\ttrue" in Path("out.tsv").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.fasta missing.fasta", "missing.fasta"),
        ("a.fasta ./a.fasta", "given twice"),
        ("a.fasta star.nwk", "takes sequences alone"),
        ("a.fasta --method branches", "with --tree"),
        ("a.fasta --tree star.nwk", "the names differ"),
        ("a.fasta --trials 2", "goes with --method ensemble or hmm"),
        ("a.fasta --method hmm --sample-share 2", "between 0 and 1"),
        ("a.fasta --seed -1", "--seed"),
        ("a.fasta --threshold nan", "finite"),
        ("a.fasta --cleaned a.fasta --force", "is an input"),
        ("a.fasta --cleaned star.nwk", "exists"),
        ("a.fasta --cleaned clean.fastq", "no qualities"),
        ("a.fasta --alphabet nucleotide", "protein where nucleotide"),
        ("star.nwk --outgroup outt", "the nearest are 'out'"),
        ("bare.nwk", "needs branch lengths"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(capsys, words, message):
    Path("bare.nwk").write_text("(a,b,c,d,e,f);")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert command("outliers", *words.split(), "-o", "out.tsv", "--quiet") == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_too_little_memory_is_refused_with_an_estimate(capsys):
    assert command("outliers", "a.fasta", "--memory", "100M") == 2
    assert "a.fasta would take about" in capsys.readouterr().err


def test_the_size_that_a_refusal_names_holds_the_later_files_too(rows, tmp_path, monkeypatch):
    paths = [fasta(tmp_path / f"copy{number}.fasta", rows) for number in range(4)]
    monkeypatch.setattr("budwood.jobs.outliers.job._BYTES_A_NAME", 10**6)
    with pytest.raises(InputError, match=r"as far as .*copy0") as refusal:
        budwood.outliers(paths, memory="202M")
    assert len(budwood.outliers(paths, memory=str(refusal.value).split()[-1]).outliers) == 4


def test_gaps_take_no_room_in_judging(rows):
    gapped = {name: row.ljust(50_000, "-") for name, row in rows.items()}
    assert budwood.outliers(gapped, memory="220M").outliers == ["odd"]

import re
from collections import Counter

import numpy as np
import pytest
from world import bases, budwood, contents, fasta, fastq_text, strict_json, table, turn

from budwood.core.taxonomy import RANKS
from budwood.jobs.placing import outcomes


@pytest.fixture
def profile(world, out):
    def run(*words, into=out):
        return budwood("profile", *words, "-r", world.folder, "-o", into)

    return run


@pytest.fixture
def three(world, tmp_path):
    return [fasta(tmp_path / f"s{seed}.fa", world.reads(30, seed)) for seed in range(3)]


@pytest.fixture
def interrupted(profile, three, out, monkeypatch):
    """Press Ctrl-C once the second of three samples is done."""

    def announce(sample, *_, **__):
        if sample == "s1":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("budwood.jobs.placing.run.announce", announce)
        assert profile(*three) == 1
    assert [path.name for path in out.iterdir()] == [".budwood-unfinished"]


def without(row, *columns):
    return {column: cell for column, cell in row.items() if column not in columns}


def test_abundances_are_shares_of_marker_reads(world, profile, out, tmp_path):
    mix = {"t3": 60, "t30": 30, "t41": 10}
    reads = {f"{t}.{i}": world.piece(t, i, 350) for t, count in mix.items() for i in range(count)}
    reads["junk"] = bases(200, np.random.default_rng(0))
    assert profile(fasta(tmp_path / "gut.fasta", reads), fasta(tmp_path / "blank.fa", {})) == 0
    rows = table(out / "profile.tsv")
    assert list(rows[0]) == ["sample", "rank", "taxon", "taxid", "lineage", "reads", "abundance"]
    for rank in RANKS:
        own = [row for row in rows if row["rank"] == rank]
        assert sum(int(row["reads"]) for row in own) == 100 and own[-1]["taxon"] == "unclassified"
        assert sum(float(row["abundance"]) for row in own) == pytest.approx(1)
    truth = Counter()
    for tip, count in mix.items():
        truth[world.lineages[tip].split("; g__")[0]] += count
    found = {row["lineage"]: int(row["reads"]) for row in rows if row["rank"] == "family"}
    assert found == {**truth, "Unassigned": 0}
    for name in ("report.html", "profile.cami", "run.json"):
        assert re.search("not (shares )?of cells", (out / name).read_text())
    assert strict_json(out / "profile.biom")["shape"][1] == 2
    kraken = (out / "samples/gut/kraken.kreport").read_text().splitlines()
    assert [line.split("\t")[1] for line in kraken[:2]] == ["1", "100"]


def test_pairs_count_once_and_both_mates_inform(world, profile, out, tmp_path, capsys):
    whole = world.piece("t7", 50, 300)
    first = {"overlap": whole[:180], "apart": whole[:100], "half": "N" * 100}
    second = {"overlap": turn(whole)[:180], "apart": turn(whole)[:100], "half": turn(whole)[:100]}
    (tmp_path / "p_S1_L001_R1_001.fastq").write_text(fastq_text(first))
    (tmp_path / "p_S1_L001_R2_001.fastq").write_text(fastq_text(second))
    woven = [(f"{n}/{i}", side[n]) for n in first for i, side in enumerate((first, second), 1)]
    (tmp_path / "woven.fastq").write_text(fastq_text(woven))
    fasta(tmp_path / "single.fa", {"overlap": whole, "apart": whole[:100]})
    assert profile(tmp_path) == 0
    assert re.search(r"R1_001.fastq paired with \S+R2_001.fastq", capsys.readouterr().err)
    pairs, single = (table(out / "samples" / name / "reads.tsv") for name in ("p", "single"))
    assert [row["status"] for row in pairs] == ["placed"] * 3 and pairs[0] == single[0]
    assert table(out / "samples/woven/reads.tsv") == pairs
    both, one = (
        strict_json(out / "samples" / name / "placements.jplace")["placements"][1]["p"][0]
        for name in ("p", "single")
    )
    assert both != one
    counts = strict_json(out / "run.json")["samples"]["p"]
    assert (counts["input"], counts["pairs"], counts["merged"]) == (3, 3, 1)


def test_primers_are_cut_unless_kept(world, profile, out, tmp_path):
    insert = world.piece()
    amplicon = "TTAG" + "GTGTCAGCCGCCGCGGTAA" + insert + turn("GGACTACAAGGGTATCTAAT")
    reads = fasta(tmp_path / "s.fa", {"bare": insert, "primed": amplicon})
    for options, trimmed in (([], 1), (["--keep-primers", "--force"], 0)):
        assert profile(reads, *options) == 0
        bare, primed = table(out / "samples/s/reads.tsv")
        assert strict_json(out / "run.json")["sequences"]["primers_trimmed"] == trimmed
        assert not trimmed or without(bare, "id") == without(primed, "id")


def test_identical_reads_are_examined_once_across_samples(world, profile, tmp_path, monkeypatch):
    examine, seen = outcomes.Examiner.__call__, []

    def counting(self, molecules):
        seen.extend(molecules.keys().texts())
        return examine(self, molecules)

    monkeypatch.setattr(outcomes.Examiner, "__call__", counting)
    reads = {f"r{i}": world.piece(f"t{i % 7}") for i in range(2500)}
    assert profile(*(fasta(tmp_path / f"{name}.fa", reads) for name in "ab"), "--threads", 1) == 0
    assert len(seen) == 7


def test_a_sheet_names_and_joins_samples(profile, three, out, tmp_path):
    (tmp_path / "sheet.tsv").write_text("sample\tfile\tsite\nA\ts0.fa\tgut\nA\ts1.fa\tgut\n")
    assert profile(*three, "--samples", "sheet.tsv") == 0
    samples = strict_json(out / "run.json")["samples"]
    assert {name: counts["input"] for name, counts in samples.items()} == {"A": 60, "s2": 30}
    assert samples["A"]["metadata"] == {"site": "gut"}


def test_a_count_table_equals_the_reads_it_counts(world, profile, out, tmp_path):
    variants = world.reads(6)
    counts = "".join(f"{name}\t{count}\n" for count, name in enumerate(variants))
    (tmp_path / "t.tsv").write_text("id\ts\n" + counts)
    reads = [pair for count, pair in enumerate(variants.items()) for _ in range(count)]
    assert profile(fasta(tmp_path / "v.fa", variants), "--table", "t.tsv") == 0
    assert profile(fasta(tmp_path / "s.fa", reads), into="raw") == 0
    assert table(out / "profile.tsv") == table(tmp_path / "raw/profile.tsv")
    assert [row["count"] for row in table(out / "samples/s/reads.tsv")] == list("12345")


def test_sample_names_stay_text(world, profile, out, tmp_path):
    names = ["../up", '<b>&"x"</b>', "a", "A", "007"]
    (tmp_path / "t.csv").write_text("\t".join(["id", *names]) + "\nv" + "\t1" * 5 + "\n")
    assert profile(fasta(tmp_path / "v.fa", {"v": world.piece()}), "--table", "t.csv") == 0
    assert list(dict.fromkeys(row["sample"] for row in table(out / "profile.tsv"))) == names
    assert len({path.name.lower() for path in (out / "samples").iterdir()}) == 5
    page = (out / "report.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page


def test_report_is_remade(world, profile, three, out, place):
    assert profile(*three) == 0
    page = (out / "report.html").read_text()
    (out / "report.html").write_text("stale")
    assert budwood("report", out) == 0 and (out / "report.html").read_text() == page
    place({"q": world.piece("t4")})
    assert {path.name for path in out.glob("[!.]*")} == {
        "placements.jplace",
        "reads.tsv",
        "run.json",
        "sequences.tsv",
        "tips.tsv.gz",
    }
    assert budwood("report", out) == 0
    phylum = world.lineages["t4"].split("; ")[1][3:]
    assert f"{phylum}: 100.0%" in (out / "report.html").read_text()
    (out / "run.json").write_text("[]")
    assert budwood("report", out) == budwood("report", "nowhere") == 2


@pytest.mark.usefixtures("interrupted")
@pytest.mark.parametrize(("change", "done"), [(None, 2), ("input", 1), ("option", 0)])
def test_resume(world, profile, three, out, tmp_path, capsys, change, done):
    options = ["--confidence", 0.99] * (change == "option")
    if change == "input":
        fasta(three[0], world.reads(30, seed=9))
    assert profile(*three, *options) == 0
    assert re.findall(r"Resuming: (\d)", capsys.readouterr().err) == [str(done)] * bool(done)
    assert profile(*three, *options, "--threads", 1, into="fresh") == 0
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_profile_needs_reads_and_lineages(world, refused, three):
    assert "at least one file" in refused("profile", "-r", world.folder)
    assert "--taxonomy" in refused("profile", *three, *world.parts(taxonomy=None))


def test_demo(tmp_path, capsys):
    assert budwood("demo") == budwood("demo") == 0
    printed = capsys.readouterr().out
    shares = np.array(re.findall(r"([\d.]+)% +([\d.]+)%", printed), float)
    assert "simulated" in printed and len(shares) >= 20
    assert np.abs(shares[:, 0] - shares[:, 1]).sum() / 2 < 10  # Two runs, in percent.
    assert len(set(re.search(r"(\d+) simulated, (\d+) rejected", printed).groups())) == 1
    assert "simulated" in (tmp_path / "budwood-demo/report.html").read_text()


def test_eukaryotic_rrna_is_not_taken_for_16s(shared, out):
    assert budwood("place", shared / "alignment/crw/ssu-eukarya.ref.fasta.gz", "-o", out) == 0
    assert {row["status"] for row in table(out / "reads.tsv")} == {"off_target"}

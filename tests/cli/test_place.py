import gzip
import os
import subprocess
import sys

import numpy as np
import pytest
from world import budwood, contents, fasta, fastq_text, strict_json, table, turn

from budwood import __version__


def python(*words, **options):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def aligned_queries(world):
    return {f"q{tip}": "-" * 100 + world.rows[tip][100:350] + "-" * 150 for tip in ("t1", "t9")}


def test_reads_land_by_their_source(world, place):
    rows = place(world.reads(200))
    sources = [row["id"].split("_")[0] for row in rows]
    pairs = list(zip(rows, sources, strict=True))
    assert np.mean([row["nearest_tip"] == tip for row, tip in pairs]) > 0.9
    assert np.mean([world.lineages[tip].startswith(row["lineage"]) for row, tip in pairs]) > 0.95


@pytest.mark.parametrize(
    "options",
    [
        ["--labels", "tipp", "--alignment-support", 0.8, "--placement-support", 0.5],
        ["--alignment-subset-size", 5, "--placement-subset-size", 20],
        ["--confidence", 0.3, "--seed", 4],
    ],
)
def test_method_options(world, place, out, options):
    (row,) = place({"q": world.piece("t4")}, *world.parts(), *options)
    assert row["nearest_tip"] == "t4" and world.lineages["t4"].startswith(row["lineage"])
    recorded = strict_json(out / "run.json")["options"]
    for option, value in zip(options[::2], options[1::2], strict=True):
        assert recorded[option[2:].replace("-", "_")] == value


def test_without_model_or_taxonomy(world, place):
    (row,) = place({"q": world.piece("t4")}, *world.parts(model=None, taxonomy=None))
    assert (row["status"], row["lineage"], row["nearest_tip"]) == ("placed", "Unassigned", "t4")


def test_combined_alignments(world, place, tmp_path):
    queries = aligned_queries(world)
    expected = place(queries, *world.parts(), "--aligned")
    assert [row["nearest_tip"] for row in expected] == ["t1", "t9"]
    combined = fasta(tmp_path / "all.fa", world.rows | queries)
    wider = {name: row[:200] + "--" + row[200:] for name, row in world.rows.items()}
    wider |= {name: row[:200] + "ac" + row[200:] for name, row in queries.items()}
    assert place(combined, *world.parts(), "--aligned") == expected
    assert place(combined, *world.parts(alignment=combined), "--aligned") == expected
    assert place(queries, *world.parts(alignment=combined), "--aligned") == expected
    assert place(wider, *world.parts(), "--aligned") == expected


def test_a_combined_alignment_must_hold_the_reference(world, refused, tmp_path):
    rows = world.rows | aligned_queries(world) | {"t0": world.rows["t1"]}
    combined = fasta(tmp_path / "all.fa", rows)
    assert "not aligned as in" in refused("place", combined, *world.parts(), "--aligned")
    other = fasta(tmp_path / "q.fa", {"q": world.rows["t0"]})
    assert "'qt1'" in refused("place", other, *world.parts(alignment=combined), "--aligned")


def test_extended_alignment_holds_every_residue(world, place, out):
    plain = world.piece("t2")
    inserted = plain[:100] + "GATTACAGAT" + plain[100:]
    place({"plus": inserted, "minus": turn(plain), "junk": "NNNN"}, "--extended-alignment")
    words = (out / "alignment.fasta").read_text().replace(">", "").split()
    rows = dict(zip(words[::2], words[1::2], strict=True))
    assert list(rows) == [*world.rows, "plus", "minus"] and len(set(map(len, rows.values()))) == 1
    letters = {name: row.upper().replace("-", "").replace(".", "") for name, row in rows.items()}
    assert (letters["plus"], letters["minus"]) == (inserted, plain)
    assert sum(a == b != "-" for a, b in zip(rows["minus"], rows["t2"], strict=True)) >= 195


def test_output_ignores_threads_chunks_and_memo(world, place, out, monkeypatch):
    reads = world.reads(1200)
    place(reads, "--threads", 1, "--graft", "--extended-alignment")
    expected = contents(out)
    monkeypatch.setattr("budwood.jobs.placing.chunks.CHUNK", 37)
    monkeypatch.setattr("budwood.jobs.placing.footprint.MEMO_BYTES", 100_000)
    place(reads, "--threads", 3, "--graft", "--extended-alignment")
    assert contents(out) == expected


def test_compressed_output(world, place, out):
    place(world.reads(5))
    plain = contents(out)
    assert budwood("place", "queries.fasta", "-r", world.folder, "-o", "z", "--compress") == 0
    for name in ("reads.tsv", "placements.jplace"):
        assert gzip.decompress(contents(out.with_name("z"))[name + ".gz"]) == plain[name]
    assert budwood("report", "z") == 0


def test_a_finished_result_needs_force_and_survives_bad_input(world, place, out, tmp_path):
    place(world.reads(5))
    before = contents(out)
    (tmp_path / "bad.fq").write_text(fastq_text(world.reads(2500))[:-30])
    assert budwood("place", "queries.fasta", "-r", world.folder, "-o", out) == 2
    assert budwood("profile", "bad.fq", "-r", world.folder, "-o", out, "--force") == 2
    assert contents(out) == before


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--threads", "0"], "--threads"),
        (["--threads", "1.6"], "whole number"),
        (["--confidence", "80"], "between 0 and 1"),
        (["--confidence", "nan"], "between 0 and 1"),
        (["--placement-support", "0.5"], "--labels tipp"),
        (["--alignment-subset-size", "0"], "--alignment-subset-size"),
        (["--labels", "best"], "tipp"),
        (["--seed", "-1"], "--seed"),
        (["--tree", "t.nwk"], "both --alignment and --tree"),
        (["-r", ".", "--model", "GTR"], "not both"),
        (["-r", "."], "not a budwood reference"),
        (["-r", "nowhere"], "no such"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_wrong_usage(refused, options, complaint):
    assert complaint in refused("place", "q.fa", *options)


def test_missing_queries(world, refused):
    assert "absent.fa" in refused("place", "absent.fa", "-r", world.folder)


def test_version_and_help_need_no_numpy():
    script = "import sys; from budwood.cli.main import main; main(['place', '--help']); "
    script += "main(['--version']); sys.exit('numpy' in sys.modules)"
    done = python("-c", script)
    assert done.returncode == 0 and "--aligned" in done.stdout
    assert done.stdout.endswith(f"budwood {__version__}\n")


def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "budwood", "--version"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_standard_input(world, out):
    reads = world.reads(1500)
    command = ("-m", "budwood", "place", "-", "-r", world.folder, "-o", out, "-q")
    done = python(*command, input=fastq_text(reads))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [row["id"] for row in table(out / "reads.tsv")] == list(reads)

"""Checkpoints, memory and clusters, none of which may change a byte."""

import gc
import logging
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from clusters import local_cluster
from distributed import Client
from interrupts import in_pieces, interrupt, saving
from world import fasta, turn

from budwood import align, tree
from budwood.core.checkpoints import Checkpoints
from budwood.core.cluster import Cluster
from budwood.core.errors import InputError
from budwood.msa import fragments, refine
from budwood.msa.scoring import Scoring

OPTIONS = {"subset_size": 8, "backbone_size": 24, "tree": True}


@pytest.fixture(scope="module")
def mixed():
    """Saturated genes, which go through every kind of round, and more pieces than a tree takes."""
    made = tree.simulate(tips=26, length=150, branch_length=0.3, indel_rate=0.002, seed=2)
    pieces = {
        f"{name}-{start}": turn(row[start : start + 70]) if start == 40 else row[start : start + 70]
        for name, row in made.sequences.items()
        for start in (0, 20, 40, 70)
    }
    return made.sequences | pieces


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr(fragments, "_SMALLEST_BATCH", 2000)
    monkeypatch.setattr(refine, "REGION_SIZE", 8)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def outcome(result):
    return result.alignment, result.newick, result.table, result.rounds


def test_a_run_in_pieces_repeats_no_step_and_gives_the_same_bytes(mixed):
    def run():
        align(mixed, "out", tree_out="tree", table_out="table", force=True, **OPTIONS)

    with saving() as steps:
        run()
    expected = files()
    for kind in ("level0-1", "pass0", "tree.search3", "round3.alignment", "added-2", "placed-0"):
        assert any(name.endswith(kind) for name in steps)
    assert in_pieces(run, 7) == steps
    assert files() == expected


def test_adding_resumes_and_ignores_the_batches(many, monkeypatch):
    given = dict(list(many.rows.items())[:10])
    new = dict(list(many.sequences.items())[10:40])
    saved = in_pieces(lambda: align(new, "out", add_to=given), 2)
    assert len(saved) == len(set(saved)) > 4
    monkeypatch.setattr(fragments, "_SMALLEST_BATCH", 100_000)
    assert Path("out").read_text() == "".join(align(new, add_to=given).lines())


@pytest.mark.parametrize("change", ["nothing", "a letter", "an option", "the model's file"])
def test_changes_are_noticed(genes, change, caplog):
    sequences, options = dict(genes.sequences), {"model": "model", "tree": True}
    Path("model").write_text("JC, noname = 1-300\n")
    interrupt(lambda: align(sequences, "out", **options), 6)
    if change == "a letter":
        sequences["t1"] = "N" + sequences["t1"][1:]
    elif change == "an option":
        options["keep_strands"] = True
    elif change == "the model's file":
        Path("model").write_text("K80{1/9}, noname = 1-300\n")
    with caplog.at_level(logging.INFO):
        result = align(sequences, "out", threads=3, memory="2G", **options)
    assert ("Going on" if change == "nothing" else "Starting afresh") in caplog.text
    assert outcome(result) == outcome(align(sequences, **options))
    assert set(files()) == {"model", "out"}


def test_damaged_checkpoints_are_computed_again(genes):
    interrupt(lambda: align(genes.sequences, "out"), 6)
    for path in sorted(Path().glob(".out*/*.checkpoint"))[::2]:
        path.write_bytes(path.read_bytes()[:-9])
    assert outcome(align(genes.sequences, "out")) == outcome(align(genes.sequences))


def test_what_a_kill_left_half_written_is_removed(genes):
    interrupt(lambda: align(genes.sequences, "out[1]", masked_out="masked"), 2)
    for name in (".123.out[1]", ".123.masked", ".1st.masked", ".123.other.masked"):
        Path(name).write_text(">")
    align(genes.sequences, "out[1]", masked_out="masked")
    assert set(files()) == {"out[1]", "masked", ".1st.masked", ".123.other.masked"}


def test_an_alignment_leaves_nothing_for_the_collector(proteins):
    """The command line seldom collects, and `family build` aligns thousands of families."""
    gc.collect()
    gc.disable()
    try:
        align(proteins.sequences)
        assert not [each for each in gc.get_objects() if type(each) is Scoring]
    finally:
        gc.enable()


def test_a_quick_run_keeps_nothing(genes, monkeypatch):
    monkeypatch.setattr("budwood.jobs.resuming.QUICK_SECONDS", 1e9)
    monkeypatch.delattr(Checkpoints, "save")
    align(genes.sequences, "out")
    assert set(files()) == {"out"}


def test_a_killed_process_is_resumed(many, command):
    fasta(Path("in"), many.sequences)
    script = (
        "import os, budwood, budwood.jobs.resuming as resuming, budwood.msa.pasta as pasta\n"
        "resuming.QUICK_SECONDS, pasta.tree_from_rows = 0, lambda *_: os.kill(os.getpid(), 9)\n"
        "budwood.align('in', 'out', backbone_size=20)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert "Going on" in command("align", "in", "-o", "out", "--backbone-size", "20").err
    assert Path("out").read_text() == command("align", "in", "--backbone-size", "20").out
    assert set(files()) == {"in", "out"}


def test_an_interrupt_ends_mafft_and_leaves_nothing(genes, tmp_path):
    fasta(Path("in"), genes.sequences)
    Path("scratch").mkdir()
    Path("mafft").write_text(f"#!/bin/sh\nsleep 600 &\necho $! > {tmp_path}/pid\nwait\n")
    Path("mafft").chmod(0o755)
    settings = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "scratch")}
    words = [sys.executable, "-m", "budwood", "align", "in", "--aligner", "mafft", "--threads", "2"]
    with subprocess.Popen(words, env=os.environ | settings, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    state = ["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()]
    assert subprocess.run(state, capture_output=True, check=False).stdout.strip()[:1] in b"Z"
    assert not list(Path("scratch").iterdir())


def test_memory_is_refused_with_a_size_that_then_serves(many, command):
    fasta(Path("in"), dict(list(many.sequences.items())[:30]))
    message = command("align", "in", "-o", "out", "--memory", "205M", status=2).err
    size = re.search(r"give --memory (\w+)", message)[1]
    tight = command("align", "in", "--memory", size, "--threads", "4")
    assert "Memory allows 1 of 4 threads" in tight.err
    assert tight.out == command("align", "in").out


def test_the_tree_of_close_genomes_takes_little_more_than_their_alignment():
    genomes = tree.simulate(tips=8, length=40_000, branch_length=1e-4, seed=1).sequences
    with pytest.raises(InputError) as refusal:
        align(genomes, memory="200M")
    assert align(genomes, tree=True, memory=str(refusal.value).split()[-1]).newick


def test_a_search_is_checked_once_its_columns_are_known(genes, monkeypatch):
    monkeypatch.setattr("budwood.inference.footprints.Shape.message", property(_by_the_columns))
    with pytest.raises(InputError, match=r"the tree of \d+ sequences would take about"):
        align(genes.sequences, "out", tree=True, memory="1G")
    assert not files()


def _by_the_columns(shape):
    return 10**9 if shape.patterns > shape.tips else 1000


@pytest.mark.parametrize(("start", "size"), [(b">", r"3\.5G"), (b"#NEXUS", r"6\.3G")])
def test_a_file_too_large_to_read_is_refused_unread(start, size):
    with Path("in").open("wb") as file:
        file.write(start)
        file.truncate(10**9)
    with pytest.raises(InputError, match=f"reading in would take about {size}"):
        align("in", memory="1G")


def test_an_input_is_no_further_output(genes, command):
    fasta(Path("in"), genes.sequences)
    assert "is an input" in command("align", "in", "--tree-out", "in", "--force", status=2).err


def test_a_cluster_gives_the_same_though_a_worker_is_killed(mixed, proteins, monkeypatch):
    functions, send = [], Cluster.map

    def watched(workers, function, shared, items):
        functions.append(function.__name__)
        for at, result in enumerate(send(workers, function, shared, items)):
            if functions.count("_refine_clade") == 1 and at == 0 and not killed:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)
            yield result

    monkeypatch.setattr(Cluster, "map", watched)
    pasta, killed = {"merger": "transitivity", "subset_size": 5}, []
    with local_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        assert outcome(align(mixed, scheduler=client, **OPTIONS)) == outcome(
            align(mixed, **OPTIONS)
        )
        by_address = align(proteins.sequences, scheduler=cluster.scheduler_address, **pasta)
    assert outcome(by_address) == outcome(align(proteins.sequences, **pasta))
    assert killed
    assert set(functions) == {
        *("_align_region", "_compare", "_sum_up", "_refine_clade"),
        *("_add", "_best_places", "_align_subset", "_align_pair"),
    }

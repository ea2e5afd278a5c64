import shutil
import subprocess
import sys

import pytest
from world import contents, fasta


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def test_a_later_start_reads_no_part_of_the_reference(world, place, out, cache, monkeypatch):
    place(world.reads(20))
    built = contents(out)
    monkeypatch.delattr("budwood.jobs.references.read_marker")
    place(world.reads(20))
    assert contents(out) == built and len(entries(cache)) == 1


def test_a_damaged_entry_is_rebuilt(world, place, cache):
    expected, stored = place(world.reads(20)), contents(cache)
    arrays = entries(cache)[0] / "arrays.bin"
    arrays.write_bytes(bytes(arrays.stat().st_size))
    assert place(world.reads(20)) == expected
    assert contents(cache).keys() == stored.keys() and any(arrays.read_bytes())


def test_content_and_options_decide_the_entry(world, place, cache, tmp_path):
    query, copy = {"q": world.piece()}, shutil.copytree(world.folder, tmp_path / "copy")
    place(query, *world.parts())
    assert not cache.exists()
    place(query)
    place(query, "-r", copy)
    assert len(entries(cache)) == 1
    place(query, "--alignment-subset-size", 7)
    lineages = copy / "taxonomy.tsv"
    lineages.write_text(lineages.read_text().replace("Life", "Other"))
    assert place(query, "-r", copy)[0]["lineage"].startswith("d__Other")
    assert place(query, "--taxonomy", lineages)[0]["lineage"].startswith("d__Other")
    assert len(entries(cache)) == 4


def test_an_unwritable_cache_does_not_stop_the_run(world, place, cache, capsys):
    cache.write_text("a file")
    assert place({"q": world.piece()})[0]["status"] == "placed"
    assert "BUDWOOD_CACHE" in capsys.readouterr().err


def test_two_processes_build_one_index(world, cache, tmp_path):
    queries = fasta(tmp_path / "q.fa", world.reads(20))
    command = [sys.executable, "-m", "budwood", "place", queries, "-r", world.folder, "-o"]
    runs = [subprocess.Popen([*command, name], stderr=subprocess.PIPE, text=True) for name in "ab"]
    messages = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert messages.count("Indexing") == 1 == len(entries(cache))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")

import os
import shutil
import subprocess
import sys
import tempfile
import time
from unittest import mock

import numpy as np
import pytest
from world import contents, fasta

from budwood.jobs.cache import build_once, look_up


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


def test_an_unwritable_cache_gives_way_to_a_temporary_one(world, place, cache, capsys, monkeypatch):
    cache.write_text("a file")
    monkeypatch.setattr(tempfile, "tempdir", str(cache.parent))
    assert place({"q": world.piece()})[0]["status"] == "placed"
    assert "BUDWOOD_CACHE" in capsys.readouterr().err
    monkeypatch.delattr("budwood.jobs.references.read_marker")
    assert place({"q": world.piece()})[0]["status"] == "placed"


def test_with_nowhere_to_keep_an_index_the_run_goes_on(world, place, cache, capsys, monkeypatch):
    cache.write_text("a file")
    monkeypatch.setattr(tempfile, "tempdir", str(cache))
    assert place({"q": world.piece()})[0]["status"] == "placed"
    assert "every run builds it" in capsys.readouterr().err


def test_a_read_only_cache_and_reference_are_used_untouched(world, place, cache, monkeypatch):
    expected = place(world.reads(20))
    before = contents(cache), contents(world.folder)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # The superuser may always write.
    monkeypatch.setattr(tempfile, "tempdir", str(cache.parent))
    monkeypatch.delattr("budwood.jobs.references.read_marker")
    assert place(world.reads(20)) == expected
    assert (contents(cache), contents(world.folder)) == before


def test_a_full_disk_leaves_no_entry_and_the_result_stands(world, place, cache, capsys):
    expected = place(world.reads(20))
    (entry,) = entries(cache)
    (entry / "checksum").unlink()
    with mock.patch("budwood.formats.array_store._checksum", side_effect=OSError(28, "No space")):
        assert place(world.reads(20)) == expected
    assert "No space" in capsys.readouterr().err and entries(cache) == [entry]
    assert place(world.reads(20)) == expected and (entry / "checksum").exists()


def test_old_and_excess_entries_are_cleared_out(cache, monkeypatch):
    def age(name, hours):
        os.utime(cache / name, (time.time() - 3600 * hours,) * 2)

    stale, used, older, newer, fresh, killed = (letter * 32 for letter in "abcdef")
    for key in (stale, used, older, newer):
        build_once(key, lambda: (np.zeros(1000),))
    for name in ("kernels", f"{killed}.unfinished"):
        (cache / name).mkdir()
    for name, hours in {stale: 9000, used: 9000, "kernels": 9000, older: 30, newer: 20}.items():
        age(name, hours)
    assert look_up(used)
    monkeypatch.setattr("budwood.jobs.cache._MOST_BYTES", 20_000)
    build_once(fresh, lambda: (np.zeros(1000),))
    assert {path.name for path in entries(cache)} == {used, newer, fresh, "kernels"}


@pytest.mark.parametrize("harm", ["overwrite", "cut", "layout", "time"])
def test_a_large_entry_is_summed_once_yet_damage_shows(cache, monkeypatch, harm):
    monkeypatch.setattr("budwood.jobs.cache._WORTH_REMEMBERING", 0)
    monkeypatch.setattr("budwood.jobs.cache._SETTLED", -1)
    key = "a" * 32
    build_once(key, lambda: (np.arange(1000),))
    arrays, layout = cache / key / "arrays.bin", cache / key / "layout.json"
    with mock.patch("budwood.formats.array_store._checksum", return_value="wrong"):
        assert look_up(key)[0][999] == 999
        if harm == "time":
            os.utime(next(cache.glob("*.sum")), (0, 0))
            assert look_up(key) is None
            return
    state = arrays.stat()
    while harm != "layout" and arrays.stat().st_ctime_ns == state.st_ctime_ns:  # Within one tick.
        arrays.write_bytes(bytes(state.st_size - (harm == "cut")))
        os.utime(arrays, ns=(state.st_atime_ns, state.st_mtime_ns))
    if harm == "layout":
        layout.write_text(layout.read_text().replace("1000", "999"))
    assert look_up(key) is None


def test_two_processes_build_one_index(world, cache, tmp_path):
    queries = fasta(tmp_path / "q.fa", world.reads(20))
    command = [sys.executable, "-m", "budwood", "place", queries, "-r", world.folder, "-o"]
    runs = [subprocess.Popen([*command, name], stderr=subprocess.PIPE, text=True) for name in "ab"]
    messages = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert messages.count("Indexing") == 1 == len(entries(cache))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")

"""Cores and memory: what is allowed, what is estimated, and what is refused."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from world import bases, budwood, contents, fasta

from budwood import place
from budwood.core import limits
from budwood.core.errors import InputError
from budwood.core.memory import OverBudgetError, format_size, memory_budget, threads_within

G = 1 << 30


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """A machine of 64 cores and 512 GB, with the given groups."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 512, "SC_PAGE_SIZE": G}.get)
    monkeypatch.setattr(limits.resource, "getrlimit", lambda _: (-1, -1))
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM")]:
        monkeypatch.delenv(name)

    def write(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


V1 = "4:memory:/job/step\n2:cpu,cpuacct:/job/step"
V1_QUOTA = {"cpu/job/cpu.cfs_period_us": 100_000, "cpu/job/cpu.cfs_quota_us": 400_000}


@pytest.mark.parametrize(
    ("membership", "files", "variables", "cores", "gigabytes"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, {}, 64, 512),
        ("0::/", {"cpu.max": "150000 100000", "memory.max": 2 * G}, {}, 2, 2),
        ("0::/a/b", {"a/memory.max": 3 * G, "a/b/memory.max": "max"}, {}, 64, 3),
        (V1, V1_QUOTA | {"memory/job/memory.limit_in_bytes": 8 * G}, {}, 4, 8),
        (V1, V1_QUOTA | {"cpu/job/cpu.cfs_quota_us": -1}, {}, 64, 512),
        (V1, {"memory/memory.limit_in_bytes": G}, {}, 64, 1),  # A container sees only its own.
        ("0::/", {}, {"SLURM_CPUS_PER_TASK": "6", "SLURM_MEM_PER_CPU": "2048"}, 6, 12),
        ("0::/", {}, {"SLURM_MEM_PER_NODE": "0"}, 64, 512),  # All of the node.
    ],
)
def test_limits_are_found(cgroups, monkeypatch, membership, files, variables, cores, gigabytes):
    cgroups(membership, files)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (limits.available_cores(), limits.available_memory()) == (cores, gigabytes * G)
    assert memory_budget() == int(0.8 * gigabytes * G)


def test_sizes(cgroups):
    assert [memory_budget(size) for size in ("2G", "2048mb", "2 GiB", 2 * G)] == [2 * G] * 4
    assert all(memory_budget(format_size(size)) >= size for size in (G - 1, G + 1, 77.77 * G))
    for wrong in ("8", "lots", "-1G", "1K", 0, 1.5):
        with pytest.raises(InputError, match="such as 8G"):
            memory_budget(wrong)
    assert [threads_within(G, G / 2, G / 8, asked, "") for asked in (2, 64)] == [2, 4]
    with pytest.raises(OverBudgetError, match=r"work would take about 1.5G .* --memory 1.5G"):
        threads_within(G, G, G / 2, 1, "work")


PEAK = """
import sys
from budwood.cli.main import main
status = main(sys.argv[1:])
own = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
sys.exit(status or print(int(own) >> 10))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("command", ["place", "profile"])
def test_the_size_that_a_refusal_names_is_enough_and_is_kept(world, capsys, command):
    rng, reads = np.random.default_rng(0), world.reads(12_000)
    tails = ("".join(tail) for tail in rng.choice(list("ACGT"), (len(reads), 8)))
    queries = fasta(Path("q.fa"), {name: read + next(tails) for name, read in reads.items()})
    words = [command, queries, "-r", world.folder, "--threads", 64, "-q", "-o"]
    assert budwood(*words, "free") == 0
    assert budwood(*words, "out", "--memory", "100M") == 2 and not Path("out").exists()
    [needed] = re.findall(r"give --memory (\d+)M", capsys.readouterr().err)
    run = [sys.executable, "-c", PEAK, *map(str, words), "out", "--memory", f"{needed}M"]
    peak = int(subprocess.run(run, capture_output=True, check=True).stdout)
    assert int(needed) / 2.5 < peak <= int(needed)
    assert contents(Path("out")) == contents(Path("free"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_threads_do_not_use_up_a_limited_address_space():
    script = """
import resource, threading
from budwood.jobs.options import own_threads
def reserved():
    return int(open("/proc/self/status").read().partition("VmSize:")[2].split()[0]) >> 10
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
threading.stack_size(1 << 20)
with own_threads(16) as count:
    before, together = reserved(), threading.Barrier(count + 1)
    for _ in range(count):
        threading.Thread(target=lambda: (bytearray(9999), together.wait())).start()
    print(reserved() - before)
    together.wait()
"""
    assert int(subprocess.check_output([sys.executable, "-c", script], timeout=60)) < 300


def test_one_long_query_does_not_make_all_count_as_long(world):
    reads = world.reads(6000) | {"long": bases(500_000, np.random.default_rng(0))}
    result = place(fasta(Path("q.fa"), reads), reference=world.folder, memory="1G", threads=1)
    assert result.counts.input == 6001


def test_many_threads_take_one_query(world):
    words = ["place", fasta(Path("q.fa"), world.reads(1)), "-r", world.folder, "--threads"]
    assert budwood(*words, 64, "-o", "many") == budwood(*words, 1, "-o", "one") == 0
    assert contents(Path("many")) == contents(Path("one"))

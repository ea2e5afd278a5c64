"""Two Dask workers beside two threads, and what that says of a large cluster."""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.bench import Bench
from benchmarks.process import Cost
from benchmarks.report import Check, Report, table
from benchmarks.scale.data import FEW_ERRORS, MANY_ERRORS, budwood, study, warm_up

SAMPLES, READS, MACHINES, CORES = 10_000, 50_000, 100, 16  # Of the projection.


class Case(NamedTuple):
    command: str
    samples: int
    reads: int
    errors: float


class Spent(NamedTuple):
    """Seconds; all but the first are CPU seconds."""

    wall: float
    client: float
    scheduler: float
    workers: float
    digest: str  # Of the output.


COMPARED = {
    "`place`, one file": Case("place", 1, 800_000, MANY_ERRORS),
    "`profile`, 16 samples": Case("profile", 16, 50_000, MANY_ERRORS),
}
_MODELLED = [
    Case("profile", samples, reads, FEW_ERRORS)
    for samples, reads in ((8, 1000), (160, 1000), (8, 200_000))
]


def beside_threads(bench: Bench) -> Report:
    with ExitStack() as stack:
        client = cache(lambda: stack.enter_context(_two_workers()))
        spent = partial(_spent, bench, client)
        pairs = {name: (spent(case, False), spent(case, True)) for name, case in COMPARED.items()}
        modelled = [spent(case, True) for case in _MODELLED]
    checks = [
        Check(f"speed of two workers over two threads, {name}", a.wall / b.wall, "at least", 0.8)
        for name, (a, b) in pairs.items()
    ]
    differing = sum(a.digest != b.digest for a, b in pairs.values())
    checks.append(Check("outputs that differ", differing, "at most", 0))
    header = ("800,000 reads", "Threads: wall s", "CPU s", "Dask: wall s", "CPU s")
    rows = ((name, a.wall, a.client, b.wall, sum(b[1:4])) for name, (a, b) in pairs.items())
    return Report(checks, [table(header, rows), _projection(modelled)])


def _projection(measured: list[Spent]) -> str:
    """Fit each process's CPU time as a start, a cost for each sample, and one for each read."""
    sizes = [(1, case.samples, case.samples * case.reads) for case in _MODELLED]
    rows = []
    for role, cores in (("workers", MACHINES * CORES), ("scheduler", 1), ("client", 1)):
        seconds = [getattr(each, role) for each in measured]
        start, sample, read = np.maximum(np.linalg.solve(sizes, seconds), 0)
        read *= role != "scheduler"  # It sees no read, but its idle work grows with the wait.
        total = start + SAMPLES * (sample + READS * read) / cores
        rows.append((role, start, 1e3 * sample, 1e6 * read, cores, total))
    title = f"Projected: {SAMPLES:,} samples of {READS:,} reads, {MACHINES} machines"
    header = (title, "Start, s", "ms a sample", "µs a read", "Cores", "Projected s")
    return table(header, rows)


@contextmanager
def _two_workers() -> Iterator[Client]:
    """The scheduler runs in this process."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _spent(bench: Bench, client: Callable[[], Client], case: Case, on_cluster: bool) -> Spent:
    def action(folder: Path) -> Cost:
        inputs = study(bench, *case[1:])
        words = [case.command, inputs / "s0.fasta" if case.samples == 1 else inputs, "--threads", 2]
        warm_up(bench, folder)
        if on_cluster:
            words += ["--scheduler", client().scheduler.address]
            budwood(bench, folder, "profile", study(bench, 8, 1000, FEW_ERRORS), *words[2:])
        before = _cluster_seconds(client()) if on_cluster else 0
        cost = budwood(bench, folder, *words)
        others = _cluster_seconds(client()) - before if on_cluster else (0, 0)
        spent = Spent(cost.wall, cost.cpu, *others, _digest(folder / "out"))
        (folder / "spent.json").write_text(json.dumps(spent))
        shutil.rmtree(folder / "out")
        return cost

    name = f"scale/{'dask' if on_cluster else 'threads'}-{'-'.join(map(str, case))}"
    folder = bench.once(name, action, peer=False).folder
    return Spent(*json.loads((folder / "spent.json").read_text()))


def _cluster_seconds(client: Client) -> np.ndarray:
    workers = (psutil.Process(pid).cpu_times() for pid in client.run(os.getpid).values())
    return np.array([time.process_time(), sum(each.user + each.system for each in workers)])


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()

"""Two Dask workers beside two threads, and what that says of a large cluster."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.alignment.data import many_ribosomal
from benchmarks.bench import Bench
from benchmarks.binning.data import transcripts
from benchmarks.process import Cost
from benchmarks.report import Check, Report, table
from benchmarks.scale.data import FEW_ERRORS, MANY_ERRORS, budwood, study

SAMPLES, READS, MACHINES, CORES = 10_000, 50_000, 100, 16  # Of the projection.


class Case(NamedTuple):
    command: str
    samples: int
    reads: int
    errors: float

    def words(self, bench: Bench, warming: bool) -> list[object]:
        if warming:
            return ["profile", study(bench, 8, 1000, FEW_ERRORS)]
        inputs = study(bench, *self[1:])
        return [self.command, inputs / "s0.fasta" if self.samples == 1 else inputs]


class Aligning(NamedTuple):
    command: str = "align"
    genes: int = 10_000

    def words(self, bench: Bench, warming: bool) -> list[object]:
        if warming:
            return [self.command, many_ribosomal(bench, 200).sequences, "--backbone-size", 100]
        return [self.command, many_ribosomal(bench, self.genes).sequences]


class Binning(NamedTuple):
    command: str = "bin"
    errors: float = 0.005

    def words(self, bench: Bench, warming: bool) -> list[object]:
        reads = transcripts(bench, self.errors, pairs=50_000 if warming else None)
        return [self.command, *reads.files]


Job = Case | Aligning | Binning


class Spent(NamedTuple):
    """Seconds; all but the first are CPU seconds."""

    wall: float
    client: float
    scheduler: float
    workers: float
    digest: str  # Of the output.


COMPARED: dict[str, Job] = {
    "`place`, 800,000 reads in one file": Case("place", 1, 800_000, MANY_ERRORS),
    "`profile`, 800,000 reads in 16 samples": Case("profile", 16, 50_000, MANY_ERRORS),
    "`align`, 10,000 16S genes": Aligning(),
    "`bin`, 150 transcripts in 10 samples": Binning(),
}
_MODELLED = [
    Case("profile", samples, reads, FEW_ERRORS)
    for samples, reads in ((8, 1000), (160, 1000), (8, 200_000))
]


def beside_threads(bench: Bench) -> Report:
    with ExitStack() as stack:
        client = cache(lambda: stack.enter_context(_two_workers()))
        spent = partial(_spent, bench, client)
        pairs = {
            name: (spent(case, False), spent(case, True))
            for name, case in COMPARED.items()
            if not bench.only or case.command in bench.only
        }
        modelled = [spent(case, True) for case in _MODELLED]
    checks = [
        Check(f"speed of two workers over two threads, {name}", a.wall / b.wall, "at least", 0.8)
        for name, (a, b) in pairs.items()
    ]
    differing = sum(a.digest != b.digest for a, b in pairs.values())
    checks.append(Check("outputs that differ", differing, "at most", 0))
    header = ("Run", "Threads: wall s", "CPU s", "Dask: wall s", "CPU s")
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


def _spent(bench: Bench, client: Callable[[], Client], case: Job, on_cluster: bool) -> Spent:
    def action(folder: Path) -> Cost:
        options = [
            "--threads",
            2,
            *(["--scheduler", client().scheduler.address] if on_cluster else []),
        ]
        words = [*case.words(bench, False), *options]
        budwood(bench, folder, *case.words(bench, True), *options)
        before = _cluster_seconds(client()) if on_cluster else 0
        cost = budwood(bench, folder, *words)
        others = _cluster_seconds(client()) - before if on_cluster else (0, 0)
        spent = Spent(cost.wall, cost.cpu, *others, _digest(folder / "out"))
        (folder / "spent.json").write_text(json.dumps(spent))
        for path in _files(folder / "out"):
            path.unlink()
        return cost

    name = f"scale/{'dask' if on_cluster else 'threads'}-{'-'.join(map(str, case))}"
    folder = bench.once(name, action, peer=False).folder
    return Spent(*json.loads((folder / "spent.json").read_text()))


def _cluster_seconds(client: Client) -> np.ndarray:
    workers = (psutil.Process(pid).cpu_times() for pid in client.run(os.getpid).values())
    return np.array([time.process_time(), sum(each.user + each.system for each in workers)])


def _files(output: Path) -> list[Path]:
    return sorted(filter(Path.is_file, [output, *output.rglob("*")]))


def _digest(output: Path) -> str:
    digest = hashlib.sha256()
    for path in _files(output):
        digest.update(path.read_bytes())
    return digest.hexdigest()

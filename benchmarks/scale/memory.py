"""Peak memory at ten times the reads, and at ten times the samples."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.process import Cost
from benchmarks.report import Check, Report, table
from benchmarks.scale.data import FEW_ERRORS, budwood, study, warm_up

_PAIRS = {"reads": ((1, 10**6), (1, 10**7)), "samples": ((100, 1000), (1000, 1000))}


def level(bench: Bench) -> Report:
    checks, rows = [], []
    for what, shapes in _PAIRS.items():
        few, many = (_cost(bench, *shape) for shape in shapes)
        rows += [
            (*shape, cost.cpu, cost.megabytes)
            for shape, cost in zip(shapes, (few, many), strict=True)
        ]
        growth = many.megabytes / few.megabytes
        checks.append(Check(f"peak memory, for ten times the {what}", growth, "at most", 1.2))
    return Report(checks, [table(("Samples", "Reads in each", "CPU s", "Peak MB"), rows)])


def _cost(bench: Bench, samples: int, reads: int) -> Cost:
    action = partial(_profile, bench, samples, reads)
    return bench.once(f"scale/memory-{samples}x{reads}", action, peer=False).cost


def _profile(bench: Bench, samples: int, reads: int, folder: Path) -> Cost:
    warm_up(bench, folder)
    inputs = study(bench, samples, reads, FEW_ERRORS)
    cost = budwood(bench, folder, "profile", inputs, "--threads", 1, "--compress")
    for large in (inputs, folder / "out"):
        shutil.rmtree(large)
    return cost

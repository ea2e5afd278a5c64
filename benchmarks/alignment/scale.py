"""Time and memory of `budwood align` on very many sequences."""

from benchmarks.alignment import data
from benchmarks.alignment.programs import ALIGNED, budwood
from benchmarks.alignment.scores import score
from benchmarks.bench import Bench
from benchmarks.report import Check, Report, table


def scale(bench: Bench) -> Report:
    """Distinct 16S sequences on one thread. Error is that of 93 structural sequences among them."""
    rows = []
    for count in (10_000, 100_000):
        case = data.many_ribosomal(bench, count)
        result = budwood(bench, case)
        rows.append((count, result.cost.cpu, result.cost.megabytes, score(case, result).error))
        (result.folder / ALIGNED).unlink()
    checks = [
        Check("100,000 sequences: CPU minutes", result.cost.cpu / 60, "at most", 30),
        Check("100,000 sequences: peak memory, MB", result.cost.megabytes, "under", 8000),
    ]
    return Report(checks, [table(("Sequences", "CPU s", "MB", "Error, %"), rows)])

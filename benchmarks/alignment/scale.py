"""Time and memory of `budwood align` on very many sequences."""

from benchmarks import fasta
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
        scored = fasta.read(result.folder / ALIGNED).items()
        known = fasta.read(case.reference)  # Only these rows are kept, to spare the disk.
        fasta.write(result.folder / ALIGNED, {name: row for name, row in scored if name in known})
        rows.append((count, result.cost.cpu, result.cost.megabytes, score(case, result).error))
    checks = [
        Check("100,000 sequences: CPU minutes", result.cost.cpu / 60, "at most", 30),
        Check("100,000 sequences: peak memory, MB", result.cost.megabytes, "under", 8000),
    ]
    rule = "100,000 sequences in 30 minutes and 8 GB"
    return Report(checks, [table(("16S sequences", "CPU s", "Peak MB", "% error"), rows)], rule)

"""Run all benchmarks or some, and print Markdown tables."""

import argparse
import sys
from pathlib import Path

from benchmarks import (
    alignment,
    binning,
    building,
    dropins,
    embedded,
    families,
    labels,
    mocks,
    outliers,
    placement,
    reports,
    shotgun,
)
from benchmarks.bench import Bench
from benchmarks.datasets import MAKERS
from benchmarks.process import NotMeasured
from benchmarks.report import check_table
from benchmarks.trees import bayes, classic, long_branches, models, search

REPOSITORY = Path(__file__).resolve().parents[1]
BENCHMARKS = {
    "gold": placement.gold,
    "labels": labels.labels,
    "divergent": placement.divergent,
    "protein": placement.protein,
    "long": placement.long_reads,
    "threads": placement.threads,
    "embedded": embedded.embedded,
    "mocks": mocks.mocks,
    "likelihood": models.likelihood,
    "model-choice": models.model_choice,
    "search": search.default_search,
    "search-large": search.large_search,
    "search-divergent": search.divergent_search,
    "search-empirical": search.empirical_search,
    "thorough": search.thorough_search,
    "16s-tree": search.ribosomal,
    "nj": classic.joining,
    "parsimony": classic.parsimony,
    "mcmc": bayes.mcmc,
    "long-branches": long_branches.long_branches,
    **alignment.BENCHMARKS,
    **building.BENCHMARKS,
    **shotgun.BENCHMARKS,
    **families.BENCHMARKS,
    **outliers.BENCHMARKS,
    **binning.BENCHMARKS,
    **reports.BENCHMARKS,
    **dropins.BENCHMARKS,
}


def main() -> int:
    """Return 0 if every target was measured and met."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    option = parser.add_argument
    option("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    option("--shared", type=Path, default=REPOSITORY.parent / "shared", help="has data/ and tools/")
    option("--work", type=Path, default=REPOSITORY / "benchmarks/work", help="for all that is made")
    option("--seed", type=int, default=1, help="of the held-out tips, reads and simulations")
    option("--reuse-peers", action="store_true", help="take peers' results from an earlier run")
    option("--prepare", action="store_true", help="only make the data sets")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if not (options.shared / "tools").is_dir():
        parser.error(f"{options.shared} has no tools/; give --shared")

    work = options.work.resolve() / f"seed-{options.seed}"
    bench = Bench(options.shared.resolve(), work, options.seed, options.reuse_peers)
    if options.prepare:
        for name in MAKERS:
            print(bench.dataset(name).folder)
        return 0

    all_met = True
    for name in options.names or BENCHMARKS:
        print(f"## {name}\n\n{BENCHMARKS[name].__doc__}\n")
        try:
            report = BENCHMARKS[name](bench)
        except NotMeasured as error:
            print(f"**Not measured:** {error}\n", flush=True)
            all_met = False
        else:
            print(check_table(report.checks), *report.tables, sep="\n", flush=True)
            all_met &= all(check.met for check in report.checks)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

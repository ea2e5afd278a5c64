"""Run benchmarks, and print their figures as Markdown or write them into docs/benchmarks.md."""

import argparse
import compileall
import sys
from functools import cache
from importlib.resources import files
from pathlib import Path

from benchmarks import headline, page
from benchmarks.bench import Bench
from benchmarks.catalog import BENCHMARKS
from benchmarks.process import NotMeasured


def main() -> int:
    """Return 0 if every target was measured and met."""
    options = _options()
    # An installed package has its bytecode, which a checkout may be set never to write.
    compileall.compile_dir(str(files("budwood")), quiet=1)

    @cache  # Benchmarks of one seed share their runs.
    def bench_of(seed: int) -> Bench:
        work = options.work.resolve() / f"seed-{seed}"
        reuse_peers = options.reuse_peers or options.rescore
        return Bench(
            options.shared.resolve(), work, seed, reuse_peers, options.rescore, options.only
        )

    all_met = True
    for name in BENCHMARKS if "all" in options.names else options.names:
        seed = BENCHMARKS[name].seed if options.seed is None else options.seed
        print(f"## {name}\n", flush=True)
        try:
            report = BENCHMARKS[name].run(bench_of(seed))
        except NotMeasured as error:
            print(f"**Not measured, so the page keeps its figures:** {error}\n", flush=True)
            all_met = False
            continue
        print(report.in_full(), flush=True)
        all_met &= all(check.met for check in report.checks)
        if options.write:
            source = f"`{name}`, seed {seed}" + ", runs of an earlier commit" * options.rescore
            page.replace(page.PAGE, name, report.for_page(source))
            for file, content in report.files.items():
                page.PAGE.with_name(file).write_text(content)
            headline.refresh()
    return 0 if all_met else 1


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    option, root = parser.add_argument, page.REPOSITORY
    names = ["all", *BENCHMARKS]
    option("names", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    option("--shared", type=Path, default=root.parent / "shared", help="has data/ and tools/")
    option("--work", type=Path, default=root / "benchmarks/work", help="for all that is made")
    option("--seed", type=int, help="of held-out tips, reads and simulations (default: the page's)")
    option("--reuse-peers", action="store_true", help="take peers' results from an earlier run")
    option("--rescore", action="store_true", help="take budwood's results from one too")
    partly = parser.add_mutually_exclusive_group().add_argument
    partly("--write", action="store_true", help="replace the figures in the docs")
    partly("--only", nargs="+", default=(), metavar="COMMAND", help="survey only these commands")
    options = parser.parse_args()
    if not (options.shared / "tools").is_dir():
        parser.error(f"{options.shared} has no tools/; give --shared")
    return options


if __name__ == "__main__":
    sys.exit(main())

"""Benchmarks of `budwood build`."""

from random import Random

from benchmarks.bench import Bench
from benchmarks.building import trials
from benchmarks.building.trials import FIGURES, Lineages
from benchmarks.report import Check, Report, table

SWAPPED_SHARE = 0.02
CHANCE = 1.0  # Points by which two builds differ through their calibrations' random draws.


def unaligned(bench: Bench) -> Report:
    """16s-gold's 4,681 sequences without their gaps, against their curated alignment."""
    trial = trials.gold(bench)
    curated, raw = (
        trials.build(bench, trial, "free"),
        trials.build(bench, trial, "raw", "--realign"),
    )
    ours, theirs = (each.scores["known"].ranks["genus"] for each in (raw, curated))
    basis = "the curated alignment's, give or take a point"
    checks = [
        Check("CPU s", raw.cost.cpu, "at most", 280, "5 minutes for 5,000, were it on one core"),
        Check("% right at genus", ours.correct, "at least", theirs.correct - CHANCE, basis),
        Check("% wrong at genus", ours.wrong, "at most", theirs.wrong + CHANCE, basis),
    ]
    rows = [
        (name, each.cost.cpu, each.cost.megabytes, *each.figures())
        for name, each in (("curated alignment", curated), ("unaligned", raw))
    ]
    return Report(checks, [table(("Input", "CPU s", "Peak MB", *FIGURES), rows)])


def mislabels(bench: Bench) -> Report:
    """2% of the reference's lineages swapped between families."""
    checks, rows = [], []
    for trial in (trials.gold(bench), trials.protein(bench, "S7")):
        given = trials.read_lineages(trial.taxonomy)
        swaps = _swaps(given, Random(f"{trial.name} {bench.seed}"))
        spoilt = trials.write_lineages(bench.work / f"{trial.name}.swapped.tsv", given | swaps)
        builds = {
            "as published": trials.build(bench, trial, "free"),
            "swapped": trials.build(bench, trial, "swapped", taxonomy=spoilt),
            "swapped, --keep-labels": trials.build(
                bench, trial, "kept", "--keep-labels", taxonomy=spoilt
            ),
        }
        reported = {
            name: {row["id"] for row in each.findings if row["check"] == "mislabelled"}
            for name, each in builds.items()
        }
        found = reported["swapped"] & swaps.keys()
        basis = f"{len(found)} of {len(swaps)}; {len(reported['swapped'] - found)} others"
        share = 100 * len(found) / len(swaps)
        checks.append(Check(f"{trial.name}: % reported", share, "at least", 90, basis))
        rows += [(trial.name, n, len(reported[n]), *each.figures()) for n, each in builds.items()]
    return Report(checks, [table(("Set", "Lineages", "Reported", *FIGURES), rows)])


def tree_methods(bench: Bench) -> Report:
    """Labels from the free tree, and from the taxonomy resolved by maximum likelihood."""
    rows = [
        (trial.name, method, built.cost.cpu, *built.figures())
        for trial in (trials.gold(bench), trials.protein(bench, "S7"))
        for method in ("free", "taxonomy")
        for built in [trials.build(bench, trial, method, "--tree-method", method)]
    ]
    return Report([], [table(("Set", "Tree", "CPU s", *FIGURES), rows)])


def _swaps(lineages: Lineages, random: Random) -> Lineages:
    names, swapped = sorted(lineages), Lineages()
    while len(swapped) < SWAPPED_SHARE * len(names):
        pair = random.sample(names, 2)
        first, second = (lineages[name] for name in pair)
        if first.partition("g__")[0] != second.partition("g__")[0] and not swapped.keys() & pair:
            swapped |= zip(pair, (second, first), strict=True)
    return swapped

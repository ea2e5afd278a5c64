"""How well built references label reads, and whether a build finds wrong lineages."""

from random import Random

from benchmarks.bench import Bench
from benchmarks.building import trials
from benchmarks.labels import SHARES, shares
from benchmarks.report import Check, Report, table
from benchmarks.tables import Lineages, read_lineages, write_lineages

SWAPPED_SHARE = 0.02
CHANCE = 1.0  # Points by which two builds differ through their calibrations' random draws.


def builds(bench: Bench) -> Report:
    """Labels from references built of unaligned sequences or an alignment, on either tree."""
    gold, protein = trials.gold(bench), trials.protein(bench, "S7")
    refined = ("taxonomy", "--tree-method", "taxonomy")
    found = {
        "16s-gold, unaligned": trials.build(bench, gold, "raw", "--realign"),
        "16s-gold, curated alignment": trials.build(bench, gold, "free"),
        "the same, refined taxonomy": trials.build(bench, gold, *refined),
        "S7, unaligned": trials.build(bench, protein, "free"),
        "S7, refined taxonomy": trials.build(bench, protein, *refined),
    }
    raw, curated, *_ = found.values()
    ours, theirs = (each.scores["known"].ranks["genus"] for each in (raw, curated))
    checks = [
        Check("CPU s", raw.cost.cpu, "at most", 280, "5 minutes for 5,000, were it on one core"),
        Check("% right at genus", ours.correct, "at least", theirs.correct - CHANCE),
        Check("% wrong at genus", ours.wrong, "at most", theirs.wrong + CHANCE),
    ]
    rows = (
        (name, it.cost.cpu, it.cost.megabytes, *shares(it.scores)) for name, it in found.items()
    )
    rule = (
        "unaligned 16S builds at 1,000 sequences a minute, and names genera within a point of the "
        "curated alignment, rightly and wrongly"
    )
    return Report(checks, [table(("Built from", "CPU s", "Peak MB", *SHARES), rows)], rule)


def mislabels(bench: Bench) -> Report:
    """2% of the reference's lineages swapped between families."""
    checks, rows = [], []
    for trial in (trials.gold(bench), trials.protein(bench, "S7")):
        given = read_lineages(trial.taxonomy)
        swaps = _swaps(given, Random(f"{trial.name} {bench.seed}"))
        spoilt = write_lineages(bench.work / f"{trial.name}.swapped.tsv", given | swaps)
        runs = {
            "as published": trials.build(bench, trial, "free"),
            "swapped": trials.build(bench, trial, "swapped", taxonomy=spoilt),
            "swapped, --keep-labels": trials.build(
                bench, trial, "kept", "--keep-labels", taxonomy=spoilt
            ),
        }
        reported = {
            name: {row["id"] for row in each.findings if row["check"] == "mislabelled"}
            for name, each in runs.items()
        }
        share = 100 * len(reported["swapped"] & swaps.keys()) / len(swaps)
        checks.append(Check(f"{trial.name}: % of swaps reported", share, "at least", 90))
        for name, each in runs.items():
            own = reported[name] & swaps.keys() if name != "as published" else set()
            found = f"{len(own)} of {len(swaps)}" if name != "as published" else ""
            others = len(reported[name] - own)
            rows.append((f"{trial.name}, {name}", found, others, *shares(each.scores)[:2]))
    header = ("Lineages", "Swaps reported", "Others reported", *SHARES[:2])
    return Report(checks, [table(header, rows)], "90% of the swaps reported")


def _swaps(lineages: Lineages, random: Random) -> Lineages:
    names, swapped = sorted(lineages), Lineages()
    while len(swapped) < SWAPPED_SHARE * len(names):
        pair = random.sample(names, 2)
        first, second = (lineages[name] for name in pair)
        if first.partition("g__")[0] != second.partition("g__")[0] and not swapped.keys() & pair:
            swapped |= zip(pair, (second, first), strict=True)
    return swapped

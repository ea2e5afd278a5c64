"""Labels of held-out 16S reads, and whether their confidence is the share that is right."""

import csv
from bisect import bisect_right
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from xopen import xopen

from benchmarks import peers, product
from benchmarks.bench import Bench
from benchmarks.datasets import GOLD_READS, Dataset
from benchmarks.report import Check, Report, table

CONFIDENCE_BINS = (0.0, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


def labels(bench: Bench) -> Report:
    """Labels of 16s-gold against SINTAX at 0.8."""
    dataset, scorer = bench.dataset("16s-gold"), bench.scorer("score_labels")
    paths = {
        each.name: each.run(bench, dataset, GOLD_READS).folder / peers.LABELS
        for each in (product.LABELLING, peers.SINTAX)
    }
    taxonomies = (dataset / "taxonomy.tsv", dataset / "truth.taxonomy.tsv")
    scores = {name: scorer.score(*taxonomies, path) for name, path in paths.items()}
    ours, theirs = scores.values()
    assert all(sum(group.reads for group in each.values()) == GOLD_READS for each in (ours, theirs))

    def check(group: str, rank: str, outcome: str, factor: float = 1, margin: float = 0) -> Check:
        figure, peer = (getattr(each[group].ranks[rank], outcome) for each in (ours, theirs))
        relation = "at least" if outcome == "correct" else "at most"
        measure = f"{group} genus: % {outcome} at {rank}"
        return Check(measure, figure, relation, factor * peer + margin, f"SINTAX has {peer:.2f}")

    checks = [
        check("known", "genus", "correct", margin=3),
        check("known", "genus", "wrong"),
        check("novel", "genus", "wrong", factor=2 / 3),
        *(check(group, "family", outcome) for group in ours for outcome in ("correct", "wrong")),
    ]
    rows = (
        (f"{group} genus ({ours[group].reads:,})", rank, name, *score[group].ranks[rank])
        for group in ours
        for rank in ("order", "family", "genus")
        for name, score in scores.items()
    )
    shares = table(("Reads", "Rank", "Program", "% correct", "% wrong", "% unlabelled"), rows)
    return Report(checks, [shares, _calibration(bench, dataset, paths[product.LABELLING.name])])


def read_table(path: Path) -> list[dict[str, str]]:
    with xopen(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _calibration(bench: Bench, dataset: Dataset, path: Path) -> str:
    """A label is right if the true lineage starts with it."""
    parse = bench.scorer("score_labels").parse_lineage
    lines = (dataset / "truth.taxonomy.tsv").read_text().splitlines()
    truth = {name: parse(lineage) for name, lineage in (line.split("\t") for line in lines)}
    bins: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    for row in read_table(path):
        if label := parse(row["lineage"]):
            confidence = float(row["confidence"])
            right = truth[row["id"].rpartition("_")[0]][: len(label)] == label
            bins[bisect_right(CONFIDENCE_BINS[:-1], confidence)].append((confidence, right))
    rows = (
        (
            f"{CONFIDENCE_BINS[index - 1]} to {CONFIDENCE_BINS[index]}",
            len(reads),
            100 * fmean(confidence for confidence, _ in reads),
            100 * fmean(right for _, right in reads),
        )
        for index, reads in sorted(bins.items())
    )
    return table(("Stated confidence", "Reads", "Mean, %", "Right, %"), rows)

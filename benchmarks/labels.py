"""Labels of held-out 16S reads, and whether their confidence is the share that is right."""

import zlib
from bisect import bisect_right
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import peers, product
from benchmarks.bench import Bench
from benchmarks.datasets import GOLD_READS, Dataset
from benchmarks.process import Cost, run
from benchmarks.report import Check, Report, number, slashed, table
from benchmarks.tables import read_lineages, read_table

Scores = Any  # By group ("known" or "novel" genus), as the scorer gives them.
SHARES = ("Family", "Genus", "Novel genus: family", "Novel genus: wrong at genus")
CONFIDENCE_BINS = (0.0, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


def labels(bench: Bench) -> Report:
    """Labels of 16s-gold against SINTAX at 0.8."""
    dataset = bench.dataset("16s-gold")
    paths = {
        each.name: each.run(bench, dataset, GOLD_READS).folder / peers.LABELS
        for each in (product.LABELLING, peers.SINTAX)
    }
    ours, theirs = (_score(bench, dataset, path) for path in paths.values())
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
    rows = [("budwood", *shares(ours)), ("SINTAX", *shares(theirs))]
    rows += [_from_placements(bench, dataset, *options) for options in ((), ("--any-distance",))]
    rule = (
        "against SINTAX, 3 points more right at genus and no more wrong, two thirds of its wrong "
        "names for novel genera, and no worse at family"
    )
    calibration = _calibration(bench, dataset, paths[product.LABELLING.name])
    return Report(checks, [table(("% right / wrong", *SHARES), rows), calibration], rule)


def shares(scores: Scores) -> list[str]:
    """Return the cells under `SHARES`."""
    known, novel = scores["known"].ranks, scores["novel"].ranks
    pairs = (known["family"], known["genus"], novel["family"])
    return [*(slashed(pair[:2], ".1f") for pair in pairs), number(novel["genus"].wrong)]


def _from_placements(bench: Bench, dataset: Dataset, *options: str) -> tuple[str, ...]:
    """Score the half of the sources, by checksum, on which the rule was not chosen."""
    placed = product.ALIGNED.run(bench, dataset, GOLD_READS).folder / peers.JPLACE
    words = ("placements", "label", *options)

    def label(folder: Path) -> Cost:
        given = (placed, "--taxonomy", dataset / "taxonomy.tsv")
        cost = run(folder, "budwood", *words, *given, "-o", "all.tsv")
        header, *lines = (folder / "all.tsv").read_text().splitlines(keepends=True)
        half = (it for it in lines if zlib.crc32(_source(it.partition("\t")[0]).encode()) % 2)
        (folder / peers.LABELS).write_text("".join([header, *half]))
        return cost

    folder = bench.once(f"16s-gold/{'-'.join(words)}", label, peer=False).folder
    return f"`{' '.join(words)}`", *shares(_score(bench, dataset, folder / peers.LABELS))


def _score(bench: Bench, dataset: Dataset, path: Path) -> Scores:
    taxonomies = (dataset / "taxonomy.tsv", dataset / "truth.taxonomy.tsv")
    return bench.scorer("score_labels").score(*taxonomies, path)


def _source(read: str) -> str:
    return read.rpartition("_")[0]


def _calibration(bench: Bench, dataset: Dataset, path: Path) -> str:
    """A label is right if the true lineage starts with it."""
    parse = bench.scorer("score_labels").parse_lineage
    truth = {name: parse(it) for name, it in read_lineages(dataset / "truth.taxonomy.tsv").items()}
    bins: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    for row in read_table(path):
        if label := parse(row["lineage"]):
            confidence = float(row["confidence"])
            right = truth[_source(row["id"])][: len(label)] == label
            bins[bisect_right(CONFIDENCE_BINS[:-1], confidence)].append((confidence, right))
    found = sorted(bins.items())
    ranges = (f"{CONFIDENCE_BINS[at - 1]:g} to {CONFIDENCE_BINS[at]:g}" for at, _ in found)
    rows = [
        ("reads", *(len(reads) for _, reads in found)),
        ("mean, %", *(100 * fmean(stated for stated, _ in reads) for _, reads in found)),
        ("right, %", *(100 * fmean(right for _, right in reads) for _, reads in found)),
    ]
    return table(("Stated confidence", *ranges), rows)

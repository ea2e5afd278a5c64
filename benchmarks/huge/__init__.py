"""References of 200,000 and 1,000,000 tips."""

import json
import shutil
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

import budwood
from benchmarks import fasta, process
from benchmarks.bench import FEW, Bench, Contestant
from benchmarks.datasets import Dataset
from benchmarks.huge import data
from benchmarks.huge.exhaustive import place_on_every_edge
from benchmarks.huge.growing import EMBEDDED
from benchmarks.huge.peer import BSCAMPP
from benchmarks.huge.scores import distances_of, node_distances
from benchmarks.peers import JPLACE
from benchmarks.process import Cost
from benchmarks.report import Check, Report, number, table
from budwood.core.alphabet import DNA
from budwood.formats.tree_files import read_tree
from budwood.placement.sites import Sites

COMPARED = 300  # Reads; BSCAMPP and the exhaustive search take about a second for each.
_PARTS = {"tree": "ref.nwk", "model": "ref.bestModel", "taxonomy": "taxonomy.tsv"}


def run(bench: Bench) -> Report:
    """200,000 tips grown from the embedded reference, with a taxonomy."""
    dataset = data.prepare(bench.work / "huge-200000", 200_000, bench.seed)
    built = bench.once("huge-200000/build", partial(_build, dataset), peer=False)
    raw, aligned = (_contestant(built.folder / "ref", kind) for kind in (False, True))
    speed, cost = raw.speed(bench, dataset, data.READS), raw.run(bench, dataset, data.READS).cost
    every_edge = partial(_try_every_edge, dataset, built.folder / "ref")
    exhaustive = bench.once("huge-200000/every-edge", every_edge, peer=False)

    results = {each.name: each.run(bench, dataset, COMPARED) for each in (raw, aligned, BSCAMPP)}
    found = {name: _distances(dataset, result.folder) for name, result in results.items()}
    edges = json.loads((exhaustive.folder / "edges.json").read_text())
    tree = read_tree(dataset / "ref.nwk")
    found["every edge"] = distances_of(dataset / "truth.tsv", tree, edges)
    worst = max(max(each.values()) for each in found.values())
    mean = {name: fmean(each.get(read, worst) for read in edges) for name, each in found.items()}
    loss, basis = mean[aligned.name] / mean["every edge"], f"{COMPARED} reads"
    checks = [
        Check("build, CPU s", built.cost.cpu, "at most", 600, f"{number(built.cost.megabytes)} MB"),
        Check("raw reads a second", speed, "at least", 3000),
        Check("peak MB", cost.megabytes, "under", 2000, f"{data.READS:,} reads, labelled"),
        Check("node distance, raw", mean[raw.name], "at most", mean["BSCAMPP"], "BSCAMPP, aligned"),
        Check("node distance, times that of trying every edge", loss, "at most", 1.02, basis),
    ]
    rows = [
        (name, mean[name], _exact(found[name], COMPARED), result.cost.cpu, result.cost.megabytes)
        for name, result in results.items()
    ]
    rows.append(_row(f"{raw.name}, {data.READS:,} reads", bench, raw, dataset, data.READS))
    rows.append(
        _row(
            f"{raw.name}, {data.LONG_READS} whole genes",
            bench,
            raw,
            dataset,
            data.LONG_READS,
            "long",
        )
    )
    header = (f"{COMPARED} reads", "Mean node distance", "% exact", "CPU s", "Peak MB")
    return Report(checks, [table(header, rows)])


def million(bench: Bench) -> Report:
    """1,000,000 tips, indexed at first use, with the embedded reference's calibration."""
    dataset = data.prepare(bench.work / "huge-1000000", 1_000_000, bench.seed)
    shutil.copyfile(EMBEDDED / "calibration.json", dataset / "calibration.json")
    files = _PARTS | {"alignment": "ref.fasta", "calibration": "calibration.json"}
    (dataset / "reference.json").write_text(json.dumps({"format": 1, "files": files}))
    raw = _contestant(dataset.folder, aligned=False)

    def index(folder: Path) -> Cost:
        shutil.rmtree(dataset / "cache", ignore_errors=True)
        reads = fasta.write(folder / "input.fasta", fasta.read(dataset / "reads.fasta", FEW))
        return raw.program(folder, dataset, reads)

    first = bench.once("huge-1000000/index", index, peer=False).cost
    speed, row = raw.speed(bench, dataset, data.READS), _row("", bench, raw, dataset, data.READS)
    shutil.rmtree(dataset / "cache", ignore_errors=True)
    header = ("First use, CPU s", "Its peak MB", "Raw reads a second", "Mean node distance")
    return Report(
        [Check("peak MB", row[-1], "under", 8000, f"{data.READS:,} reads, labelled")],
        [table(header, [(first.cpu, first.megabytes, speed, row[1])])],
    )


def _build(dataset: Dataset, folder: Path) -> Cost:
    parts = [word for option, name in _PARTS.items() for word in (f"--{option}", dataset / name)]
    return process.run(
        folder, "budwood", "build", dataset / "ref.fasta", *parts, "-o", "ref", "--threads", 1
    )


def _contestant(reference: Path, aligned: bool) -> Contestant:
    def place(folder: Path, dataset: Dataset, reads: Path) -> Cost:
        options = ["-r", reference, "-o", "out", "--threads", 1, *["--aligned"] * aligned]
        command = partial(process.run, folder, "budwood", "place", BUDWOOD_CACHE=dataset / "cache")
        if (dataset / "cache").exists() or (reference / "index").exists():
            # Compiles the kernels, and has the index checked.
            command(fasta.write(folder / "first.fasta", fasta.read(reads, 5)), *options)
        return command(reads, *options, "--force")

    return Contestant("budwood" + " --aligned" * aligned, place, aligned, peer=False)


def _try_every_edge(dataset: Dataset, reference: Path, folder: Path) -> Cost:
    loaded, start = budwood.load_reference(reference), time.process_time()
    assert isinstance(loaded, budwood.LoadedReference)
    reads = fasta.read(dataset / "reads.aln.fasta", COMPARED)
    text = np.frombuffer("".join(reads.values()).encode(), np.uint8).reshape(len(reads), -1)
    found = place_on_every_edge(loaded.prepare().index.placer, Sites.from_rows(DNA.encode(text)))
    best = found.edge[found.offsets[:-1]].tolist()
    (folder / "edges.json").write_text(json.dumps(dict(zip(reads, best, strict=True))))
    return Cost(time.process_time() - start, 0, 0)


def _distances(dataset: Dataset, folder: Path) -> dict[str, int]:
    return node_distances(dataset / "truth.tsv", next(folder.rglob(JPLACE)))


def _exact(distances: dict[str, int], reads: int) -> float:
    return 100 * list(distances.values()).count(0) / reads


def _row(
    title: str, bench: Bench, who: Contestant, dataset: Dataset, count: int, stem: str = "reads"
) -> tuple[str, float, float, float, float]:
    folder, cost = who.run(bench, dataset, count, stem)
    found = _distances(dataset, folder)
    return title, fmean(found.values()), _exact(found, count), cost.cpu, cost.megabytes

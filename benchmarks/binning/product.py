"""`budwood bin`, run through its command like any peer, and the baselines for its bins."""

import shutil
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from xopen import xopen

from benchmarks.bench import Bench, Result
from benchmarks.binning import airway
from benchmarks.process import Cost, emptied, run


def binned(bench: Bench, name: str, files: list[Path], *options: object) -> Result:
    """The result's folder is the output."""

    def action(folder: Path) -> Cost:
        _compile_kernels(bench.work, bench.shared)
        return _bin(folder, files, *options)

    key = f"binning/{name}/budwood{''.join(map(str, options))}"
    folder, cost = bench.once(key, action, peer=False)
    return Result(folder / "out", cost)


def pooled(bench: Bench, name: str, files: list[Path]) -> Result:
    """Bin all pairs as one sample."""
    folder = emptied(bench.work / "binning" / "pooled")
    joined = [folder / f"all_R{mate}.fastq" for mate in (1, 2)]
    for mate, target in enumerate(joined):
        with target.open("wb") as out:
            for path in files[mate::2]:
                with xopen(path, "rb", threads=0) as source:
                    shutil.copyfileobj(source, out)
    result = binned(bench, f"{name}/pooled", joined)
    shutil.rmtree(folder)
    return result


def k_means(folder: Path, pseudo_exons: pandas.Series, count: int) -> list[NDArray[np.int64]]:
    """Cluster budwood's pseudo-exons, told the true number; return the reads' bins.

    There is one answer for each way to scale the counts: depths, their logarithms, and shares.
    """
    counts = pandas.read_csv(folder / "counts.tsv", sep="\t", index_col="id")
    lengths = pandas.read_csv(folder / "bins.tsv", sep="\t")["length"].to_numpy()[:, None]
    values = counts.to_numpy() + 0.5
    rows = counts.index.get_indexer(pseudo_exons.cat.categories)
    rows = np.append(rows, -1)[pseudo_exons.cat.codes]
    long = lengths[:, 0] >= min(200, np.sort(lengths[:, 0])[-count:][0])  # Short ones mislead it.
    answers = []
    for points in (values / lengths, np.log(values / lengths), values / values.sum(1)[:, None]):
        with warnings.catch_warnings(action="ignore"):  # A cluster may end up empty.
            centres, _ = kmeans2(points[long], count, iter=30, minit="++", seed=0)
            _, labels = kmeans2(points, centres, iter=1, minit="matrix")
        answers.append(np.append(labels, -1)[rows])
    return answers


def _bin(folder: Path, files: list[Path], *options: object) -> Cost:
    threads = () if "--threads" in options else ("--threads", 1)
    return run(folder, "budwood", "bin", *files, "-o", "out", *threads, *options)


@cache
def _compile_kernels(work: Path, shared: Path) -> None:
    files = airway.read_files(shared / "data/binning/airway")[:4]
    _bin(emptied(work / "binning" / "warm-up"), files, "--kmers", "npy")

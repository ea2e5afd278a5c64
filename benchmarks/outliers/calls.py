"""Run `budwood outliers` on many sets at once, and count its hits and misses."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.outliers.sets import FOREIGN, Mixture
from benchmarks.process import Cost, emptied, run
from benchmarks.tables import read_table
from budwood.core.alphabet import PROTEIN
from budwood.core.sequences import Batch
from budwood.families.outliers.sampled import aligned_rows
from budwood.formats.newick import format_newick
from budwood.inference.distance_trees import bme
from budwood.inference.distances import pairwise_distances


class Call(NamedTuple):
    """One set's rows of the table."""

    mixture: Mixture
    kind: np.ndarray
    flagged: np.ndarray
    score: np.ndarray
    undecided: bool


def judge(
    bench: Bench, name: str, mixtures: Sequence[Mixture], method: str = "majority"
) -> tuple[list[Call], Cost]:
    def action(folder: Path) -> Cost:
        _compile_kernels(bench.work)
        files = [_write(folder, mixture, method).name for mixture in mixtures]
        options = ("--method", method, "--threads", 1, "--quiet")
        return run(folder, "budwood", "outliers", *files, "-o", "out.tsv", *options)

    folder, cost = bench.once(f"outliers/{name}-{method}", action, peer=False)
    rows: dict[str, list[dict[str, str]]] = {}
    for row in read_table(folder / "out.tsv"):
        rows.setdefault(Path(row["file"]).stem, []).append(row)
    return [_call(mixture, rows[mixture.name]) for mixture in mixtures], cost


@cache
def _compile_kernels(work: Path) -> None:
    folder = emptied(work / "runs/outliers/warm-up")
    family = {f"s{at}": "MKVLAAGIVGLPNVGKSTLFNALTKAGIEAANYPFC" + "W" * at for at in range(6)}
    run(folder, "budwood", "outliers", fasta.write(folder / "a.fasta", family | {"x": "DE" * 20}))


def _write(folder: Path, mixture: Mixture, method: str) -> Path:
    if method != "branches":
        return fasta.write(folder / f"{mixture.name}.fasta", mixture.sequences)
    codes = Batch.join([it.encode() for it in mixture.sequences.values()]).encode(PROTEIN)
    distances = pairwise_distances(aligned_rows(codes, PROTEIN, 1), PROTEIN).matrix
    path = folder / f"{mixture.name}.nwk"
    path.write_text(format_newick(bme(distances, list(mixture.sequences))))
    return path


def _call(mixture: Mixture, rows: list[dict[str, str]]) -> Call:
    return Call(
        mixture,
        np.array([row["id"].split("-")[0] for row in rows]),
        np.array([row["outlier"] == "true" for row in rows]),
        np.array([float(row["score"] or "nan") for row in rows]),
        all(row["reason"].startswith("not judged") for row in rows),
    )


def accuracy(calls: Iterable[Call]) -> tuple[float, float, float]:
    """Return precision, recall and F1 over all sequences, undecided sets included."""
    pairs = [(call.flagged, call.kind == FOREIGN) for call in calls]
    flagged, foreign = map(np.concatenate, zip(*pairs, strict=True))
    hits, called, true = (int(it.sum()) for it in (flagged & foreign, flagged, foreign))
    return hits / max(called, 1), hits / true, 2 * hits / (called + true)


def percent_flagged(calls: Iterable[Call], kind: str) -> float:
    return 100 * float(np.concatenate([call.flagged[call.kind == kind] for call in calls]).mean())


def best_cut(calls: Sequence[Call], method: str) -> tuple[float, float]:
    """Return the best F1 that one threshold gives in hindsight, and that threshold.

    Bits are taken as they are, and distances in standard deviations within their set.
    """
    in_bits = method in ("ensemble", "hmm")
    keys = np.concatenate(
        [-it.score if in_bits else (it.score - it.score.mean()) / it.score.std() for it in calls]
    )
    order = np.argsort(-keys, kind="stable")
    foreign = np.concatenate([call.kind == FOREIGN for call in calls])[order]
    f1 = 2 * np.cumsum(foreign) / (np.arange(len(order)) + 1 + foreign.sum())
    return float(f1.max()), float(keys[order[f1.argmax()]] * (-1 if in_bits else 1))

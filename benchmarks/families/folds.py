"""Four folds of the Pfam families, with queries and decoys at three lengths."""

import tarfile
from dataclasses import dataclass
from pathlib import Path

import dnaio
import numpy as np
from scipy.sparse.csgraph import connected_components

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.process import emptied, made
from benchmarks.tables import read_table

FOLDS = 4
SPLITS = ("random", "identity")
LENGTHS = {"full": 1, "half": 2, "quarter": 4}
QUERIES = 3  # Of each family in each fold.
DECOYS = 100  # Near, and as many far, in each fold.
IDENTITY = 0.5  # Under the split by identity, no query is more like a training sequence.
HALVES = {"tuning": 0, "reported": 1}  # Every other family, in order of accession.


@dataclass(frozen=True)
class Fold:
    """Queries are named `NUMBER|LENGTH|TRUTH`, where the truth is a family, `near` or `far`."""

    name: str
    folder: Path

    @property
    def training(self) -> list[Path]:
        return sorted((self.folder / "training").iterdir())

    @property
    def queries(self) -> Path:
        return self.folder / "queries.fasta"

    @property
    def held_out(self) -> Path:
        """Every sequence that the fold leaves out, whole."""
        return self.folder / "held-out.fasta"


def describe_families(bench: Bench) -> dict[str, dict[str, str]]:
    rows = read_table(bench.shared / "data/families/pfam/families.tsv")
    return {row["accession"]: row for row in rows}


def prepare(bench: Bench, half: str = "reported") -> dict[str, list[Fold]]:
    root = bench.work / "families" / half
    folds = {
        split: [Fold(f"{half}-{split}-{at}", root / f"{split}-{at}") for at in range(FOLDS)]
        for split in SPLITS
    }
    made(root, lambda _: _write(bench, half, root, folds))
    return folds


def _write(bench: Bench, half: str, root: Path, folds: dict[str, list[Fold]]) -> None:
    about, source = describe_families(bench), bench.shared / "data/families/pfam"
    with tarfile.open(source / "families.tar.xz") as archive:
        archive.extractall(root, filter="data")
    names = sorted(about)[HALVES[half] :: 2]
    families = {name: fasta.read(root / "pfam" / f"{name}.fasta") for name in names}
    decoys = _decoys(source / "decoys.fasta.gz", {about[name]["clan"] for name in names})
    random = np.random.default_rng(bench.seed)
    for split in SPLITS:
        deal = _at_random if split == "random" else _by_identity
        dealt = {name: deal(members, random) for name, members in families.items()}
        shuffled = {kind: random.permutation(pool).tolist() for kind, pool in decoys.items()}
        for at, fold in enumerate(folds[split]):
            training, held_out = emptied(fold.folder / "training"), fasta.Sequences()
            chosen = [(kind, s) for kind in shuffled for s in shuffled[kind][at::FOLDS][:DECOYS]]
            for name, members in families.items():
                left = {id for id, its in zip(members, dealt[name], strict=True) if its == at}
                kept = {id: sequence for id, sequence in members.items() if id not in left}
                fasta.write(training / f"{name}.fasta", kept)
                held_out |= {id: members[id] for id in sorted(left)}
                chosen += [(name, members[id]) for id in random.permutation(sorted(left))[:QUERIES]]
            fasta.write(fold.held_out, held_out)
            fasta.write(fold.queries, _cut(chosen, random))


def _decoys(path: Path, clans: set[str]) -> dict[str, list[str]]:
    """A decoy whose clan is only in the other half is neither near nor far."""
    pools: dict[str, list[str]] = {"near": [], "far": []}
    with dnaio.open(path) as records:
        for record in records:
            _, kind, _, clan, *_ = record.name.split()
            if kind == "far" or clan.removeprefix("clan=") in clans:
                pools[kind].append(record.sequence.upper())
    return pools


def _at_random(members: fasta.Sequences, random: np.random.Generator) -> np.ndarray:
    return random.permutation(len(members)) % FOLDS


def _by_identity(members: fasta.Sequences, random: np.random.Generator) -> np.ndarray:
    """Deal single-linkage clusters to the smallest fold; one of over half stays in training."""
    import pyfamsa  # Only this needs it.

    given = [pyfamsa.Sequence(id.encode(), row.encode()) for id, row in members.items()]
    aligned = {row.id.decode(): row.sequence for row in pyfamsa.Aligner(threads=1).align(given)}
    rows = np.array([list(aligned[id]) for id in members], np.uint8)
    residues = rows != ord("-")
    same = ((rows[:, None] == rows) & residues).sum(2)
    shorter = np.minimum.outer(residues.sum(1), residues.sum(1))
    cluster = connected_components(same > IDENTITY * shorter)[1]
    sizes, fold, filled = np.bincount(cluster), np.full(len(rows), -1), np.zeros(FOLDS)
    order = random.permutation(len(sizes))
    for each in order[np.argsort(-sizes[order], kind="stable")]:
        if sizes[each] <= len(rows) / 2:
            smallest = (filled + random.random(FOLDS) / 2).argmin()
            fold[cluster == each] = smallest
            filled[smallest] += sizes[each]
    return fold


def _cut(chosen: list[tuple[str, str]], random: np.random.Generator) -> fasta.Sequences:
    queries = {}
    for number, (truth, sequence) in enumerate(chosen):
        for length, parts in LENGTHS.items():
            size = len(sequence) // parts
            start = random.integers(len(sequence) - size + 1)
            queries[f"{number}|{length}|{truth}"] = sequence[start : start + size]
    return queries

"""Where a run finds its data and scorers, and keeps its results."""

import json
import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.datasets import Dataset, prepare
from benchmarks.process import Cost, emptied

# Set-up is timed with this many reads, not one: EPA-ng prepares only the columns they cover.
FEW = 200

Program = Callable[[Path, Dataset, Path], Cost]  # Of an empty folder, a reference and reads.


class Result(NamedTuple):
    folder: Path
    cost: Cost


@dataclass(frozen=True)
class Bench:
    shared: Path
    work: Path
    seed: int
    reuse_peers: bool
    reuse_own: bool = False
    only: Sequence[str] = ()  # Commands to survey; all, if empty.
    _done: dict[str, Result] = field(default_factory=dict)

    def dataset(self, name: str) -> Dataset:
        return prepare(name, self.shared / "data", self.work, self.seed)

    def scorer(self, name: str) -> SimpleNamespace:
        return SimpleNamespace(**runpy.run_path(str(self.shared / "tools" / f"{name}.py")))

    def once(self, name: str, action: Callable[[Path], Cost], *, peer: bool) -> Result:
        """Do something in an empty folder, once for all the benchmarks that ask."""
        if name not in self._done:
            folder = self.work / "runs" / name
            stored = folder / "cost.json"
            if not ((self.reuse_peers if peer else self.reuse_own) and stored.exists()):
                print(f"running {name}", file=sys.stderr)
                stored.write_text(json.dumps(asdict(action(emptied(folder)))))
            self._done[name] = Result(folder, Cost(**json.loads(stored.read_text())))
        return self._done[name]


@dataclass(frozen=True)
class Contestant:
    """A program, with the kind of reads it takes."""

    name: str
    program: Program
    aligned: bool = False
    peer: bool = True

    def run(self, bench: Bench, dataset: Dataset, count: int, stem: str = "reads") -> Result:
        """Run on the first reads of a file."""

        def action(folder: Path) -> Cost:
            source = dataset / (f"{stem}.aln.fasta" if self.aligned else f"{stem}.fasta")
            reads = fasta.write(folder / "input.fasta", fasta.read(source, count))
            cost = self.program(folder, dataset, reads)
            reads.unlink()
            return cost

        name = f"{dataset.folder.name}/{self.name.replace(' ', '')}-{stem}-{count}"
        return bench.once(name, action, peer=self.peer)

    def speed(
        self, bench: Bench, dataset: Dataset, count: int, stem: str = "reads", clock: str = "cpu"
    ) -> float:
        """Return distinct reads a second, set-up apart."""
        few, many = (self.run(bench, dataset, size, stem).cost for size in (FEW, count))
        return (count - FEW) / (getattr(many, clock) - getattr(few, clock))

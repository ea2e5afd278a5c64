"""Score what a program left in its folder. Figures are percentages and CPU seconds."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import dnaio

from benchmarks import fasta
from benchmarks.alignment.data import Case
from benchmarks.alignment.programs import ALIGNED, TREE
from benchmarks.bench import Result
from benchmarks.report import number, table
from budwood import compare_alignments, tree


class Score(NamedTuple):
    missed: float
    false: float
    identical: float
    cpu: float
    splits: float | None = None  # Of the true tree's, those missed.

    @property
    def error(self) -> float:
        return (self.missed + self.false) / 2


Scores = Mapping[str, Mapping[str, Score]]  # By set, then by program.


def score(case: Case, result: Result, *, insertions_apart: bool = False) -> Score:
    """UPP's lower case is unaligned by its own account, so `insertions_apart` pairs none of it."""
    wanted = fasta.read(case.reference)
    with dnaio.open(result.folder / ALIGNED) as records:
        rows = {record.id: record.sequence for record in records if record.id in wanted}
    rows = _with_insertions_apart(rows) if insertions_apart else rows
    found = compare_alignments(case.reference, rows, upper_only=True)
    splits = None
    if case.tree.exists() and (result.folder / TREE).exists():
        splits = 100 * tree.compare(case.tree, result.folder / TREE).comparisons[0].missed_rate
    return Score(
        100 * found.missed, 100 * found.false, 100 * found.identical, result.cost.cpu, splits
    )


def _with_insertions_apart(rows: dict[str, str]) -> dict[str, str]:
    columns = []
    for column in map("".join, zip(*rows.values(), strict=True)):
        inserted = [at for at, letter in enumerate(column) if letter.islower()]
        columns += [("-" * at + column[at]).ljust(len(column), "-") for at in inserted]
        columns.append("".join("-" if letter.islower() else letter for letter in column))
    return dict(zip(rows, map("".join, zip(*columns, strict=True)), strict=True))


def mean(scores: Iterable[Score]) -> Score:
    return Score(*(fmean(values) for values in [*zip(*scores, strict=True)][:4]))


def beside(scores: Scores, error: str = "error") -> str:
    """Give each set a row, and each program a cell with its error and its CPU seconds."""
    programs = [*{program: None for found in scores.values() for program in found}]
    cells = {
        name: {p: f"{number(getattr(it, error))} ({number(it.cpu)})" for p, it in found.items()}
        for name, found in scores.items()
    }
    rows = ((name, *(own.get(program, "") for program in programs)) for name, own in cells.items())
    return table((f"% {error} (CPU s)", *programs), rows)


def in_detail(scores: Scores) -> str:
    header = ("Set", "Program", "Missed pairs, %", "False pairs, %", "Identical columns, %")
    rows = (
        (name, program, *it[:4], "" if it.splits is None else it.splits)
        for name, programs in scores.items()
        for program, it in programs.items()
    )
    return table((*header, "CPU s", "Missed splits, %"), rows)

"""Score what a program left in its folder. Figures are percentages and CPU seconds."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import dnaio

from benchmarks import fasta
from benchmarks.alignment.data import Case
from benchmarks.alignment.programs import ALIGNED, TREE
from benchmarks.bench import Result
from benchmarks.report import table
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
    shares = (100 * share for share in (found.missed, found.false, found.identical))
    return Score(*shares, result.cost.cpu, splits)


def _with_insertions_apart(rows: dict[str, str]) -> dict[str, str]:
    columns = []
    for column in map("".join, zip(*rows.values(), strict=True)):
        inserted = [at for at, letter in enumerate(column) if letter.islower()]
        columns += [("-" * at + column[at]).ljust(len(column), "-") for at in inserted]
        columns.append("".join("-" if letter.islower() else letter for letter in column))
    return dict(zip(rows, map("".join, zip(*columns, strict=True)), strict=True))


def mean(scores: Iterable[Score]) -> Score:
    return Score(*(fmean(values) for values in [*zip(*scores, strict=True)][:4]))


def score_table(scores: Mapping[str, Mapping[str, Score]]) -> str:
    """Take scores by set, then by program."""
    header = ("Set", "Program", "Missed pairs, %", "False pairs, %", "Identical columns, %")
    rows = (
        (name, program, *it[:4], "" if it.splits is None else it.splits)
        for name, programs in scores.items()
        for program, it in programs.items()
    )
    return table((*header, "CPU s", "Missed splits, %"), rows)

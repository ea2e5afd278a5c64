"""Time every command through each interface, on tiny, usual and tenfold input."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import process
from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, NotMeasured
from benchmarks.report import Check, Report, slashed, table
from benchmarks.survey.calls import Call
from benchmarks.survey.cases import Case, Cases
from benchmarks.survey.interfaces import OUTPUT, Interfaces

_HEADER = ("Command", "Usual input", "CPU s", "Peak MB", "Python", "Growth", "Page")
_WALL = ("Wall s", "Usual input", "Command line", "Python", "Page")


def run(bench: Bench) -> Report:
    """A case that fails is listed with its error, and the others still run."""
    rows, walls, failures = [], [], []
    with Interfaces(bench.work / "survey") as interfaces:
        survey = _Survey(bench, interfaces)
        cases = Cases(bench, survey.output).all()
        for case in filter(survey.is_wanted, cases):
            try:
                costs = survey.costs(case)
            except NotMeasured as error:
                failures.append(str(error))
            else:
                name = f"`{case.command}`", f"{case.usual:,} {case.unit}"
                rows.append((*name, *_figures(*costs)))
                walls.append((*name, *(_seconds(it.wall for it in each) for each in costs)))
        checks = [] if bench.only else survey.starts(cases)
    if failures:
        checks.append(Check("cases that failed", len(failures), "at most", 0, "; ".join(failures)))
    return Report(checks, [table(_HEADER, rows)], details=[table(_WALL, walls)])


class _Survey:
    def __init__(self, bench: Bench, interfaces: Interfaces) -> None:
        self._bench, self._interfaces = bench, interfaces

    def is_wanted(self, case: Case) -> bool:
        only = self._bench.only
        return not only or case.command in only or case.command.split()[0] in only

    def output(self, case: Case, size: int) -> Path:
        self._warm_up(case)
        return self._run(self._interfaces.python, case, size).folder / OUTPUT

    def costs(self, case: Case) -> tuple[list[Cost], list[Cost], list[Cost]]:
        """By size, for the command line, Python and the page. Python goes first, to compile."""

        def by_size(interface: Callable[[Call, Path], Cost]) -> list[Cost]:
            return [self._run(interface, case, size).cost for size in case.sizes]

        self._warm_up(case)
        python, command = by_size(self._interfaces.python), by_size(self._interfaces.command_line)
        return command, python, by_size(self._interfaces.page) if case.page else []

    def starts(self, cases: list[Case]) -> list[Check]:
        def show_help(folder: Path) -> Cost:
            return process.run(folder, "budwood", "--help")

        reads = next(case for case in cases if case.command == "profile")
        one = self._run(self._interfaces.command_line, reads, 1).cost
        helped = self._bench.once("survey/help", show_help, peer=False).cost
        return [
            Check(
                "`budwood --help`, wall s", helped.wall, "at most", 0.2, f"{helped.cpu:.2f} CPU s"
            ),
            Check(
                "`profile` of one read, wall s", one.wall, "at most", 1.5, f"{one.cpu:.2f} CPU s"
            ),
        ]

    def _warm_up(self, case: Case) -> None:
        self._run(self._interfaces.python, case, case.tiny, "-warm-up")

    def _run(
        self, interface: Callable[[Call, Path], Cost], case: Case, size: int, suffix: str = ""
    ) -> Result:
        name = re.sub(r"\W+", "-", f"{case.command} {case.unit}")
        key = f"survey/{name}/{interface.__name__}-{size}{suffix}"
        return self._bench.once(key, lambda to: interface(case.call(size), to), peer=False)


def _figures(command: list[Cost], python: list[Cost], page: list[Cost]) -> tuple[str, ...]:
    return (
        _seconds(cost.cpu for cost in command),
        slashed((cost.megabytes for cost in command), ",.0f"),
        _seconds(cost.cpu for cost in python),
        f"{python[2].cpu / python[1].cpu:.1f}" if python[1:] else "",
        _seconds(cost.cpu for cost in page),
    )


def _seconds(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.{2 if value < 1 else 1}f}" for value in values)

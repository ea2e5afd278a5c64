"""The `report` command."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import INPUT, RUNNING, Count, Switch
from budwood.cli.terminal import reporting

_Lineages = Parameter(group=Group("Lineages", sort_key=1))
_Running = Parameter(group=RUNNING)
log = logging.getLogger(__name__)


def report(
    results: Annotated[list[Path], Parameter(group=INPUT)],
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], group=INPUT)] = None,
    samples: Annotated[Path | None, Parameter(group=INPUT)] = None,
    reference: Annotated[Path | None, Parameter(name=["--reference", "-r"]), _Lineages] = None,
    taxonomy: Annotated[Path | None, _Lineages] = None,
    threads: Annotated[Count, _Running] = None,
    memory: Annotated[str | None, _Running] = None,
    force: Annotated[Switch, _Running] = False,
    quiet: Annotated[Switch, Parameter(name=["--quiet", "-q"]), _Running] = False,
) -> None:
    """Write report.html and its tables, for a result's folder or any program's jplace files.

    Example: budwood report results --samples samples.tsv

    Parameters
    ----------
    results
        A folder from place, profile, demo, build or bin; or jplace files, one for each sample.
    output
        The folder to write in. By default the one given, or else budwood-report.
    samples
        A sample sheet, whose columns group and colour the samples.
    reference
        For jplace files: the reference whose lineages their tips have.
    taxonomy
        For jplace files: a table of tip names and their lineages.
    threads
        By default, the cores that this process may use. Results do not depend on it.
    memory
        The most to use, such as 8G. By default 80% of what the machine or the job allows.
    force
        Replace a report in the output folder. A result's own report is always replaced.
    quiet
        Print only warnings and errors.
    """
    with reporting(quiet):
        page = budwood.report(
            results,
            output,
            samples=samples,
            reference=reference,
            taxonomy=taxonomy,
            threads=threads,
            memory=memory,
            force=force,
        )
        log.info("Wrote %s", page)


COMMANDS: tuple[Callable[..., None], ...] = (report,)

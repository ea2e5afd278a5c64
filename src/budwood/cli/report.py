"""The `report` command."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import budwood
from budwood.cli.options import INPUT
from budwood.cli.terminal import reporting

log = logging.getLogger(__name__)


def report(folder: Annotated[Path, Parameter(group=INPUT)], /) -> None:
    """Write report.html again, from the tables in a result's folder.

    Parameters
    ----------
    folder
        The output of place, profile or demo.
    """
    with reporting(quiet=False):
        log.info("Wrote %s", budwood.report(folder))


COMMANDS: tuple[Callable[..., None], ...] = (report,)

"""The arguments that commands with one file as their result share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from budwood.cli.options import INPUT

METHOD = Group("Method", sort_key=1)
OF_INPUT, OF_METHOD = Parameter(group=INPUT), Parameter(group=METHOD)
Input = Annotated[Path, OF_INPUT]
Output = Annotated[Path | None, Parameter(name=["--output", "-o"], group=INPUT)]
Outgroup = Annotated[tuple[str, ...], Parameter(show_default=False, json_list=False)]

"""One call of budwood, which each interface spells in its own way."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_FUNCTIONS = {
    "alignment compare": "compare_alignments",
    "reference describe": "describe_reference",
    "reference export": "export_reference",
}


class Call(NamedTuple):
    command: str
    arguments: tuple[Any, ...]  # A list stands for several files.
    options: dict[str, Any]

    @property
    def function(self) -> Callable[..., object]:
        name = _FUNCTIONS.get(self.command, self.command.replace(" ", "."))
        return pkgutil.resolve_name(f"budwood:{name}")

    def keywords(self, output: Path) -> dict[str, Any]:
        """Return the options, with an output and one thread if the function takes them."""
        taken = inspect.signature(self.function).parameters
        common = {"output": output, "threads": 1}
        return self.options | {name: value for name, value in common.items() if name in taken}

    def words(self, output: Path) -> Iterator[object]:
        yield from (*self.command.split(), *self.files())
        for name, value in self.keywords(output).items():
            yield f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")

    def files(self) -> list[Any]:
        return [it for each in self.arguments for it in (each if type(each) is list else [each])]

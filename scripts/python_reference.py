"""Write the list of functions and results in docs/python.md from the code."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import budwood

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
_SECTION = re.compile(r"(?<=<!-- reference -->\n).*(?=<!-- /reference -->)", re.DOTALL)
# Members that only budwood's own modules use.
_INTERNAL = {"blocks", "derived", "each", "head", "layout", "library", "prepare", "select"}
_INTERNAL |= {"spare_rows", "tip_rows"}


def public_names() -> Iterator[tuple[str, str, Any]]:
    """Yield each function and type, with its prefix after `budwood.`."""
    for module in (budwood, budwood.tree, budwood.family, budwood.placements):
        prefix = f"{module.__name__}.".removeprefix("budwood.")
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield prefix, name, value


def reference() -> str:
    functions, types = [], {}
    for prefix, name, value in public_names():
        if inspect.isclass(value):
            types[value] = prefix + name
        else:
            functions.append(_function(prefix + name, value))
            result = inspect.signature(value).return_annotation
            if dataclasses.is_dataclass(result):
                types.setdefault(result, result.__name__)
    rows = sorted(
        f"| `{name}` | `{'`, `'.join(members)}` |\n"
        for kind, name in types.items()
        if (members := _members(kind))
    )
    listed = "\n".join(functions)
    return f"```text\n{listed}```\n\n| Type | Has |\n|---|---|\n{''.join(rows)}"


def _function(name: str, function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    result = signature.return_annotation
    result = result if isinstance(result, str) else inspect.formatannotation(result)
    summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
    text = f"{name}{_bare(signature)} -> " + re.sub(r"(\w+\.)+", "", result)
    wrapped = textwrap.fill(text, 96, subsequent_indent="    ", break_on_hyphens=False)
    return f"{textwrap.indent(summary, '# ')}\n{wrapped}\n"


def _bare(signature: inspect.Signature, skip: int = 0) -> str:
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(parameters[skip:]))


def _members(kind: type) -> list[str]:
    is_data = dataclasses.is_dataclass(kind)
    names = (
        [f.name for f in dataclasses.fields(kind)] if is_data else [*getattr(kind, "_fields", ())]
    )
    for base in (base for base in kind.__mro__ if base.__module__.startswith("budwood")):
        for name, member in vars(base).items():
            if isinstance(member, property | cached_property):
                names.append(name)
            elif inspect.isfunction(member) and name not in _INTERNAL:
                names.append(name + _bare(inspect.signature(member), skip=1))
    return [name for name in dict.fromkeys(names) if name[0] != "_" and name not in _INTERNAL]


if __name__ == "__main__":
    PAGE.write_text(_SECTION.sub(lambda _: reference(), PAGE.read_text("utf-8")), "utf-8")

"""The report of a command whose result is a file."""

from collections.abc import Mapping, Sequence
from typing import Any

from budwood import __version__
from budwood.core.tree import Tree
from budwood.jobs.store import Store


def report_page(
    command: str,
    inputs: Sequence[str],
    options: Mapping[str, Any],
    facts: Mapping[str, Any],
    files: Mapping[str, str | None],
) -> str:
    """Return the report of a command that has no folder; the options not given are left out."""
    from budwood.jobs.report import render_report

    store = Store(None)
    shown = {
        name: value if isinstance(value, int | float) else _as_text(value)
        for name, value in options.items()
        if value not in (None, (), [])
    }
    about = {"program": "budwood", "version": __version__, "command": command}
    store.write_json("run.json", about | {"inputs": list(inputs), "options": shown} | dict(facts))
    for name, content in files.items():
        if content is not None:
            store.write(name, content)
    return render_report(store)


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "a tree in memory" if isinstance(value, Tree) else str(value)

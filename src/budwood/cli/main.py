"""The entry point: the table of commands."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Literal

from cyclopts import App, CycloptsError, Parameter

from budwood import __version__
from budwood.cli.faults import BAD_INPUT, run_guarded
from budwood.core.errors import InputError

_MODULES = ("commands", "build", "align", "outliers", "bin", "report", "serve")
_GROUPS = {  # A module, its tuple of commands, and the group's help.
    "tree": ("tree", "TREE_COMMANDS", "Infer, score, root, compare, simulate and draw trees."),
    "family": ("family", "COMMANDS", "Build protein families, and classify sequences into them."),
    "placements": ("placements", "COMMANDS", "Merge, filter, extract, graft and label placements."),
    "reference": ("build", "REFERENCE_COMMANDS", "Describe and export references."),
    "alignment": ("align", "ALIGNMENT_COMMANDS", "Compare alignments."),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    return run_guarded("budwood", _dispatch, arguments)


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes budwood's commands and options in a shell.

    Example: budwood completion bash > ~/.local/share/bash-completion/completions/budwood
    """
    print(_app().generate_completion(shell=shell))


def _dispatch(words: list[str]) -> int:
    try:
        _app(*words[:1])(words)
    except CycloptsError as error:
        raise InputError(f"{error} See --help.") from error
    return BAD_INPUT if " ".join(words) in ("", *_GROUPS) else 0


def _app(wanted: str = "") -> App:
    """Hold every command; or, to start sooner, no more than it takes to find the one `wanted`."""
    app = App(
        name="budwood",
        help="Reads in; phylogenetic placements, labels and an abundance profile out.\n\n"
        "Try it: budwood demo",
        version=f"budwood {__version__}",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    names = [*_MODULES, *_GROUPS]
    for order, name in sorted(enumerate(names), key=lambda each: each[1] != wanted):
        if name in _GROUPS:
            module, table, about = _GROUPS[name]
            app.command(_filled(App(name=name, help=about, sort_key=(order, 0)), module, table))
        else:
            _filled(app, name, "COMMANDS", order)
        if wanted in app and not wanted.startswith("-"):
            return app
    app.command(completion, sort_key=(len(names), 0))
    return app


def _filled(app: App, module: str, table: str, order: int = 0) -> App:
    commands: Sequence[Callable[..., None]] = getattr(import_module(f"budwood.cli.{module}"), table)
    for place, command in enumerate(commands):
        app.command(command, sort_key=(order, place))
    return app

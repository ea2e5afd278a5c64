"""The entry point: the table of commands."""

from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from budwood import __version__
from budwood.cli import align, bin, build, commands, family, outliers, placements, report, serve
from budwood.cli.faults import BAD_INPUT, run_guarded
from budwood.cli.tree import TREE_COMMANDS
from budwood.core.errors import InputError

_COMMANDS = [
    command
    for module in (commands, build, align, outliers, bin, report, serve)
    for command in module.COMMANDS
]
_GROUPS = {
    "tree": ("Infer, score, root, compare, simulate and draw trees.", TREE_COMMANDS),
    "family": ("Build protein families, and classify sequences into them.", family.COMMANDS),
    "placements": ("Merge, filter, extract, graft and label placements.", placements.COMMANDS),
    "reference": ("Describe and export references.", build.REFERENCE_COMMANDS),
    "alignment": ("Compare alignments.", align.ALIGNMENT_COMMANDS),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    return run_guarded("budwood", _dispatch, arguments)


def _dispatch(words: list[str]) -> int:
    try:
        _app()(words)
    except CycloptsError as error:
        raise InputError(f"{error} See --help.") from error
    return BAD_INPUT if " ".join(words) in ("", *_GROUPS) else 0


def _app() -> App:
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
    for place, command in enumerate(_COMMANDS):
        app.command(command, sort_key=place)
    for order, (name, (about, members)) in enumerate(_GROUPS.items(), len(_COMMANDS)):
        group = App(name=name, help=about, sort_key=order)
        for place, command in enumerate(members):
            group.command(command, sort_key=place)
        app.command(group)
    return app

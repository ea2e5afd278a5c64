"""The entry point, and the one place where faults become messages and exit statuses."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cyclopts import App, CycloptsError, Parameter

from budwood import __version__
from budwood.cli import align, bin, build, commands, family, outliers, placements, report, serve
from budwood.cli.tree import TREE_COMMANDS
from budwood.core.errors import InputError

BAD_INPUT, FAILED = 2, 1
_MATHS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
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
    words = list(sys.argv[1:] if arguments is None else arguments)
    debug = "--debug" in words
    if arguments is None:
        _tune_process()
    try:
        with _termination_as_interrupt():
            _app()([word for word in words if word != "--debug"])
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        return FAILED
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        status, message = _explain(error)
        print(f"budwood: {message}", file=sys.stderr)
        return status
    return BAD_INPUT if " ".join(words) in ("", *_GROUPS) else 0


def _tune_process() -> None:
    """Start no maths threads, and spare the collector from combing through Numba's modules."""
    os.environ.update(dict.fromkeys(_MATHS_THREADS, "1"))
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0002)  # A worker back from a kernel needs the GIL only briefly.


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


def _explain(error: BaseException) -> tuple[int, str]:
    match error:
        case CycloptsError():
            return BAD_INPUT, f"error: {error} See --help."
        case InputError():
            return BAD_INPUT, f"error: {error}"
        case KeyboardInterrupt():
            return FAILED, "interrupted"
        case MemoryError():
            return FAILED, f"error: out of memory. {error}"
        case OSError():
            return FAILED, f"error: {error}"
    return FAILED, f"internal error: {error!r}; --debug shows the traceback for a bug report"


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let a scheduler's SIGTERM clean up as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)

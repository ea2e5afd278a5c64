"""Messages and the progress bar, on standard error."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

    from budwood.cli.options import RunOptions
    from budwood.jobs.progress import Progress, Watcher

Result = TypeVar("Result")
_SECONDS_BETWEEN_LINES = 30


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)  # A live bar swaps sys.stderr.


class _Lines:
    """Shows in a log file that a long run is alive. `budwood serve` reads these lines."""

    def __init__(self) -> None:
        self._last = 0.0
        self._pause = float(os.environ.get("BUDWOOD_PROGRESS_SECONDS") or _SECONDS_BETWEEN_LINES)

    def __call__(self, progress: "Progress") -> None:
        self._last = self._last or time.monotonic()
        if time.monotonic() - self._last >= self._pause:
            self._last = time.monotonic()
            print(f"{progress.reads:,} reads done ({progress.share:.0%})", file=sys.stderr)


class _Bar:
    """Appears with the first reads, and goes when `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bar: RichProgress | None = None

    def __call__(self, progress: "Progress") -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress as RichProgress

            self._bar = RichProgress(console=Console(stderr=True), transient=True)
            self._task = self._stack.enter_context(self._bar).add_task("", total=1)
        description = f"{progress.reads:,} reads"
        self._bar.update(self._task, completed=progress.share, description=description)


@contextmanager
def reporting(quiet: bool) -> Iterator["Watcher | None"]:
    """Show a job's messages, and yield what shows its progress. Quiet keeps only warnings."""
    logger, handler = logging.getLogger("budwood"), _Messages()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING if quiet else logging.INFO)
        yield None if quiet else _Bar(stack) if sys.stderr.isatty() else _Lines()


def call_or_print(
    job: Callable[..., Result],
    show: Callable[[Result], Iterable[str]],
    output: Path | None,
    run: "RunOptions",
    /,
    **options: Any,
) -> None:
    """Call a job whose result is one file; without a file, print what `show` makes of it."""
    printed = output is None or str(output) == "-"
    with reporting(run.quiet):
        result = job(output=None if printed else output, force=run.force, **options)
    if printed:
        sys.stdout.buffer.writelines(piece.encode() for piece in show(result))

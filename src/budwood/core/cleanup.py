"""What must be undone even if the process is stopped inside a kernel, where no `finally` runs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

_pending: list[Callable[[], object]] = []  # Of the process, as its signals are.


@contextmanager
def on_abort(undo: Callable[[], object]) -> Iterator[None]:
    """Have `undo` called, from another thread, if the process is aborted inside the block."""
    _pending.append(undo)
    try:
        yield
    finally:
        _pending.remove(undo)


def undo_all() -> None:
    """Clean up for a process that is about to exit without unwinding."""
    for undo in _pending[::-1]:
        with suppress(Exception):
            undo()


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """Yield a private folder, by default in TMPDIR, which goes however the block ends."""
    with (
        tempfile.TemporaryDirectory(
            prefix="budwood-", dir=within, ignore_cleanup_errors=True
        ) as at,
        on_abort(partial(shutil.rmtree, at, ignore_errors=True)),
    ):
        yield Path(at)

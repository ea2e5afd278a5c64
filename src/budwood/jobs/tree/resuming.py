"""Keep a long run's steps beside its output. A quick run never touches the disk for them."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from budwood.core.checkpoints import Checkpoints, checkpoints_beside, fingerprint
from budwood.core.output import DRAFT
from budwood.formats.files import FilePath
from budwood.inference.steps import UNKEPT, Steps
from budwood.jobs.tree.outputs import is_stream, remove_halves

QUICK_SECONDS = 2.0
log = logging.getLogger(__name__)


@contextmanager
def resumable(output: FilePath | None, *files: FilePath | None) -> Iterator[Steps]:
    """Write the output and the other `files` inside the block; key the steps by `Steps.about`."""
    if output is None or is_stream(output):
        yield UNKEPT
        return
    with ExitStack() as stack:
        keeper = _Keeper(Path(output).resolve(), stack)
        if keeper.has_inherited:
            remove_halves([output, *files])
        yield Steps(keeper)


class _Keeper:
    def __init__(self, output: Path, stack: ExitStack) -> None:
        self._output, self._stack, self._due = output, stack, time.monotonic() + QUICK_SECONDS
        self._waiting: dict[str, Any] = {}
        self._checkpoints: Checkpoints | None = None
        self.has_inherited = output.with_name(f".{output.name}{DRAFT}").exists()
        self._unannounced = self.has_inherited
        if self.has_inherited:
            self._due = 0
            self._opened()

    def save(self, name: str, value: Any) -> None:
        self._waiting[name] = value
        if time.monotonic() >= self._due:
            for step in self._waiting.items():
                self._opened().save(*step)
            self._waiting.clear()

    def load(self, name: str) -> Any:
        value = self._checkpoints and self._checkpoints.load(name)
        if self._unannounced and value is None:
            log.info("Starting afresh: the unfinished run had other inputs or options")
        elif self._unannounced:
            log.info("Going on with the unfinished run")
        self._unannounced = False
        return value

    def _opened(self) -> Checkpoints:
        if self._checkpoints is None:
            beside = checkpoints_beside(self._output, fingerprint())
            self._checkpoints = self._stack.enter_context(beside)
        return self._checkpoints

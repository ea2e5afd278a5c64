"""When a job saves its work: only once it has run for a while, so a quick run pays nothing."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from budwood.core.checkpoints import Checkpoints, checkpoints_beside, fingerprint
from budwood.core.output import DRAFT
from budwood.core.workers import Item, Result
from budwood.formats.files import FilePath
from budwood.inference.steps import UNKEPT, Steps
from budwood.jobs.outputs import is_stream, remove_halves

# Less work than this is not worth saving.
QUICK_SECONDS = 2.0  # Of a tree's or an alignment's steps, which wait in memory until then.
GRACE_SECONDS = 10.0  # Of work on reads or families.
_MOST_UNSAVED = 16 << 20  # Bytes.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LateCheckpoints(Checkpoints):
    """Drops what is saved in the job's first seconds."""

    started: float = field(default_factory=time.monotonic)

    def save(self, name: str, value: Any) -> None:
        if time.monotonic() - self.started >= GRACE_SECONDS:
            super().save(name, value)


class Journal:
    """The results of a job's first items, saved in batches now and then."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = Checkpoints(checkpoints.folder, checkpoints.fingerprint)  # Never late.

    def map(
        self,
        work: Callable[[Iterator[Item]], Iterable[Result]],
        items: Iterable[Item],
        size: Callable[[Result], int] = lambda _: 0,
    ) -> Iterator[Result]:
        """Yield what earlier runs finished, then what `work` makes of the other items, in order.

        `size` gives the bytes of a result that the caller does not keep in memory.
        """
        done = 0
        while (batch := self._checkpoints.load(f"from-{done}")) is not None:
            done += len(batch)
            yield from batch
        if done:
            log.info("Going on from where an earlier run stopped")
        unsaved, held, saved_at = [], 0, time.monotonic()
        for result in work(islice(items, done, None)):
            if self._checkpoints.folder is not None:
                unsaved.append(result)
                held += size(result)
                if held > _MOST_UNSAVED or time.monotonic() - saved_at >= GRACE_SECONDS:
                    self._checkpoints.save(f"from-{done}", unsaved)
                    done, unsaved, held, saved_at = done + len(unsaved), [], 0, time.monotonic()
            yield result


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

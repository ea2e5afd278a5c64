"""Checkpoints for jobs whose pieces are mostly quick."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from budwood.core.checkpoints import Checkpoints
from budwood.core.workers import Item, Result

GRACE_SECONDS = 10.0  # Less work than this is not worth saving.
_MOST_UNSAVED = 16 << 20  # Bytes.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LateCheckpoints(Checkpoints):
    """Saves nothing until the job has run for a while, so that a quick run pays nothing."""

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

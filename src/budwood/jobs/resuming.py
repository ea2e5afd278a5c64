"""Checkpoints for jobs whose pieces are mostly quick."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from budwood.core.checkpoints import Checkpoints

GRACE_SECONDS = 10.0  # Less work than this is not worth saving.
_MOST_UNSAVED = 16 << 20  # Bytes.


@dataclass(frozen=True)
class LateCheckpoints(Checkpoints):
    """Saves nothing until the job has run for a while, so that a quick run pays nothing."""

    started: float = field(default_factory=time.monotonic)

    def save(self, name: str, value: Any) -> None:
        if time.monotonic() - self.started >= GRACE_SECONDS:
            super().save(name, value)


class Journal:
    """The results of a job's first items, in order. They are saved in batches, now and then."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = Checkpoints(checkpoints.folder, checkpoints.fingerprint)  # Never late.
        self._batches = self._count = self._size = 0
        self._unsaved: list[Any] = []
        self._saved_at = time.monotonic()

    def replay(self) -> Iterator[Any]:
        """Yield what earlier runs finished. Exhaust it before the first `add`."""
        while (batch := self._checkpoints.load(f"batch-{self._batches}")) is not None:
            start, results = batch
            if start != self._count:  # Left by a run that cut its batches elsewhere.
                break
            self._batches, self._count = self._batches + 1, start + len(results)
            yield from results

    def add(self, result: Any, size: int) -> None:
        """`size` is roughly the result's bytes."""
        if self._checkpoints.folder is None:
            return
        self._unsaved.append(result)
        self._size += size
        if time.monotonic() - self._saved_at >= GRACE_SECONDS or self._size > _MOST_UNSAVED:
            self._checkpoints.save(f"batch-{self._batches}", (self._count, self._unsaved))
            self._batches, self._count = self._batches + 1, self._count + len(self._unsaved)
            self._unsaved, self._size, self._saved_at = [], 0, time.monotonic()

"""The memory, scratch space and workers that counting and binning may use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from budwood.core.cleanup import scratch_folder
from budwood.core.memory import require_memory
from budwood.core.spill import Spill
from budwood.core.workers import Item, Result, Shared, Workers

_ITEMS_A_TASK = 8  # On a cluster, where a task should take a tenth of a second.


@dataclass(frozen=True)
class Room:
    memory: int  # For data.
    reserved: int = 0  # What the process takes besides.
    workers: Workers = field(default_factory=partial(Workers, 1))
    folder: Path | None = None  # For scratch files; a cluster's workers must see it.

    def require(self, need: float, purpose: str, advice: str) -> None:
        require_memory(need + self.reserved, self.memory + self.reserved, purpose, advice)

    def spill(self, share: float) -> Spill:
        return Spill(int(share * self.memory), self.folder)

    @contextmanager
    def workers_spill(self, share: float) -> Iterator[Spill]:
        """Yield one that the workers write and read. On a cluster, data so bypass the client."""
        if not self.workers.remote:
            yield self.spill(share)
            return
        with scratch_folder(self.folder) as own:
            yield Spill(0, own, shared=True)

    def map(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[Result]:
        """Like `Workers.map`, for items that each take little time."""
        if not self.workers.remote:
            return self.workers.map(function, shared, items)
        step = max(1, min(_ITEMS_A_TASK, len(items) // (2 * self.workers.slots)))
        batches = (items[start : start + step] for start in range(0, len(items), step))
        return chain.from_iterable(self.workers.map(partial(_each, function), shared, batches))


def _each(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> list[Result]:
    return [function(shared, item) for item in items]

"""Run pure functions on threads, or on a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from budwood.core.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"
"""A Dask scheduler's address, its scheduler file, or a client. None is this process's threads."""

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


abandoned: ContextVar[Event] = ContextVar("abandoned")
"""On a cluster's worker, set once nobody waits for the task; Dask cannot stop one that runs."""


def _while_wanted(items: Iterable[Item]) -> Iterator[Item]:
    signal = abandoned.get(None)
    for item in items:
        if signal and signal.is_set():
            raise CancelledError
        yield item


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 0
) -> Generator[Result, None, None]:
    """Like `map`, on threads. Few items are in flight, so a stream's memory stays level."""
    items = _while_wanted(items)
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    pool, waits = ThreadPoolExecutor(threads), True
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (ahead or 2 * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except KeyboardInterrupt:
        waits = False  # A kernel cannot be interrupted; its result is dropped.
        raise
    finally:
        pool.shutdown(waits, cancel_futures=True)


def run_all(function: Callable[[Item], object], items: Iterable[Item], threads: int) -> None:
    """Call a function that fills its own part of a shared array, for every item."""
    deque(ordered_map(function, items, threads), maxlen=0)


class Workers:
    """This process's threads; `core.cluster` has the other backend."""

    remote = False

    def __init__(self, threads: int) -> None:
        self.threads = threads  # For work that stays in this process.

    @property
    def slots(self) -> int:
        """How many items can be worked on at once."""
        return self.threads

    def require_memory(self, shared: float, each: float, purpose: str) -> None:
        """Refuse a cluster whose workers could not hold `shared` bytes, and `each` for a thread."""

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[Item],
        ahead: int = 0,
    ) -> Generator[Result, None, None]:
        """Yield `function(shared, item)` for each item, in order.

        The function is pure and, like the values, picklable. One `shared` object reaches each
        worker once, however many calls name it. `ahead` items are in flight, by default two for
        each slot; give more where items are small and take very unequal times.
        """
        return ordered_map(partial(function, shared), items, self.threads, ahead)


@contextmanager
def open_workers(threads: int, scheduler: Scheduler = None) -> Iterator[Workers]:
    """Connect to the cluster, if there is one, and check that it can do the work."""
    if scheduler is None:
        yield Workers(threads)
        return
    try:
        from budwood.core.cluster import open_cluster
    except ModuleNotFoundError as error:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    with open_cluster(threads, scheduler) as cluster:
        yield cluster

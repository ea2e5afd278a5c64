"""Dask as a backend of `Workers`."""

import logging
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from concurrent.futures import Future as ThreadFuture
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker

from budwood import __version__
from budwood.core.errors import InputError, some
from budwood.core.memory import OverBudgetError, format_size
from budwood.core.parcels import Depot, NotSeenError, Parcel, unpack
from budwood.core.workers import Item, Result, Shared, Workers

CONNECT_SECONDS = 5.0  # For the scheduler to answer, and again for a first worker.
DESERTED_SECONDS = 20.0  # Without any worker, before a run gives up. Dask restarts one sooner.
_POLL_SECONDS, _FETCH_SECONDS = 1.0, 60.0
_PAUSES_AT = 0.8  # Of its memory limit, a worker takes no more tasks.
_TASK_SECONDS, _MOST_TOGETHER = 0.4, 32  # Dask spends some milliseconds on each task.
_MOST_IN_TASK, _MOST_IN_FLIGHT = 4 << 20, 128 << 20  # Bytes of items.
log = logging.getLogger(__name__)


class Cluster(Workers):
    remote = True

    def __init__(self, threads: int, client: Client, depot: Depot) -> None:
        super().__init__(threads)
        self._client, self._depot = client, depot
        self._slots, self._counted, self._staffed = 0, -_POLL_SECONDS, time.monotonic()

    @property
    def slots(self) -> int:
        now = time.monotonic()
        if now - self._counted >= _POLL_SECONDS:
            self._slots, self._counted = sum(self._client.nthreads().values()), now
        return max(self._slots, 1)

    def require_memory(self, shared: float, each: float, purpose: str) -> None:
        def room(dask_worker: Any) -> tuple[int, int]:
            return dask_worker.memory_manager.memory_limit or 0, dask_worker.state.nthreads

        for address, (limit, threads) in self._client.run(room).items():
            if 0 < limit < (need := (shared + threads * each) / _PAUSES_AT):
                raise OverBudgetError(
                    f"{purpose} needs workers with a memory limit of {format_size(need)}, but "
                    f"{address} has {format_size(limit)}"
                )

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[Item],
        ahead: int = 0,
    ) -> Generator[Result, None, None]:
        """Unless `ahead` is given, quick items travel several to a task."""
        parcel, pending = self._depot.send(shared), deque[tuple[Future, int, list[bytes]]]()
        name = getattr(function, "__name__", "task").strip("_<>")
        work = cloudpickle.dumps(function)
        pickled = map(cloudpickle.dumps, items)  # Or Dask would search them for futures.
        together, submitted, held = 1, 0, 0

        def submit(task: list[bytes], place: int) -> Future:
            key = f"budwood-{name}-{uuid.uuid4().hex}"
            arguments = __version__, parcel, work, task
            return self._client.submit(_work, *arguments, key=key, priority=-place)

        try:
            while (task := _bundle(pickled, together)) or pending:
                if task:
                    pending.append((submit(task, submitted), submitted, task))
                    submitted, held = submitted + 1, held + sum(map(len, task))
                if not task or len(pending) > (ahead or 2 * self.slots) or held > _MOST_IN_FLIGHT:
                    while isinstance(done := self._result(pending[0][0], name), NotSeenError):
                        self._depot.supply(done.args[0])
                        pending = deque(
                            (submit(own, at) if _was_turned_away(future) else future, at, own)
                            for future, at, own in pending
                        )
                    seconds, results = done
                    held -= sum(map(len, pending.popleft()[2]))
                    if not ahead:
                        fitting = int(_TASK_SECONDS * len(results) / (seconds + 1e-9))
                        together = max(1, min(fitting, 2 * together, _MOST_TOGETHER))
                    yield from results
        finally:
            for future, _, _ in pending:
                future.release()

    def _result(self, future: Future, stage: str) -> Any:
        self._staffed = time.monotonic()
        while True:
            try:
                if not future.done():  # A timeout in `result` would also cancel its transfer.
                    future.exception(_POLL_SECONDS)
                return pickle.loads(future.result(_FETCH_SECONDS))
            except NotSeenError as error:
                return error
            except TimeoutError:
                if future.status == "error":
                    raise
                self._check_staffed()
            except KilledWorker as error:
                raise ConnectionError(
                    f"several workers died on one task ({stage}), the last at "
                    f"{error.last_worker.address}; they may need more memory"
                ) from error
            except CancelledError as error:
                raise ConnectionError(f"the scheduler was lost or restarted ({stage})") from error

    def _check_staffed(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the scheduler was lost")
        running, present = self._client.run_on_scheduler(
            lambda dask_scheduler: (len(dask_scheduler.running), len(dask_scheduler.workers))
        )
        if running or (not present and _expects_workers(self._client)):
            self._staffed = time.monotonic()
        elif time.monotonic() - self._staffed > DESERTED_SECONDS:
            fate = "have paused, for lack of memory" if present else "are gone"
            raise ConnectionError(f"all the cluster's workers {fate}")


def _was_turned_away(future: Future) -> bool:
    return future.status == "error" and isinstance(future.exception(), NotSeenError)


def _bundle(items: Iterator[bytes], most: int) -> list[bytes]:
    bundle, size = [], 0
    for item in islice(items, most):
        bundle.append(item)
        if (size := size + len(item)) >= _MOST_IN_TASK:
            break
    return bundle


def _work(version: str, parcel: Parcel, work: bytes, items: list[bytes]) -> bytes:
    if version != __version__:  # A worker that joined after the check.
        raise ConnectionError(f"a worker has budwood {__version__}, but the client has {version}")

    def run() -> bytes:
        function, shared, started = pickle.loads(work), unpack(parcel), time.monotonic()
        results = [function(shared, pickle.loads(item)) for item in items]
        return cloudpickle.dumps((time.monotonic() - started, results))

    return copy_context().run(run)  # Dask's thread goes on to others' tasks.


@contextmanager
def open_cluster(threads: int, scheduler: str | Client) -> Iterator[Cluster]:
    """A client of the caller's stays open."""
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        )
        client = scheduler if isinstance(scheduler, Client) else _connect(scheduler, stack)
        _await_workers(client)
        _check_versions(client)
        depot = Depot(client)
        if client is scheduler:
            stack.callback(_quietly, depot.close)
        yield Cluster(threads, client, depot)


def _connect(scheduler: object, stack: ExitStack) -> Client:
    if not (isinstance(scheduler, str | Path) and str(scheduler).strip()):
        raise InputError(f"--scheduler must be an address or a Dask client, not {scheduler!r}")
    where: dict[str, Any] = {"address": str(scheduler)}
    if Path(scheduler).is_file():
        where = {"scheduler_file": str(scheduler)}
    connected: ThreadFuture[Client] = ThreadFuture()

    def connect() -> None:
        try:
            connected.set_result(Client(**where, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            connected.set_exception(error)

    # Dask's own timeout does not cover a port that accepts and then stays mute.
    Thread(target=connect, daemon=True).start()
    try:
        client = connected.result(CONNECT_SECONDS + _POLL_SECONDS)
    except Exception as error:  # Whatever else listens there may answer anything.
        raise InputError(
            f"no Dask scheduler answers at {scheduler}; give its address, such as "
            "tcp://host:8786, or its scheduler file"
        ) from error
    stack.callback(_quietly, lambda: client.close(timeout=1))
    return client


def _quietly(close: Callable[[], object]) -> None:
    """A cluster that is gone needs no tidying, and must not hide the first fault."""
    with suppress(OSError, RuntimeError, CancelledError):
        close()


def _expects_workers(client: Client) -> bool:
    """Has a cluster manager, such as dask-jobqueue's, asked for workers or will it on demand?"""
    manager = client.cluster
    return bool(getattr(manager, "plan", None) or getattr(manager, "_adaptive", None))


def _await_workers(client: Client) -> None:
    if not _expects_workers(client):
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            address = client.scheduler.address
            raise InputError(
                f"the scheduler at {address} has no workers; start some: dask worker {address}"
            ) from None
    elif not client.nthreads():
        log.warning("the cluster has no workers yet; waiting for them")


def _check_versions(client: Client) -> None:
    def installed() -> str:  # Local, so that a worker without budwood can run it.
        try:
            import budwood
        except ImportError:
            return "no budwood"
        return f"budwood {budwood.__version__}"

    own = installed()
    if odd := {at: found for at, found in client.run(installed).items() if found != own}:
        raise InputError(
            f"this is {own}, but the workers {some(odd)} have "
            f"{' or '.join(sorted(set(odd.values())))}; install the same version on all"
        )

"""Dask as a backend of `Workers`."""

import logging
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker

from budwood import __version__
from budwood.core.errors import InputError, some
from budwood.core.parcels import Depot, Parcel, unpack
from budwood.core.workers import Item, Result, Shared, Workers

CONNECT_SECONDS = 5.0  # For the scheduler to answer, and again for a first worker.
DESERTED_SECONDS = 20.0  # Without any worker, before a run gives up. Dask restarts one sooner.
_POLL_SECONDS = 1.0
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

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[Item],
        ahead: int = 0,
    ) -> Iterator[Result]:
        parcel, pending = self._depot.send(shared), deque[Future]()
        name = getattr(function, "__name__", "task").strip("_<>").replace("_", "")
        try:
            for place, item in enumerate(items):
                task = cloudpickle.dumps((function, item))  # Or Dask would search it for futures.
                key = f"budwood-{name}-{uuid.uuid4().hex}"
                pending.append(
                    self._client.submit(_work, __version__, parcel, task, key=key, priority=-place)
                )
                while len(pending) > (ahead or 2 * self.slots + 1):
                    yield self._result(pending.popleft(), name)
            while pending:
                yield self._result(pending.popleft(), name)
        finally:
            for future in pending:
                future.release()

    def _result(self, future: Future, stage: str) -> Any:
        self._staffed = time.monotonic()
        while True:
            try:
                return pickle.loads(future.result(_POLL_SECONDS))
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
        if self._client.nthreads() or _expects_workers(self._client):
            self._staffed = time.monotonic()
        elif time.monotonic() - self._staffed > DESERTED_SECONDS:
            raise ConnectionError("the cluster has lost all its workers")


def _work(version: str, parcel: Parcel, task: bytes) -> bytes:
    if version != __version__:  # A worker that joined after the check.
        raise RuntimeError(f"a worker has budwood {__version__}, but the client has {version}")
    function, item = pickle.loads(task)
    return cloudpickle.dumps(function(unpack(parcel), item))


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
    try:
        client = Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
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

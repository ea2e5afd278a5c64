"""Carry a large value to a Dask cluster's workers; those of one machine map one copy of it.

The scheduler holds the value in pieces. A worker fetches it with its first task, so workers may
come and go, and need no shared file system.
"""

import asyncio
import ctypes
import mmap
import os
import pickle
import platform
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, SchedulerPlugin, Worker, WorkerPlugin, get_client, get_worker
from filelock import FileLock

from budwood.core.workers import abandoned

_PIECE = 16 << 20
_ALIGNMENT = 64  # Kernels load whole cache lines.
_KEPT_FREE, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = 64 << 20, -1, -3


class Parcel(NamedTuple):
    depot: str
    name: str
    sizes: list[int]  # Of the pickle, then of each array.
    pieces: int


class Depot:
    """One job's parcels. They leave the cluster when it closes, or when its client is lost."""

    def __init__(self, client: Client) -> None:
        self._client, self.name = client, f"budwood-{uuid.uuid4().hex}"
        self._sent: dict[
            int, tuple[Any, Parcel]
        ] = {}  # The value is held, so its id stays its own.
        client.register_plugin(_janitor(client.id, self.name), self.name)
        client.register_plugin(_Shelf(), self.name)

    def send(self, value: Any) -> Parcel:
        if id(value) not in self._sent:
            arrays: list[pickle.PickleBuffer] = []
            body = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
            parts = [memoryview(body), *(array.raw() for array in arrays)]
            name, count = f"{self.name}-{len(self._sent)}", 0
            for count, piece in enumerate(_pieces(parts), 1):
                self._client.set_metadata([self.name, f"{name}/{count}"], piece)
            self._sent[id(value)] = value, Parcel(self.name, name, list(map(len, parts)), count)
        return self._sent[id(value)][1]

    def close(self) -> None:
        self._client.set_metadata(self.name, None)
        self._client.unregister_scheduler_plugin(self.name)
        self._client.unregister_worker_plugin(self.name)


def unpack(parcel: Parcel) -> Any:
    """On a worker, return a parcel's value, and let the task learn when its job has ended."""
    shelf = get_worker().plugins.get(parcel.depot)
    if not isinstance(shelf, _Shelf):
        raise CancelledError
    abandoned.set(shelf.closed)
    return shelf.value_of(parcel)


def _pieces(parts: list[memoryview]) -> Iterator[bytes]:
    piece = bytearray()
    for part in parts:
        for start in range(0, len(part), _PIECE):
            piece += part[start : start + _PIECE]
            piece += bytes(-len(piece) % _ALIGNMENT)
            if len(piece) >= _PIECE:
                yield bytes(piece)
                piece.clear()
    yield bytes(piece)


class _Shelf(WorkerPlugin):
    """A worker's parcels. Their files lie in its own folder, which Dask removes after it."""

    def setup(self, worker: Worker) -> None:
        self._folder, self._lock = Path(worker.local_directory), threading.Lock()
        self._values: dict[str, Any] = {}
        self.closed = threading.Event()
        _keep_freed_memory(_KEPT_FREE)

    def teardown(self, worker: Worker) -> None:
        self.closed.set()
        _keep_freed_memory(None)
        for name in list(self._values):
            (self._folder / name).unlink(missing_ok=True)
            del self._values[name]

    def value_of(self, parcel: Parcel) -> Any:
        with self._lock:
            if parcel.name not in self._values:
                self._values[parcel.name] = _mapped(self._file_of(parcel), parcel.sizes)
        return self._values[parcel.name]

    def _file_of(self, parcel: Parcel) -> Path:
        own, machine = self._folder / parcel.name, self._folder.parent
        with FileLock(machine / f"budwood-{os.getuid()}.lock"):
            for copy in machine.glob(f"*/{parcel.name}"):
                with suppress(OSError):
                    if copy.stat().st_uid == os.getuid():
                        own.hardlink_to(copy)
                        return own
            aside, client = own.with_suffix(".part"), get_client()
            with aside.open("wb") as file:
                for count in range(1, parcel.pieces + 1):
                    file.write(client.get_metadata([parcel.depot, f"{parcel.name}/{count}"]))
            return aside.replace(own)


def _keep_freed_memory(size: int | None) -> None:
    """Dask has glibc give memory back at once, so every large array would be paged in afresh."""
    theirs = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if theirs.isdigit() and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, size or int(theirs))
        mallopt(_M_MMAP_THRESHOLD, size // 2 if size else 128 << 10)


def _mapped(path: Path, sizes: list[int]) -> Any:
    with path.open("rb") as file:  # Copy-on-write, since Numba types read-only arrays apart.
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    parts, start = [], 0
    for size in sizes:
        parts.append(data[start : start + size])
        start += size + -size % _ALIGNMENT
    return pickle.loads(parts[0], buffers=parts[1:])


def _janitor(owner: str, depot: str) -> SchedulerPlugin:
    """A local class is pickled whole, so the scheduler need not have budwood."""

    class Janitor(SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                self.clearing = asyncio.create_task(self.clear(scheduler))

        async def clear(self, scheduler: Any) -> None:
            scheduler.set_metadata([depot], None)
            scheduler.remove_plugin(depot)
            await scheduler.unregister_worker_plugin(None, depot)

    return Janitor()

"""Carry a large value to a Dask cluster's workers; those of one machine map one copy of it.

A worker gets the value with its first task, so workers may come and go. Arrays that the client has
mapped from a file, as those of a stored index, are mapped from that file by workers that see it.
All else waits in pieces at the scheduler, so no shared file system is needed.
"""

import asyncio
import os
import pickle
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from distributed import Client, SchedulerPlugin, Worker, WorkerPlugin, get_client, get_worker
from filelock import FileLock

from budwood.core.allocator import keep_freed_memory
from budwood.core.mapping import MappedFile, file_of
from budwood.core.workers import abandoned

_PIECE = 16 << 20
_ALIGNMENT = 64  # Kernels load whole cache lines.
_KEPT_FREE = 64 << 20


class _File(NamedTuple):
    name: str  # In the depot.
    original: Path | None = None  # The client's path, if it has one.
    stamp: list[int] | None = None


class Parcel(NamedTuple):
    depot: str
    name: str
    files: tuple[_File, ...]
    parts: bytes  # The file, start and size of the pickle and of each array, as int64.


class NotSeenError(Exception):
    """A worker does not see the file that is its argument, and the depot does not have it."""


class Depot:
    """One job's parcels. They leave the cluster when it closes, or when its client is lost."""

    def __init__(self, client: Client) -> None:
        self._client, self.name = client, f"budwood-{uuid.uuid4().hex}"
        self._sent: dict[int, tuple[Any, Parcel]] = {}  # A value is held, so its id stays its own.
        self._unsent: dict[str, memoryview] = {}
        client.register_plugin(_janitor(client.id, self.name), self.name)
        client.register_plugin(_Shelf(), self.name)

    def send(self, value: Any) -> Parcel:
        if id(value) not in self._sent:
            self._sent[id(value)] = value, self._pack(value, f"{self.name}-{len(self._sent)}")
        return self._sent[id(value)][1]

    def supply(self, name: str) -> None:
        """Send a file that some worker does not see."""
        if name in self._unsent:
            self._upload(name, [self._unsent.pop(name)])

    def close(self) -> None:
        self._client.set_metadata(self.name, None)
        self._client.unregister_scheduler_plugin(self.name)
        self._client.unregister_worker_plugin(self.name)

    def _pack(self, value: Any, name: str) -> Parcel:
        arrays: list[pickle.PickleBuffer] = []
        body = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        files, loose, parts, size = {0: _File(name)}, [], [], 0
        for buffer in (pickle.PickleBuffer(body), *arrays):
            part, whole = buffer.raw(), file_of(memoryview(buffer).obj)
            if whole is None or not len(part):
                parts.append((0, size, len(part)))
                loose.append(part)
                size += len(part) + -len(part) % _ALIGNMENT
                continue
            if id(whole) not in files:
                file = files[id(whole)] = _File(f"{name}-{len(files)}", whole.path, whole.stamp)
                self._unsent[file.name] = memoryview(whole)
            start = np.frombuffer(part, np.uint8).ctypes.data - whole.array.ctypes.data
            parts.append((list(files).index(id(whole)), start, len(part)))
        self._upload(name, loose)
        return Parcel(self.name, name, tuple(files.values()), np.array(parts, np.int64).tobytes())

    def _upload(self, name: str, parts: list[memoryview]) -> None:
        for count, piece in enumerate(_pieces(parts), 1):
            self._client.set_metadata([self.name, f"{name}/{count}"], piece)
        self._client.set_metadata([self.name, name], count)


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
        self._fetched: list[Path] = []
        self.closed = threading.Event()
        keep_freed_memory(_KEPT_FREE)

    def teardown(self, worker: Worker) -> None:
        self.closed.set()
        keep_freed_memory(None)
        self._values.clear()
        for path in self._fetched[:]:
            path.unlink(missing_ok=True)

    def value_of(self, parcel: Parcel) -> Any:
        with self._lock:
            if (value := self._values.get(parcel.name, parcel)) is parcel:
                files = [memoryview(self._map(file, parcel.depot)) for file in parcel.files]
                places = np.frombuffer(parcel.parts, np.int64).reshape(-1, 3).tolist()
                body, *arrays = (files[file][start : start + size] for file, start, size in places)
                value = self._values[parcel.name] = pickle.loads(body, buffers=arrays)
        return value

    def _map(self, file: _File, depot: str) -> MappedFile:
        with suppress(OSError, ValueError):  # An empty file cannot be mapped.
            if file.original and (seen := MappedFile.of(file.original)).stamp == file.stamp:
                return seen
        if (own := self._folder / file.name) not in self._fetched:
            with FileLock(self._folder.parent / f"budwood-{os.getuid()}.lock"):
                if not _link_to_neighbour(own):
                    _download(own, depot)
            self._fetched.append(own)
        return MappedFile.of(own)


def _link_to_neighbour(own: Path) -> bool:
    for copy in own.parents[1].glob(f"*/{own.name}"):
        with suppress(OSError):
            if copy.stat().st_uid == os.getuid():
                own.hardlink_to(copy)
                return True
    return False


def _download(own: Path, depot: str) -> None:
    aside, client = own.with_suffix(".part"), get_client()
    if not (pieces := client.get_metadata([depot, own.name], 0)):
        raise NotSeenError(own.name)
    with aside.open("wb") as file:
        for count in range(1, pieces + 1):
            file.write(client.get_metadata([depot, f"{own.name}/{count}"]))
    aside.replace(own)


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

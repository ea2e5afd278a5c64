"""Finished pieces of work, kept so that the same command can go on after a kill."""

import hashlib
import io
import json
import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from budwood import __version__
from budwood.core.output import DRAFT, replacing, workplace

Value = TypeVar("Value")
_PLAIN = {
    "collections": {"Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "budwood.core.alphabet": {"DNA", "PROTEIN"},
}


def stamp(file: str | PathLike[str] | int) -> list[int]:
    """Return what changes when a file does, without reading it."""
    state = os.stat(file)  # noqa: PTH116 - It may be a descriptor.
    return [state.st_size, state.st_mtime_ns, state.st_ctime_ns]


def fingerprint(*parts: Any) -> str:
    """Digest budwood's version with JSON values, dataclasses, paths, bytes and arrays."""
    text = json.dumps([__version__, *parts], default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, _plain(np.ascontiguousarray(value).data)]
    if isinstance(value, bytes | bytearray | memoryview):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    raise TypeError(f"{type(value).__name__} has no fingerprint")


@dataclass(frozen=True)
class Checkpoints:
    """Named values in a folder, valid under one `fingerprint`. With no folder nothing is kept.

    A value is made of Python's plain types, arrays, and budwood's dataclasses and named tuples.
    """

    folder: Path | None
    fingerprint: str

    def save(self, name: str, value: Any) -> None:
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            body = pickle.dumps(value, protocol=5)
            with replacing(self.folder / f"{name}.checkpoint") as aside, aside.open("wb") as file:
                file.writelines([self._heading(body), body])

    def load(self, name: str) -> Any:
        """Return None for a value that is missing, damaged, or of other inputs or options."""
        if self.folder is not None:
            with suppress(OSError), (self.folder / f"{name}.checkpoint").open("rb") as file:
                heading, body = file.readline(), file.read()
                if heading == self._heading(body):
                    return _Records(io.BytesIO(body)).load()
        return None

    def discard(self, name: str) -> None:
        if self.folder is not None:
            (self.folder / f"{name}.checkpoint").unlink(missing_ok=True)

    def once(self, name: str, compute: Callable[[], Value]) -> Value:
        """Return the value that an earlier run saved, or compute and save it."""
        value: Value | None = self.load(name)
        if value is None:
            self.save(name, value := compute())
        return value

    def _heading(self, body: bytes) -> bytes:
        return f"{self.fingerprint} {len(body)} {zlib.crc32(body)}\n".encode()


@contextmanager
def checkpoints_beside(output: Path | None, key: str) -> Iterator[Checkpoints]:
    """For a result that is one file: keep checkpoints next to it until the block succeeds."""
    if output is None:
        yield Checkpoints(None, key)
        return
    with workplace(output.with_name(f".{output.name}{DRAFT}"), output, resumable=True) as folder:
        yield Checkpoints(folder, key)


class _Records(pickle.Unpickler):
    """Builds only data, since others may be able to write to an output folder."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("budwood.") and "." not in name:
            kind = super().find_class(module, name)
            ours = isinstance(kind, type) and kind.__module__ == module
            if ours and (is_dataclass(kind) or issubclass(kind, tuple)):
                return kind
        raise pickle.UnpicklingError(f"a checkpoint cannot hold {module}.{name}")

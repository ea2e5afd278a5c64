"""Keep nested records of arrays in a folder, and map them back into memory.

`layout.json` describes the value; `arrays.bin` holds its arrays end to end. Nothing is pickled.
"""

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from zlib_ng.zlib_ng import crc32

from budwood.core.mapping import MappedFile

FILES = ("arrays.bin", "layout.json", "checksum")
_ALIGNMENT = 64  # Kernels load whole cache lines.

Memo = Callable[[Path, str, Callable[[], str]], str]
"""Given a file and a purpose, it computes a sum or returns the one that it knows still to hold."""


class DamagedStoreError(Exception):
    """The folder does not hold what `save_arrays` wrote."""


def save_arrays(folder: Path, value: Any) -> None:
    """Store arrays, bytes, JSON values, and tuples and dataclasses of budwood that hold these."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "arrays.bin").open("wb") as file:
        layout = json.dumps(_describe(value, file)).encode()
        file.write(bytes(_ALIGNMENT))  # An empty file cannot be mapped.
    (folder / "layout.json").write_bytes(layout)
    (folder / "checksum").write_text(_checksum(layout, folder / "arrays.bin"))


def load_arrays(folder: Path, memo: Memo | None = None) -> Any:
    """Map a stored value."""
    try:
        layout, arrays = (folder / "layout.json").read_bytes(), folder / "arrays.bin"
        compute = partial(_checksum, layout, arrays)
        found = memo(arrays, str(crc32(layout)), compute) if memo else compute()
        if (folder / "checksum").read_text() != found:
            raise ValueError("wrong checksum")
        return _restore(json.loads(layout), MappedFile.of(arrays).array)
    except (OSError, ValueError, TypeError, ImportError, AttributeError) as error:
        raise DamagedStoreError(f"{folder}: {error}") from error


def _checksum(layout: bytes, arrays: Path) -> str:
    checksum, block = crc32(layout), memoryview(bytearray(1 << 18))
    with arrays.open("rb", buffering=0) as file:
        while size := file.readinto(block):
            checksum = crc32(block[:size], checksum)
    return f"{checksum:08x}"


def _describe(value: Any, file: BinaryIO) -> dict[str, Any]:
    if isinstance(value, np.ndarray):
        file.write(bytes(-file.tell() % _ALIGNMENT))
        place = {"at": file.tell(), "dtype": value.dtype.str, "shape": value.shape}
        file.write(np.ascontiguousarray(value).data)
        return place
    if isinstance(value, bytes):
        return {"bytes": _describe(np.frombuffer(value, np.uint8), file)}
    if isinstance(value, np.generic):
        return {"scalar": _describe(np.asarray(value), file)}
    if is_dataclass(value):
        parts = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, tuple):
        parts = list(value)
    else:
        return {"value": value}
    kind = type(value)
    name = None if kind is tuple else f"{kind.__module__}:{kind.__qualname__}"
    return {"class": name, "parts": [_describe(part, file) for part in parts]}


def _restore(node: dict[str, Any], data: np.ndarray) -> Any:
    if "at" in node:
        return np.ndarray(node["shape"], node["dtype"], data, node["at"])
    if "bytes" in node:
        return _restore(node["bytes"], data).tobytes()
    if "scalar" in node:
        return _restore(node["scalar"], data)[()]
    if "value" in node:
        return node["value"]
    parts = [_restore(part, data) for part in node["parts"]]
    return _record_class(node["class"])(*parts) if node["class"] else tuple(parts)


def _record_class(name: str) -> type:
    module, _, attribute = name.partition(":")
    kind = getattr(import_module(module), attribute) if module.startswith("budwood.") else None
    if not (isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, tuple))):
        raise ValueError(f"{name} is not one of budwood's records")
    return kind

"""Where a job's files go: a folder, or memory."""

import io
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from budwood.core.output import drafting, naming_faults
from budwood.formats.files import FilePath, read_bytes


@dataclass(frozen=True)
class Store:
    """Named files below `prefix`, in `folder` or else in memory. A name in `.gz` is compressed."""

    folder: Path | None
    prefix: str = ""
    _memory: dict[str, bytes | bytearray] = field(default_factory=dict, repr=False)

    def within(self, prefix: str) -> "Store":
        return replace(self, prefix=self.prefix + prefix)

    def published(self, output: FilePath | None) -> "Store":
        """Return the store that a draft becomes."""
        return self if output is None else replace(self, folder=Path(output).absolute())

    def path(self, name: str = "") -> Path | None:
        return None if self.folder is None else self.folder / self.prefix / name

    def __contains__(self, name: str) -> bool:
        path = self.path(name)
        return self.prefix + name in self._memory if path is None else path.is_file()

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        if (path := self.path(name)) is None:
            buffer = io.BytesIO()
            yield buffer
            self._memory[self.prefix + name] = buffer.getvalue()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with naming_faults(path), xopen(path, "wb", threads=0) as stream:
            yield stream

    def write(self, name: str, content: str | bytes) -> None:
        with self.open(name) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, allow_nan=False) + "\n")

    def read(self, name: str) -> bytes:
        path = self.path(name)
        return bytes(self._memory[self.prefix + name]) if path is None else read_bytes(path)

    # These take a file's bytes as they are stored, whatever its name.

    def write_at(self, name: str, offset: int, *pieces: bytes | memoryview) -> None:
        """Make `pieces` the file's end, from `offset` on. At 0 they begin a new file."""
        if (path := self.path(name)) is None:
            content = self._memory[self.prefix + name] if offset else bytearray()
            assert isinstance(content, bytearray)
            content[offset:] = b"".join(pieces)
            self._memory[self.prefix + name] = content
            return
        if not offset:
            path.parent.mkdir(parents=True, exist_ok=True)
        with naming_faults(path), path.open("r+b" if offset else "wb") as file:
            if file.seek(0, io.SEEK_END) > offset:
                file.truncate(file.seek(offset))
            file.writelines(pieces)

    def reading(self, name: str) -> BinaryIO:
        path = self.path(name)
        return io.BytesIO(self._memory[self.prefix + name]) if path is None else path.open("rb")

    def size(self, name: str) -> int:
        """Return 0 for a file that is not there."""
        if (path := self.path(name)) is None:
            return len(self._memory.get(self.prefix + name, b""))
        return path.stat().st_size if path.exists() else 0

    def remove(self, name: str) -> None:
        if (path := self.path(name)) is None:
            self._memory.pop(self.prefix + name, None)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def draft_store(
    output: FilePath | None, files: Collection[str], *, force: bool, resumable: bool = False
) -> Iterator[Store]:
    """Yield a store whose files appear in `output` when the block succeeds."""
    if output is None:
        yield Store(None)
        return
    with drafting(Path(output), files, force=force, resumable=resumable) as draft:
        yield Store(draft)

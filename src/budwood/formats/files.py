"""Open an input file, and name it in whatever goes wrong while it is read."""

import hashlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from xopen import xopen

from budwood.core.errors import InputError
from budwood.formats.archive import open_member, reopen_archive, split_path

FilePath = str | os.PathLike[str]
STANDARD_INPUT = "-"
_BLOCK = 1 << 18  # Characters; small enough to stay in the processor's cache.


def describe(path: FilePath) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{describe(path)}: {error}") from error


def read_bytes(path: FilePath) -> bytes:
    """Read a plain or compressed file, whatever its extension; `-` is standard input."""
    with naming(path), _open(path) as (stream, _):
        return stream.read()


def read_text(path: FilePath) -> str:
    """Read as `read_bytes` does; every line end becomes `\\n`."""
    with naming(path):
        return "".join(TextBlocks(path))


def digest(path: FilePath, algorithm: str = "sha256") -> str:
    """Hash a file as it is stored, as `sha256sum` would."""
    with naming(path), _stored(path) as (stream, _):
        return hashlib.file_digest(cast(io.BufferedIOBase, stream), algorithm).hexdigest()


def decode(data: bytes) -> str:
    with _explaining():
        return _text(io.BytesIO(data)).read()


class TextBlocks:
    """A file as a stream of blocks of whole lines. The caller names the file in errors."""

    def __init__(self, path: FilePath, errors: str = "strict") -> None:
        self._path, self._errors = path, errors
        self.share_read = 0.0  # Stays 0 for a pipe.

    def __iter__(self) -> Iterator[str]:
        with _open(self._path) as (stream, raw):
            size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
            text = _text(stream, self._errors)
            while block := text.read(_BLOCK) + text.readline():
                self.share_read = raw.tell() / size if size else 0.0
                yield block.replace("\ufeff", "")  # Joined files have byte-order marks inside.


def in_blocks(text: str) -> Iterator[str]:
    """Cut text as `TextBlocks` cuts a file, so that a parser's copies stay small."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield text[start:stop]
        start = stop


def byte_blocks(path: FilePath, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield a regular file's unpacked bytes, each block with the share of the file read so far."""
    with _open(path) as (stream, raw):
        whole = os.fstat(raw.fileno()).st_size
        while block := stream.read(size):
            yield block, raw.tell() / whole


def _text(stream: IO[bytes], errors: str = "strict") -> IO[str]:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(f"not UTF-8 text, near {near!r}; save it as UTF-8") from error
    except Exception as error:  # Each decompressor has exception classes of its own.
        reason = getattr(error, "strerror", None) or f"cut short or damaged ({error})"
        raise InputError(f"cannot be read: {reason}") from error


@contextmanager
def _open(path: FilePath) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the unpacked stream, and the file beneath it."""
    with _stored(path) as (packed, raw), xopen(packed, "rb", threads=0) as stream:
        yield stream, raw


@contextmanager
def _stored(path: FilePath) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the file, or the member of an archive, and the file on disk."""
    with _explaining(), ExitStack() as stack:
        piped = str(path) == STANDARD_INPUT
        on_disk, member = split_path(Path(path))
        source = sys.stdin if piped else stack.enter_context(on_disk.open("rb"))
        # A file opened by descriptor has no name, so xopen goes by its content.
        raw = stack.enter_context(open(source.fileno(), "rb", closefd=False))
        packed: IO[bytes] = raw
        if member or raw.peek(4).startswith(b"PK\x03\x04"):
            archive = stack.enter_context(reopen_archive(raw))
            packed = stack.enter_context(open_member(archive, member))
        yield packed, raw

"""Open an input file, and name it in whatever goes wrong while it is read."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from xopen import xopen

from budwood.core.errors import InputError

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


def decode(data: bytes) -> str:
    with _explaining():
        return _text(io.BytesIO(data)).read()


class TextBlocks:
    """A file as a stream of blocks of whole lines. The caller names the file in errors."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        self.share_read = 0.0  # Stays 0 for a pipe.

    def __iter__(self) -> Iterator[str]:
        with _open(self._path) as (stream, raw):
            size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
            text = _text(stream)
            while block := text.read(_BLOCK) + text.readline():
                self.share_read = raw.tell() / size if size else 0.0
                yield block.replace("\ufeff", "")  # Joined files have byte-order marks inside.


def _text(stream: IO[bytes]) -> IO[str]:
    return io.TextIOWrapper(stream, encoding="utf-8-sig")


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
    with _explaining(), ExitStack() as stack:
        piped = str(path) == STANDARD_INPUT
        source = sys.stdin if piped else stack.enter_context(Path(path).open("rb"))
        # A file opened by descriptor has no name, so xopen goes by its content.
        raw = stack.enter_context(open(source.fileno(), "rb", closefd=False))
        packed: IO[bytes] = raw
        if raw.peek(4).startswith(b"PK\x03\x04"):
            archive = stack.enter_context(ZipFile(raw))
            packed = stack.enter_context(archive.open(_only_member(archive)))
        yield stack.enter_context(xopen(packed, "rb", threads=0)), raw


def _only_member(archive: ZipFile) -> str:
    """Find the payload of a zip file or a QIIME 2 artifact."""
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if "[Content_Types].xml" in names:
        raise InputError("this is an Office document; save it as TSV or CSV")
    payload = [name for name in names if name.split("/")[1:-1] == ["data"]] or names
    if len(payload) != 1:
        raise InputError(f"this archive holds {len(payload)} files; unpack it first")
    return payload[0]

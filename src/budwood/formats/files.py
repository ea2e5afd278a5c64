"""Open an input file, and name it in whatever goes wrong while it is read."""

import hashlib
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, AnyStr, cast

from xopen import xopen

from budwood.core.errors import InputError
from budwood.core.output import own_files
from budwood.formats.archive import open_member, reopen_archive, split_path
from budwood.formats.damage import explaining, not_text
from budwood.formats.limits import check_held, check_unpacked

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
    with naming(path):
        return b"".join(held((block for block, _ in byte_blocks(path, _BLOCK)), "the file"))


def read_text(path: FilePath) -> str:
    """Read as `read_bytes` does; every line end becomes `\\n`."""
    with naming(path):
        return "".join(held(TextBlocks(path), "the file"))


def held(pieces: Iterable[AnyStr], what: str) -> Iterator[AnyStr]:
    """Pass on pieces that will be joined, as long as memory allows that."""
    size = 0
    for piece in pieces:
        check_held(size := size + len(piece), what)
        yield piece


def is_file(path: FilePath) -> bool:
    """A pipe counts too. Unlike pathlib, os.path lets a string be too long for a file's name."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112


def without_results(folder: Path, files: list[Path]) -> list[Path]:
    """Leave out what an earlier run wrote beside a folder's inputs, unless that is all there is."""
    results = own_files(folder)
    return [file for file in files if file.name not in results] or files


def digest(path: FilePath, algorithm: str = "sha256") -> str:
    """Hash a file as it is stored, as `sha256sum` would."""
    with naming(path), _stored(path) as (stream, _):
        return hashlib.file_digest(cast(io.BufferedIOBase, stream), algorithm).hexdigest()


def decode(data: bytes) -> str:
    with explaining():
        _check_start(text := _text(io.BytesIO(data), "strict").read())
    return _tidy(text)


class TextBlocks:
    """A file as a stream of blocks of whole lines. The caller names the file in errors."""

    def __init__(self, path: FilePath, errors: str = "strict") -> None:
        self._path, self._errors = path, errors
        self.share_read = 0.0  # Stays 0 for a pipe.

    def __iter__(self) -> Iterator[str]:
        with _open(self._path) as (stream, gauge):
            text = _text(stream, self._errors)
            while piece := text.read(_BLOCK):
                if not gauge.unpacked:
                    _check_start(piece)
                pieces: list[str] = []
                while piece:
                    self.share_read = gauge.add(len(piece))
                    pieces.append(piece)
                    check_held((len(pieces) - 1) * _BLOCK, "a line")
                    piece = "" if piece.endswith("\n") else text.readline(_BLOCK)
                if block := _tidy("".join(pieces)):
                    yield block


def _check_start(text: str) -> None:
    if "\0" in text[:4]:  # UTF-16 without a byte-order mark passes for UTF-8.
        raise not_text(text[:20].encode())


def _tidy(lines: str) -> str:
    """Joined files have byte-order marks inside, and some systems pad a file's end."""
    return lines.replace("\ufeff", "").rstrip("\0\x1a")


def in_blocks(text: str) -> Iterator[str]:
    """Cut text as `TextBlocks` cuts a file, so that a parser's copies stay small."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield text[start:stop]
        start = stop


def byte_blocks(path: FilePath, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield a file's unpacked bytes, each block with the share of the file read so far."""
    with _open(path) as (stream, gauge):
        while block := stream.read(size):
            yield block, gauge.add(len(block))


def _text(stream: IO[bytes], errors: str) -> IO[str]:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors)


class _Gauge:
    """Compare what has been unpacked with what has been read of the file on disk."""

    def __init__(self, raw: IO[bytes]) -> None:
        self._raw = raw
        self._size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        self._is_gzip = bool(self._size) and os.pread(raw.fileno(), 2, 0) == b"\x1f\x8b"
        self.unpacked = 0

    def add(self, count: int) -> float:
        """Return the share of the file that has been read, or 0 for a pipe."""
        self.unpacked += count
        if not self._size:
            return 0.0
        check_unpacked(self.unpacked, position := self._raw.tell(), deflated=self._is_gzip)
        return position / self._size


@contextmanager
def _open(path: FilePath) -> Iterator[tuple[IO[bytes], _Gauge]]:
    with _stored(path) as (packed, raw), xopen(packed, "rb", threads=0) as stream:
        yield stream, _Gauge(raw)


@contextmanager
def _stored(path: FilePath) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the file, or the member of an archive, and the file on disk."""
    with explaining(), ExitStack() as stack:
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

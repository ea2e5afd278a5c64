"""Open an input file, and name it in whatever goes wrong while it is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import BinaryIO

from xopen import xopen

from budwood.core.errors import InputError

FilePath = str | PathLike[str]
STANDARD_INPUT = "-"


def describe(path: FilePath) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{describe(path)}: {error}") from error


@contextmanager
def open_bytes(path: FilePath) -> Iterator[BinaryIO]:
    """Open a plain or compressed file, whatever its extension; `-` is standard input."""
    with naming(path):
        try:
            with open(path, "rb") as raw, xopen(raw, "rb", threads=0) as stream:
                yield stream
        except (OSError, EOFError) as error:
            raise InputError(f"cannot be read: {error}") from error


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from error


def read_bytes(path: FilePath) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()


def read_text(path: FilePath) -> str:
    with open_bytes(path) as stream:
        return decode(stream.read())

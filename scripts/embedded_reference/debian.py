"""Read a nucleotide BLAST database (version 4) straight out of a Debian package."""

import io
import struct
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

_BASES = np.frombuffer(b"ACGT", np.uint8)
_FOUR_BASES = _BASES[np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3]  # By packed byte.
_AMBIGUOUS = b"-ACMGRSVTWYHKDBN"
_TITLE_AT = 7  # In a header's ASN.1: the length of its first string.


def read_database(
    package: Path, name: str, wanted: Callable[[str], object]
) -> Iterator[tuple[str, str]]:
    """Yield the titles that are wanted, with their sequences."""
    with tarfile.open(fileobj=io.BytesIO(_payload(package.read_bytes()))) as archive:
        files = {
            member.name[-3:]: file.read()
            for member in archive
            if Path(member.name).stem == name and (file := archive.extractfile(member))
        }
    headers, starts, ambiguities = _offsets(files["nin"])
    for at in range(len(headers) - 1):
        title = _title(files["nhr"][headers[at] : headers[at + 1]])
        if wanted(title):
            packed = files["nsq"][starts[at] : ambiguities[at]]
            yield title, _unpack(packed, files["nsq"][ambiguities[at] : starts[at + 1]])


def _payload(package: bytes) -> bytes:
    """A package is an `ar` archive, whose members have headers of 60 bytes."""
    at = len(b"!<arch>\n")
    while True:
        size = int(package[at + 48 : at + 58])
        if package.startswith(b"data.tar", at):
            return package[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def _offsets(index: bytes) -> list[list[int]]:
    at = 8
    for _ in ("title", "date"):
        at += 4 + struct.unpack_from(">I", index, at)[0]
    (count,) = struct.unpack_from(">I", index, at)
    return np.frombuffer(index, ">u4", 3 * (count + 1), at + 16).reshape(3, -1).tolist()


def _title(header: bytes) -> str:
    size, start = header[_TITLE_AT], _TITLE_AT + 1
    if size >= 0x80:  # It counts the bytes of the length.
        size, start = int.from_bytes(header[start : start + size - 0x80]), start + size - 0x80
    return header[start : start + size].decode("latin-1")


def _unpack(packed: bytes, table: bytes) -> str:
    """The last byte counts its own bases; the table lists runs of ambiguous ones."""
    letters = bytearray(_FOUR_BASES[np.frombuffer(packed, np.uint8)].tobytes())
    del letters[len(letters) - 4 + (packed[-1] & 3) :]
    is_wide = table[:1] >= b"\x80"
    for (entry,) in struct.iter_unpack(">Q" if is_wide else ">I", table[4:]):
        head, start = divmod(entry, 1 << (48 if is_wide else 24))
        code, extra = divmod(head, 1 << (12 if is_wide else 4))
        letters[start : start + extra + 1] = _AMBIGUOUS[code : code + 1] * (extra + 1)
    return letters.decode()

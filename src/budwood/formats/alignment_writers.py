"""Write an alignment, a few rows at a time, as FASTA, A2M, PHYLIP, Stockholm or Clustal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.choices import AlignmentFormat
from budwood.core.errors import InputError, some
from budwood.formats.files import FilePath

_BY_SUFFIX: dict[str, AlignmentFormat] = {
    **dict.fromkeys((".phy", ".phylip"), "phylip"),
    **dict.fromkeys((".sto", ".stk", ".sth", ".stockholm"), "stockholm"),
    **dict.fromkeys((".clw", ".clustal"), "clustal"),
    ".a2m": "a2m",
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_STRICT_NAME, _CLUSTAL_LINE = 10, 60
_UPPER = np.frombuffer(bytes(range(256)).upper(), np.uint8)
_INSERTED = np.frombuffer(bytes(range(256)).lower().replace(b"-", b"."), np.uint8)


class Table(NamedTuple):
    names: Sequence[str]
    descriptions: Sequence[str]
    blocks: Iterable[NDArray[np.uint8]]  # Consecutive rows, as ASCII text with `-` for gaps.
    match: NDArray[np.bool_]  # By column; the others are insertions.

    def records(self) -> Iterator[tuple[str, str]]:
        return zip(self.names, _rows(self.blocks), strict=True)


def format_of(path: FilePath | None) -> AlignmentFormat:
    """Go by the extension. `.aln` is as often FASTA as Clustal, and gives FASTA."""
    suffixes = [it for it in PurePath(str(path).lower()).suffixes if it not in _COMPRESSED]
    return _BY_SUFFIX.get("".join(suffixes[-1:]), "fasta")


def check_names(names: Sequence[str], format: AlignmentFormat) -> None:
    unfit = [name for name in names if name.startswith(("#", "//"))]
    if unfit and format in ("stockholm", "clustal"):
        raise InputError(
            f"in {format}, {some(unfit)} would be read as markup; rename, or use --format fasta"
        )


def format_alignment(table: Table, format: AlignmentFormat) -> Iterator[str]:
    return _WRITERS[format](table)


def _rows(blocks: Iterable[NDArray[np.uint8]]) -> Iterator[str]:
    return (row.tobytes().decode() for row in chain.from_iterable(blocks))


def _padded(names: Sequence[str], least: int = 0) -> list[str]:
    width = max(least, *map(len, names)) + 1
    return [name.ljust(width) for name in names]


def _fasta(table: Table) -> Iterator[str]:
    for name, about, row in zip(table.names, table.descriptions, _rows(table.blocks), strict=True):
        yield f">{name} {about}\n{row}\n" if about else f">{name}\n{row}\n"


def _a2m(table: Table) -> Iterator[str]:
    blocks = (np.where(table.match, _UPPER[rows], _INSERTED[rows]) for rows in table.blocks)
    return _fasta(table._replace(blocks=blocks))


def _phylip(table: Table) -> Iterator[str]:
    """Names are whole. If none has over ten letters, strict readers take the file too."""
    yield f"{len(table.names)} {len(table.match)}\n"
    for name, row in zip(_padded(table.names, _STRICT_NAME), _rows(table.blocks), strict=True):
        yield f"{name}{row}\n"


def _stockholm(table: Table) -> Iterator[str]:
    yield "# STOCKHOLM 1.0\n"
    for name, about in zip(table.names, table.descriptions, strict=True):
        yield f"#=GS {name} DE {about}\n" if about else ""
    for name, row in zip(_padded(table.names), _rows(table.blocks), strict=True):
        yield f"{name}{row}\n"
    yield "//\n"


def _clustal(table: Table) -> Iterator[str]:
    """The format is interleaved, so the whole matrix is held."""
    blocks, names = list(table.blocks), _padded(table.names, _STRICT_NAME)
    first = _UPPER[blocks[0][0]]
    same = np.all(
        [first != ord("-"), *((_UPPER[it] == first).all(axis=0) for it in blocks)], axis=0
    )
    stars = np.where(same, ord("*"), ord(" ")).astype(np.uint8)[None]
    names.append(" " * len(names[0]))
    yield "CLUSTAL W multiple sequence alignment\n\n"
    for start in range(0, len(first), _CLUSTAL_LINE):
        pieces = _rows(rows[:, start : start + _CLUSTAL_LINE] for rows in (*blocks, stars))
        yield "\n" + "".join(f"{name}{it}\n" for name, it in zip(names, pieces, strict=True))


_WRITERS: dict[AlignmentFormat, Callable[[Table], Iterator[str]]] = {
    "fasta": _fasta,
    "phylip": _phylip,
    "stockholm": _stockholm,
    "clustal": _clustal,
    "a2m": _a2m,
}

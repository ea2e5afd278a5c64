"""Reads from files or from memory, in chunks."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from budwood.core.checkpoints import stamp
from budwood.core.errors import InputError
from budwood.formats.archive import split_path
from budwood.formats.artifacts import SEQUENCE_TYPES, check_type
from budwood.formats.files import FilePath, describe
from budwood.formats.reads import Reads, read_reads

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from budwood.formats.packed import PackedReads

Records = Mapping[str, str] | Iterable[Any]
"""Ids with sequences: a mapping, (id, sequence) or (id, sequence, mate) tuples, or objects with
`id` and `seq` or `sequence`, as Biopython's and dnaio's records have."""

Lane = tuple[FilePath, FilePath | None]  # A file, and that of its mates.
CHUNK = 1000  # Reads that are parsed at once.


@dataclass(frozen=True)
class Source:
    inputs: list[str]  # The files, as messages and run.json name them.
    chunks: Callable[[], Iterator[Reads]]
    repeatable: bool  # False for a pipe or a generator.
    stamp: list[list[int]] | None = None  # Changes when a file does.
    lanes: Sequence[Lane] = ()  # For readers that go by the bytes.

    def packs(self) -> Iterator["PackedReads"]:
        """Like `chunks`, with no Python object for each read."""
        from budwood.formats.packed import PackedReads, read_packed  # Others here need no kernels.

        if not (self.lanes and self.repeatable):
            yield from map(PackedReads.of, filter(None, self.chunks()))
            return
        for done, lane in enumerate(self.lanes):
            for reads in read_packed(*lane):
                yield reads._replace(share_read=(done + reads.share_read) / len(self.lanes))

    def anchored(self) -> "Source":
        """Return the same files by absolute paths."""
        lanes = [(Path(one).absolute(), mate and Path(mate).absolute()) for one, mate in self.lanes]
        return replace(self, lanes=lanes, chunks=partial(_read_lanes, lanes))

    def is_here(self) -> bool:
        """Tell whether this machine has the files, as they were on the one that named them."""
        return _stamps(self.lanes) == self.stamp

    @property
    def name(self) -> str:
        return ", ".join(self.inputs) or "the records"

    @property
    def size(self) -> int:
        """Bytes on disk, or 1: a weight for showing progress."""
        return 1 + sum(size for size, *_ in self.stamp or [])


def is_path(value: object) -> "TypeIs[FilePath]":
    return isinstance(value, str | os.PathLike)


def from_files(lanes: Sequence[Lane]) -> Source:
    """Read files one after the other, each alone or beside its mate."""
    for path in _paths(lanes):
        check_type(path, SEQUENCE_TYPES)
    names, stamps = [describe(path) for path in _paths(lanes)], _stamps(lanes)
    return Source(names, partial(_read_lanes, lanes), stamps is not None, stamps, lanes)


def _paths(lanes: Sequence[Lane]) -> list[FilePath]:
    return [path for lane in lanes for path in lane if path is not None]


def _stamps(lanes: Sequence[Lane]) -> list[list[int]] | None:
    """Return None unless all are regular files."""
    on_disk = [split_path(Path(path))[0] for path in _paths(lanes)]
    return [stamp(path) for path in on_disk] if all(map(Path.is_file, on_disk)) else None


def _read_lanes(lanes: Sequence[Lane]) -> Iterator[Reads]:
    for done, lane in enumerate(lanes):
        for reads in read_reads(*lane, size=CHUNK):
            yield replace(reads, share_read=(done + reads.share_read) / len(lanes))


def from_records(records: Records) -> Source:
    return Source([], partial(_chunks, records), isinstance(records, Collection))


def each_record(records: Records) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield (id, sequence, mate); as in a file, an id ends at the first space."""
    items: Iterable[Any] = records.items() if isinstance(records, Mapping) else records
    for number, record in enumerate(items):
        if hasattr(record, "id"):
            record = (record.id, record.seq if hasattr(record, "seq") else record.sequence)
        shaped = isinstance(record, tuple | list) and len(record) in (2, 3)
        if not (shaped and (words := str(record[0]).split()) and None not in record):
            raise InputError(f"record {number + 1} is not (id, sequence) or (id, sequence, mate)")
        yield words[0], _letters(record[1]), _letters(record[2]) if len(record) == 3 else b""


def _letters(sequence: object) -> bytes:
    return b"".join((sequence if isinstance(sequence, bytes) else str(sequence).encode()).split())


def _chunks(records: Records) -> Iterator[Reads]:
    stream = each_record(records)
    while chunk := list(islice(stream, CHUNK)):
        ids, sequences, mates = map(list, zip(*chunk, strict=True))
        yield Reads(ids, sequences, None, mates if any(mates) else None, None)

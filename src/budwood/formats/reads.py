"""Stream reads from FASTA or FASTQ, single or paired."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from budwood.core.errors import InputError
from budwood.formats.fasta import parse_fasta
from budwood.formats.fastq import parse_fastq
from budwood.formats.files import FilePath, describe, naming, text_blocks

PREAMBLE = re.compile(r"\s*(?:[;#][^\n]*\s*)*")  # Blank and comment lines before any record.
_CHUNK_LETTERS = 2_000_000  # Keeps memory level when reads are long.


@dataclass(frozen=True, slots=True)
class Reads:
    """Consecutive reads or pairs, with letters and qualities as the file gave them."""

    ids: list[str]
    sequences: list[bytes]
    qualities: list[bytes] | None = None
    mates: list[bytes] | None = None
    mate_qualities: list[bytes] | None = None

    def __len__(self) -> int:
        return len(self.ids)


def read_reads(
    path: FilePath, mate_path: FilePath | None = None, *, size: int = 4096
) -> Generator[Reads, None, None]:
    """Yield chunks of 1 to `size` reads. A pair's id has no `/1`."""
    if mate_path is None:
        with closing(_Queue(path)) as queue:
            while reads := queue.take(size, _CHUNK_LETTERS):
                yield reads
        return
    done = 0
    with closing(_Queue(path)) as firsts, closing(_Queue(mate_path)) as seconds:
        while True:
            reads = firsts.take(size, _CHUNK_LETTERS)
            mates = seconds.take(len(reads) or 1, float("inf"))
            if reads.ids != mates.ids:
                with naming(f"{describe(path)} and {describe(mate_path)}"):
                    reads = replace(reads, ids=_shared_ids(reads.ids, mates.ids, done))
            if not reads:
                return
            yield replace(reads, mates=mates.sequences, mate_qualities=mates.qualities)
            done += len(reads)


def pair_ids(ids: list[str]) -> list[str]:
    """Drop the endings by which the ids of mates may differ."""
    return [name[:-2] if name.endswith(("/1", "/2", ".1", ".2")) else name for name in ids]


def _shared_ids(firsts: list[str], seconds: list[str], done: int) -> list[str]:
    shared = pair_ids(firsts)
    if shared == pair_ids(seconds):
        return [a if a == b else both for a, b, both in zip(firsts, seconds, shared, strict=True)]
    for number, (a, b) in enumerate(zip(firsts, seconds, strict=False), done + 1):
        if pair_ids([a]) != pair_ids([b]):
            raise InputError(f"mates are out of step: record {number} is {a!r} and {b!r}")
    shorter = "first" if len(firsts) < len(seconds) else "second"
    raise InputError(
        f"mates differ in number: the {shorter} file ends after record "
        f"{done + min(len(firsts), len(seconds))}"
    )


class _Queue:
    """Hand out one file's records in chunks of any size."""

    def __init__(self, path: FilePath) -> None:
        self._parsed = _parse(path)
        self._fields: list[list[Any]] = [[], []]

    def take(self, count: int, letters: float) -> Reads:
        held = sum(map(len, self._fields[1]))
        while len(self._fields[0]) < count and held < letters:
            if (more := next(self._parsed, None)) is None:
                break
            self._fields += [[] for _ in more[len(self._fields) :]]
            for field, items in zip(self._fields, more, strict=True):
                field += items
            held += sum(map(len, more[1]))
        reads = Reads(*(field[:count] for field in self._fields))
        self._fields = [field[count:] for field in self._fields]
        return reads

    def close(self) -> None:
        self._parsed.close()


def _parse(path: FilePath) -> Generator[tuple[list[Any], ...], None, None]:
    with naming(path):
        blocks = text_blocks(path)
        starts: Iterator[str] = (PREAMBLE.sub("", block, count=1) for block in blocks)
        first = next(filter(None, starts), "")
        if first.startswith(">"):
            yield from parse_fasta(chain([first], blocks))
        elif first.startswith("@"):
            yield from parse_fastq(chain([first], blocks))
        elif first:
            raise InputError(f"not FASTA or FASTQ: it starts with {first[:30]!r}, not '>' or '@'")

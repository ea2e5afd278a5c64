"""Stream reads from FASTA or FASTQ, single or paired, or the rows of an alignment."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from budwood.core.errors import InputError
from budwood.formats.alignment import has_alignment_header, parse_alignment
from budwood.formats.fasta import PREAMBLE, parse_fasta
from budwood.formats.fastq import parse_fastq
from budwood.formats.files import FilePath, TextBlocks, describe, held, naming

_CHUNK_LETTERS = 2_000_000  # Keeps memory level when reads are long.
_LOOK_AHEAD = 100  # Records from which interleaving is judged.


@dataclass(frozen=True, slots=True)
class Reads:
    """Consecutive reads or pairs, with letters and qualities as the file gave them."""

    ids: list[str]
    sequences: list[bytes]
    qualities: list[bytes] | None = None
    mates: list[bytes] | None = None
    mate_qualities: list[bytes] | None = None
    share_read: float = 0.0  # How far into the file this chunk ends, roughly; 0 for a pipe.

    def __len__(self) -> int:
        return len(self.ids)


def read_reads(
    path: FilePath, mate_path: FilePath | None = None, *, size: int = 4096
) -> Generator[Reads, None, None]:
    """Yield chunks of 1 to `size` reads. Interleaved FASTQ gives pairs; a pair's id has no `/1`."""
    where = describe(path) + ("" if mate_path is None else f" and {describe(mate_path)}")
    done = 0
    with closing(_chunks(path, mate_path, size)) as chunks:
        for reads, mates in chunks:
            if mates is not None:
                with naming(where):
                    ids = _shared_ids(reads.ids, mates.ids, done)
                reads = replace(
                    reads, ids=ids, mates=mates.sequences, mate_qualities=mates.qualities
                )
            if not reads:
                return
            yield reads
            done += len(reads)


def _chunks(
    path: FilePath, mate_path: FilePath | None, size: int
) -> Generator[tuple[Reads, Reads | None], None, None]:
    """Yield first and second reads, which are empty once their file has ended."""
    with closing(_Queue(path)) as firsts:
        if mate_path is not None:
            with closing(_Queue(mate_path)) as seconds:
                while True:
                    reads = firsts.take(firsts.fill(size, _CHUNK_LETTERS))
                    yield reads, seconds.take(len(reads) or 1)
        interleaved = _is_interleaved(firsts.peek(_LOOK_AHEAD))
        while True:
            if interleaved:
                both = firsts.take((firsts.fill(2 * size, _CHUNK_LETTERS) + 1) // 2 * 2)
                yield _alternate(both, 0), _alternate(both, 1)
            else:
                yield firsts.take(firsts.fill(size, _CHUNK_LETTERS)), None


def _is_interleaved(start: Reads) -> bool:
    """In FASTA, or in a file of two reads, like ids are more likely just names."""
    ids = pair_ids(start.ids[: len(start) // 2 * 2])
    marked = len(ids) > 2 or (len(ids) == 2 and start.ids[0].endswith("/1"))
    return marked and bool(start.qualities) and ids[::2] == ids[1::2] and ids[:1] != ids[2:3]


def _alternate(reads: Reads, first: int) -> Reads:
    return replace(
        reads,
        ids=reads.ids[first::2],
        sequences=reads.sequences[first::2],
        qualities=reads.qualities and reads.qualities[first::2],
    )


def pair_ids(ids: list[str]) -> list[str]:
    """Drop the endings by which the ids of mates may differ."""
    return [name[:-2] if name.endswith(("/1", "/2", ".1", ".2")) else name for name in ids]


def _shared_ids(firsts: list[str], seconds: list[str], done: int) -> list[str]:
    if firsts == seconds:
        return firsts
    shared = pair_ids(firsts)
    if shared == pair_ids(seconds):
        return [a if a == b else both for a, b, both in zip(firsts, seconds, shared, strict=True)]
    for number, (a, b) in enumerate(zip(firsts, seconds, strict=False), done + 1):
        if pair_ids([a]) != pair_ids([b]):
            raise InputError(f"mates are out of step: pair {number} is {a!r} and {b!r}")
    shorter = "first" if len(firsts) < len(seconds) else "second"
    raise InputError(
        f"mates differ in number: the {shorter} reads end after pair "
        f"{done + min(len(firsts), len(seconds))}"
    )


class _Queue:
    """Hand out one file's records in chunks of any size."""

    def __init__(self, path: FilePath) -> None:
        self._blocks = TextBlocks(path)
        self._parsed = _parse(path, self._blocks)
        self._fields: list[list[Any]] = [[], []]  # Ids, sequences and, for FASTQ, qualities.

    def fill(self, count: int, letters: float = float("inf")) -> int:
        """Read until `count` records or `letters` wait; return how many of `count` do."""
        held = sum(map(len, self._fields[1]))
        while len(self._fields[0]) < count and held < letters:
            if (more := next(self._parsed, None)) is None:
                break
            self._fields += [[] for _ in more[len(self._fields) :]]
            for field, items in zip(self._fields, more, strict=True):
                field += items
            held += sum(map(len, more[1]))
        return min(count, len(self._fields[0]))

    def peek(self, count: int) -> Reads:
        self.fill(count)
        ids, sequences, *rest = (field[:count] for field in self._fields)
        return Reads(ids, sequences, rest[0] if rest else None, share_read=self._blocks.share_read)

    def take(self, count: int) -> Reads:
        reads = self.peek(count)
        for field in self._fields:
            del field[:count]
        return reads

    def close(self) -> None:
        self._parsed.close()


def _parse(path: FilePath, text: TextBlocks) -> Generator[tuple[list[Any], ...], None, None]:
    with naming(path):
        blocks = iter(text)
        for block in blocks:
            first = PREAMBLE.sub("", block, count=1)
            if has_alignment_header(block):
                yield parse_alignment("".join([block, *held(blocks, "the file")]))
            elif first.startswith(">"):
                yield from parse_fasta(chain([first], blocks))
            elif first.startswith("@"):
                yield from parse_fastq(chain([first], blocks))
            elif first:
                raise InputError(f"not FASTA or FASTQ: it starts with {first[:30]!r}")

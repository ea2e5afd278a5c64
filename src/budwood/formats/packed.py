"""Reads as spans of a file's bytes, for work that looks at millions and keeps few.

The kernel here takes plain FASTQ and FASTA. At anything else, a fault included, `read_reads` takes
over, so both accept the same files and give the same messages.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch, Spans
from budwood.core.simd import bits, item, load, lowest_bit, reinterpret, store
from budwood.core.weaving import pack_names
from budwood.formats.files import FilePath, byte_blocks, naming
from budwood.formats.reads import Reads, read_reads

_BLOCK = 1 << 21
_MOST_RECORDS = 1 << 15
_LONGEST = 1 << 26  # Bytes; `read_reads` knows how much of a longer record memory can hold.
_WORD = 32
_NEWLINE, _RETURN, _TAB, _SPACE, _AT, _PLUS, _ARROW, _HASH, _SEMICOLON = b"\n\r\t @+>#;"
_SLASH, _DOT, _ONE, _TWO = b"/.12"
_ROWS = _ID, _ID_STOP, _START, _STOP, _QUALITY, _END = range(6)
_UNFINISHED, _UNUSUAL = -1, -2


class PackedReads(NamedTuple):
    """Like `Reads`."""

    ids: Spans
    sequences: Spans
    qualities: Spans | None = None
    mates: Spans | None = None
    mate_qualities: Spans | None = None
    share_read: float = 0.0

    @classmethod
    def of(cls, reads: Reads) -> "PackedReads":
        others = (reads.qualities, reads.mates, reads.mate_qualities)
        qualities, mates, theirs = (Batch.join(each).spans if each else None for each in others)
        ids = pack_names(reads.ids)
        return cls(
            ids, Batch.join(reads.sequences).spans, qualities, mates, theirs, reads.share_read
        )

    @property
    def _optional(self) -> tuple[Spans | None, ...]:
        return self.qualities, self.mates, self.mate_qualities

    def take(self, rows: NDArray[np.int64] | slice) -> "PackedReads":
        qualities, mates, theirs = (each and each.take(rows) for each in self._optional)
        ids, sequences = self.ids.take(rows), self.sequences.take(rows)
        return PackedReads(ids, sequences, qualities, mates, theirs, self.share_read)

    def unpack(self) -> Reads:
        qualities, mates, theirs = (each.texts() if each else None for each in self._optional)
        ids = [name.decode() for name in self.ids.texts()]
        return Reads(ids, self.sequences.texts(), qualities, mates, theirs, self.share_read)


class _UnusualError(Exception):
    pass


def read_packed(path: FilePath, mate_path: FilePath | None = None) -> Iterator[PackedReads]:
    """Yield what `read_reads` would, from files that can be read twice."""
    done = 0
    try:
        for packed in _read_plain(path, mate_path):
            yield packed
            done += len(packed.ids.start)
    except _UnusualError:
        for reads in read_reads(path, mate_path):
            if done < len(reads):
                yield PackedReads.of(reads).take(slice(done, None))
            done = max(done - len(reads), 0)


def _read_plain(path: FilePath, mate_path: FilePath | None) -> Iterator[PackedReads]:
    with closing(read_reads(path, mate_path, size=1)) as start:
        interleaved = mate_path is None and next(start, Reads([], [])).mates is not None
    with ExitStack() as stack:
        firsts = stack.enter_context(closing(_Records(path)))
        seconds = mate_path and stack.enter_context(closing(_Records(mate_path)))
        while count := len((reads := firsts.take(1 + interleaved, _MOST_RECORDS)).ids.start):
            if interleaved:
                reads = _paired(reads.take(slice(0, None, 2)), reads.take(slice(1, None, 2)))
            elif seconds:
                reads = _paired(reads, seconds.take(count, count))
            yield reads
        if seconds and len(seconds.take(1, 1).ids.start):
            raise _UnusualError


def _paired(reads: PackedReads, mates: PackedReads) -> PackedReads:
    if len(reads.ids.start) != len(mates.ids.start) or not _share_ids(reads.ids, mates.ids):
        raise _UnusualError
    return reads._replace(mates=mates.sequences, mate_qualities=mates.qualities)


class _Records:
    def __init__(self, path: FilePath) -> None:
        self._blocks = self._read(path)
        self._rest: bytes | memoryview = b""
        self._share, self._ended = 0.0, False
        self._is_fastq: bool | None = None

    @staticmethod
    def _read(path: FilePath) -> Generator[tuple[bytes, float], None, None]:
        with naming(path):
            yield from byte_blocks(path, _BLOCK)

    def close(self) -> None:
        self._blocks.close()

    def take(self, multiple: int, most: int) -> PackedReads:
        """Return up to `most` records; their number is a multiple, except at the file's end."""
        size = _BLOCK
        while True:
            text = self._fill(size)
            if self._is_fastq is None:
                self._is_fastq = bool(text[0] == _AT)
            letters = text if self._is_fastq else np.empty_like(text)
            table = np.empty((len(_ROWS), most), np.int64)
            count = _scan(text, self._is_fastq, self._ended, letters, table)
            if count == _UNUSUAL:
                raise _UnusualError
            if count >= multiple or self._ended:
                break
            if len(text) > _LONGEST:
                raise _UnusualError
            self._rest, size = text[:-_WORD].data, 2 * len(text)
        count -= count % multiple if count > multiple else 0
        name, name_stop, start, stop, quality, end = table[:, :count].copy()
        self._rest = text[end[-1] : -_WORD].data if count else b""
        qualities = Spans(text, quality, quality + stop - start) if self._is_fastq else None
        ids, sequences = Spans(text, name, name_stop), Spans(letters, start, stop)
        return PackedReads(ids, sequences, qualities, share_read=self._share)

    def _fill(self, size: int) -> NDArray[np.uint8]:
        """A word of zeros follows the text, so that a search may read past its end."""
        parts = [self._rest]
        while sum(map(len, parts)) < size and not self._ended:
            block, self._share = next(self._blocks, (b"", self._share))
            self._ended = not block
            parts.append(block or b"\n")
        return np.frombuffer(bytearray().join([*parts, bytes(_WORD)]), np.uint8)


@subkernel
def _word_end(text: NDArray[np.uint8], at: int, stopper: int) -> int:
    """Find the next `stopper`, space, control character or byte beyond ASCII."""
    while True:
        word = reinterpret(load(text, at, _WORD), np.int8)
        found = bits(word <= _SPACE) | bits(word == stopper)
        if found:
            return at + lowest_bit(found)
        at += _WORD


@subkernel
def _past_line(text: NDArray[np.uint8], at: int) -> int:
    """Step over the line end that should be here."""
    at += item(text, at) == _RETURN
    if item(text, at) == _NEWLINE:
        return at + 1
    return _UNFINISHED if at >= len(text) - _WORD else _UNUSUAL


@subkernel
def _past_words(text: NDArray[np.uint8], at: int) -> int:
    at = _word_end(text, at, np.int64(0))
    while item(text, at) == _SPACE or item(text, at) == _TAB:
        at = _word_end(text, at + 1, np.int64(0))
    return _past_line(text, at)


@subkernel
def _fastq_body(text: NDArray[np.uint8], at: int, table: NDArray[np.int64], record: int) -> int:
    stop = _word_end(text, at, np.int64(_PLUS))
    table[_START, record], table[_STOP, record] = at, stop
    length, at = stop - at, _past_line(text, stop)
    if at >= 0:
        at = _past_words(text, at) if item(text, at) == _PLUS else _failure(text, at)
    if at < 0:
        return at
    table[_QUALITY, record], stop = at, _word_end(text, at, np.int64(0))
    return _past_line(text, stop) if stop - at == length else _failure(text, stop)


@subkernel
def _failure(text: NDArray[np.uint8], at: int) -> int:
    return _UNFINISHED if at >= len(text) - _WORD else _UNUSUAL


@subkernel
def _fasta_body(
    text: NDArray[np.uint8],
    at: int,
    ended: bool,
    letters: NDArray[np.uint8],
    table: NDArray[np.int64],
    record: int,
) -> int:
    """Join the lines in `letters`."""
    table[_START, record] = out = table[_STOP, record - 1] if record else 0
    while at >= 0 and item(text, at) != _ARROW and not (ended and at == len(text) - _WORD):
        if item(text, at) == _HASH or item(text, at) == _SEMICOLON:
            return _UNUSUAL
        stop = _word_end(text, at, np.int64(_ARROW))
        for done in range(0, stop - at, _WORD):
            store(letters, out + done, load(text, at + done, _WORD))
        out, at = out + stop - at, _past_line(text, stop)
    table[_STOP, record] = out
    return at


@kernel
def _scan(
    text: NDArray[np.uint8],
    is_fastq: bool,
    ended: bool,
    letters: NDArray[np.uint8],
    table: NDArray[np.int64],
) -> int:
    """Return the number of whole records, or `_UNUSUAL`."""
    at = 0
    for record in range(table.shape[1]):
        while _past_line(text, at) >= 0:
            at = _past_line(text, at)
        if at == len(text) - _WORD:
            return record
        stop = _word_end(text, at + 1, np.int64(0))
        table[_ID, record], table[_ID_STOP, record] = at + 1, stop
        named = item(text, at) == (_AT if is_fastq else _ARROW) and stop > at + 1
        at = _past_words(text, stop) if named else _failure(text, stop)
        if at >= 0 and is_fastq:
            at = _fastq_body(text, at, table, record)
        elif at >= 0:
            at = _fasta_body(text, at, ended, letters, table, record)
        if at < 0:
            return record if at == _UNFINISHED and not ended else _UNUSUAL
        table[_END, record] = at
    return table.shape[1]


@kernel
def _share_ids(ids: Spans, mates: Spans) -> bool:
    """Tell if the ids agree; those that end in `/1` and `/2`, or `.1` and `.2`, lose that."""
    for pair in range(len(ids.start)):
        start, theirs, last = ids.start[pair], mates.start[pair], ids.stop[pair] - 1
        if last - start != mates.stop[pair] - 1 - theirs:
            return False
        for at in range(last - start):
            if item(ids.text, start + at) != item(mates.text, theirs + at):
                return False
        own, other = ids.text[last], mates.text[theirs + last - start]
        if own != other:
            marked = last - start > 1 and (
                ids.text[last - 1] == _SLASH or ids.text[last - 1] == _DOT
            )
            if not (marked and own == _ONE and other == _TWO):
                return False
            ids.stop[pair] -= 2
    return True

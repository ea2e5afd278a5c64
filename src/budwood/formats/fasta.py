"""FASTA. An id ends at the first white space."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.limits import check_held

PREAMBLE = re.compile(r"\s*+(?:[;#][^\n]*+\s*+)*+")  # Blank and comment lines before any record.
_COMMENT = re.compile(r"\n[;#][^\n]*")
_INDENTED_HEADER = re.compile(r"\n[ \t]+>")
_LAYOUTS = {2: b">%b\n%b\n", 3: b"@%b\n%b\n+\n%b\n"}
_WRITTEN_AT_ONCE = 1 << 20  # Letters.


def parse_fasta(blocks: Iterable[str]) -> Iterator[tuple[list[str], list[bytes]]]:
    """Turn blocks of whole lines, the first starting with `>`, into ids and sequences."""
    return ((ids, sequences) for ids, sequences, _ in _chunks(blocks))


def parse_fasta_in_full(
    blocks: Iterable[str], line: int
) -> Iterator[tuple[list[str], list[bytes], list[int], list[str]]]:
    """Also give each header's line, counted from `line`, and what follows its id."""
    for ids, sequences, parts in _chunks(blocks):
        *lines, line = accumulate(
            (len(end) + body.count("\n") + 1 for _, end, body in parts), initial=line
        )
        about = [
            part[0].strip()[len(name) :].lstrip() for name, part in zip(ids, parts, strict=True)
        ]
        yield ids, sequences, lines, about


_Records = tuple[list[str], list[bytes], list[tuple[str, str, str]]]  # Last: header, \n, body.


def _chunks(blocks: Iterable[str]) -> Iterator[_Records]:
    unfinished: list[str] = []
    done = size = 0
    for block in blocks:
        cut = block.rfind("\n>") + 1
        if cut or (unfinished and block.startswith(">")):
            text, unfinished, size = "".join([*unfinished, block[:cut]]), [], 0
            yield (records := _records(text.removesuffix("\n"), done))
            done += len(records[0])
        unfinished.append(block[cut:])
        check_held(size := size + len(unfinished[-1]), f"record {done + 1}", copies=5)
    yield _records("".join(unfinished), done)


def _records(text: str, done: int) -> _Records:
    if ";" in text or "#" in text:
        text = _COMMENT.sub("\n", text)
    parts = [record.partition("\n") for record in text[1:].split("\n>")]
    ids = first_words([part[0] for part in parts], done)
    bodies = [part[2] for part in parts]
    letters = "".join(bodies)
    if "\0" in letters:
        index = next(index for index, body in enumerate(bodies) if "\0" in body)
        raise InputError(f"record {done + index + 1} ({ids[index]!r}) is damaged: it has NUL bytes")
    if ">" not in letters:
        if any(space in letters for space in " \t\v\f\xa0"):
            return ids, ["".join(body.split()).encode() for body in bodies], parts
        return ids, [body.replace("\n", "").encode() for body in bodies], parts
    if _INDENTED_HEADER.search(text):
        return _records(_INDENTED_HEADER.sub("\n>", text), done)
    index = next(index for index, body in enumerate(bodies) if ">" in body)
    raise InputError(
        f"record {done + index + 1} ({ids[index]!r}) has '>' inside its sequence; "
        "a line break may be missing"
    )


def first_words(headers: list[str], done: int) -> list[str]:
    """Return the ids in headers, which follow `done` earlier records."""
    try:
        return [header.split(None, 1)[0] for header in headers]
    except IndexError:
        index = [header.strip() for header in headers].index("")
        raise InputError(f"record {done + index + 1} has no name") from None


def format_fasta(names: Sequence[str], rows: NDArray[np.uint8]) -> bytes:
    """Write rows of ASCII text, one line each."""
    return format_records(zip(map(str.encode, names), map(np.ndarray.tobytes, rows), strict=True))


def format_records(records: Iterable[tuple[bytes, ...]]) -> bytes:
    """Write headers with their sequences as FASTA or, if qualities follow, as FASTQ."""
    return b"".join([_LAYOUTS[len(record)] % record for record in records])


def fasta_pieces(
    names: Sequence[str], codes: NDArray[np.uint8], letters: NDArray[np.uint8]
) -> Iterator[bytes]:
    """Write rows of codes a megabyte at a time; `letters` is their alphabet's."""
    step, table = max(1, _WRITTEN_AT_ONCE // max(1, codes.shape[1])), letters.tobytes().ljust(256)
    for start in range(0, len(names), step):
        block = codes[start : start + step]
        text = np.frombuffer(block.tobytes().translate(table), np.uint8).reshape(block.shape)
        yield format_fasta(names[start : start + step], text)

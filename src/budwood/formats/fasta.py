"""FASTA. An id ends at the first white space."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError

PREAMBLE = re.compile(r"\s*(?:[;#][^\n]*\s*)*")  # Blank and comment lines before any record.
_COMMENT = re.compile(r"\n[;#][^\n]*")
_INDENTED_HEADER = re.compile(r"\n[ \t]+>")


def parse_fasta(blocks: Iterable[str]) -> Iterator[tuple[list[str], list[bytes]]]:
    """Turn blocks of whole lines, the first starting with `>`, into ids and sequences."""
    unfinished: list[str] = []
    done = 0
    for block in blocks:
        cut = block.rfind("\n>") + 1
        if cut or (unfinished and block.startswith(">")):
            ids, sequences = _records("".join([*unfinished, block[:cut]]), done)
            yield ids, sequences
            done += len(ids)
            unfinished = []
        unfinished.append(block[cut:])
    yield _records("".join(unfinished), done)


def _records(text: str, done: int) -> tuple[list[str], list[bytes]]:
    if ";" in text or "#" in text:
        text = _COMMENT.sub("", text)
    parts = [record.partition("\n") for record in text[1:].split("\n>")]
    ids = first_words([part[0] for part in parts], done)
    bodies = [part[2] for part in parts]
    letters = "".join(bodies)
    if ">" not in letters:
        if any(space in letters for space in " \t\v\f"):
            return ids, [b"".join(body.encode().split()) for body in bodies]
        return ids, [body.replace("\n", "").encode() for body in bodies]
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
    records = zip(names, rows, strict=True)
    return b"".join([b">%b\n%b\n" % (name.encode(), row.tobytes()) for name, row in records])

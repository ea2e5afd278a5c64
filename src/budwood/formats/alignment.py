"""Alignments in FASTA, A2M, Stockholm, Clustal, PHYLIP or NEXUS, told apart by content."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.a2m import pad_insertions
from budwood.formats.fasta import PREAMBLE, parse_fasta_in_full
from budwood.formats.fastq import parse_fastq
from budwood.formats.files import FilePath, TextBlocks, held, in_blocks, naming
from budwood.formats.nexus import NEXUS_HEADER, parse_nexus_matrix
from budwood.formats.phylip import PHYLIP_HEADER, parse_phylip
from budwood.formats.stockholm import BLOCKS_HEADER, parse_blocks

_FASTA_START = re.compile(f"{PREAMBLE.pattern}>")
_FASTQ_START = re.compile(r"\s*+@")
_WHOLE_TEXT = (
    (NEXUS_HEADER, parse_nexus_matrix),
    (BLOCKS_HEADER, parse_blocks),
    (PHYLIP_HEADER, parse_phylip),
)
_Chunk = tuple[list[str], list[bytes], list[int], list[str]]  # Names, rows, lines, descriptions.


class Parsed(NamedTuple):
    names: list[str]
    rows: list[bytes]  # Of any lengths, with the gaps that they have.
    descriptions: list[str]  # What follows each name in a FASTA header.


def read_alignment(path: FilePath) -> tuple[list[str], NDArray[np.uint8]]:
    """Return the names, and the rows as ASCII text. FASTA takes little more room than these."""
    names: list[str] = []
    lines: list[int] = []
    widths: list[int] = []
    letters = bytearray()
    with naming(path):
        for own_names, rows, own_lines, _ in _chunks(TextBlocks(path)):
            names += own_names
            lines += own_lines
            widths += map(len, rows)
            letters += b"".join(rows)
        if len(set(widths)) > 1:
            ends = pairwise([0, *np.cumsum(widths).tolist()])
            rows = pad_insertions([bytes(letters[start:stop]) for start, stop in ends])
            letters, widths = bytearray().join(rows), list(map(len, rows))
        _check_alignment(names, widths, lines)
    return names, np.frombuffer(letters, np.uint8).reshape(len(names), -1)


def has_alignment_header(text: str) -> bool:
    """Tell if this starts as NEXUS, Stockholm, Clustal or PHYLIP does."""
    return any(header.match(text) for header, _ in _WHOLE_TEXT)


def resembles_alignment(text: str) -> bool:
    return has_alignment_header(text) or bool(_FASTA_START.match(text))


def parse_alignment(text: str) -> tuple[list[str], list[bytes]]:
    names, rows, lines, _ = _joined(_chunks(in_blocks(text)))
    _check_alignment(names, list(map(len, rows)), lines)
    return names, rows


def parse_sequences(text: str) -> Parsed:
    """Take sequences with distinct names, aligned or not; FASTQ too."""
    if _FASTQ_START.match(text):
        chunks = [chunk[:2] for chunk in parse_fastq(in_blocks(text.lstrip()))]
        names = [name for ids, _ in chunks for name in ids]
        _check_names(names, range(1, len(names) + 1), "records")
        return Parsed(names, [row for _, rows in chunks for row in rows], [""] * len(names))
    names, rows, lines, descriptions = _joined(
        _chunks(in_blocks(text), "sequences in FASTA, FASTQ")
    )
    _check_names(names, lines)
    return Parsed(names, rows, descriptions)


def first_repeat(names: list[str]) -> tuple[int, int] | None:
    """Return the first two places that have one name."""
    if len(set(names)) == len(names):
        return None
    first: dict[str, int] = {}
    places = ((first.setdefault(name, at), at) for at, name in enumerate(names))
    return next(pair for pair in places if pair[0] != pair[1])


def _chunks(blocks: Iterable[str], wanted: str = "an alignment in FASTA") -> Iterator[_Chunk]:
    blocks, line = iter(blocks), 1
    for block in blocks:
        for header, parse in _WHOLE_TEXT:
            if header.match(block):
                names, rows, lines = parse(
                    "".join(["\n" * (line - 1), block, *held(blocks, "the file")])
                )
                yield names, rows, lines, [""] * len(names)
                return
        start = PREAMBLE.sub("", block, count=1)
        line += block.count("\n", 0, len(block) - len(start))
        if start.startswith(">"):
            yield from parse_fasta_in_full(chain([start], blocks), line)
            return
        if start:
            found = f"it starts with {start[:30]!r}"
            break
    else:
        found = "it is empty"
    raise InputError(f"not {wanted}, Stockholm, Clustal, PHYLIP or NEXUS: {found}")


def _joined(chunks: Iterable[_Chunk]) -> _Chunk:
    names, rows, lines, descriptions = (
        list(chain.from_iterable(field)) for field in zip(*chunks, strict=True)
    )
    return names, pad_insertions(rows), lines, descriptions


def _check_names(names: list[str], places: Sequence[int], unit: str = "lines") -> None:
    if repeat := first_repeat(names):
        first, second = repeat
        raise InputError(
            f"{unit} {places[first]} and {places[second]} are both named {names[first]!r}"
        )


def _check_alignment(names: list[str], widths: list[int], lines: list[int]) -> None:
    if not any(widths):
        raise InputError("the alignment is empty")
    _check_names(names, lines)
    if len(set(widths)) > 1:
        usual = widths.index(Counter(widths).most_common(1)[0][0])
        odd = next(row for row, width in enumerate(widths) if width != widths[usual])
        raise InputError(
            f"the rows are not aligned: {names[odd]!r} (line {lines[odd]}) has {widths[odd]} "
            f"columns, but {names[usual]!r} (line {lines[usual]}) has {widths[usual]}; "
            "align them first"
        )

"""Alignments in FASTA, A2M, Stockholm, Clustal, PHYLIP or NEXUS, told apart by content."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.a2m import pad_insertions
from budwood.formats.fasta import PREAMBLE, parse_fasta
from budwood.formats.fastq import parse_fastq
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.nexus import NEXUS_HEADER, parse_nexus_matrix
from budwood.formats.phylip import PHYLIP_HEADER, parse_phylip
from budwood.formats.stockholm import BLOCKS_HEADER, parse_blocks

_FASTA_START = re.compile(f"(?>{PREAMBLE.pattern})>")
_FASTQ_START = re.compile(r"\s*@")
_FASTA_HEADER = re.compile(r"[ \t]*>")
_DESCRIPTION = re.compile(r"\n[ \t]*>[ \t]*\S+([^\n]*)")


class Parsed(NamedTuple):
    names: list[str]
    rows: list[bytes]  # Of any lengths, with the gaps that they have.
    descriptions: list[str]  # What follows each name in a FASTA header.


def read_alignment(path: FilePath) -> tuple[list[str], NDArray[np.uint8]]:
    """Return the names, and the rows as ASCII text."""
    text = read_text(path)
    with naming(path):
        names, rows = parse_alignment(text)
    return names, np.frombuffer(bytearray().join(rows), np.uint8).reshape(len(rows), -1)


def resembles_alignment(text: str) -> bool:
    headers = (NEXUS_HEADER, BLOCKS_HEADER, PHYLIP_HEADER, _FASTA_START)
    return any(header.match(text) for header in headers)


def parse_alignment(text: str) -> tuple[list[str], list[bytes]]:
    names, rows, lines = _parse(text)
    if not any(rows):
        raise InputError("the alignment is empty")
    if len(set(names)) < len(names) or len(set(map(len, rows))) > 1:
        raise _fault(names, rows, lines or _header_lines(text))
    return names, rows


def parse_sequences(text: str) -> Parsed:
    """Take sequences with distinct names, aligned or not; FASTQ too."""
    if _FASTQ_START.match(text):
        chunks = list(parse_fastq([text.lstrip()]))
        names = [name for ids, _, _ in chunks for name in ids]
        rows = [row for _, sequences, _ in chunks for row in sequences]
        if repeat := first_repeat(names):
            first, second = repeat
            raise InputError(
                f"records {first + 1} and {second + 1} are both named {names[first]!r}"
            )
        return Parsed(names, rows, [""] * len(names))
    names, rows, lines = _parse(text, "sequences in FASTA, FASTQ")
    if first_repeat(names):
        raise _fault(names, rows, lines or _header_lines(text))
    if lines:
        return Parsed(names, rows, [""] * len(names))
    return Parsed(names, rows, [found.strip() for found in _DESCRIPTION.findall(f"\n{text}")])


def first_repeat(names: list[str]) -> tuple[int, int] | None:
    """Return the first two places that have one name."""
    first: dict[str, int] = {}
    places = ((first.setdefault(name, at), at) for at, name in enumerate(names))
    return next((pair for pair in places if pair[0] != pair[1]), None)


def _parse(
    text: str, wanted: str = "an alignment in FASTA"
) -> tuple[list[str], list[bytes], list[int]]:
    """Return names, rows and the lines on which they start; FASTA's are counted only if needed."""
    if NEXUS_HEADER.match(text):
        return parse_nexus_matrix(text)
    if BLOCKS_HEADER.match(text):
        return parse_blocks(text)
    if PHYLIP_HEADER.match(text):
        return parse_phylip(text)
    text = PREAMBLE.sub("", text, count=1)
    if not text.startswith(">"):
        raise InputError(
            f"not {wanted}, Stockholm, Clustal, PHYLIP or NEXUS: "
            + (f"it starts with {text[:30]!r}" if text else "it is empty")
        )
    chunks = list(parse_fasta([text]))
    rows = [row for _, sequences in chunks for row in sequences]
    return [name for ids, _ in chunks for name in ids], pad_insertions(rows), []


def _header_lines(text: str) -> list[int]:
    return [number for number, line in enumerate(text.split("\n"), 1) if _FASTA_HEADER.match(line)]


def _fault(names: list[str], rows: list[bytes], lines: list[int]) -> InputError:
    if repeat := first_repeat(names):
        first, second = repeat
        return InputError(
            f"lines {lines[first]} and {lines[second]} are both named {names[first]!r}"
        )
    widths = list(map(len, rows))
    usual = widths.index(Counter(widths).most_common(1)[0][0])
    odd = next(row for row, width in enumerate(widths) if width != widths[usual])
    return InputError(
        f"the rows are not aligned: {names[odd]!r} (line {lines[odd]}) has {widths[odd]} columns, "
        f"but {names[usual]!r} (line {lines[usual]}) has {widths[usual]}; align them first"
    )

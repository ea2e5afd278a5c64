"""FASTQ, in four lines a record or wrapped."""

from collections.abc import Iterable, Iterator
from itertools import chain

from budwood.core.errors import InputError
from budwood.formats.fasta import first_words
from budwood.formats.limits import check_held

_Fields = tuple[list[str], list[str], list[str]]  # Headers, sequences, qualities.


def parse_fastq(blocks: Iterable[str]) -> Iterator[tuple[list[str], list[bytes], list[bytes]]]:
    """Turn blocks of whole lines into ids, sequences and qualities."""
    lines: list[str] = []
    done = size = tried = 0
    for block in chain(blocks, [""]):
        if block:
            lines += block.removesuffix("\n").split("\n")
            check_held(size := size + len(block), f"record {done + 1}")
            if len(lines) < 2 * tried:  # Or a long, wrapped record would be read again and again.
                continue
        (headers, sequences, qualities), used = _four_lines(lines) or _any_layout(lines, done)
        del lines[:used]
        tried, size = len(lines), 0 if used else size
        if headers:
            ids = first_words([header[1:] for header in headers], done)
            yield ids, list(map(str.encode, sequences)), list(map(str.encode, qualities))
            done += len(ids)
    if lines := [line for line in lines if line.strip()]:
        raise InputError(f"record {done + 1} ({lines[0][:60]!r}) is cut short")


def _four_lines(lines: list[str]) -> tuple[_Fields, int] | None:
    """Take the usual layout by slicing; None if the lines depart from it."""
    used = len(lines) // 4 * 4
    headers, sequences, pluses, qualities = (lines[start:used:4] for start in range(4))
    letters = "".join(sequences)
    if (
        {header[:1] for header in headers} == {"@"}
        and {plus[:1] for plus in set(pluses)} == {"+"}
        and list(map(len, sequences)) == list(map(len, qualities))
        and " " not in letters
        and "\t" not in letters
        and letters.isascii()
        and all(map(str.isascii, qualities))
    ):
        return (headers, sequences, qualities), used
    return None


def _any_layout(lines: list[str], done: int) -> tuple[_Fields, int]:
    """Take whole records line by line; also return how many lines they fill."""
    headers: list[str] = []
    sequences: list[str] = []
    qualities: list[str] = []
    header, sequence, quality, in_quality, used = "", "", "", False, 0
    for number, line in enumerate(map(str.strip, lines), 1):
        fault = None
        if not header:
            header, used = line, number - bool(line)
            if line and line[0] != "@":
                fault = "does not start with '@'"
        elif not line.isascii() and (in_quality or not line.startswith(("+", "@"))):
            fault = "has a base or a quality that is not ASCII"
        elif in_quality:
            quality += line
            if len(quality) > len(sequence):
                fault = f"does not have one quality for each of its {len(sequence)} bases"
        elif line.startswith("+"):
            in_quality = True
        elif line.startswith("@") or "\t" in line:
            fault = "has no '+' line after its sequence"
        else:
            sequence += line.replace(" ", "")
        if fault:
            raise InputError(f"record {done + len(headers) + 1} ({header[:60]!r}) {fault}")
        if in_quality and len(quality) == len(sequence):
            headers.append(header)
            sequences.append(sequence)
            qualities.append(quality)
            header, sequence, quality, in_quality, used = "", "", "", False, number
    return (headers, sequences, qualities), used

"""Families of sequences: one to a file, or many in a Stockholm file such as Pfam's."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.formats.alignment import parse_alignment, parse_sequences
from budwood.formats.damage import not_text
from budwood.formats.files import FilePath, TextBlocks, held, naming, without_results
from budwood.formats.limits import check_held

_STOCKHOLM = re.compile(r"\s*# STOCKHOLM")
_END = re.compile(r"^[ \t]*//[ \t]*$\n?", re.MULTILINE)
_FEATURE = re.compile(r"\n#=GF[ \t]+(AC|ID|DE|CL)[ \t]+(\S[^\n]*)")
_RELEASE = re.compile(r"(?<=^[A-Z]{2}\d{5})\.\d+$")  # The 21 of PF00244.21.
_EXTENSIONS = re.compile(
    r"(?<=.)(\.(aln|aligned|seed))?(\.[a-z]\w*)?(\.(gz|bz2|xz|zst|zip))?$", re.I
)


class Family(NamedTuple):
    family: str  # What results call it.
    ids: list[str]
    rows: list[bytes]  # Aligned or not.
    name: str = ""
    clan: str = ""
    description: str = ""


def each_file(paths: Iterable[FilePath]) -> Iterator[FilePath]:
    """A folder stands for its files, without the hidden ones and those of its subfolders."""
    for path in paths:
        if not Path(path).is_dir():
            yield path
            continue
        files = [it for it in Path(path).iterdir() if not (it.is_dir() or it.name.startswith("."))]
        if not files:
            raise InputError(f"{path}: the folder holds no file")
        yield from without_results(Path(path), sorted(files))


def is_stockholm(path: FilePath) -> bool:
    """A pipe can be read only once, so it is not looked into."""
    if not Path(path).is_file():
        return False
    with naming(path):
        return bool(_STOCKHOLM.match(next(iter(TextBlocks(path, errors="replace")), "")))


def read_families(path: FilePath) -> Iterator[Family]:
    """Name a family by its accession, else by its ID, else by the file."""
    stem = _EXTENSIONS.sub("", Path(path).name, count=1)
    with naming(path):
        blocks = iter(TextBlocks(path, errors="replace"))  # Pfam's notes are not all UTF-8.
        first = next(blocks, "")
        if "\0" in first:
            raise not_text(first[:20].encode())
        if not _STOCKHOLM.match(first):
            yield Family(
                stem, *parse_sequences("".join(held(chain([first], blocks), "the file")))[:2]
            )
            return
        for number, (line, text) in enumerate(_alignments(chain([first], blocks))):
            ids, rows = _parse(text, line)
            features = {tag: value.strip() for tag, value in reversed(_FEATURE.findall(text))}
            family = _RELEASE.sub("", features.get("AC", "")) or features.get("ID")
            if number and not family:
                raise InputError(f"the alignment at line {line} needs a name, as '#=GF ID name'")
            notes = (features.get(tag, "") for tag in ("ID", "CL", "DE"))
            yield Family(family or stem, ids, rows, *notes)


def _alignments(blocks: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Yield the text of each, and the line on which it starts."""
    pending: list[str] = []
    line, size = 1, 0
    for block in blocks:
        start = 0
        for end in _END.finditer(block):
            text = "".join([*pending, block[start : end.end()]])
            yield line, text
            line, pending, start = line + text.count("\n"), [], end.end()
        pending.append(block[start:])
        check_held(size := len(pending[-1]) + (0 if start else size), "one alignment")
    if (rest := "".join(pending)).strip():
        yield line, rest


def _parse(text: str, line: int) -> tuple[list[str], list[bytes]]:
    if not _STOCKHOLM.match(text):
        raise InputError(f"the text from line {line} does not start with '# STOCKHOLM 1.0'")
    try:
        return parse_alignment(text)
    except InputError:  # Once more, so that the message counts the lines of the whole file.
        with naming(f"in the alignment from line {line}"):
            return parse_alignment("\n" * (line - 1) + text)

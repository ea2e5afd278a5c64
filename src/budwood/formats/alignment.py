"""Alignments in FASTA."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, naming, read_text


def read_alignment(path: FilePath) -> tuple[list[str], NDArray[np.uint8]]:
    """Return the names, and the rows as ASCII text."""
    text = read_text(path)
    lines: dict[str, int] = {}
    rows: list[str] = []
    line = 1
    with naming(path):
        for record in text[1:].split("\n>"):
            header, _, body = record.partition("\n")
            name = header.split()[0]
            if lines.setdefault(name, line) != line:
                raise InputError(f"lines {lines[name]} and {line} are both named {name!r}")
            rows.append("".join(body.split()))
            if len(rows[-1]) != len(rows[0]):
                raise InputError(f"lines 1 and {line} start rows of different widths")
            line += record.count("\n") + 1
    data = np.frombuffer(bytearray("".join(rows), "ascii"), np.uint8)
    return list(lines), data.reshape(len(rows), -1)

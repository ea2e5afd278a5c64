"""FASTA files as dictionaries, read without budwood's help."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import dnaio

Sequences = dict[str, str]


def read(path: Path, limit: int | None = None) -> Sequences:
    """Return the first records of a FASTA or FASTQ file, compressed or not, by id."""
    with dnaio.open(path) as records:
        return {record.id: record.sequence.upper() for record in islice(records, limit)}


def write(path: Path, sequences: Mapping[str, str]) -> Path:
    with path.open("w") as file:
        file.writelines(f">{name}\n{sequence}\n" for name, sequence in sequences.items())
    return path


def reverse_complement(sequence: str) -> str:
    return sequence.translate(str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB"))[::-1]


def ungapped(rows: Sequences) -> Sequences:
    return {name: row.replace("-", "") for name, row in rows.items()}


def without_empty_columns(rows: Sequences) -> Sequences:
    columns = (column for column in zip(*rows.values(), strict=True) if set(column) != {"-"})
    return dict(zip(rows, map("".join, zip(*columns, strict=True)), strict=True))

"""The sequences and lineages of the embedded 16S reference, read without budwood's help."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from benchmarks import fasta, tables

FOLDER = Path(str(files("budwood") / "data/refseq-16s"))


@cache
def rows() -> fasta.Sequences:
    return fasta.read(FOLDER / "alignment.fasta.xz")


def genes() -> fasta.Sequences:
    return fasta.ungapped(rows())


@cache
def lineages() -> tables.Lineages:
    return {row["id"]: row["lineage"] for row in tables.read_table(FOLDER / "taxonomy.tsv.gz")}

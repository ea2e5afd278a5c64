"""Tab-separated files, read without budwood's help."""

import csv
from pathlib import Path

from xopen import xopen

Lineages = dict[str, str]


def read_table(path: Path) -> list[dict[str, str]]:
    with xopen(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_lineages(path: Path) -> Lineages:
    return dict(line.split("\t") for line in path.read_text().splitlines())


def write_lineages(path: Path, lineages: Lineages) -> Path:
    path.write_text("".join(f"{name}\t{lineage}\n" for name, lineage in lineages.items()))
    return path

"""PASTA and UPP take a whole header line as a name; budwood's names end at a space."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from budwood.core.tree import Tree
from budwood.formats.alignment import parse_sequences
from budwood.formats.fasta import format_records
from budwood.formats.files import describe, naming, read_text
from budwood.formats.newick import format_newick
from budwood.jobs.sequences import sequences_of

_HEADER = re.compile(r"^[ \t]*>(.*)", re.MULTILINE)


class Headed(NamedTuple):
    """Records named by their header lines, with `_` for white space."""

    records: dict[str, bytes]
    headers: dict[str, str]  # By name, for those that it changed.

    def fasta(self, records: Iterable[tuple[str, str]]) -> Iterator[str]:
        for name, row in records:
            yield format_records([(self.headers.get(name, name).encode(), row.encode())]).decode()

    def newick(self, tree: Tree) -> list[str]:
        labels = [self.headers.get(label, label) for label in tree.labels]
        return [format_newick(replace(tree, labels=labels)), "\n"]


def read_headed(path: Path) -> Headed:
    headers: dict[str, str] = {}

    def joined(line: re.Match[str]) -> str:
        name = "_".join(line[1].split())
        if name != line[1].strip():
            headers[name] = line[1].strip()
        return f">{name}"

    text = _HEADER.sub(joined, read_text(path))
    with naming(path):
        found = sequences_of(parse_sequences(text), describe(path))
    return Headed(dict(zip(found.names, found.rows, strict=True)), headers)

"""What `outliers` judges: files or records of sequences, and files of trees."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.alignment import parse_sequences
from budwood.formats.families import each_file, is_stockholm
from budwood.formats.files import FilePath, describe, naming, read_text
from budwood.formats.nexus import NEXUS_HEADER
from budwood.formats.tree_files import parse_trees
from budwood.jobs.family.inputs import load_families
from budwood.jobs.sequences import Sequences, load_sequences, sequences_of
from budwood.jobs.sources import Records, is_path
from budwood.jobs.tree.inputs import (
    NamedTree,
    TreeSource,
    check_lengths,
    check_same_names,
    load_tree,
    load_trees,
)

Data = FilePath | Tree | Records | Iterable[FilePath | Tree]

_NEWICK = re.compile(r"\s*(?:\[[^\]]*\]\s*)*\(")
_MATRIX = re.compile(r"^\s*matrix\b", re.IGNORECASE | re.MULTILINE)


class Input(NamedTuple):
    """A set of sequences, perhaps with their tree, or all the trees of a file."""

    name: str
    sequences: Sequences | None
    trees: Sequence[NamedTree] = ()
    family: str = ""  # If its file holds several.

    @property
    def letters(self) -> int:
        return sum(map(len, self.sequences.rows)) if self.sequences else 0

    @property
    def residues(self) -> int:
        rows = self.sequences.rows if self.sequences else []
        return self.letters - sum(row.count(b"-") + row.count(b".") for row in rows)

    @property
    def size(self) -> int:
        """Count the sequences, or the nodes."""
        return (
            len(self.sequences.names) if self.sequences else sum(len(it.tree) for it in self.trees)
        )


def sources_of(data: Data) -> list[Any]:
    """Tell a list of files, folders or trees from the records of one set."""
    single = is_path(data) or isinstance(data, Tree) or hasattr(data, "items")
    items: list[Any] = [data] if single else list(data)  # type: ignore[arg-type]
    if single or (items and all(is_path(item) or isinstance(item, Tree) for item in items)):
        return items
    return [items]


def without_folders(sources: list[Any]) -> list[Any]:
    return [
        it for source in sources for it in (each_file([source]) if is_file(source) else [source])
    ]


def is_file(source: object) -> TypeGuard[FilePath]:
    return is_path(source) and not (isinstance(source, str) and source.rstrip().endswith(";"))


def load_inputs(sources: list[Any], tree: TreeSource | None) -> Iterator[Input]:
    seen: set[Path] = set()
    for path in filter(is_file, sources):
        if (real := Path(path).resolve()) in seen:
            raise InputError(f"{describe(path)} is given twice")
        seen.add(real)
    inputs = (
        given
        for number, source in enumerate(sources, 1)
        for given in (
            _of_stockholm(source)
            if is_file(source) and is_stockholm(source)
            else [_load(source, number, len(sources))]
        )
    )
    if tree is None:
        return (given._replace(trees=[*map(_measured, given.trees)]) for given in inputs)
    first = next(inputs)
    if next(inputs, None) or not (sequences := first.sequences):
        raise InputError("--tree goes with one file of sequences; trees alone need no option")
    named = load_tree(tree, "--tree")
    check_same_names(sequences.source, sequences.names, named.name, named.tree.tip_names)
    return iter([Input(first.name, sequences, [_measured(named)])])


def _load(source: Any, number: int, count: int) -> Input:
    if is_file(source):
        name, text = describe(source), read_text(source)
        with naming(source):
            if _NEWICK.match(text) or (NEXUS_HEADER.match(text) and not _MATRIX.search(text)):
                return _of_trees(name, parse_trees(text))
            return Input(name, sequences_of(parse_sequences(text), name))
    if is_path(source) or isinstance(source, Tree):
        trees = [named.tree for named in load_trees(source)]
        return _of_trees("tree" if count == 1 else f"tree{number}", trees)
    sequences = load_sequences(source)
    return Input(sequences.source, sequences)


def _of_stockholm(path: FilePath) -> Iterator[Input]:
    families = load_families(path)
    first = list(islice(families, 2))
    if len(first) == 1:
        yield Input(describe(path), first[0][1])
        return
    for about, rows in chain(first, families):
        name = f"{describe(path)}#{about.family}"
        yield Input(name, replace(rows, source=name), (), about.family)


def _of_trees(name: str, trees: list[Tree]) -> Input:
    titles = [name] if len(trees) == 1 else [f"{name}#{at + 1}" for at in range(len(trees))]
    return Input(name, None, [*map(NamedTree, titles, trees)])


def _measured(named: NamedTree) -> NamedTree:
    """Other programs' distance trees have negative lengths, which count as 0."""
    lengths = named.tree.length.clip(min=0)
    check_lengths(NamedTree(named.name, named.tree.with_lengths(lengths)), "finding long branches")
    return named

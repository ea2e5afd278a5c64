"""What `outliers` judges: files or records of sequences, and files of trees."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.alignment import parse_sequences
from budwood.formats.files import FilePath, describe, naming, read_text
from budwood.formats.nexus import NEXUS_HEADER
from budwood.formats.tree_files import parse_trees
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
    """One file: a set of sequences, perhaps with their tree, or any number of trees."""

    name: str
    sequences: Sequences | None
    trees: Sequence[NamedTree] = ()


def sources_of(data: Data) -> list[Any]:
    """Tell a list of files or trees from the records of one set."""
    if is_path(data) or isinstance(data, Tree) or hasattr(data, "items"):
        return [data]
    items = list(data)
    several = items and all(is_path(item) or isinstance(item, Tree) for item in items)
    return items if several else [items]


def is_file(source: object) -> bool:
    return is_path(source) and not (isinstance(source, str) and source.rstrip().endswith(";"))


def load_inputs(sources: list[Any], tree: TreeSource | None) -> list[Input]:
    seen: set[Path] = set()
    for path in filter(is_file, sources):
        if (real := Path(path).resolve()) in seen:
            raise InputError(f"{describe(path)} is given twice")
        seen.add(real)
    inputs = [_load(source, number, len(sources)) for number, source in enumerate(sources, 1)]
    if tree is not None:
        if len(inputs) > 1 or not (sequences := inputs[0].sequences):
            raise InputError("--tree goes with one file of sequences; trees alone need no option")
        named = load_tree(tree, "--tree")
        check_same_names(sequences.source, sequences.names, named.name, named.tree.tip_names)
        inputs = [Input(inputs[0].name, sequences, [named])]
    return [given._replace(trees=[*map(_measured, given.trees)]) for given in inputs]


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


def _of_trees(name: str, trees: list[Tree]) -> Input:
    titles = [name] if len(trees) == 1 else [f"{name}#{at + 1}" for at in range(len(trees))]
    return Input(name, None, [*map(NamedTree, titles, trees)])


def _measured(named: NamedTree) -> NamedTree:
    """Other programs' distance trees have negative lengths, which count as 0."""
    lengths = named.tree.length.clip(min=0)
    check_lengths(NamedTree(named.name, named.tree.with_lengths(lengths)), "finding long branches")
    return named

"""Trees in Newick or NEXUS, told apart by content."""

from collections.abc import Iterator
from itertools import islice

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.newick import check_tip_names, parse_newicks
from budwood.formats.nexus import NEXUS_HEADER, parse_nexus_trees


def read_tree(path: FilePath) -> Tree:
    """Read a file of exactly one tree. The names of its tips are the caller's to check."""
    text = read_text(path)
    with naming(path):
        tree, *others = islice(_each_tree(text), 2)
        if others:
            raise InputError("more follows the first tree; give exactly one")
    return tree


def parse_trees(text: str) -> list[Tree]:
    """Return one tree or more, each with distinct names on its tips."""
    trees = list(_each_tree(text))
    for number, tree in enumerate(trees, 1):
        try:
            check_tip_names(tree)
        except InputError as error:
            raise InputError(f"tree {number}: {error}" if len(trees) > 1 else error) from None
    return trees


def _each_tree(text: str) -> Iterator[Tree]:
    if text.lstrip().startswith(">"):
        raise InputError("this is FASTA, but a tree in Newick or NEXUS is needed here")
    trees = parse_nexus_trees(text) if NEXUS_HEADER.match(text) else parse_newicks(text)
    if (first := next(trees, None)) is None:
        raise InputError("there is no tree")
    yield first
    yield from trees

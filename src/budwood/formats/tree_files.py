"""Any number of trees in Newick or NEXUS, told apart by content."""

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.newick import check_tip_names, parse_newicks
from budwood.formats.nexus import NEXUS_HEADER, parse_nexus_trees


def parse_trees(text: str) -> list[Tree]:
    """Return one tree or more, each with distinct names on its tips."""
    if text.lstrip().startswith(">"):
        raise InputError("this is FASTA, but a tree in Newick or NEXUS is needed here")
    trees = list(parse_nexus_trees(text) if NEXUS_HEADER.match(text) else parse_newicks(text))
    if not trees:
        raise InputError("there is no tree")
    for number, tree in enumerate(trees, 1):
        try:
            check_tip_names(tree)
        except InputError as error:
            raise InputError(f"tree {number}: {error}" if len(trees) > 1 else error) from None
    return trees

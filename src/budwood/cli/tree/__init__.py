"""The commands under `budwood tree`: each calls its function, and prints what has no file."""

from collections.abc import Callable

from budwood.cli.tree.arguments import Input, Outgroup, Output
from budwood.cli.tree.on_sequences import distances, infer, score, simulate
from budwood.cli.tree.on_trees import compare, count, draw, root

__all__ = ["TREE_COMMANDS", "Input", "Outgroup", "Output"]

TREE_COMMANDS: tuple[Callable[..., None], ...] = (
    *(infer, score, root, compare),
    *(count, distances, simulate, draw),
)

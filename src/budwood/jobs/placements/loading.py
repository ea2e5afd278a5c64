"""Read the sources block by block, and bring them onto one tree."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from budwood.core.errors import InputError, some
from budwood.core.memory import PROCESS_BYTES, require_memory
from budwood.core.tree import Tree
from budwood.formats.jplace import Jplace
from budwood.formats.names import fit_names
from budwood.inference.edge_matching import carry
from budwood.jobs.placements.inputs import Source
from budwood.jobs.placements.pool import PlacementsResult

_BLOCK_BYTES = 40 << 20  # Blocks on their way, and what spills keep in memory.
_BYTES_A_TIP = 850  # While the tree is parsed, printed or given lineages.
_UNPLACED_SHOWN = 5
log = logging.getLogger(__name__)


class Stream(NamedTuple):
    """Placements on the tree of the first source. The blocks can be read once."""

    samples: Sequence[str]
    tree: Tree
    blocks: Iterator[tuple[int, Jplace]]

    def collect(self) -> PlacementsResult:
        return PlacementsResult.collect(self.samples, self.blocks)


def memory_for(tips: int) -> int:
    """Estimate the peak of a job that takes placements block by block."""
    return PROCESS_BYTES + _BLOCK_BYTES + tips * _BYTES_A_TIP


def open_stream(sources: Sequence[Source], prefix: bool, budget: int) -> Stream:
    """`prefix` puts `SAMPLE/` before each name."""
    samples = fit_names([source.sample for source in sources], r"[\t\r\n]")
    blocks = _blocks(sources, [f"{name}/" * prefix for name in samples], budget)
    first = next(blocks)
    return Stream(samples, first[1].tree, chain([first], blocks))


def _blocks(
    sources: Sequence[Source], prefixes: Sequence[str], budget: int
) -> Iterator[tuple[int, Jplace]]:
    def vet(tips: int) -> None:
        require_memory(memory_for(tips), budget, f"a tree of {tips:,} tips")

    first = None
    for sample, (source, prefix) in enumerate(zip(sources, prefixes, strict=True)):
        blocks = _placed_only(source.read(vet), source.where)
        for block in _moved(blocks, source.where, first, sources[0].where) if first else blocks:
            first = first or block
            if prefix:
                names = [[(prefix + name, mass) for name, mass in own] for own in block.names]
                block = replace(block, names=names)
            yield sample, block


def _placed_only(blocks: Iterator[Jplace], where: str) -> Iterator[Jplace]:
    first: list[str] = []
    count = 0
    for block in blocks:
        placed = np.diff(block.offsets) > 0
        names = [name for entry in np.flatnonzero(~placed) for name, _ in block.names[entry]]
        first, count = (first + names)[:_UNPLACED_SHOWN], count + len(names)
        yield block if placed.all() else block.take(np.flatnonzero(placed))
    if count:
        more = f" and {count - len(first):,} more" * (count > len(first))
        log.warning("%s: left out, as they have no placement: %s", where, some(first) + more)


def _moved(blocks: Iterator[Jplace], where: str, onto: Jplace, first: str) -> Iterator[Jplace]:
    for number, block in enumerate(blocks):
        try:
            edge, distal, rescaled = carry(block.tree, onto.tree, block.edge, block.distal)
        except InputError as error:
            raise InputError(f"{where} is on another tree than {first}: {error}") from error
        if rescaled and not number:
            log.warning(
                "%s has other branch lengths than %s, whose lengths are used; "
                "placements keep their relative position on each branch",
                *(where, first),
            )
        yield replace(block, tree=onto.tree, numbers=onto.numbers, edge=edge, distal=distal)

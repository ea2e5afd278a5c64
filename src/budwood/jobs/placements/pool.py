"""The placements of several samples on one tree, in blocks that wait in a scratch file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.errors import InputError
from budwood.core.sequences import offsets_of
from budwood.core.spill import Kept, Spill, fetch_value
from budwood.formats.files import FilePath
from budwood.formats.jplace import FIELDS, Jplace, format_jplace
from budwood.formats.names import folder_names
from budwood.jobs import display
from budwood.jobs.outputs import check_files
from budwood.jobs.results import number

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import TreeNode

Blocks = Iterable[tuple[int, Jplace]]  # Each with its sample's number, which ascends.
_COLUMNS = ("id", "sample", "count", *FIELDS)
_OF_ROWS = ("edge", "likelihood", "weight", "distal", "pendant")
_OF_ENTRIES = ("names", "offsets", *_OF_ROWS, "others")
_NONE = np.empty(0, np.int64)


class _Block(NamedTuple):
    sample: int
    sequences: int  # An entry may stand for several.
    on_root: bool
    kept: Kept


@dataclass(frozen=True, eq=False, repr=False)
class PlacementsResult:
    """Any function of `budwood.placements` takes this as its input."""

    head: Jplace  # The tree, the metadata and the fields, with no entry.
    samples: Sequence[str]
    _blocks: Sequence[_Block]

    @classmethod
    def collect(cls, samples: Sequence[str], blocks: Blocks) -> "PlacementsResult":
        """Keep every field, null where a block lacks it, and the metadata that all share."""
        spill, kept, head = Spill(), [], None
        for sample, block in blocks:
            head = head or block.take(_NONE)
            shared = {key: it for key, it in head.metadata.items() if block.metadata.get(key) == it}
            head = replace(head, metadata=shared, others=head.others | block.take(_NONE).others)
            size = sum(map(len, block.names))
            on_root = bool((block.edge == block.tree.root).any())
            entries = {name: getattr(block, name) for name in _OF_ENTRIES}
            kept.append(_Block(sample, size, on_root, spill.keep_value(entries)))
        assert head is not None
        metadata = head.metadata | {"edited_by": f"budwood {__version__}"}
        return cls(replace(head, metadata=metadata), samples, kept)

    def __len__(self) -> int:
        """Count the sequences."""
        return sum(block.sequences for block in self._blocks)

    def __repr__(self) -> str:
        return f"<PlacementsResult: {len(self):,} sequences of {len(self.samples):,} samples>"

    def blocks(self) -> Iterator[tuple[int, Jplace]]:
        """Yield one or more for each sample. Every entry has a row."""
        for stored in self._blocks:
            block = replace(self.head, **fetch_value(stored.kept))
            blank = np.full(len(block.edge) * bool(self.head.others), None)
            others = {name: block.others.get(name, blank) for name in self.head.others}
            yield stored.sample, replace(block, others=others)

    def by_sample(self) -> Iterator["PlacementsResult"]:
        for sample, own in groupby(self._blocks, lambda block: block.sample):
            blocks = [block._replace(sample=0) for block in own]
            yield PlacementsResult(self.head, [self.samples[sample]], blocks)

    def select(self, choose: Callable[[Jplace], NDArray[np.bool_]]) -> "PlacementsResult":
        """Keep the entries that `choose` marks in each block."""
        chosen = ((at, own.take(np.flatnonzero(choose(own)))) for at, own in self.blocks())
        return self.collect(self.samples, chosen)

    @cached_property
    def placements(self) -> Jplace:
        """All entries, in memory."""
        blocks = [block for _, block in self.blocks()]
        columns: dict[str, Any] = {
            it: np.concatenate([getattr(own, it) for own in blocks]) for it in _OF_ROWS
        }
        return replace(
            self.head,
            names=[names for block in blocks for names in block.names],
            offsets=offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks])),
            others={
                it: np.concatenate([own.others[it] for own in blocks]) for it in self.head.others
            },
            **columns,
        )

    @property
    def ids(self) -> list[str]:
        return [name for _, name, _, _ in self.each()]

    @cached_property
    def jplace(self) -> str:
        return "".join(self.lines())

    def lines(self) -> Iterator[str]:
        """Yield the jplace file in pieces."""
        on_root = any(block.on_root for block in self._blocks)
        return format_jplace(self.head, (block for _, block in self.blocks()), on_root)

    def each(self) -> Iterator[tuple[int, str, str, float]]:
        """Yield the entry, id, sample and count of every sequence."""
        done = 0
        for sample, block in self.blocks():
            for entry, names in enumerate(block.names, done):
                for name, mass in names:
                    yield entry, name, self.samples[sample], number(mass)
            done += len(block.names)

    def to_pandas(self) -> "DataFrame":
        """Return a row for each placement of each sequence, best first."""
        return display.frame(_COLUMNS, self._rows())

    def to_skbio(self) -> "TreeNode":
        """Return the reference tree; `graft` gives the one with the sequences on it."""
        return display.skbio_tree(self.head.tree)

    def _repr_html_(self) -> str:
        tips = len(self.head.tree.tips)
        facts = {"Sequences": len(self), "Samples": len(self.samples), "Reference tips": tips}
        total = sum(
            int(np.diff(block.offsets) @ np.fromiter(map(len, block.names), np.int64))
            for _, block in self.blocks()
        )
        table = display.table_html(_COLUMNS, self._rows(), total)
        return display.summary_html("Placements", facts, table)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for sample, block in self.blocks():
            rows = list(zip(*(column.tolist() for column in block.columns), strict=True))
            for entry, names in enumerate(block.names):
                for name, mass in names:
                    for row in rows[block.offsets[entry] : block.offsets[entry + 1]]:
                        yield name, self.samples[sample], number(mass), *row


def check_destination(output: FilePath | None, by_sample: bool, force: bool) -> None:
    if not by_sample:
        check_files(output, force=force)
    elif output is None or Path(output).is_file():
        raise InputError("--by-sample writes a file for each sample; name a folder with -o")


def jplace_files(
    result: PlacementsResult, output: FilePath | None, by_sample: bool, force: bool
) -> dict[FilePath | None, Iterator[str]]:
    """Return the contents for `write_files`: one file, or one for each sample in a folder."""
    if not by_sample or output is None:
        return {output: result.lines()}
    paths = [Path(output, f"{name}.jplace") for name in folder_names(result.samples)]
    for path in paths:
        check_files(path, force=force)
    return {path: own.lines() for path, own in zip(paths, result.by_sample(), strict=True)}

"""The placements of several samples on one tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.formats.jplace import FIELDS, Jplace, format_jplace
from budwood.formats.names import folder_names
from budwood.jobs import display
from budwood.jobs.results import number
from budwood.jobs.tree.outputs import check_files

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import TreeNode

_COLUMNS = ("id", "sample", "count", *FIELDS)


@dataclass(frozen=True, eq=False, repr=False)
class PlacementsResult:
    """Any function of `budwood.placements` takes this as its input."""

    placements: Jplace  # Every entry has a row.
    samples: Sequence[str]
    sample: NDArray[np.int64]  # Of each entry, ascending.

    def __len__(self) -> int:
        """Count the sequences; an entry may stand for several."""
        return sum(map(len, self.placements.names))

    def __repr__(self) -> str:
        return f"<PlacementsResult: {len(self):,} sequences of {len(self.samples):,} samples>"

    @property
    def ids(self) -> list[str]:
        return [name for names in self.placements.names for name, _ in names]

    @cached_property
    def jplace(self) -> str:
        return "".join(format_jplace(self.placements))

    def each(self) -> Iterator[tuple[int, str, str, float]]:
        """Yield the entry, id, sample and count of every sequence."""
        entries = zip(self.placements.names, self.sample.tolist(), strict=True)
        for entry, (names, sample) in enumerate(entries):
            for name, mass in names:
                yield entry, name, self.samples[sample], number(mass)

    def keep(self, wanted: NDArray[np.bool_], most_rows: int | None = None) -> "PlacementsResult":
        placements = self.placements.take(np.flatnonzero(wanted), most_rows)
        return replace(self, placements=placements, sample=self.sample[wanted])

    def to_pandas(self) -> "DataFrame":
        """Return a row for each placement of each sequence, best first."""
        return display.frame(_COLUMNS, self._rows())

    def to_skbio(self) -> "TreeNode":
        """Return the reference tree; `graft` gives the one with the sequences on it."""
        return display.skbio_tree(self.placements.tree)

    def _repr_html_(self) -> str:
        names, sizes = self.placements.names, np.diff(self.placements.offsets)
        tips = len(self.placements.tree.tips)
        facts = {"Sequences": len(self), "Samples": len(self.samples), "Reference tips": tips}
        total = int(sizes @ np.fromiter(map(len, names), np.int64))
        table = display.table_html(_COLUMNS, self._rows(), total)
        return display.summary_html("Placements", facts, table)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        offsets, columns = self.placements.offsets, self.placements.columns
        for entry, *about in self.each():
            for row in range(offsets[entry], offsets[entry + 1]):
                yield *about, *(column[row].item() for column in columns)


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
        return {output: format_jplace(result.placements)}
    paths = [Path(output, f"{name}.jplace") for name in folder_names(result.samples)]
    check_files(*paths, force=force)
    spans = pairwise(np.searchsorted(result.sample, np.arange(len(paths) + 1)).tolist())
    return {
        path: format_jplace(result.placements.take(np.arange(*span)))
        for path, span in zip(paths, spans, strict=True)
    }

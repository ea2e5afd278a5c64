"""Make a tree on which every placed sequence is a tip."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from budwood.core.errors import InputError, some
from budwood.core.memory import Memory, memory_budget, require_memory
from budwood.core.tree import Tree
from budwood.formats.files import FilePath, describe
from budwood.formats.newick import format_newick
from budwood.formats.table import format_row
from budwood.jobs import display
from budwood.jobs.insertion import binary_graft
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.placements.inputs import Inputs, Names, find_sources, protect_sources
from budwood.jobs.placements.loading import memory_for, open_stream
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.results import number

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import TreeNode

_Counts = dict[str, dict[str, float]]  # By id, then by sample.
_BYTES_A_GRAFT, _BYTES_A_COUNT = 1300, 60
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class GraftResult:
    tree: Tree = field(repr=False)
    grafted: int
    samples: list[str] = field(repr=False)
    counts: _Counts = field(repr=False)  # Every id here is a tip.

    @cached_property
    def newick(self) -> str:
        return format_newick(self.tree) + "\n"

    def to_skbio(self) -> "TreeNode":
        return display.skbio_tree(self.tree)

    def to_pandas(self) -> "DataFrame":
        """Return the counts with samples in rows, as scikit-bio's diversity functions take them."""
        return display.frame(["", *self.samples], self._rows()).set_index("").rename_axis(None).T

    def _repr_html_(self) -> str:
        facts = {"Grafted": self.grafted, "Reference tips": len(self.tree.tips) - self.grafted}
        return display.summary_html("Grafted tree", facts, display.tree_html(self.tree))

    def _rows(self) -> Iterator[list[object]]:
        for name, own in self.counts.items():
            yield [name, *(number(own.get(sample, 0)) for sample in self.samples)]

    def _table(self) -> Iterator[str]:
        yield format_row(["#OTU ID", *self.samples])
        yield from map(format_row, self._rows())


def graft(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    table: FilePath | None = None,
    table_out: FilePath | None = None,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> GraftResult:
    """Add each sequence to the tree at its best placement; reference distances are kept.

    A sequence that several samples have at one point is one tip. `table_out` gets the counts of
    the tips by sample: those of `table` if it is given, and else those of the placements.
    """
    if table is not None and output is not None and table_out is None:
        raise InputError("--table needs --table-out, the file for the filtered table")
    check_files(output, table_out, force=force)
    sources, budget = find_sources(inputs, sample, marker), memory_budget(memory)
    protect_sources([output, table_out], sources, table)
    pool = open_stream(sources, prefix, budget).collect()
    _check_memory(pool, budget)
    points = _points(pool)
    edge, distal, pendant = np.array(list(points.values())).reshape(-1, 3).T
    reference = _with_usable_lengths(pool.head.tree)
    tree = binary_graft(reference, list(points), edge.astype(np.int32), distal, pendant.clip(0))
    samples, counts = _of_placements(pool) if table is None else _of_table(table, tree)
    result = GraftResult(tree, len(points), samples, counts)
    write_files({output: [result.newick], table_out: result._table()})
    log.info("Grafted %s sequences onto %s tips", f"{len(points):,}", f"{len(reference.tips):,}")
    return result


def _check_memory(pool: PlacementsResult, budget: int) -> None:
    """Unlike the other jobs, this one holds every sequence."""
    hashes = np.fromiter((hash(name) for _, name, _, _ in pool.each()), np.int64, len(pool))
    hashes.sort()
    distinct = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
    need = memory_for(len(pool.head.tree.tips)) + distinct * _BYTES_A_GRAFT
    advice = "denoise the reads, take fewer with --sample"
    require_memory(need + len(pool) * _BYTES_A_COUNT, budget, f"grafting {distinct:,} tips", advice)


def _points(pool: PlacementsResult) -> dict[str, tuple[int, float, float]]:
    points: dict[str, tuple[int, float, float]] = {}
    clashes = {}
    for _, block in pool.blocks():
        best = block.offsets[:-1]
        columns = (column[best].tolist() for column in (block.edge, block.distal, block.pendant))
        for names, point in zip(block.names, zip(*columns, strict=True), strict=True):
            for name, _ in names:
                known = points.setdefault(name, point)
                if known != point and not np.allclose(known, point, rtol=0, atol=1e-6):
                    clashes[name] = True
    if clashes:
        raise InputError(
            f"a tip needs a name of its own, but sequences at different points are named "
            f"{some(clashes)}; --prefix tells those of different samples apart"
        )
    return points


def _with_usable_lengths(tree: Tree) -> Tree:
    """UniFrac needs a length of 0 or more on every branch."""
    if unusable := np.count_nonzero(~(tree.length[:-1] >= 0)):
        log.warning("missing and negative branch lengths count as 0 (the tree has %d)", unusable)
    return tree.with_lengths(np.append(np.nan_to_num(tree.length[:-1]).clip(0), np.nan))


def _of_placements(pool: PlacementsResult) -> tuple[list[str], _Counts]:
    counts: _Counts = defaultdict(dict)
    for _, name, sample, count in pool.each():
        counts[name][sample] = counts[name].get(sample, 0) + count
    return list(pool.samples), dict(counts)


def _of_table(path: FilePath, tree: Tree) -> tuple[list[str], _Counts]:
    from budwood.formats.counts import read_counts  # SciPy is slow to import.

    tips = dict.fromkeys(tree.tip_names)
    table = read_counts(path, tips)
    for notice in table.notices:
        log.warning("%s", notice)
    if absent := [name for name in table.features if name not in tips]:
        log.warning("%s: left out, as they were not placed: %s", describe(path), some(absent))
    counts: _Counts = {name: {} for name in table.features if name in tips}
    for column, sample in enumerate(table.samples):
        for feature, count in zip(*(part.tolist() for part in table.sample(column)), strict=True):
            counts.get(table.features[feature], {})[sample] = count
    return table.samples, counts

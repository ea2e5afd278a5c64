"""Compare the splits of trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.inference.splits import Splits, difference, smaller_side
from budwood.jobs import display
from budwood.jobs.outputs import check_files, format_table, write_files
from budwood.jobs.tree.inputs import NamedTree, Trees, absent, check_same_names, load_trees

if TYPE_CHECKING:
    from pandas import DataFrame


class Comparison(NamedTuple):
    reference: str
    tree: str
    tips: int
    rf: int  # The Robinson-Foulds distance: missed + false.
    normalised_rf: float  # As a share of both trees' inner splits.
    missed: int
    false: int
    missed_rate: float  # As a share of the reference's inner splits.
    false_rate: float  # As a share of the other tree's.


class OddSplit(NamedTuple):
    reference: str
    tree: str
    kind: Literal["missed", "false"]
    tips: list[str]  # On the smaller side.


@dataclass(frozen=True)
class CompareResult:
    comparisons: list[Comparison]
    splits: list[OddSplit] | None  # If they were asked for.

    @property
    def table(self) -> str:
        if self.splits is not None:
            return format_table(OddSplit._fields, [(*s[:3], ",".join(s.tips)) for s in self.splits])
        return format_table(Comparison._fields, self.comparisons)

    def to_pandas(self) -> "DataFrame":
        if self.splits is not None:
            return display.frame(OddSplit._fields, self.splits)
        return display.frame(Comparison._fields, self.comparisons)

    def _repr_html_(self) -> str:
        return display.table_html(Comparison._fields, self.comparisons, len(self.comparisons))


def compare(
    reference: Trees,
    trees: Trees | None = None,
    output: FilePath | None = None,
    *,
    shared_tips: bool = False,
    splits: bool = False,
    force: bool = False,
) -> CompareResult:
    """Compare each reference tree with each other tree, both taken as unrooted.

    Without `trees`, the first tree of `reference` is compared with the rest. `shared_tips` prunes
    each pair to the tips that both have; `splits` lists the splits that differ.
    """
    check_files(output, force=force)
    references = load_trees(reference)
    if trees is not None:
        others = load_trees(trees)
    elif len(references) > 1:
        references, others = references[:1], references[1:]
    else:
        raise InputError(f"{references[0].name} is one tree; give another to compare it with")
    comparisons, odd = [], []
    for first, second in ((first, second) for first in references for second in others):
        pair = _on_same_tips(first, second, shared_tips)
        comparisons.append(_compare(first.name, second.name, *pair))
        if splits:
            odd += [OddSplit(first.name, second.name, "missed", s) for s in _only_in(*pair)]
            odd += [OddSplit(first.name, second.name, "false", s) for s in _only_in(*pair[::-1])]
    result = CompareResult(comparisons, odd if splits else None)
    write_files({output: [result.table]})
    return result


def _on_same_tips(first: NamedTree, second: NamedTree, prune: bool) -> tuple[Tree, Tree]:
    ours, theirs = first.tree.tip_names, second.tree.tip_names
    if not prune:
        check_same_names(first.name, ours, second.name, theirs, " (--shared-tips leaves these out)")
        return first.tree, second.tree
    if len(absent(ours, theirs)) == len(ours):
        raise InputError(f"{first.name} and {second.name} share no tip")
    return (
        first.tree.keep_tips(np.isin(ours, theirs))[0],
        second.tree.keep_tips(np.isin(theirs, ours))[0],
    )


def _compare(first: str, second: str, reference: Tree, tree: Tree) -> Comparison:
    shared, missed, false = difference(reference, tree)

    def rate(part: int, whole: int) -> float:
        return round(part / max(whole, 1), 6)

    return Comparison(
        reference=first,
        tree=second,
        tips=len(tree.tips),
        rf=missed + false,
        normalised_rf=rate(missed + false, 2 * shared + missed + false),
        missed=missed,
        false=false,
        missed_rate=rate(missed, shared + missed),
        false_rate=rate(false, shared + false),
    )


def _only_in(tree: Tree, other: Tree) -> Iterator[list[str]]:
    splits, names = Splits(tree.tip_names), tree.tip_names
    hashes, nodes = np.unique(splits.hashes(tree), return_index=True)
    odd = (smaller_side(tree)[nodes] > 1) & ~np.isin(hashes, splits.inner(other))
    for node in np.sort(nodes[odd]):
        start, stop = (ends[node] for ends in tree.tip_span)
        below = 2 * (stop - start) <= len(names)
        yield sorted(names[start:stop] if below else names[:start] + names[stop:])

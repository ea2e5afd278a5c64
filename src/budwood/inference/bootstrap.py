"""Bootstrap supports: classic (Felsenstein 1985) and transfer (Lemoine et al. 2018)."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.inference.splits import Splits, smaller_side
from budwood.inference.steps import UNKEPT, Steps

Codes = NDArray[np.uint8]
Integers = NDArray[np.int64]


def replicates(
    infer: Callable[[Codes, int], Tree],
    alignment: Codes,
    count: int,
    seed: int,
    threads: int,
    steps: Steps = UNKEPT,
) -> Iterator[Tree]:
    """Yield `infer(columns drawn with replacement, a seed)`, in an order that threads keep."""

    def one(number: int) -> Tree:
        rng = np.random.default_rng([seed, number])
        columns = np.sort(rng.integers(alignment.shape[1], size=alignment.shape[1]))
        return infer(alignment.take(columns, axis=1), int(rng.integers(2**31)))

    return steps.each("replicate", range(count), lambda rest: ordered_map(one, rest, threads))


def supports(
    tree: Tree, others: Iterable[Tree], *, transfer: bool = False, threads: int = 1
) -> NDArray[np.float64]:
    """Return the support from other trees for the edge above each node; NaN for a tip's.

    Classic support is the share of trees that have the split. Transfer support also gives credit
    for a split that a few moved tips would make.
    """
    splits, small = Splits(tree.tip_names), smaller_side(tree)
    hashes, row_of_rank = splits.hashes(tree), np.argsort(splits.ranks(tree))
    start, stop = tree.tip_span

    def credit(other: Tree) -> NDArray[np.float64]:
        found = np.isin(hashes, splits.inner(other)).astype(np.float64)
        if transfer:
            lost = np.flatnonzero((found == 0) & (small > 2))  # A lost pair has nothing left.
            inner = smaller_side(other) > 1
            theirs = [ends[inner] for ends in other.tip_span]
            rows = row_of_rank[splits.ranks(other)]
            moves = _fewest_moves(start[lost], stop[lost], rows, *theirs)
            found[lost] = 1 - np.minimum(moves / (small[lost] - 1), 1)
        return found

    total, count = np.zeros(len(tree)), 0
    for found in ordered_map(credit, others, threads):
        total += found
        count += 1
    return np.where(small > 1, total / count, np.nan)


@kernel
def _fewest_moves(
    start: Integers, stop: Integers, rows: Integers, their_start: Integers, their_stop: Integers
) -> Integers:
    """For each run of our rows, count the tips to move until it is a side of an edge of theirs."""
    count = len(rows)
    fewest = np.empty(len(start), np.int64)
    members = np.zeros(count + 1, np.int32)  # Of the run, among their first tips.
    for split in range(len(start)):
        first, size = start[split], stop[split] - start[split]
        running = 0
        for tip in range(count):
            running += 1 if np.uint64(rows[tip] - first) < np.uint64(size) else 0
            members[tip + 1] = running
        least, most = count, 0
        for edge in range(len(their_start)):
            low, high = their_start[edge], their_stop[edge]
            shared = members[np.uint64(high)] - members[np.uint64(low)]
            moves = size + high - low - 2 * shared
            least, most = min(least, moves), max(most, moves)
        fewest[split] = min(least, count - most)
    return fewest

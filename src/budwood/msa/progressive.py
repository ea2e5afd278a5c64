"""Merge profiles along a tree, from its tips to its root.

The tree is cut into regions. A region's units are tips or the tops of lower regions; they are
aligned with consistency among themselves, and regions that wait for no other run side by side.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, offsets_of
from budwood.core.tree import Tree
from budwood.core.workers import Workers
from budwood.msa.alignment import Msa
from budwood.msa.chains import best_chain, interleave
from budwood.msa.consistency import Links, link
from budwood.msa.guide import children_of, tip_rows
from budwood.msa.means import SERIAL, Means
from budwood.msa.profile import Profile
from budwood.msa.scoring import Scoring, Unit
from budwood.msa.sparse import Indices

REGION_SIZE = 64
_ANCHORS = 24  # Half as many serve a large input.
_LARGE = 500_000  # Columns of all the tips.
_ANY_LENGTH = 0.2  # An anchor is worth its size times its own branch length plus this.
_ANCHOR_COLUMNS = 150_000  # Of all a region's anchors; it bounds the memory for long sequences.


class Merged(NamedTuple):
    msa: Msa  # Of the tips' columns.
    score: float  # The log odds of homology, summed over the merges.


class _Region(NamedTuple):
    units: list[int]
    inner: list[int]  # In post-order; the last is the top.
    level: int


class _Task(NamedTuple):
    """A region with all that it needs. Its nodes are the units, then one for each join."""

    units: list[Unit]
    members: list[int]  # The tips below each unit.
    frames: list[Indices | None]
    anchors: list[int]
    joins: list[list[int]]
    lengths: list[float]
    threads: int


class _Joined(NamedTuple):
    top: Profile
    sources: list[Indices]
    scores: list[float]


def align_along(
    leaves: Batch | Sequence[Profile],
    tree: Tree,
    scoring: Scoring,
    *,
    consistent: bool,
    near: Msa | None = None,
    region_size: int = REGION_SIZE,
    means: Means = SERIAL,
) -> Merged:
    """Align sequences, or the columns of profiles.

    With `near`, tips are compared with anchors only around their places in that alignment.
    """
    row, lengths, children = tip_rows(tree).tolist(), tree.length.tolist(), children_of(tree)
    offsets = offsets_of(np.array([_width(leaves[at]) for at in range(len(leaves))]))
    tips_below = tree.tip_span[1] - tree.tip_span[0]
    tops: dict[int, Profile] = {}
    sources: dict[int, Indices] = {}
    scores = np.zeros(len(tree))

    def task_of(region: _Region, threads: int) -> _Task:
        units = [tops.pop(unit) if row[unit] < 0 else leaves[row[unit]] for unit in region.units]
        frames = [None if near is None or row[it] < 0 else near[row[it]] for it in region.units]
        members, anchors = tips_below[region.units], []
        if consistent and len(units) > 2:
            most = most_anchors(int(offsets[-1]), max(map(_width, units)))
            worth = (_own_lengths(region, children, lengths) + _ANY_LENGTH) * members
            anchors = sorted(np.argsort(-worth, kind="stable")[:most].tolist())
        place = {node: at for at, node in enumerate(region.units + region.inner)}
        joins = [[place[child] for child in children[node]] for node in region.inner]
        edges = [lengths[node] for node in place]
        return _Task(units, members.tolist(), frames, anchors, joins, edges, threads)

    def run(tasks: Sequence[_Task]) -> Iterator[_Joined]:
        if len(tasks) == 1:  # Then its anchors are the work to share out.
            return iter([_align_region(scoring, tasks[0], means.workers)])
        return means.workers.map(_align_region, scoring, tasks)

    for number, level in enumerate(_regions(len(tree), children, max(region_size, 2))):
        threads = 1 if means.workers.remote else max(means.threads // len(level), 1)
        tasks = [task_of(region, threads) for region in level]
        for region, done in zip(level, means.steps.each(f"level{number}", tasks, run), strict=True):
            tops[region.inner[-1]], scores[region.inner] = done.top, done.scores
            sources.update(zip(region.inner, done.sources, strict=True))
    return Merged(unfold(tree, sources, offsets), float(scores.sum()))


def most_anchors(columns: int, widest: int) -> int:
    """Take the columns of all the tips, and of a region's widest unit."""
    return min(_ANCHORS // 2 if columns > _LARGE else _ANCHORS, _ANCHOR_COLUMNS // widest)


def _width(unit: Unit) -> int:
    return unit.width if isinstance(unit, Profile) else len(unit)


def _align_region(scoring: Scoring, task: _Task, workers: Workers | None = None) -> _Joined:
    links: dict[int, Links] = {}
    if task.anchors:
        profiles, workers = map(scoring.profile_of, task.units), workers or Workers(task.threads)
        links.update(enumerate(link(profiles, *task[1:4], scoring, workers)))
    waiting, sources, scores = dict(enumerate(task.units)), [], []
    for node, (left, right) in enumerate(task.joins, len(task.units)):
        first, second = (
            scoring.raised(scoring.profile_of(waiting.pop(it)), task.lengths[it])
            for it in (left, right)
        )
        gains, score = scoring.match(first, second)
        if links:
            gains = links[left].support(gains, links[right])
        joined = interleave(best_chain(gains), second.width, True)
        waiting[node] = top = scoring.merge(first, second, joined)
        if links:
            links[node] = links.pop(left).merged(links.pop(right), joined)
        sources.append(joined)
        scores.append(score)
    return _Joined(top, sources, scores)


def unfold(tree: Tree, sources: dict[int, Indices], offsets: NDArray[np.int64]) -> Msa:
    """Turn each inner node's alignment of its children into one alignment of the tips."""
    row, children = tip_rows(tree).tolist(), children_of(tree)
    width = sources[tree.root].shape[1] if children else int(offsets[-1])
    columns, frames = np.empty(offsets[-1], np.int32), {tree.root: np.arange(width, dtype=np.int32)}
    for node in range(tree.root, -1, -1):
        frame = frames.pop(node)
        if row[node] >= 0:
            columns[offsets[row[node]] : offsets[row[node] + 1]] = frame
        else:
            for child, own in zip(children[node], sources[node], strict=True):
                frames[child] = frame[own >= 0]
    return Msa(columns, offsets, width)


def _regions(nodes: int, children: dict[int, list[int]], most: int) -> list[list[_Region]]:
    """Return the regions by level; a region's units are ready once all lower levels are done."""
    levels: list[list[_Region]] = []
    growing = {node: _Region([node], [], 0) for node in range(nodes) if node not in children}

    def close(node: int) -> None:
        region = growing[node]
        if region.level == len(levels):
            levels.append([])
        levels[region.level].append(region)
        growing[node] = _Region([node], [], region.level + 1)

    for node, pair in children.items():
        while sum(len(growing[child].units) for child in pair) > most:
            close(max(pair, key=lambda child: len(growing[child].units)))
        a, b = (growing.pop(child) for child in pair)
        growing[node] = _Region(
            a.units + b.units, [*a.inner, *b.inner, node], max(a.level, b.level)
        )
    if children:
        close(nodes - 1)
    return levels


def _own_lengths(
    region: _Region, children: dict[int, list[int]], lengths: list[float]
) -> NDArray[np.float64]:
    """Return the branch length that each unit adds: its path up to where a longer one joins it."""
    reach = {unit: (0.0, index) for index, unit in enumerate(region.units)}
    owned = np.full(len(region.units), np.inf)
    for node in region.inner:
        paths = sorted((reach[it][0] + lengths[it], reach[it][1]) for it in children[node])
        owned[paths[0][1]], reach[node] = paths[0][0], paths[1]
    return owned

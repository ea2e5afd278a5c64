"""Merge profiles along a tree, from its tips to its root.

The tree is cut into regions. A region's units are tips or the tops of lower regions; they are
aligned with consistency among themselves, and regions that wait for no other run side by side.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.msa.alignment import Msa
from budwood.msa.band import band_around
from budwood.msa.chains import best_chain, interleave, overlay
from budwood.msa.consistency import Links, link
from budwood.msa.guide import joins, tip_rows
from budwood.msa.profile import FILLED, Profile
from budwood.msa.scoring import Scoring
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


def align_along(
    sequences: Batch,
    tree: Tree,
    scoring: Scoring,
    *,
    consistent: bool,
    region_size: int = REGION_SIZE,
    threads: int = 1,
) -> Merged:
    def tip(row: int) -> Profile:
        return scoring.tip(sequences[row])

    return merge_along(tip, sequences.offsets, tree, scoring, consistent, region_size, threads)


def merge_along(
    tip: Callable[[int], Profile],
    offsets: NDArray[np.int64],
    tree: Tree,
    scoring: Scoring,
    consistent: bool,
    region_size: int,
    threads: int,
) -> Merged:
    """Row i's profile is `tip(i)`, and `offsets` count the profiles' columns."""
    row, lengths = tip_rows(tree).tolist(), tree.length.tolist()
    children = children_of(tree)
    most_anchors = _ANCHORS // 2 if offsets[-1] > _LARGE else _ANCHORS
    tops: dict[int, Profile] = {}
    sources: dict[int, Indices] = {}
    scores, tips_below = np.zeros(len(tree)), tree.tip_span[1] - tree.tip_span[0]

    def align_region(task: tuple[_Region, int]) -> Profile:
        region, own_threads = task
        units = [tops.pop(unit) if row[unit] < 0 else tip(row[unit]) for unit in region.units]
        profiles = dict(zip(region.units, units, strict=True))
        links: dict[int, Links] = {}
        if consistent and len(units) > 2:
            most = min(most_anchors, _ANCHOR_COLUMNS // max(it.width for it in units))
            members = tips_below[region.units]
            worth = (_own_lengths(region, children, lengths) + _ANY_LENGTH) * members
            if anchors := sorted(np.argsort(-worth, kind="stable")[:most].tolist()):
                found = link(units, members.tolist(), anchors, scoring, own_threads)
                links = dict(zip(region.units, found, strict=True))
        del units
        for node in region.inner:
            left, right = children[node]
            first, second = (scoring.raised(profiles.pop(it), lengths[it]) for it in (left, right))
            gains, scores[node] = scoring.match(first, second)
            if links:
                gains = links[left].support(gains, links[right])
            sources[node] = interleave(best_chain(gains), second.width, True)
            profiles[node] = scoring.merge(first, second, sources[node])
            if links:
                links[node] = links.pop(left).merged(links.pop(right), sources[node])
        return profiles[region.inner[-1]]

    for level in _regions(len(tree), children, max(region_size, 2)):
        tasks = [(region, max(threads // len(level), 1)) for region in level]
        done = ordered_map(align_region, tasks, min(threads, len(level)))
        tops.update(zip((region.inner[-1] for region in level), done, strict=True))

    return Merged(unfold(tree, sources, offsets), float(scores.sum()))


def children_of(tree: Tree) -> dict[int, list[int]]:
    return dict(zip(np.flatnonzero(tree.row < 0).tolist(), joins(tree).tolist(), strict=True))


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


def follow(
    sequences: Batch, msa: Msa, tree: Tree, scoring: Scoring
) -> Iterator[tuple[int, Profile, Indices]]:
    """Yield each node in post-order, with its profile and sources under a given alignment."""
    stack: list[tuple[Profile, Indices]] = []
    for node, row in enumerate(tip_rows(tree).tolist()):
        if row >= 0:
            profile, sources = scoring.tip(sequences[row]), np.empty((2, 0), np.int32)
            frame = msa.columns[msa.offsets[row] : msa.offsets[row + 1]]
        else:
            (second, right), (first, left) = stack.pop(), stack.pop()
            frame, sources = overlay(left, right)
            profile = scoring.merge(first, second, sources)
        yield node, profile, sources
        if node != tree.root:
            stack.append((scoring.raised(profile, tree.length[node]), frame))


def score_of(sequences: Batch, msa: Msa, tree: Tree, scoring: Scoring) -> float:
    """Return what `Merged.score` would be if the merges had given this alignment."""
    waiting: list[Profile] = []
    score = 0.0
    for node, profile, sources in follow(sequences, msa, tree, scoring):
        if tree.row[node] < 0:
            second, first = waiting.pop(), waiting.pop()
            rows, columns = (np.flatnonzero(side >= 0) for side in sources)
            band = band_around(rows, columns, second.shares[:, FILLED])
            score += scoring.match(first, second, band)[1]
        if node != tree.root:
            waiting.append(scoring.raised(profile, tree.length[node]))
    return score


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

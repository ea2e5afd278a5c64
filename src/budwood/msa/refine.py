"""Realign every clade against all that lies outside it.

A progressive merge sees only the sister clade, so it makes the two look more alike than they are,
and the next tree search finds the same pair again. Here each edge is crossed with both sides known.

Small clades are refined side by side, each against the outside as it was; then the tree above them.
"""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, offsets_of
from budwood.core.tree import Tree, rows_of
from budwood.core.workers import Workers
from budwood.msa.alignment import Msa, nest
from budwood.msa.band import band_around
from budwood.msa.chains import best_chain, interleave, overlay
from budwood.msa.following import Followed, follow, score_of_merge
from budwood.msa.guide import children_of, split_at_clades
from budwood.msa.profile import FILLED, Profile
from budwood.msa.progressive import REGION_SIZE, Merged, unfold
from budwood.msa.scoring import Scoring

# Where a clade's columns, and those of its outside, lie in the alignment of the two.
_Frame = NDArray[np.integer]
_Frames = tuple[_Frame, _Frame]
_Visit = Generator["_Visit", _Frames, _Frames]


class _Clade(NamedTuple):
    sequences: Batch
    msa: Msa  # With the columns of the whole.
    tree: Tree


class _Refined(NamedTuple):
    merged: Merged
    profile: Profile
    places: NDArray[np.int64]  # They rise, and sort its columns among those of the other clades.


def refine(sequences: Batch, msa: Msa, tree: Tree, scoring: Scoring, workers: Workers) -> Merged:
    if len(sequences) <= REGION_SIZE:
        return _Refinement(sequences, msa, tree, scoring).whole()
    upper, subtrees = split_at_clades(tree, REGION_SIZE)
    rows = np.split(rows_of(tree), np.cumsum([len(it.tips) for it in subtrees])[:-1])
    pairs = zip(rows, subtrees, strict=True)
    clades = [_Clade(sequences.take(own), msa.take(own), subtree) for own, subtree in pairs]
    profiles, frames = zip(*workers.map(_sum_up, scoring, clades), strict=True)
    outsides = _Refinement(profiles, _of_frames(frames), upper, scoring).outsides()
    tasks = ((clade, *outside) for clade, outside in zip(clades, outsides, strict=True))
    parts, profiles, places = zip(*workers.map(_refine_clade, scoring, tasks), strict=True)
    every = np.unique(np.concatenate(places))
    stitched = _of_frames([np.searchsorted(every, own) for own in places])
    whole, score = _Refinement(profiles, stitched, upper, scoring).whole()
    nested = nest(whole, [part.msa for part in parts], rows, sequences.offsets)
    return Merged(nested, score + sum(part.score for part in parts))


def _of_frames(frames: Sequence[_Frame]) -> Msa:
    columns = np.concatenate(frames, dtype=np.int32)
    return Msa(columns, offsets_of(np.array([*map(len, frames)])), int(columns.max()) + 1)


def _sum_up(scoring: Scoring, clade: _Clade) -> tuple[Profile, _Frame]:
    (top,) = deque(follow(*clade, scoring), maxlen=1)
    return top.profile, top.frame


def _refine_clade(scoring: Scoring, task: tuple[_Clade, Profile, _Frame]) -> _Refined:
    clade, outside, before = task
    work = _Refinement(*clade, scoring)
    frame, outer = _run(work.visit(clade.tree.root, outside, work.top.frame, before))
    # A column that the outside lacks comes some steps after the last one that it has.
    passed = np.searchsorted(outer, frame, side="right")
    places = (np.append(-1, before)[passed] << 32) + frame - np.append(-1, outer)[passed]
    return _Refined(work.merged(), work.profile, places)


class _Refinement:
    """An alignment as each inner node's alignment of its children, which visits improve."""

    def __init__(
        self, leaves: Batch | Sequence[Profile], msa: Msa, tree: Tree, scoring: Scoring
    ) -> None:
        self._tree, self._offsets, self._scoring = tree, msa.offsets, scoring
        self._children, self._lengths = children_of(tree), np.nan_to_num(tree.length).tolist()
        self._raised, self._sources, self._score = {}, {}, 0.0
        self.top: Followed
        for node, self.top in enumerate(follow(leaves, msa, tree, scoring)):
            self._raised[node], self._sources[node] = self.top.raised, self.top.sources
        self.profile = self.top.profile  # Of the node that was last joined.

    def merged(self) -> Merged:
        return Merged(unfold(self._tree, self._sources, self._offsets), self._score)

    def whole(self) -> Merged:
        """Refine a tree that has no outside."""
        root = self._tree.root
        pair = self._children[root]
        frames: list[_Frame] = [np.flatnonzero(side >= 0) for side in self._sources[root]]
        for own, other in ((0, 1), (1, 0)):
            visit = self.visit(pair[own], self._raised[pair[other]], frames[own], frames[other])
            frames[own], frames[other] = _run(visit)
        self._join(root, frames)
        return self.merged()

    def outsides(self) -> Iterator[tuple[Profile, _Frame]]:
        """Yield what lies outside each tip, and its columns in the alignment."""
        root = self._tree.root
        frames = [self.top.frame[side >= 0] for side in self._sources[root]]
        pair = self._children[root]
        pending = [
            (pair[it], frames[it], self._raised[pair[1 - it]], frames[1 - it]) for it in (1, 0)
        ]
        while pending:
            node, frame, outside, outer = pending.pop()
            if node not in self._children:
                yield outside, outer
                continue
            pair, outside = self._children[node], self._scoring.raised(outside, self._lengths[node])
            frames = [frame[side >= 0] for side in self._sources[node]]
            for own, other in ((1, 0), (0, 1)):
                both, rest = overlay(outer, frames[other])
                around = self._scoring.merge(outside, self._raised[pair[other]], rest)
                pending.append((pair[own], frames[own], around, both))

    def visit(self, node: int, outside: Profile, frame: _Frame, outer: _Frame) -> _Visit:
        """Take the outside as the top of the node's edge sees it."""
        scoring, band = self._scoring, band_around(frame, outer, outside.shares[:, FILLED])
        gains = scoring.match(self._raised[node], outside, band)[0]
        aligned = interleave(best_chain(gains), outside.width, True)
        frame, outer = (np.flatnonzero(side >= 0) for side in aligned)
        if node not in self._children:
            return frame, outer
        pair, outside = self._children[node], scoring.raised(outside, self._lengths[node])
        frames = [frame[side >= 0] for side in self._sources[node]]
        for own, other in ((0, 1), (1, 0)):
            both: _Frame
            both, rest = overlay(outer, frames[other])
            around = scoring.merge(outside, self._raised[pair[other]], rest)
            frames[own], both = yield self.visit(pair[own], around, frames[own], both)
            outer, frames[other] = (both[side >= 0] for side in rest)
        return self._join(node, frames), outer

    def _join(self, node: int, frames: list[_Frame]) -> _Frame:
        frame, self._sources[node] = overlay(*frames)
        first, second = (self._raised.pop(child) for child in self._children[node])
        self._score += score_of_merge(first, second, self._sources[node], self._scoring)
        self.profile = self._scoring.merge(first, second, self._sources[node])
        self._raised[node] = self._scoring.raised(self.profile, self._lengths[node])
        return frame


def _run(first: _Visit) -> _Frames:
    """Follow visits within visits on a list, as Python's own stack is too shallow for a ladder."""
    stack = [first]
    result = None
    while stack:
        try:
            stack.append(stack[-1].send(result))  # type: ignore[arg-type]
            result = None
        except StopIteration as end:
            result = end.value
            stack.pop()
    assert result is not None
    return result

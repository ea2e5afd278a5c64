"""Realign every clade against all that lies outside it.

A progressive merge sees only the sister clade, so it makes the two look more alike than they are,
and the next tree search finds the same pair again. Here each edge is crossed with both sides known.
"""

from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.msa.alignment import Msa
from budwood.msa.band import band_around
from budwood.msa.chains import best_chain, interleave, overlay
from budwood.msa.profile import FILLED, Profile
from budwood.msa.progressive import children_of, follow, unfold
from budwood.msa.scoring import Scoring

# Where a clade's columns, and those of its outside, lie in the alignment of the two.
_Frame = NDArray[np.integer]
_Frames = tuple[_Frame, _Frame]
_Visit = Generator["_Visit", _Frames, _Frames]


def refine(sequences: Batch, msa: Msa, tree: Tree, scoring: Scoring) -> Msa:
    children, lengths = children_of(tree), tree.length.tolist()
    below, sources = {}, {}
    for node, profile, joined in follow(sequences, msa, tree, scoring):
        below[node], sources[node] = profile, joined

    def visit(node: int, outside: Profile, frame: _Frame, outer: _Frame) -> _Visit:
        """Take the outside as the top of the node's edge sees it."""
        band = band_around(frame, outer, outside.shares[:, FILLED])
        gains = scoring.match(scoring.raised(below[node], lengths[node]), outside, band)[0]
        aligned = interleave(best_chain(gains), outside.width, True)
        frame, outer = (np.flatnonzero(side >= 0) for side in aligned)
        if node not in children:
            return frame, outer
        pair, outside = children[node], scoring.raised(outside, lengths[node])
        frames = [frame[side >= 0] for side in sources[node]]
        for own, other in ((0, 1), (1, 0)):
            both: _Frame
            both, rest = overlay(outer, frames[other])
            sister = scoring.raised(below[pair[other]], lengths[pair[other]])
            around = scoring.merge(outside, sister, rest)
            frames[own], both = yield visit(pair[own], around, frames[own], both)
            outer, frames[other] = (both[side >= 0] for side in rest)
        frame, sources[node] = overlay(*frames)
        first, second = (scoring.raised(below.pop(child), lengths[child]) for child in pair)
        below[node] = scoring.merge(first, second, sources[node])
        return frame, outer

    pair = children[tree.root]
    frames: list[_Frame] = [np.flatnonzero(side >= 0) for side in sources[tree.root]]
    for own, other in ((0, 1), (1, 0)):
        sister = scoring.raised(below[pair[other]], lengths[pair[other]])
        frames[own], frames[other] = _run(visit(pair[own], sister, frames[own], frames[other]))
    sources[tree.root] = overlay(*frames)[1]
    return unfold(tree, sources, sequences.offsets)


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

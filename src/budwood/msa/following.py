"""The profiles and the score that a finished alignment has along a tree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.msa.alignment import Msa
from budwood.msa.band import band_around
from budwood.msa.chains import overlay
from budwood.msa.guide import tip_rows
from budwood.msa.profile import FILLED, Profile
from budwood.msa.scoring import Scoring
from budwood.msa.sparse import Indices


class Followed(NamedTuple):
    profile: Profile
    raised: Profile  # At the top of the node's edge.
    frame: Indices  # Its columns in the alignment.
    sources: Indices


def follow(
    leaves: Batch | Sequence[Profile], msa: Msa, tree: Tree, scoring: Scoring
) -> Iterator[Followed]:
    """Yield the nodes in post-order."""
    stack: list[Followed] = []
    lengths = np.nan_to_num(tree.length).tolist()
    for row, length in zip(tip_rows(tree).tolist(), lengths, strict=True):
        if row >= 0:
            profile, frame = scoring.profile_of(leaves[row]), msa[row]
            sources = np.empty((2, 0), np.int32)
        else:
            second, first = stack.pop(), stack.pop()
            frame, sources = overlay(first.frame, second.frame)
            profile = scoring.merge(first.raised, second.raised, sources)
        stack.append(Followed(profile, scoring.raised(profile, length), frame, sources))
        yield stack[-1]


def score_of(sequences: Batch, msa: Msa, tree: Tree, scoring: Scoring) -> float:
    """Return what `Merged.score` would be if the merges had given this alignment."""
    waiting: list[Profile] = []
    score = 0.0
    for row, node in zip(tree.row.tolist(), follow(sequences, msa, tree, scoring), strict=True):
        if row < 0:
            second, first = waiting.pop(), waiting.pop()
            score += score_of_merge(first, second, node.sources, scoring)
        waiting.append(node.raised)
    return score


def score_of_merge(first: Profile, second: Profile, sources: Indices, scoring: Scoring) -> float:
    rows, columns = (np.flatnonzero(side >= 0) for side in sources)
    return scoring.match(first, second, band_around(rows, columns, second.shares[:, FILLED]))[1]

"""Evidence from third parties: two columns are homologous if both match one column of an anchor.

This is the consistency transformation of ProbCons, summed over pairs of rows. With
a bounded number of anchors, and each group's links averaged as it grows, its cost is linear.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.core.workers import Workers
from budwood.msa.band import Words, band_around
from budwood.msa.long_gaps import match_sides
from budwood.msa.pair_hmm import LEAST, Side, stripe
from budwood.msa.profile import Profile
from budwood.msa.scoring import Scoring
from budwood.msa.sparse import Floats, Indices, Sparse, blend, from_entries, product

_REACH = 64  # Residues by which a tip's match may leave its place in an earlier alignment.

_Entries = tuple[Indices, Indices, Floats]  # Rows, columns and posteriors.


class Links(NamedTuple):
    posteriors: Sparse  # From a group's columns to those of all the anchors.
    anchors: int
    share: float  # Of a merge's scores.
    members: int

    def support(self, direct: Sparse, other: "Links") -> Sparse:
        """Mix two groups' own posteriors with those through the anchors."""
        through = product(
            self.posteriors, other.posteriors.transposed(), 1 / self.anchors, LEAST / 10
        )
        rows = np.tile(np.arange(len(direct.offsets) - 1, dtype=np.int32), (2, 1))
        return blend(direct, through, rows, (1 - self.share, self.share), 0.0)

    def merged(self, other: "Links", sources: Indices) -> "Links":
        # The root of the size keeps a crowd of close relatives from drowning the rest.
        weight = self.members**0.5 / (self.members**0.5 + other.members**0.5)
        both = blend(self.posteriors, other.posteriors, sources, (weight, 1 - weight), LEAST / 4)
        return self._replace(posteriors=both, members=self.members + other.members)


class _Units(NamedTuple):
    sides: list[Side]
    words: list[Words | None]
    frames: Sequence[Indices | None]
    anchors: Sequence[int]
    scoring: Scoring
    distance: float


def link(
    profiles: Iterable[Profile],
    members: Sequence[int],
    frames: Sequence[Indices | None],
    anchors: Sequence[int],
    scoring: Scoring,
    workers: Workers,
) -> list[Links]:
    """Compare every profile with those that are anchors.

    A tip's frame, if it has one, is its columns in an earlier alignment.
    """
    # Groups are smoother than single sequences, and say more without third parties.
    parameters = scoring.parameters
    distance, share = parameters.among_tips if max(members) == 1 else parameters.among_groups
    units = _Units([], [], frames, anchors, scoring, distance)
    for profile in profiles:
        units.sides.append(scoring.as_rows(profile))
        units.words.append(scoring.words(profile))
    widths = [len(side.gaps) for side in units.sides]
    *starts, total = offsets_of(np.array(widths)[list(anchors)]).tolist()
    start_of = dict(zip(anchors, starts, strict=True))
    entries: list[list[_Entries]] = [[] for _ in widths]
    for anchor, found in zip(anchors, workers.map(_compare, units, anchors), strict=True):
        own = np.arange(widths[anchor], dtype=np.int32)
        entries[anchor].append((own, own + start_of[anchor], np.ones(len(own), np.float32)))
        for unit, (rows, columns, values) in found.items():
            entries[unit].append((rows, columns + start_of[anchor], values))
            if unit in start_of:
                entries[anchor].append((columns, rows + start_of[unit], values))
    links = []
    for width, count in zip(widths, members, strict=True):
        rows, columns, values = map(np.concatenate, zip(*entries.pop(0), strict=True))
        whole = from_entries(rows, columns, values, (width, total))
        links.append(Links(whole, len(anchors), share, count))
    return links


def _compare(units: _Units, anchor: int) -> dict[int, _Entries]:
    """Match every unit with an anchor; two anchors meet only once."""
    across = units.scoring.as_anchor(units.sides[anchor], units.distance)
    striped, filled, entries = stripe(across), np.ones(len(across.gaps), np.float32), {}
    for unit, side in enumerate(units.sides):
        if unit in units.anchors and unit <= anchor:
            continue
        known, rows, columns = None, units.frames[unit], units.frames[anchor]
        if rows is not None and columns is not None:
            known = band_around(rows, columns, filled, _REACH)
        words = units.words[unit], units.words[anchor]
        found = match_sides(side, across, striped, words, known)[0]
        entries[unit] = found.rows, found.columns.copy(), found.values.copy()
    return entries

"""Evidence from third parties: two columns are homologous if both match one column of an anchor.

This is the consistency transformation of ProbCons, summed over pairs of rows. With
a bounded number of anchors, and each group's links averaged as it grows, its cost is linear.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.core.workers import ordered_map
from budwood.msa.long_gaps import match_sides
from budwood.msa.pair_hmm import LEAST, stripe
from budwood.msa.profile import Profile
from budwood.msa.scoring import Scoring
from budwood.msa.sparse import Floats, Indices, Sparse, blend, from_entries, product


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


def link(
    profiles: Sequence[Profile],
    members: Sequence[int],
    anchors: Sequence[int],
    scoring: Scoring,
    threads: int,
) -> list[Links]:
    """Compare every profile with those that are anchors."""
    # Groups are smoother than single sequences, and say more without third parties.
    parameters = scoring.parameters
    distance, share = parameters.among_tips if max(members) == 1 else parameters.among_groups
    sides = [scoring.as_rows(profile) for profile in profiles]
    words = [scoring.words(profile) for profile in profiles]
    widths = np.array([profile.width for profile in profiles])
    row_of, ends = offsets_of(widths).tolist(), offsets_of(widths[list(anchors)]).tolist()
    column_of = dict(zip(anchors, ends, strict=False))

    def compare(anchor: int) -> list[tuple[Indices, Indices, Floats]]:
        across = scoring.as_anchor(sides[anchor], distance)
        striped = stripe(across)
        own = np.arange(widths[anchor], dtype=np.int32)
        entries = [(own + row_of[anchor], own + column_of[anchor], np.ones(len(own), np.float32))]
        for unit, side in enumerate(sides):
            if unit in column_of and unit <= anchor:
                continue
            found = match_sides(side, across, striped, (words[unit], words[anchor]))[0]
            rows, columns, values = found.rows, found.columns, found.values.copy()
            entries.append((rows + row_of[unit], columns + column_of[anchor], values))
            if unit in column_of:
                entries.append((columns + row_of[anchor], rows + column_of[unit], values))
        return entries

    parts = [part for entries in ordered_map(compare, anchors, threads) for part in entries]
    rows, columns, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    whole = from_entries(rows, columns, values, (row_of[-1], ends[-1]))
    return [
        Links(whole.between(row_of[unit], row_of[unit + 1]), len(anchors), share, members[unit])
        for unit in range(len(profiles))
    ]

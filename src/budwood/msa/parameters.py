"""The aligner's constants, tuned on half of BAliBASE and on structural rRNA alignments.

Distances are in substitutions per site.
"""

from typing import NamedTuple

from budwood.core.alphabet import DNA, PROTEIN


class Gaps(NamedTuple):
    """Chances in the pair HMM. Openings are multiplied by an indel rate."""

    short_open: float
    short_extend: float
    long_open: float
    long_extend: float
    end_open: float
    end_extend: float
    least_end: float  # What an overhang of any length keeps.
    novelty: float  # The weight of a new gap's length, beside those of the gaps already there.
    hot_spot: float  # How much likelier a new gap is where an old one starts or ends.


class Consistency(NamedTuple):
    distance: float  # At which everything is compared with the anchors.
    share: float  # Of a merge's scores; the rest is the two groups' own posteriors.


class Parameters(NamedTuple):
    rates: tuple[float, ...]  # Of equally common kinds of column, until a model is fitted.
    rate_switch: float  # How fast a column changes its kind.
    stretch: float  # Multiplies edges, as real columns change less regularly than a model's.
    margin: float  # Added to the distance between two groups.
    gaps: Gaps
    indels_at_zero: float  # The indel rate between two groups rises with their distance.
    indels_per_change: float
    telling_distance: float  # Where a pair of sequences best shows how common indels are.
    evenness: float  # Added to each group's distance before they are weighted by it.
    anchor_indels: float
    anchor_discount: float  # On every match, so that unrelated stretches stay apart.
    among_tips: Consistency
    among_groups: Consistency
    banded_from: int  # Columns.
    chance_match: float  # Of two unrelated residues.


PARAMETERS = {
    DNA: Parameters(
        rates=(0.3, 0.65, 1.05, 2.0),
        rate_switch=0.02,
        stretch=2.5,
        margin=0.4,
        gaps=Gaps(0.015, 0.6, 0.005, 0.9, 0.02, 0.97, 1e-7, 0.05, 3.0),
        indels_at_zero=0.1,
        indels_per_change=0.5,
        telling_distance=0.6,
        evenness=0.05,
        anchor_indels=1.0,
        anchor_discount=1.0,
        among_tips=Consistency(0.7, 0.92),
        among_groups=Consistency(0.6, 0.85),
        banded_from=400,
        chance_match=0.25,
    ),
    PROTEIN: Parameters(
        rates=(0.45, 0.8, 1.1, 1.65),
        rate_switch=0.05,
        stretch=1.0,
        margin=0.6,
        gaps=Gaps(0.012, 0.4, 0.008, 0.9, 0.02, 0.9, 1e-7, 0.3, 0.0),
        indels_at_zero=0.7,
        indels_per_change=0.8,
        telling_distance=1.2,
        evenness=0.3,
        anchor_indels=1.6,
        anchor_discount=0.93,
        among_tips=Consistency(2.3, 0.9),
        among_groups=Consistency(1.7, 0.75),
        banded_from=1500,
        chance_match=0.06,
    ),
}

# How much each amino acid favours a gap nearby: those of loops do, those of the core do not.
LOOP_TENDENCY = {
    **{"P": 1.1, "G": 0.9, "D": 0.8, "N": 0.7, "S": 0.6, "E": 0.4, "K": 0.4, "Q": 0.2, "T": 0.2},
    **{"R": 0.1, "H": 0.1, "A": -0.3, "Y": -0.6, "C": -0.7, "M": -0.7, "W": -0.7, "F": -0.8},
    **{"L": -0.9, "V": -0.9, "I": -1.0},
}

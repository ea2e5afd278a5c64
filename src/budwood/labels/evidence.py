"""For each placed query, its likeliest lineage and the evidence for it at every rank."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES
from budwood.core.taxonomy import NO_TAXON
from budwood.labels.edit_distance import edit_distances
from budwood.labels.landscape import SMALL, TRAITS, Landscape
from budwood.placement.place import Placements
from budwood.placement.sites import AlignedReads, Sites
from budwood.placement.tables import Placer
from budwood.placement.window import letter_chances

# Every feature is the logarithm of a positive number. They come in four groups.
FEATURES = 32
_OF_READ, _OF_PLACEMENTS, _OF_TIPS, _OF_TAXON = 0, 6, 11, 24
SITES, SUPPORT, PENDANT = _OF_READ, _OF_TIPS, _OF_PLACEMENTS
_SLOW = 0.4  # A mismatch in a column slower than this is more likely an error than a change.
_TINY = 0.003  # Keeps odds finite.


class Evidence(NamedTuple):
    lineage: NDArray[np.int32]  # (query, rank)
    features: NDArray[np.float32]  # (query, rank, FEATURES)


class Votes(NamedTuple):
    """For each query, the tips near its placements, and their say in its lineage."""

    offsets: NDArray[np.int64]
    tip: NDArray[np.int32]
    say: NDArray[np.float32]
    edits: NDArray[np.float32]  # Between the query and the tip.


class _Voters(NamedTuple):
    """For each query, the tips near its placements."""

    offsets: NDArray[np.int64]
    tip: NDArray[np.int32]
    vote: NDArray[np.float32]  # The tip's share of the placement weight.
    soft_vote: NDArray[np.float32]  # The same, with poorer placements counting for more.


def gather_evidence(
    landscape: Landscape,
    placer: Placer,
    placements: Placements,
    sites: Sites,
    reads: Sequence[AlignedReads],
) -> Evidence:
    """`reads` holds the queries' reads and, if they have any, their mates."""
    return evidence_and_votes(landscape, placer, placements, sites, reads)[0]


def evidence_and_votes(
    landscape: Landscape,
    placer: Placer,
    placements: Placements,
    sites: Sites,
    reads: Sequence[AlignedReads],
) -> tuple[Evidence, Votes]:
    voters = _Voters(*_find_voters(landscape, placements))
    compared = [edit_distances(landscape.text, each, voters.tip, voters.offsets) for each in reads]
    edits, lengths = (np.add.reduce(parts) for parts in zip(*compared, strict=True))
    shape = len(lengths), landscape.taxa.shape[1]
    evidence = Evidence(np.full(shape, NO_TAXON, np.int32), np.ones((*shape, FEATURES), np.float32))
    chances = letter_chances(placer, sites, placements.edge[placements.offsets[:-1]])
    _describe_reads(landscape.rate, chances, placements, sites, lengths, evidence.features)
    say = _describe_lineages(landscape, placements, voters, edits, lengths, evidence)
    return evidence, Votes(voters.offsets, voters.tip, say, edits)


@subkernel
def _ends(landscape: Landscape, placements: Placements, row: int) -> tuple[float, float]:
    """Return the distances from a placement's foot to the nearest tips below and above it."""
    edge, distal = placements.edge[row], placements.distal[row]
    distance = landscape.nearest.distance
    return distance[edge, 0] + distal, min(max(distance[edge, 1] - distal, 0.0), 10.0)


@kernel
def _find_voters(landscape: Landscape, placements: Placements) -> tuple[NDArray[np.generic], ...]:
    queries, ranks = len(placements.offsets) - 1, landscape.taxa.shape[1]
    room = 2 * (len(placements.edge) + queries * ranks)
    offsets, tips = np.zeros(queries + 1, np.int64), np.empty(room, np.int32)
    vote, soft_vote = np.zeros(room, np.float32), np.zeros(room, np.float32)
    seat = np.zeros(len(landscape.taxa), np.int64)  # One above the index, so 0 is never.
    count = 0
    for query in range(queries):
        best, stop = placements.offsets[query], placements.offsets[query + 1]
        # After the rows, the best row's rivals are seated without a vote.
        for row in range(best, stop + ranks):
            for side in range(2):
                tip = landscape.nearest.tip[placements.edge[row if row < stop else best], side]
                if row >= stop:
                    tip = landscape.rival[tip, row - stop]
                if seat[tip] <= offsets[query]:
                    tips[count] = tip
                    count += 1
                    seat[tip] = count
                if row < stop:
                    below, above = _ends(landscape, placements, row)
                    below, above = (below + 1e-3) ** 2, (above + 1e-3) ** 2
                    share = (below if side else above) / (below + above)
                    behind = placements.likelihood[row] - placements.likelihood[best]
                    vote[seat[tip] - 1] += share * placements.weight[row]
                    soft_vote[seat[tip] - 1] += share * math.exp(behind / 3)
        offsets[query + 1] = count
    return offsets, tips[:count], vote[:count], soft_vote[:count]


@kernel
def _describe_reads(
    rate: NDArray[np.float32],
    chances: NDArray[np.float32],
    placements: Placements,
    sites: Sites,
    lengths: NDArray[np.int64],
    features: NDArray[np.float32],
) -> None:
    for query in range(len(lengths)):
        best = placements.offsets[query]
        count = sites.offsets[query + 1] - sites.offsets[query]
        speed = slow_sites = slow_misses = misses = concentration = 0.0
        for site in range(sites.offsets[query], sites.offsets[query + 1]):
            speed += rate[sites.columns[site]]
            if not math.isnan(chances[site]):
                miss = 1.0 - chances[site]
                slow = rate[sites.columns[site]] < _SLOW
                misses += miss
                slow_sites += slow
                slow_misses += slow * miss
        for row in range(best, placements.offsets[query + 1]):
            concentration += placements.weight[row] ** 2
        for rank in range(features.shape[1]):
            features[query, rank, _OF_READ] = count
            features[query, rank, _OF_READ + 1] = SMALL + speed / count
            features[query, rank, _OF_READ + 2] = SMALL + slow_misses / (slow_sites + 1)
            features[query, rank, _OF_READ + 3] = SMALL + (misses - slow_misses) / (
                count - slow_sites + 1
            )
            features[query, rank, _OF_READ + 4] = SMALL + 1 - count / lengths[query]
            features[query, rank, _OF_READ + 5] = concentration


@kernel
def _describe_lineages(
    landscape: Landscape,
    placements: Placements,
    voters: _Voters,
    edits: NDArray[np.float32],
    lengths: NDArray[np.int64],
    evidence: Evidence,
) -> NDArray[np.float32]:
    taxa, (lineage, features) = landscape.taxa, evidence
    tally = np.empty(landscape.taxon_count + 1, np.float64)  # The last stands for NO_TAXON.
    likeness, say = np.empty(len(edits), np.float32), np.empty(len(edits), np.float32)
    for query in range(len(lengths)):
        first, stop = voters.offsets[query], voters.offsets[query + 1]
        closest, total = np.inf, 0.0
        for at in range(first, stop):
            closest = min(closest, edits[at])
        for at in range(first, stop):
            likeness[at] = math.exp(0.5 * max(closest - edits[at], -40.0))
            total += likeness[at] ** 3
        for at in range(first, stop):
            say[at] = voters.vote[at] + likeness[at] ** 3 / total + 1e-9
        for rank in range(taxa.shape[1]):
            chosen, most = NO_TAXON, 0.0
            for at in range(first, stop):
                tally[taxa[voters.tip[at], rank]] = 0.0
            for at in range(first, stop):
                tip = voters.tip[at]
                taxon = taxa[tip, rank]
                if taxon >= 0 and (rank == 0 or taxa[tip, rank - 1] == lineage[query, rank - 1]):
                    tally[taxon] += say[at]
                    if tally[taxon] > most:
                        chosen, most = taxon, tally[taxon]
            if chosen == NO_TAXON:
                break
            lineage[query, rank] = chosen
            _weigh_placements(landscape, placements, query, rank, evidence)
            _weigh_tips(
                landscape, voters, edits, likeness, say, lengths[query], query, rank, evidence
            )
    for at in range(0, features.size, LANES):
        simd.store(features, at, simd.log(simd.load(features, at, LANES)))
    return say


@subkernel
def _odds(part: float, whole: float) -> float:
    return (part / whole + _TINY) / (max(1 - part / whole, 0.0) + _TINY)


@subkernel
def _weigh_placements(
    landscape: Landscape, placements: Placements, query: int, rank: int, evidence: Evidence
) -> None:
    taxon, tip = evidence.lineage[query, rank], landscape.nearest.tip
    total = within = pendant = to_kin = to_other = 0.0
    for row in range(placements.offsets[query], placements.offsets[query + 1]):
        kin_below = landscape.taxa[tip[placements.edge[row], 0], rank] == taxon
        kin_above = landscape.taxa[tip[placements.edge[row], 1], rank] == taxon
        below, above = _ends(landscape, placements, row)
        if kin_above and (above < below or not kin_below):
            below, above = above, below
        weight = placements.weight[row] * (1.0 if kin_below or kin_above else 1e-9)
        total += weight
        within += weight * (kin_below and kin_above)
        pendant += weight * placements.pendant[row]
        to_kin += weight * below
        to_other += weight * above
    features = evidence.features
    features[query, rank, _OF_PLACEMENTS] = SMALL + pendant / total
    features[query, rank, _OF_PLACEMENTS + 1] = SMALL + to_kin / total
    features[query, rank, _OF_PLACEMENTS + 2] = SMALL + to_other / total
    features[query, rank, _OF_PLACEMENTS + 3] = SMALL + (pendant + to_kin) / total
    features[query, rank, _OF_PLACEMENTS + 4] = _odds(within, 1.0)


@subkernel
def _weigh_tips(
    landscape: Landscape,
    voters: _Voters,
    edits: NDArray[np.float32],
    likeness: NDArray[np.float32],
    say: NDArray[np.float32],
    length: int,
    query: int,
    rank: int,
    evidence: Evidence,
) -> None:
    taxon, ranks = evidence.lineage[query, rank], landscape.taxa.shape[1]
    kin_edits = other_edits = 0.3 * length + 1.0
    vote = soft = all_soft = sharp = all_sharp = like = all_like = lonely = kin_say = 0.0
    traits = simd.splat(np.float32(0), TRAITS)
    for at in range(voters.offsets[query], voters.offsets[query + 1]):
        tip, cube = voters.tip[at], likeness[at] ** 3
        own = simd.load(landscape.traits, (tip * ranks + rank) * TRAITS, TRAITS)
        all_soft += voters.soft_vote[at]
        all_sharp += cube
        all_like += likeness[at]
        lonely += likeness[at] * (own[0] == 1)
        if landscape.taxa[tip, rank] == taxon:
            vote += voters.vote[at]
            soft += voters.soft_vote[at]
            sharp += cube
            like += likeness[at]
            kin_say += say[at]
            traits += own * say[at]
            kin_edits = min(kin_edits, edits[at])
        else:
            other_edits = min(other_edits, edits[at])
    margin = other_edits - kin_edits
    features = evidence.features
    simd.store(features, (query * ranks + rank) * FEATURES + _OF_TAXON, traits / kin_say)
    features[query, rank, _OF_TIPS] = _odds(vote, 1.0)
    features[query, rank, _OF_TIPS + 1] = _odds(soft, all_soft)
    features[query, rank, _OF_TIPS + 2] = _odds(sharp, all_sharp)
    features[query, rank, _OF_TIPS + 3] = _odds(like, all_like)
    features[query, rank, _OF_TIPS + 4] = 1.0 + kin_edits
    features[query, rank, _OF_TIPS + 5] = SMALL + kin_edits / length
    features[query, rank, _OF_TIPS + 6] = math.exp(10.0 * min(kin_edits / length, 1.0))
    features[query, rank, _OF_TIPS + 7] = SMALL + other_edits / length
    features[query, rank, _OF_TIPS + 8] = margin + math.sqrt(margin * margin + 1.0)
    features[query, rank, _OF_TIPS + 9] = math.exp(min((kin_edits + 1) / (other_edits + 1), 3.0))
    features[query, rank, _OF_TIPS + 10] = 0.02 + like
    features[query, rank, _OF_TIPS + 11] = 0.02 + max(all_like - like, 0.0)
    features[query, rank, _OF_TIPS + 12] = 0.02 + lonely / all_like

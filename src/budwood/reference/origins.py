"""How well each possible origin explains a placed read, for a sample's mixture to weigh.

An origin is a taxon: the species itself or, higher up, an organism that belongs to the taxon but
to none of its known children. A label's calibrated chances are spread over such origins, and
divided by how common each was in calibration, which leaves a likelihood.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import gather
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.labels.evidence import Evidence, Votes

_VAGUE = 0.25  # Of a wrong turn's chance: it goes to a sibling that no nearby tip belongs to.
_FLOOR = 1e-4
_NEGLIGIBLE = 1e-3
_LEAST_LEAVING, _NOVEL_SPECIES = 0.05, 0.5  # Of a taxon's reads, those in no known child.
_TIE = 0.5  # In edits.
_ROOM = 64  # Origins that are kept for a read; at most the bits of a word.


class Origins(NamedTuple):
    """Those of read i are `offsets[i]:offsets[i + 1]`."""

    offsets: NDArray[np.int64]
    taxon: NDArray[np.int32]  # NO_TAXON is the root.
    anywhere: NDArray[np.bool_]  # It stands for every origin in the taxon.
    likelihood: NDArray[np.float32]
    novel: NDArray[np.float32]  # (read, rank): the chance that the marker lacks its taxon.

    @classmethod
    def certain(cls, taxon: NDArray[np.int32]) -> "Origins":
        count = len(taxon)
        sure, known = np.ones(count, np.float32), np.zeros((count, len(RANKS)), np.float32)
        return cls(np.arange(count + 1), taxon, np.zeros(count, bool), sure, known)

    def take(self, reads: NDArray[np.int64]) -> "Origins":
        at, offsets = gather(self.offsets, reads)
        by_origin = self.taxon[at], self.anywhere[at], self.likelihood[at]
        return Origins(offsets, *by_origin, self.novel[reads])


def calibration_shares(taxonomy: Taxonomy) -> NDArray[np.float64]:
    """Return (taxon, anywhere): roughly how often reads had each origin in calibration.

    There, a hidden tip was novel at the ranks where it stands alone; but at each rank, known
    reads were weighted up to half of all.
    """
    taxa = taxonomy.of_tip
    size = np.bincount(taxa[taxa != NO_TAXON], minlength=len(taxonomy) + 1)
    alone = ((size[taxa] == 1) & (taxa != NO_TAXON)).mean(axis=0)
    novel = 0.83 * alone + 0.007 * np.arange(1, len(RANKS) + 1)
    fresh = np.diff(novel, prepend=0).clip(0)
    leaves = np.maximum(fresh / (fresh + np.maximum(novel, 1 - novel)), _LEAST_LEAVING)
    leaves[-1] = _NOVEL_SPECIES
    reach = np.append(1, np.cumprod(1 - leaves))
    depth = np.append(taxonomy.rank + 1, 0)
    size[NO_TAXON] = len(taxa)
    unnamed = np.bincount(taxa.max(axis=1) % len(size), minlength=len(size)) / size
    stays = np.append(leaves, 1)[depth]
    anywhere = size / len(taxa) * reach[depth]
    return np.stack([anywhere * (stays + (1 - stays) * unnamed), anywhere], axis=1)


def weigh_origins(
    taxa: NDArray[np.int32],
    shares: NDArray[np.float64],
    evidence: Evidence,
    votes: Votes,
    right: NDArray[np.float32],
    novel: NDArray[np.float32],
) -> Origins:
    room = len(right) * _ROOM
    offsets, state = np.zeros(len(right) + 1, np.int64), np.empty(room, np.int64)
    chance = np.empty(room)
    _spread(taxa, shares, evidence.lineage, votes, right, novel, offsets, state, chance)
    taxon, anywhere = np.divmod(state[: offsets[-1]], 2)
    likelihood = (chance[: offsets[-1]] / shares[taxon, anywhere]).astype(np.float32)
    novel = np.maximum.accumulate(novel, axis=1)
    return Origins(offsets, taxon.astype(np.int32), anywhere > 0, likelihood, novel)


@subkernel
def _add(
    states: NDArray[np.int64],
    chances: NDArray[np.float64],
    first: int,
    used: int,
    state: int,
    chance: float,
) -> int:
    for at in range(first, used):
        if states[at] == state:
            chances[at] += chance
            return used
    if chance < _FLOOR / 2 or used - first == _ROOM:
        return used
    states[used], chances[used] = state, chance
    return used + 1


@kernel
def _spread(
    taxa: NDArray[np.int32],
    shares: NDArray[np.float64],
    lineage: NDArray[np.int32],
    votes: Votes,
    right: NDArray[np.float32],
    novel: NDArray[np.float32],
    offsets: NDArray[np.int64],
    states: NDArray[np.int64],
    chances: NDArray[np.float64],
) -> None:
    """At each rank a read follows its label, is novel, or turns off towards other nearby tips."""
    ranks = taxa.shape[1]
    hazard, turning = np.empty(ranks), np.empty(ranks)
    for read in range(len(lineage)):
        first = used = offsets[read]
        above, held, strange, depth = np.int64(NO_TAXON), 1.0, 0.0, 0
        for rank in range(ranks):
            hazard[rank] = 0.0
            if lineage[read, rank] != NO_TAXON:
                hazard[rank] = max(novel[read, rank] - strange, 0.0) / (1 - strange + 1e-9)
                strange = max(strange, novel[read, rank])
                lost = held - right[read, rank]
                stays = min(held * hazard[rank], lost)
                turning[rank] = (1 - _VAGUE) * (lost - stays)
                vague = _VAGUE * (lost - stays) + _FLOOR
                used = _add(states, chances, first, used, 2 * above, stays)
                used = _add(states, chances, first, used, 2 * above + 1, vague)
                above, held, depth = np.int64(lineage[read, rank]), right[read, rank], rank + 1
        used = _add(states, chances, first, used, 2 * above, held + _FLOOR)
        for rank in range(depth - 1, -1, -1):
            above, total = np.int64(lineage[read, rank - 1] if rank else NO_TAXON), 0.0
            for at in range(votes.offsets[read], votes.offsets[read + 1]):
                total += votes.say[at] * _turns_off(taxa[votes.tip[at]], lineage[read], rank)
            if total == 0:
                used = _add(states, chances, first, used, 2 * above + 1, turning[rank])
                continue
            for at in range(votes.offsets[read], votes.offsets[read + 1]):
                path, chance = taxa[votes.tip[at]], turning[rank] * votes.say[at] / total
                if chance > _NEGLIGIBLE * held and _turns_off(path, lineage[read], rank):
                    for own in range(rank, ranks):
                        goes_on = own + 1 < ranks and path[own + 1] != NO_TAXON
                        stays = chance * hazard[own + 1] if goes_on else chance
                        used = _add(states, chances, first, used, 2 * np.int64(path[own]), stays)
                        chance -= stays
                        if not goes_on:
                            break
        offsets[read + 1] = _level_ties(taxa, shares, votes, read, states, chances, first, used)


@subkernel
def _level_ties(
    taxa: NDArray[np.int32],
    shares: NDArray[np.float64],
    votes: Votes,
    read: int,
    states: NDArray[np.int64],
    chances: NDArray[np.float64],
    first: int,
    used: int,
) -> int:
    """Give one likelihood to the species that match the read best, and equally well.

    The label picks one of them, the same for every read, and the mixture would give it them all.
    """
    closest, tied = np.inf, 0  # A bit for each of the read's origins.
    for at in range(votes.offsets[read], votes.offsets[read + 1]):
        closest = min(closest, votes.edits[at])
    for at in range(votes.offsets[read], votes.offsets[read + 1]):
        species = np.int64(taxa[votes.tip[at], -1])
        if species != NO_TAXON and votes.edits[at] < closest + _TIE:
            used = _add(states, chances, first, used, 2 * species, _FLOOR)
            for own in range(first, used):
                tied |= (1 if states[own] == 2 * species else 0) << (own - first)
    chance = share = 0.0
    for own in range(first, used):
        if tied >> (own - first) & 1:
            chance += chances[own]
            share += shares[states[own] // 2, 0]
    for own in range(first, used):
        if tied >> (own - first) & 1:
            chances[own] = chance * shares[states[own] // 2, 0] / share
    return used


@subkernel
def _turns_off(path: NDArray[np.int32], lineage: NDArray[np.int32], rank: int) -> bool:
    shared = rank == 0 or path[rank - 1] == lineage[rank - 1]
    return shared and path[rank] != lineage[rank] and path[rank] != NO_TAXON

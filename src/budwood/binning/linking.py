"""Join pseudo-exons that read pairs and graph edges tie together."""

import math

import numpy as np
from numpy.typing import NDArray

from budwood.binning.chance import disagreement
from budwood.binning.evidence import MATES, PROFILE_NOISE, Evidence, Ties, ranked
from budwood.core.jit import kernel, subkernel

_MUTUAL = 0.05  # Of each side's ties. A repeat has many ties, each a small share.
_DIFFERENT = 3.0  # A normal deviate.
_FOLD, _FOLD_ALONE = 4.0, 1.6  # Depths may differ this much, with profiles to go by and without.
_ATTACHED = 0.05  # Ties for each of its reads that make a group a part of its neighbour.
_ROUNDS = 3
_SMALL_GROUP, _REPEAT_PIECE = 500, 60  # In k-mers.


def link(evidence: Evidence, ties: Ties) -> NDArray[np.int64]:
    """Group along the ties, strongest first, while the groups' counts agree."""
    size = len(evidence.kmers)
    totals = np.bincount(ties.one, ties.weight, size) + np.bincount(ties.other, ties.weight, size)
    share = ties.weight / np.maximum(totals[ties.one], totals[ties.other])
    order = np.argsort(-share, kind="stable")[: np.count_nonzero(share >= _MUTUAL)]
    fold = _FOLD if evidence.reads.shape[1] > 1 else _FOLD_ALONE
    reads, kmers = evidence.reads.copy(), evidence.kmers.copy()
    roots = _join_agreeing(ties.one[order], ties.other[order], reads, kmers, math.log(fold))
    return ranked(roots, evidence.reads.sum(axis=1))


def absorb(whole: Evidence, ties: Ties, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """Give each group to a longer one that a good share of its reads reach, whatever its counts.

    These are the exons of some isoforms only, and repeats. A repeat is cut into short pseudo-exons,
    and ties to those must not draw a whole transcript after it.
    """
    shorter = np.minimum(whole.kmers[ties.one], whole.kmers[ties.other])
    for _ in range(_ROUNDS):
        reads = np.bincount(labels, whole.reads.sum(axis=1))
        kmers = np.bincount(labels, whole.kmers)
        is_small = np.minimum(kmers[labels[ties.one]], kmers[labels[ties.other]]) < _SMALL_GROUP
        telling = ties.weight * (is_small | (shorter >= _REPEAT_PIECE))
        one, other, weight = ties._replace(weight=telling).between(labels)
        swapped = kmers[one] > kmers[other]
        short, long = np.where(swapped, other, one), np.where(swapped, one, other)
        order = np.argsort(weight, kind="stable")
        order = order[(weight > _ATTACHED * reads[short])[order]]
        parents = np.arange(len(kmers))
        parents[short[order]] = long[order]
        while (parents[parents] != parents).any():
            parents = parents[parents]
        labels = parents[labels]
    return labels


@subkernel
def _root(parents: NDArray[np.int64], node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _join_agreeing(
    one: NDArray[np.int64],
    other: NDArray[np.int64],
    reads: NDArray[np.float64],
    kmers: NDArray[np.float64],
    tolerance: float,
) -> NDArray[np.int64]:
    parents, samples = np.empty(len(kmers), np.int64), reads.shape[1]
    for node in range(len(parents)):
        parents[node] = node
    for tie in range(len(one)):
        a, b = _root(parents, one[tie]), _root(parents, other[tie])
        first = second = 0.5
        for sample in range(samples):
            first += reads[a, sample]
            second += reads[b, sample]
        scarcity = 1 / first + 1 / second
        gap = abs(math.log(first / kmers[a] * kmers[b] / second))
        if a == b or gap > tolerance + _DIFFERENT * math.sqrt(MATES * scarcity):
            continue
        inflation = MATES + 2 * PROFILE_NOISE**2 / (scarcity * samples)
        if disagreement(reads[a], reads[b], inflation) < _DIFFERENT:
            parents[b] = a
            kmers[a] += kmers[b]
            for sample in range(samples):
                reads[a, sample] += reads[b, sample]
    for node in range(len(parents)):
        parents[node] = _root(parents, node)
    return parents

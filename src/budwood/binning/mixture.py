"""Cluster by profile, depth and composition, with a Dirichlet-process mixture of Gaussians.

A profile is the square roots of the samples' shares, whose noise depends on the count alone. The
spread between clusters is learnt from the data, and with it the library sizes and the likeness
of replicates. Each item in turn goes to its most probable cluster, or founds one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.binning.evidence import DEPTH_NOISE, MATES, PROFILE_NOISE, Evidence, ranked
from budwood.core.jit import kernel, routine, subkernel

_FEWEST_READS = 10  # To found a cluster.
_PROFILE, _DEPTH, _COMPOSITION = _BLOCKS = range(3)
_PATCHY, _EVEN_BASES = 1.5, 20_000  # Composition varies along a genome, even over long stretches.
_LEAST_SPREAD = 0.4  # Between clusters, as a coefficient of variation.
_TELLING_BASES = 2000  # At this length, composition's noise is the least spread.
_ODD, _ODD_BASES = 0.02, 10_000  # Repeats and foreign genes: how common, and how long.
_WELL_READ = 50  # Items with more reads weigh the same in the spread.
_AMPLE, _BEYOND = 3.0, 0.2  # Log odds over the prior's, and the weight of more.
_CONFIDENT = 0.6
_COMPARISONS, _LEAST_REACH = 200_000_000, 256  # In one sweep.
_ROUNDS = 4
_PATCHY_DEPTH, _SUREST = 2, 100  # Coverage is uneven: gaps occur as at half the depth.


class _Items(NamedTuple):
    features: NDArray[np.float64]
    noise: NDArray[np.float64]  # By block of features.
    odd: NDArray[np.float64]  # By block: the chance to be unlike one's own cluster.
    founders: NDArray[np.bool_]
    blocks: NDArray[np.int64]  # Offsets among the features.
    spread: NDArray[np.float64]  # By feature: the variance between clusters.


class _Clusters(NamedTuple):
    sizes: NDArray[np.int64]
    precision: NDArray[np.float64]  # By block.
    sums: NDArray[np.float64]  # Of features, weighted by precision.


@dataclass(frozen=True)
class _Space:
    centre: NDArray[np.float64]
    rotation: NDArray[np.float64]  # Of the profile.
    spread: NDArray[np.float64]

    @classmethod
    def fit(cls, evidence: Evidence) -> "_Space":
        features, noise, blocks = _measure(evidence)
        samples = blocks[_DEPTH]
        weights = np.minimum(evidence.reads.sum(axis=1), _WELL_READ) + 1e-9
        weights /= weights.sum()
        centre = weights @ features
        offsets = features - centre
        covariance = (offsets.T * weights) @ offsets
        variance, rotation = np.linalg.eigh(covariance[:samples, :samples])
        variance = np.concatenate([variance[::-1], covariance.diagonal()[samples:]])
        least = [_LEAST_SPREAD**2 / (4 * samples), _LEAST_SPREAD**2, 1 / _TELLING_BASES]
        noises, floors = (np.repeat(each, np.diff(blocks)) for each in (weights @ noise, least))
        return cls(centre, rotation[:, ::-1], np.maximum(variance - noises, floors))

    def items(self, evidence: Evidence) -> _Items:
        features, noise, blocks = _measure(evidence)
        features -= self.centre
        samples = blocks[_DEPTH]
        features[:, :samples] = features[:, :samples] @ self.rotation
        # Shares sum to 1, so the direction in which profiles vary least says nothing.
        features, spread = (np.delete(x, samples - 1, -1) for x in (features, self.spread))
        founders = evidence.reads.sum(axis=1) >= _FEWEST_READS
        rarely = _ODD * np.exp(-np.minimum(evidence.bases / _ODD_BASES, 20))
        odd = np.outer(rarely, [0, samples > 1, 1])  # Without a profile, depth must be trusted.
        return _Items(
            np.ascontiguousarray(features), noise, odd, founders, blocks - (blocks > 0), spread
        )


def cluster_genomes(evidence: Evidence) -> NDArray[np.int64]:
    """Return each item's cluster, or -1. The items with the most reads should come first."""
    space = _Space.fit(evidence)
    items, reads = space.items(evidence), evidence.reads.sum(axis=1)
    founders = int(items.founders.sum())
    labels, novelty = np.full(len(reads), -1), 1 + founders / 10
    for _ in range(_ROUNDS if founders else 0):
        labels = ranked(_swept(items, labels, novelty)[0], reads)
        # One item at a time cannot unite two halves of a genome.
        wholes = space.items(evidence.pooled(labels))
        merged, _ = _swept(wholes, np.full(len(wholes.noise), -1), novelty)
        labels = ranked(np.append(merged, -1)[labels], reads)
        novelty = _novelty(int(labels.max()) + 1, founders)
    return labels


def cluster_transcripts(evidence: Evidence, span: float) -> NDArray[np.int64]:
    """Many transcripts have like profiles, so a cluster draws no more for being large.

    And ties would have joined the parts of a deep one; only a gap in coverage leaves them apart.
    """
    items = _Space.fit(evidence).items(evidence)
    items.spread[items.blocks[_COMPOSITION] :] = 0  # Composition marks a genome, not a gene.
    depth = evidence.reads.sum(axis=1) * span / evidence.kmers
    novelty = (1 + items.founders.sum()) * np.exp(np.minimum(depth / _PATCHY_DEPTH, _SUREST))
    labels = np.full(len(depth), -1)
    for _ in range(2):
        labels = ranked(_swept(items, labels, novelty, draw=0.0)[0], evidence.kmers)
    return labels


def recluster(evidence: Evidence, labels: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Make `count` clusters: dissolve the shortest, or let the worst-fitting items found more."""
    items = _Space.fit(evidence).items(evidence)
    labels = ranked(labels, evidence.kmers)
    labels[labels >= count] = -1
    labels, fits = _swept(items, labels, 0.0)
    if (lacking := count - 1 - labels.max()) > 0:
        shared = np.ones(len(labels), np.bool_)
        shared[np.unique(labels, return_index=True)[1]] = False
        movable = np.flatnonzero(shared | (labels < 0))
        worst = movable[np.lexsort((fits[movable], ~items.founders[movable]))][:lacking]
        labels[worst] = labels.max() + 1 + np.arange(len(worst))
        labels, _ = _swept(items, labels, 0.0)
    return labels


def _measure(
    evidence: Evidence,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    """Return features, the variance of each block of them, and the blocks' offsets."""
    samples, library = evidence.reads.shape[1], evidence.reads.sum(axis=0) + 1
    reads = evidence.reads.sum(axis=1) + 1
    profile = np.sqrt((evidence.reads + library / library.sum()) / reads[:, None])
    blocks = [profile, np.log(reads / evidence.kmers)[:, None]]
    blocks.append(evidence.composition / evidence.bases[:, None])
    noise = [
        (MATES / reads + PROFILE_NOISE**2 / samples) / 4,
        MATES / reads + DEPTH_NOISE**2,
        _PATCHY / evidence.bases + _PATCHY / _EVEN_BASES,
    ]
    offsets = np.cumsum([0, *(block.shape[1] for block in blocks)])
    return np.hstack(blocks), np.stack(noise, axis=1), offsets


def _novelty(clusters: int, items: int) -> float:
    """Estimate the process's concentration, from the number of clusters that it made."""
    novelty = float(clusters)
    for _ in range(20):
        novelty = min(clusters / math.log1p(items / novelty), items)
    return novelty


def _swept(
    items: _Items,
    labels: NDArray[np.int64],
    novelty: float | NDArray[np.float64],
    draw: float = 1.0,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return new labels, and each item's log Bayes factor for its best cluster.

    The prior odds of a cluster against a new one are `size ** draw / novelty`.
    Without novelty the clusters are fixed: none is founded, and none loses its last member.
    """
    slots = labels.max(initial=-1) + 1 + np.count_nonzero(items.founders)
    empty = np.zeros((slots, len(_BLOCKS))), np.zeros((slots, len(items.spread)))
    labels, fits = labels.copy(), np.zeros(len(labels))
    reach = max(_LEAST_REACH, _COMPARISONS // max(len(labels), 1))
    clusters = _Clusters(np.zeros(slots, np.int64), *empty)
    _sweep(items, clusters, np.zeros(len(labels)) + novelty, draw, reach, labels, fits)
    return labels, fits


@routine
def _move(items: _Items, clusters: _Clusters, item: int, slot: int, sign: int) -> None:
    clusters.sizes[slot] += sign
    for block in range(len(items.blocks) - 1):
        weight = sign / items.noise[item, block]
        clusters.precision[slot, block] += weight
        for feature in range(items.blocks[block], items.blocks[block + 1]):
            clusters.sums[slot, feature] += weight * items.features[item, feature]


@subkernel
def _is_far(items: _Items, clusters: _Clusters, item: int, slot: int) -> bool:
    """Rule out most clusters by the main directions of the profile."""
    weight, distance = clusters.precision[slot, _PROFILE], 0.0
    for feature in range(min(items.blocks[_DEPTH], 4)):
        distance += (items.features[item, feature] * weight - clusters.sums[slot, feature]) ** 2
    return distance > 60 * weight * (items.noise[item, _PROFILE] * weight + 1)


@routine
def _log_factor(items: _Items, clusters: _Clusters, item: int, slot: int, ample: float) -> float:
    """Compare the item's density in a cluster with its density in a new one.

    Relatives have like composition too, so its evidence beyond `ample` counts for little.
    """
    total = 0.0
    for block in range(len(items.blocks) - 1):
        noise, squares, rarity, narrowing = items.noise[item, block], 0.0, 0.0, 1.0
        for feature in range(items.blocks[block], items.blocks[block + 1]):
            value, spread = items.features[item, feature], items.spread[feature]
            doubt = spread / (1 + spread * clusters.precision[slot, block])
            squares += (value - doubt * clusters.sums[slot, feature]) ** 2 / (doubt + noise)
            rarity += value**2 / (spread + noise)
            narrowing *= (spread + noise) / (doubt + noise)
            if narrowing > 1e200:
                squares, narrowing = squares - math.log(narrowing), 1.0
        # Far from the centre, clusters are commoner than a Gaussian says.
        rarity = min(rarity, items.blocks[block + 1] - items.blocks[block])
        own = (math.log(narrowing) + rarity - squares) / 2
        if block == _COMPOSITION and own > ample:
            own = ample + _BEYOND * (own - ample)
        odd = items.odd[item, block]
        total += math.log(odd + math.exp(own)) if odd and own < 30 else own
    return total


@kernel
def _sweep(
    items: _Items,
    clusters: _Clusters,
    novelties: NDArray[np.float64],
    draw: float,
    reach: int,
    labels: NDArray[np.int64],
    fits: NDArray[np.float64],
) -> None:
    """Only founders shape the clusters; the profile of a few reads is biased."""
    used, join, leave = 0, np.int64(1), np.int64(-1)
    for item in range(len(labels)):
        used = max(used, labels[item] + 1)
        if labels[item] >= 0 and items.founders[item]:
            _move(items, clusters, item, labels[item], join)
    for item in range(len(labels)):
        own, founder, novelty = labels[item], items.founders[item], novelties[item]
        if own >= 0 and not novelty and clusters.sizes[own] == founder:
            continue
        if own >= 0 and founder:
            _move(items, clusters, item, own, leave)
        best, top, mass = -1, math.log(novelty) if novelty else -1e300, 1.0
        ample = max(top, 0.0) + _AMPLE
        for place in range(min(used, reach) + (own >= reach)):
            slot = place if place < reach else own
            if not clusters.sizes[slot] or (novelty and _is_far(items, clusters, item, slot)):
                continue
            factor = _log_factor(items, clusters, item, slot, ample)
            score = factor + draw * math.log(clusters.sizes[slot])
            if score > top:
                best, top, mass, fits[item] = slot, score, mass * math.exp(top - score) + 1, factor
            else:
                mass += math.exp(score - top)
        if not founder:
            labels[item] = best if mass * _CONFIDENT <= 1 else -1
            continue
        if best < 0 and novelty:
            best = own if own >= 0 and not clusters.sizes[own] else used
            used = max(used, best + 1)
        labels[item] = best
        if best >= 0:
            _move(items, clusters, item, best, join)

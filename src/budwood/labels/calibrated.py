"""Labels with a calibrated confidence, cut at the deepest rank that can be trusted."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core import simd
from budwood.core.jit import kernel
from budwood.core.taxonomy import NO_TAXON
from budwood.labels.evidence import FEATURES, SITES, Evidence
from budwood.labels.landscape import Landscape
from budwood.labels.regression import TERMS

# By default, from domain to species. A mix-up between sister genera is a small error, so a genus
# needs less; but no taxon is named if the organism may well be outside it.
LEAST_CONFIDENCE = np.array([0.8, 0.8, 0.8, 0.8, 0.8, 0.55, 0.8])
MOST_NOVELTY = 0.2


class Labeller(NamedTuple):
    landscape: Landscape
    terms: NDArray[np.float32]  # (short or long, rank, 2, TERMS); see `fit_outcomes`.
    long_from: int  # Sites in the shortest long query.


def is_long(evidence: Evidence, long_from: int) -> NDArray[np.bool_]:
    return evidence.features[:, 0, SITES] >= math.log(long_from)


def chances(
    terms: NDArray[np.float32], long_from: int, evidence: Evidence
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return (query, rank) twice: the chance that the lineage is right, and that it is novel."""
    right, novel = _predict(terms, is_long(evidence, long_from), evidence.features)
    right[evidence.lineage == NO_TAXON] = 0
    return np.minimum.accumulate(right, axis=1), novel


def trusted_depth(
    evidence: Evidence, right: NDArray[np.float32], novel: NDArray[np.float32], least: float | None
) -> NDArray[np.int64]:
    """Count the ranks of each query's label."""
    if least is None:
        trusted = (right >= LEAST_CONFIDENCE) & (novel <= MOST_NOVELTY)
    else:
        trusted = (right >= least) & (evidence.lineage != NO_TAXON)
    return (trusted * np.arange(1, trusted.shape[1] + 1)).max(axis=1)


def label_by_confidence(
    labeller: Labeller, evidence: Evidence, least: float | None
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each query's taxon and its confidence; `least` replaces the default rule."""
    right, novel = chances(labeller.terms, labeller.long_from, evidence)
    depth = trusted_depth(evidence, right, novel, least)
    last = np.arange(len(depth)), depth - 1
    taxon = np.where(depth > 0, evidence.lineage[last], np.int32(NO_TAXON))
    return taxon, np.where(depth > 0, right[last], np.float32(np.nan))


@kernel
def _predict(
    terms: NDArray[np.float32], long: NDArray[np.bool_], features: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A kernel, since a matrix library's rounding may depend on the batch."""
    queries, ranks = features.shape[:2]
    right, novel = np.empty((queries, ranks), np.float32), np.empty((queries, ranks), np.float32)
    for query in range(queries):
        for rank in range(ranks):
            own = simd.load(features, (query * ranks + rank) * FEATURES, FEATURES)
            above = simd.load(features, (query * ranks + max(rank - 1, 0)) * FEATURES, FEATURES)
            total, odds = 1.0, 0.0
            for outcome in range(2):
                at = ((long[query] * ranks + rank) * 2 + outcome) * TERMS
                parts = own * simd.load(terms, at, FEATURES)
                parts += above * simd.load(terms, at + FEATURES, FEATURES)
                odds = math.exp(min(simd.total(parts) + simd.item(terms, at + TERMS - 1), 50.0))
                total += odds
            right[query, rank], novel[query, rank] = 1 / total, odds / total
    return right, novel

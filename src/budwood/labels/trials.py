"""Reads of known lineage, made from the reference itself, and what is hidden from them."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch, offsets_of, owners
from budwood.core.taxonomy import NO_TAXON

PRESENT, TIP_HIDDEN, TAXON_HIDDEN = range(3)

_SHORTEST, _LONG = 50, 500  # In nucleotides.
_HIDDEN_FOR_EACH_RANK = 0.003
_SHORT_ERRORS = [0, 0.002, 0.005, 0.01, 0.02, 0.06], [0.25, 0.2, 0.2, 0.2, 0.1, 0.05]
_LONG_ERRORS = [0, 0.002, 0.01, 0.03, 0.06, 0.12], [0.25, 0.25, 0.15, 0.15, 0.1, 0.1]


def long_from(alphabet: Alphabet) -> int:
    """Return the length from which a read counts as long."""
    return _LONG if alphabet.size == 4 else _LONG // 3


def hide(
    taxa: NDArray[np.int32],
    hidden_tips: NDArray[np.bool_],
    rng: np.random.Generator,
    a_domain: bool,
) -> NDArray[np.int64]:
    """Return each tip's state, after hiding a few whole taxa, mostly small ones, at every rank.

    Only a hidden domain shows what a homologue from outside all known taxa looks like.
    """
    state = np.where(hidden_tips, TIP_HIDDEN, PRESENT)
    for of_rank in taxa.T[1:]:
        _, members, size = np.unique(of_rank, return_inverse=True, return_counts=True)
        chance = _HIDDEN_FOR_EACH_RANK * len(taxa) / len(size) / size
        chosen = (rng.random(len(size)) < chance) & (size <= len(taxa) // 10)
        state[chosen[members] & (of_rank != NO_TAXON)] = TAXON_HIDDEN
    domains, size = np.unique(taxa[:, 0], return_counts=True)
    if a_domain and size.min() <= len(taxa) // 4:
        state[taxa[:, 0] == domains[size.argmin()]] = TAXON_HIDDEN
    return state


def simulate_reads(
    sources: Batch,
    alphabet: Alphabet,
    long_share: float,
    rng: np.random.Generator,
) -> Batch:
    """Cut a read from each of `sources`. The noisier the read, the more errors are indels."""
    whole, boundary = sources.lengths, long_from(alphabet)
    long = rng.random(len(sources)) < long_share
    short_lengths = boundary * (_SHORTEST / _LONG) ** rng.random(len(sources))
    lengths = np.where(long, boundary * rng.uniform(1, 5, len(sources)), short_lengths)
    lengths = np.minimum(lengths.astype(np.int64), whole)
    starts = sources.offsets[:-1] + rng.integers(whole - lengths + 1)
    offsets = offsets_of(lengths)
    read = owners(offsets)
    data = sources.data[np.arange(len(read)) + (starts - offsets[:-1])[read]]

    short_rate, long_rate = (
        rng.choice(rates, len(sources), p=shares) for rates, shares in (_SHORT_ERRORS, _LONG_ERRORS)
    )
    rate = np.where(long, long_rate, short_rate)
    errors = np.flatnonzero(rng.random(len(read), np.float32) < rate[read])
    indel_share = np.where(long | (rate > 0.02), rng.uniform(0.3, 1, len(sources)), 0.02)
    indel = rng.random(len(errors)) < indel_share[read[errors]]
    changed = errors[~indel]
    data[changed] = (data[changed] + rng.integers(1, alphabet.size, len(changed))) % alphabet.size
    copies = np.ones(len(read), np.int64)
    copies[errors[indel]] = 2 * rng.integers(2, size=indel.sum())
    ends = offsets_of(copies)
    data = np.repeat(data, copies)
    inserted = ends[np.flatnonzero(copies == 2)]
    data[inserted] = rng.integers(alphabet.size, size=len(inserted))
    return Batch(data, ends[offsets])

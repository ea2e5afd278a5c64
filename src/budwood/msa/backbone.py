"""Choose the sequences that are aligned from scratch; the others are added to them."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.msa.sketches import count_shared, sketch
from budwood.msa.strands import link_relatives

Rows = NDArray[np.int64]

_LIKE = 1.25  # Lengths within this factor of each other form a class.
_FEWEST = 3  # In the class of the typical length.
# The limits of a full length, relative to the typical one.
_GENE_LIMITS, _PROTEIN_LIMITS = (0.6, 2.0), (1 / 3, 3.0)
_WHOLE, _SAMPLED = 3_000_000, 2_000_000  # The most residues in a backbone of all, and of a sample.
_SMALLEST, LARGEST = 100, 5000  # Sequences in a sample.
_PROBES, _SOURCES = 32, 4  # Short and long sequences that stand for the rest.
_WORD = 16
_POOL = 30_000  # Candidates for the backbone.
_SKETCH_BITS = 4096
_CHUNK = 100_000  # Residues.


def chunks(sequences: Batch, rows: Rows, residues: int = _CHUNK) -> list[Rows]:
    """Cut the rows into runs with few residues."""
    run = np.cumsum(sequences.lengths[rows]) // residues
    return np.split(rows, np.flatnonzero(np.diff(run)) + 1) if len(rows) else []


def first_copies(sequences: Batch, rows: Rows) -> tuple[Rows, Rows]:
    """Return the rows with distinct sequences, sorted by sequence; and each row's first copy."""
    firsts: dict[bytes, int] = {}
    copy_of = [firsts.setdefault(sequences[row].tobytes(), row) for row in rows.tolist()]
    return np.array([firsts[key] for key in sorted(firsts)], np.int64), np.array(copy_of, np.int64)


def full_length_range(lengths: NDArray[np.int64], alphabet: Alphabet) -> tuple[int, int]:
    """Return the least and the greatest length that count as full; no length may be 0.

    The median would fail where most sequences are reads, so the typical length is that of the
    class with most residues. Genes get still more weight beside reads. Long proteins tend to have
    further domains, and the short ones beside them are no fragments.
    """
    ordered = np.sort(lengths)
    start = np.searchsorted(ordered, ordered / _LIKE)
    stop = np.searchsorted(ordered, ordered * _LIKE, side="right")
    members = stop - start
    weight = members * ordered.astype(np.float64) ** (2 if alphabet is DNA else 1)
    typical = median = ordered[(len(ordered) - 1) // 2]
    if members.max() >= min(_FEWEST, len(ordered)):
        best = np.where(members >= min(_FEWEST, len(ordered)), weight, 0).argmax()
        typical = ordered[(start[best] + stop[best]) // 2]
    low, high = _GENE_LIMITS if alphabet is DNA else _PROTEIN_LIMITS
    least = typical if alphabet is DNA else min(typical, median)
    return int(np.ceil(low * least)), int(high * typical)


def is_another_gene(sequences: Batch, short: Rows, long: Rows) -> bool:
    """Tell whether most short sequences are related to each other, but to none of the long ones."""
    short, long = short[:: 1 + len(short) // _PROBES], long[:: 1 + 4 * len(long) // _PROBES]
    group = link_relatives(sequences.take(np.concatenate([short, long])))[0]
    sizes = np.bincount(group[: len(short)])
    return bool(2 * sizes.max() > len(short) and sizes.argmax() not in group[len(short) :])


def source_of_reads(sequences: Batch, short: Rows, long: Rows) -> int | None:
    """Find a long sequence of which most short ones are pieces, and not all the same piece."""
    probes = [sequences[row] for row in short[:: 1 + len(short) // _PROBES].tolist()]
    strands = (np.append(_words(it), _words(COMPLEMENT[it[::-1]])) for it in probes)
    words = [np.unique(it) for it in strands]
    long = long[np.argsort(sequences.lengths[long], kind="stable")]
    for row in long[:: 1 + len(long) // _SOURCES].tolist():
        known, places = np.unique(_words(sequences[row]), return_index=True)
        spans = (np.searchsorted(known, [it, it + 1]) for it in words)
        shared = [places[start[start < stop]] for start, stop in spans]
        pieces = [at for at, own in enumerate(shared) if len(own) >= _WORD]
        middle = {at: np.median(shared[at]) for at in pieces}
        apart = [  # Two copies of one gene lie apart too, but share words.
            abs(middle[a] - middle[b]) > (len(probes[a]) + len(probes[b])) / 2
            and not len(np.intersect1d(words[a], words[b], assume_unique=True))
            for a, b in combinations(pieces, 2)
        ]
        if 2 * len(pieces) > len(probes) and 10 * sum(apart) > len(apart):
            return int(row)
    return None


def _words(codes: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Return the words in order, without those that hold an ambiguity."""
    if len(codes) < _WORD:
        return np.zeros(0, np.int64)
    clean = np.convolve(codes >= DNA.size, np.ones(_WORD, np.bool_), "valid") == 0
    return np.convolve(codes, DNA.size ** np.arange(_WORD), "valid")[clean]


def default_backbone_size(lengths: NDArray[np.int64]) -> int:
    if lengths.sum() <= _WHOLE:
        return len(lengths)
    return int(np.clip(_SAMPLED / lengths.mean(), _SMALLEST, LARGEST))


def diverse_sample(sequences: Batch, rows: Rows, alphabet: Alphabet, size: int, seed: int) -> Rows:
    """Draw rows with a chance that grows with their distance from those drawn (k-means++).

    A uniform sample would miss small clades, and taking the farthest would collect the freaks.
    """
    if len(rows) <= size:
        return rows
    rng = np.random.default_rng(seed)
    pool = rows[np.sort(rng.permutation(len(rows))[: max(_POOL, size)])]
    k = 8 if alphabet is DNA else 3
    bits = max(_SKETCH_BITS, 2 << int(np.median(sequences.lengths[pool])).bit_length())
    parts = (sequences.take(chunk) for chunk in chunks(sequences, pool))
    sketches = np.concatenate([sketch(part, alphabet.size, k, bits) for part in parts])
    kmers = np.bitwise_count(sketches.view(np.uint64)).sum(axis=1, dtype=np.float32) + 1
    chance, drawn = np.ones(len(pool)), []
    for _ in range(size):
        running = np.cumsum(chance)
        drawn.append(new := np.searchsorted(running, rng.random() * running[-1], side="right"))
        distance = 1 - count_shared(sketches[new], sketches) / np.minimum(kmers, kmers[new])
        np.minimum(chance, distance**2, out=chance)
        chance[new] = 0
    return pool[np.sort(drawn)]

"""The counted words that a graph is made of: totals in memory, counts by sample on demand."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.sequences import gather, offsets_of
from budwood.core.spill import Kept, Spill, fetch
from budwood.kmers.counting import Chunk, Counts, WordCounter
from budwood.kmers.words import SCRAMBLE, TWO, reverse_complement

_SAMPLED = 60_000  # Words from which the error rate is judged.
_DEEP = 10  # A word this common is true, and one this many times rarer beside it is an error.
_PLAINLY_OVER = 1.25  # A projection this far past the limit ends the counting.
_USUAL_ERROR, _USUAL_WEIGHT = 0.005, 20  # Decides when hardly any word is deep.


class TooManyWordsError(Exception):
    def __init__(self, estimate: int) -> None:
        self.estimate = estimate


class Profiles(NamedTuple):
    """Counts by sample: row i has the entries `offsets[i]:offsets[i + 1]`."""

    offsets: NDArray[np.int64]
    samples: NDArray[np.uint16]
    counts: NDArray[np.float32]


class _Part(NamedTuple):
    first: int
    sizes: Kept
    samples: Kept
    counts: Kept

    def load(self) -> Profiles:
        return Profiles(offsets_of(fetch(self.sizes)), fetch(self.samples), fetch(self.counts))


@dataclass(frozen=True)
class Spectrum:
    words: NDArray[np.uint64]
    depth: NDArray[np.float32]
    distinct: int  # This and `occurrences` include the words left out.
    occurrences: int
    _parts: list[_Part]
    _sampled: tuple[NDArray[np.uint64], NDArray[np.int64]]

    def parts(self) -> Iterator[tuple[int, Profiles]]:
        """Yield the profiles of all words in order, each lot with the number of its first."""
        return ((part.first, part.load()) for part in self._parts)

    def profiles(self, wanted: NDArray[np.integer]) -> Profiles:
        """Fetch the profiles of some words, whose numbers ascend."""
        cuts = np.searchsorted(wanted, [*(part.first for part in self._parts), len(self.words)])
        found = [(np.empty(0, np.int64), np.empty(0, np.uint16), np.empty(0, np.float32))]
        for part, start, stop in zip(self._parts, cuts, cuts[1:], strict=False):
            if stop > start:
                own = part.load()
                entries, offsets = gather(own.offsets, wanted[start:stop] - part.first)
                found.append((np.diff(offsets), own.samples[entries], own.counts[entries]))
        sizes, samples, counts = map(np.concatenate, zip(*found, strict=True))
        return Profiles(offsets_of(sizes), samples, counts)

    def error_rate(self, length: int, stranded: bool) -> float:
        """Estimate substitutions a base, from rare words one end base away from a deep one."""
        words, totals = self._sampled
        deep = self.depth >= _DEEP
        keys, depth = self.words[deep] * SCRAMBLE, np.append(self.depth[deep], np.float32(0))
        siblings = _siblings(words, length, stranded) * SCRAMBLE
        places = np.searchsorted(keys, siblings)
        theirs = np.where(np.append(keys, np.uint64(0))[places] == siblings, depth[places], 0)
        wrong = theirs.max(axis=1, initial=0) >= _DEEP * totals
        right = totals[(totals >= _DEEP) & ~wrong].sum()
        errors = totals[wrong].sum() / 2  # A word has two ends.
        return float((errors + _USUAL_ERROR * _USUAL_WEIGHT) / (right + errors + _USUAL_WEIGHT))


def collect(counter: WordCounter, chunks: Sequence[Chunk], least: int, most_words: int) -> Spectrum:
    """Keep the words seen at least `least` times in all."""
    words, depths, parts, sampled, spill = [], [], [], [], counter.room.spill(1 / 32)
    slabs, kept, distinct, occurrences = Spill(sys.maxsize), 0, 0, 0  # Which the system gets back.
    for done, found in enumerate(counter.count(chunks, partial(_summarise, least)), 1):
        sampled.append([each[: max(_SAMPLED - distinct, 0)] for each in found.sampled])
        distinct += found.distinct
        occurrences += found.occurrences
        own, depth, *profiles = found.common
        words.append(fetch(slabs.keep(own)))
        depths.append(fetch(slabs.keep(depth)))
        parts.append(_Part(kept, *map(spill.keep, profiles)))
        kept += len(own)
        # Partitions are alike in size, so the first few foretell the whole.
        projected = kept * counter.partitions // done
        if kept > most_words or (kept > _SAMPLED and projected > _PLAINLY_OVER * most_words):
            raise TooManyWordsError(projected)
    some, totals = map(np.concatenate, zip(*sampled, strict=True))
    joined = np.concatenate(words), np.concatenate(depths)
    return Spectrum(*joined, distinct, occurrences, parts, (some, totals))


class _Summary(NamedTuple):
    distinct: int
    occurrences: int
    sampled: tuple[NDArray[np.uint64], NDArray[np.int64]]  # Words and totals.
    common: tuple[NDArray[Any], ...]


def _summarise(least: int, counts: Counts) -> _Summary:
    """Only the first partitions are needed for the sample."""
    size = len(counts.words)
    wanted = slice(_SAMPLED if counts.partition * size < 2 * _SAMPLED else 0)
    sampled = counts.words[wanted].copy(), counts.totals[wanted].copy()
    return _Summary(size, int(counts.totals.sum()), sampled, _at_least(counts, least))


@kernel
def _at_least(counts: Counts, least: int) -> tuple[NDArray[np.generic], ...]:
    kept = entries = 0
    for word in range(len(counts.words)):
        common = counts.totals[word] >= least
        kept += common
        entries += common * (counts.offsets[word + 1] - counts.offsets[word])
    words, depth = np.empty(kept, np.uint64), np.empty(kept, np.float32)
    sizes = np.empty(kept, np.uint16)
    samples, theirs = np.empty(entries, np.uint16), np.empty(entries, np.float32)
    kept = entries = 0
    for word in range(len(counts.words)):
        if counts.totals[word] >= least:
            words[kept], depth[kept] = counts.words[word], counts.totals[word]
            sizes[kept] = counts.offsets[word + 1] - counts.offsets[word]
            kept += 1
            for entry in range(counts.offsets[word], counts.offsets[word + 1]):
                samples[entries], theirs[entries] = counts.samples[entry], counts.counts[entry]
                entries += 1
    return words, depth, sizes, samples, theirs


@kernel
def _siblings(words: NDArray[np.uint64], length: int, stranded: bool) -> NDArray[np.uint64]:
    """Return, for each word, the six that differ from it in the first base or the last."""
    siblings = np.empty((len(words), 6), np.uint64)
    for row in range(len(words)):
        for column in range(6):
            shift = np.uint64(column // 3 * (length - 1)) * TWO
            word = words[row] ^ np.uint64(column % 3 + 1) << shift
            siblings[row, column] = (
                word if stranded else min(word, reverse_complement(word, length))
            )
    return siblings

"""Whether pseudo-exons end where the set of isoforms changes."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.binning.scores import K, words

_NEAR = 50  # An end without a branch shows only in the counts, to within a read's length.


class Boundaries(NamedTuple):
    at_branches: int
    cut_at_branches: float  # Exactly.
    elsewhere: int
    cut_elsewhere: float
    pure: float  # The share of k-mers whose isoforms are those of most of their pseudo-exon.


def compare(folder: Path, transcripts: list[str]) -> Boundaries:
    walks = [list(words([transcript], K)) for transcript in transcripts]
    isoforms, neighbours = defaultdict(list), defaultdict(set)
    for number, walk in enumerate(walks):
        for word in walk:
            isoforms[word].append(number)
        for one, other in pairwise(walk):
            neighbours[one].add(other)
            neighbours[other].add(one)
    pieces = [list(words([p], K)) for p in fasta.read(folder / "pseudo_exons.fasta").values()]
    owner = {word: number for number, piece in enumerate(pieces) for word in piece}
    changes: tuple[dict[frozenset[str], bool], ...] = ({}, {})
    for walk in walks:
        for at, pair in enumerate(pairwise(walk)):
            if isoforms[pair[0]] != isoforms[pair[1]] and all(word in owner for word in pair):
                branch = any(len(neighbours[word]) > 2 for word in pair)
                near = pair if branch else walk[max(at - _NEAR, 0) : at + 2 + _NEAR]
                found = changes[not branch]
                is_cut = len({owner[word] for word in near if word in owner}) > 1
                found[frozenset(pair)] = found.get(frozenset(pair), False) or is_cut
    pure = sum(max(Counter(tuple(isoforms[word]) for word in piece).values()) for piece in pieces)
    branches, others = ((len(found), sum(found.values()) / len(found)) for found in changes)
    return Boundaries(*branches, *others, pure / len(owner))

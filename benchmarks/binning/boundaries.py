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
    ending_elsewhere: float  # Also those near the end of a gene, which need no cut of their own.
    stray: int  # Cuts without a branch that are near no change.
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
    tips = {word for word, beside in neighbours.items() if len(beside) == 1}
    at_branches, elsewhere, cut, ending, stray = (set[frozenset[str]]() for _ in range(5))
    for walk in walks:
        for at, pair in enumerate(pairwise(walk)):
            if not all(word in owner for word in pair):
                continue
            place, is_change = frozenset(pair), isoforms[pair[0]] != isoforms[pair[1]]
            if not is_change and owner[pair[0]] == owner[pair[1]]:
                continue
            branch = any(len(neighbours[word]) > 2 for word in pair)
            near = pair if branch else walk[max(at - _NEAR, 0) : at + 2 + _NEAR]
            if is_change:
                (at_branches if branch else elsewhere).add(place)
                if len({owner[word] for word in near if word in owner}) > 1:
                    cut.add(place)
                if not tips.isdisjoint(near):
                    ending.add(place)
            elif not branch and all(isoforms[word] == isoforms[pair[0]] for word in near):
                stray.add(place)
    pure = sum(max(Counter(tuple(isoforms[word]) for word in piece).values()) for piece in pieces)
    return Boundaries(
        len(at_branches),
        len(cut & at_branches) / len(at_branches),
        len(elsewhere),
        len(cut & elsewhere) / len(elsewhere),
        len((cut | ending) & elsewhere) / len(elsewhere),
        len(stray),
        pure / len(owner),
    )

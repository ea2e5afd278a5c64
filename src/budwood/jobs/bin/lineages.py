"""Name bins by the markers that their pseudo-exons hold."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from budwood.binning.pseudo_exons import PseudoExons
from budwood.core.errors import InputError
from budwood.core.taxonomy import UNASSIGNED
from budwood.formats.files import FilePath
from budwood.jobs.bin.tables import letters_of
from budwood.jobs.parts import Lineages
from budwood.jobs.place import place
from budwood.jobs.references import Markers, open_markers

_SHORTEST = 100  # Shorter pseudo-exons are mostly what several genomes share.
_AGREED = 2 / 3  # Of the marker bases that name a rank.
_NAMED = 1 / 4  # Of all the bin's marker bases.


def open_named(
    reference: FilePath | Markers, taxonomy: Lineages | None, seed: int, threads: int, memory: int
) -> Markers:
    markers = open_markers(reference, taxonomy=taxonomy, seed=seed, threads=threads, memory=memory)
    if any(marker.taxonomy is None for marker in markers.markers):
        raise InputError(f"{markers.about.name} has no lineages to give bins; add --taxonomy")
    return markers


def name_bins(
    pieces: PseudoExons, labels: NDArray[np.int64], markers: Markers, threads: int, memory: int
) -> dict[int, tuple[str, int]]:
    """Return the lineage and the number of hits of each bin that has any."""
    texts = letters_of(pieces)
    wanted = np.flatnonzero((labels >= 0) & (pieces.sequences.lengths >= _SHORTEST)).tolist()
    if not wanted:
        return {}
    queries = [(f"pseudo-exon:{piece}", texts[piece]) for piece in wanted]
    placed = place(queries, reference=markers, threads=threads, memory=memory)
    found = [(hit.read, abs(hit.end - hit.start) + 1) for hit in placed.hits]
    if not placed.shotgun:
        reads = zip(placed.reads, wanted, strict=True)
        found = [(read, len(texts[piece])) for read, piece in reads if read.placements]
    votes = defaultdict(list)
    for read, bases in found:
        votes[int(labels[int(read.id.partition(":")[2])])].append((read.lineage, bases))
    return {number: (consensus(own), len(own)) for number, own in votes.items()}


def consensus(votes: list[tuple[str, int]]) -> str:
    """Go down the ranks for as long as weighted lineages agree."""
    paths = [(lineage.split("; "), weight) for lineage, weight in votes if lineage != UNASSIGNED]
    total = sum(weight for _, weight in paths)
    agreed: list[str] = []
    while True:
        names: Counter[tuple[str, ...]] = Counter()
        for path, weight in paths:
            if len(path) > len(agreed):
                names[tuple(path[: len(agreed) + 1])] += weight
        best, weight = max(names.items(), key=lambda entry: entry[1], default=((), 0))
        if not weight or weight < max(_AGREED * names.total(), _NAMED * total):
            return "; ".join(agreed) or UNASSIGNED
        agreed = list(best)

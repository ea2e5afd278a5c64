"""Find each query's best models: by k-mers where they suffice, else through the screens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA
from budwood.core.jit import kernel, subkernel
from budwood.core.simd import LANES, bits, item, largest, load, lowest_bit, maximum
from budwood.ensemble.band import align_along, follow, scan
from budwood.ensemble.ensemble import Ensemble
from budwood.ensemble.router import chain, list_kmers, vote
from budwood.ensemble.significance import bias, threshold
from budwood.ensemble.viterbi import BIT, IMPOSSIBLE, Matrix

NUCLEOTIDES = DNA.size
TAKEN = np.float32(-1e30)


class Hits(NamedTuple):
    """The best few alignments of each query, by rank and then by query or residue."""

    columns: NDArray[np.int32]
    score: NDArray[np.float32]  # Bits; -inf where there is no such hit.
    subset: NDArray[np.int32]
    strand: NDArray[np.int8]
    homologous: NDArray[np.bool_]


@subkernel
def _take_best(votes: NDArray[np.float32]) -> tuple[int, float]:
    """Return the flat index and the count of the highest vote, and strike it out."""
    top = load(votes, 0, LANES)
    for at in range(LANES, votes.size, LANES):
        top = maximum(top, load(votes, at, LANES))
    count, at = largest(top), 0
    while not bits(load(votes, at, LANES) == count):
        at += LANES
    at += lowest_bit(bits(load(votes, at, LANES) == count))
    votes[at // votes.shape[1], at % votes.shape[1]] = TAKEN
    return at, count


@subkernel
def _orient(query: NDArray[np.uint8], letters: int, strands: NDArray[np.uint8]) -> int:
    """Write both strands, with one code for all ambiguities; return the row of the given one.

    The lesser comes first, so that even ties fall alike for a read and its reverse complement.
    """
    n, given = len(query), 0
    if letters == NUCLEOTIDES:
        for position in range(n):
            other = COMPLEMENT[query[n - 1 - position]]
            if query[position] != other:
                given = np.int64(query[position] > other)
                break
    for position in range(n):
        code = min(item(query, position), letters)
        strands[given, position] = code
        strands[1 - given, n - 1 - position] = letters - 1 - code if code < letters else code
    return given


@kernel
def search(
    ensemble: Ensemble,
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    matrix: Matrix,
    hits: Hits,
    T: NDArray[np.float64],
    stats: NDArray[np.int64],
) -> None:
    profiles, router, screens, background, _ = ensemble
    letters, subsets, longest = router.letters, len(router.places), len(matrix.band)
    sides = 2 if letters == NUCLEOTIDES else 1
    ranks = len(hits.score)
    states = profiles.length[screens[0, 0]]
    searched = sides * states * np.sqrt(subsets * len(screens))
    strands, kmers = np.empty((2, longest), np.uint8), np.empty((2, longest), np.int32)
    votes = np.empty((sides, len(router.density)), np.float32)
    tried = np.empty((sides, subsets), np.int64)
    runs, anchors = np.empty((longest, 5), np.int64), np.empty((2 * longest, 2), np.int64)
    path, guide = np.empty(longest, np.int32), np.empty(longest, np.int32)
    scans = np.empty((len(screens) * sides, 3), np.int64)
    counts = np.empty(letters + 1, np.int64)
    ranking = np.empty(ranks, np.int64)
    for index in range(len(offsets) - 1):
        start, n = offsets[index], offsets[index + 1] - offsets[index]
        if n == 0:
            continue
        given = _orient(data[start : start + n], letters, strands)
        needed = threshold(n, searched)
        for side in range(sides):
            list_kmers(router, strands[side, :n], kmers[side])
            vote(router, kmers[side, :n], votes[side])
            for subset in range(subsets, votes.shape[1]):
                votes[side, subset] = TAKEN
        for rank in range(ranks):
            ranking[rank] = IMPOSSIBLE

        words = max(min(n, states) - router.k + 1, 1)
        lead = 0.0
        for attempt in range(min(max(int(T[0]), 2 * ranks), sides * subsets)):
            at, count = _take_best(votes)
            if attempt == 0:
                lead = count
            elif count < lead - (T[1] + T[2] * np.sqrt(max(words - lead, 0))) and ranks == 1:
                break
            if count < T[3] * np.sqrt(words):
                break
            side, subset = divmod(at, votes.shape[1])
            query = strands[side, :n]
            found = chain(router, subset, kmers[side, :n], runs, anchors)
            goal = np.int64(IMPOSSIBLE)
            if found == 0:
                if attempt:
                    continue
                stats[0] += 1
                goal, anchors[0, 0], anchors[0, 1] = scan(profiles, subset, query, matrix)
                found = 1
            stats[1] += 1
            score, stretch = align_along(
                profiles, subset, query, anchors, found, goal, matrix, path
            )
            if score > ranking[-1]:
                gain = stretch / BIT - bias(query, path, background, counts)
                _record(hits, ranking, index, start, n, path, score, gain, subset, side != given)

        if lead < T[4] * words or hits.score[0, index] < needed + T[5]:
            stats[2] += 1
            for at in range(len(scans)):
                query = strands[at % sides, :n]
                model = screens[at // sides, 0]
                scans[at, 0], scans[at, 1], scans[at, 2] = scan(profiles, model, query, matrix)
            floor = (needed - T[6]) * BIT - 2 * 10 * BIT
            for attempt in range(max(ranks, int(T[7]))):
                best = 0
                for at in range(len(scans)):
                    if scans[at, 0] > scans[best, 0]:
                        best = at
                goal, side, screen = scans[best, 0], best % sides, best // sides
                if goal == IMPOSSIBLE or (attempt and goal < floor):
                    break
                floor = max(floor, goal - T[8] * BIT)
                scans[best, 0] = IMPOSSIBLE
                model, first, stop = screens[screen, 0], screens[screen, 1], screens[screen, 2]
                query = strands[side, :n]
                anchors[0, 0], anchors[0, 1] = scans[best, 1], scans[best, 2]
                score, stretch = align_along(
                    profiles, model, query, anchors, np.int64(1), goal, matrix, guide
                )
                gain = stretch / BIT - bias(query, guide, background, counts)
                if model < subsets or gain < needed - T[6]:
                    _record(
                        hits, ranking, index, start, n, guide, score, gain, first, side != given
                    )
                    continue
                vote(router, kmers[side, :n], votes[side])
                for _ in range(min(stop - first, int(T[9]))):
                    subset = first
                    for other in range(first, stop):
                        if votes[side, other] > votes[side, subset]:
                            subset = other
                    votes[side, subset] = TAKEN
                    found = follow(profiles, subset, guide, n, anchors)
                    stats[3] += 1
                    score, stretch = align_along(
                        profiles, subset, query, anchors, found, np.int64(IMPOSSIBLE), matrix, path
                    )
                    if score > ranking[-1]:
                        gain = stretch / BIT - bias(query, path, background, counts)
                        _record(
                            hits, ranking, index, start, n, path, score, gain, subset, side != given
                        )
        for rank in range(ranks):
            hits.homologous[rank, index] = hits.score[rank, index] >= needed
            if not hits.homologous[rank, index]:
                for position in range(start, start + n):
                    hits.columns[rank, position] = -1


@kernel
def _record(hits, ranking, index, start, n, path, score, gain, subset, reverse):
    """Put an alignment in its place among the query's best, once for each subset."""
    rank = 0
    while (
        rank < len(ranking) - 1
        and ranking[rank] > IMPOSSIBLE
        and hits.subset[rank, index] != subset
    ):
        rank += 1
    if score <= ranking[rank]:
        return
    columns = hits.columns
    while rank and score > ranking[rank - 1]:
        ranking[rank] = ranking[rank - 1]
        hits.score[rank, index] = hits.score[rank - 1, index]
        hits.subset[rank, index] = hits.subset[rank - 1, index]
        hits.strand[rank, index] = hits.strand[rank - 1, index]
        for position in range(start, start + n):
            columns[rank, position] = columns[rank - 1, position]
        rank -= 1
    ranking[rank], hits.score[rank, index] = score, gain
    hits.subset[rank, index], hits.strand[rank, index] = subset, -1 if reverse else 1
    for position in range(n):
        columns[rank, start + position] = path[n - 1 - position if reverse else position]

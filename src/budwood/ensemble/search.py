"""Find each query's best models: by k-mers where they suffice, else by scanning whole models."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import LANES, item
from budwood.ensemble.band import agrees, align_along, follow
from budwood.ensemble.ensemble import Ensemble
from budwood.ensemble.router import (
    RUN_FIELDS,
    TAKEN,
    chain,
    commonness,
    list_kmers,
    take_best,
    vote,
)
from budwood.ensemble.significance import bias, threshold
from budwood.ensemble.viterbi import BIT, CLIP, IMPOSSIBLE, Matrix, best_ungapped, fill, new_matrix

NUCLEOTIDES = DNA.size
ROUTES = 3  # Subsets tried on the strength of their k-mers.
FOLLOWERS = 8  # Subsets tried along a doubtful alignment.
FEW_KMERS = 0.2  # A query that shares less with its best subset is doubtful.
MANY_KMERS = 0.5  # One that shares more is taken to match wherever they run on.
ENOUGH_VOTES = 100  # For a query of any length.
VOTE_STEP, CHAIN_STEP = 2, 3  # Of many k-mers, one in so many is looked up.
SURE = 10.0  # Bits above the threshold that end the search.
HOPEFUL = 5.0  # Bits below the threshold from which another model may lift a query.
UNGAPPED_SHORTFALL = 12.0  # The most bits that gaps add to a weak hit on a conserved reference.


class Hits(NamedTuple):
    """A few alignments of each query, in no order: by slot, and then by query or residue."""

    columns: NDArray[np.int32]
    score: NDArray[np.float32]
    subset: NDArray[np.int32]
    strand: NDArray[np.int8]
    margin: NDArray[np.float32]


class Podium(NamedTuple):
    """The best alignments of the current query so far, by slot."""

    path: NDArray[np.int32]
    score: NDArray[np.int64]  # Of the whole path; IMPOSSIBLE in an empty slot.
    bits: NDArray[np.float64]  # Of its best stretch, less the bias.
    model: NDArray[np.int64]
    side: NDArray[np.int64]


class Work(NamedTuple):
    """Memory for one query at a time. A side is one of its strands; protein has only one."""

    sides: NDArray[np.uint8]
    kmers: NDArray[np.int32]
    votes: NDArray[np.float32]
    runs: NDArray[np.int64]
    anchors: NDArray[np.int64]
    path: NDArray[np.int32]
    guide: NDArray[np.int32]
    scanned: NDArray[np.bool_]
    counts: NDArray[np.int64]


def find_hits(ensemble: Ensemble, queries: Batch, slots: int) -> Hits:
    count, longest = len(queries), int(queries.lengths.max(initial=1))
    letters = ensemble.router.letters
    sides = 2 if letters == NUCLEOTIDES else 1
    hits = Hits(
        np.empty((slots, len(queries.data)), np.int32),
        np.zeros((slots, count), np.float32),
        np.zeros((slots, count), np.int32),
        np.ones((slots, count), np.int8),
        np.full((slots, count), -np.inf, np.float32),
    )
    podium = Podium(
        np.empty((slots, longest), np.int32),
        np.empty(slots, np.int64),
        np.empty(slots, np.float64),
        np.empty(slots, np.int64),
        np.empty(slots, np.int64),
    )
    work = Work(
        np.empty((2, longest + LANES), np.uint8),
        np.empty((sides, longest), np.int32),
        np.empty((sides, len(ensemble.router.density)), np.float32),
        np.empty((longest, len(RUN_FIELDS)), np.int64),
        np.empty((2 * longest, 2), np.int64),
        np.empty(longest, np.int32),
        np.empty(longest, np.int32),
        np.empty((sides, len(ensemble.profiles.length)), np.bool_),
        np.empty(letters + 1, np.int64),
    )
    matrix = new_matrix(longest, int(ensemble.profiles.length.max()))
    _search(ensemble, queries.data, queries.offsets, work, matrix, podium, hits)
    return hits


@kernel
def _search(
    ensemble: Ensemble,
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    work: Work,
    matrix: Matrix,
    podium: Podium,
    hits: Hits,
) -> None:
    subsets = len(ensemble.router.places)
    for index in range(len(offsets) - 1):
        start, n = offsets[index], offsets[index + 1] - offsets[index]
        if n == 0:
            continue
        given = _orient(data[start : start + n], ensemble.router.letters, work.sides)
        needed = threshold(n, ensemble.profiles.length[ensemble.root], ensemble.searched)
        for slot in range(len(podium.score)):
            podium.score[slot], podium.bits[slot], podium.model[slot] = IMPOSSIBLE, 0, -1

        subset, doubtful = _route(ensemble, n, work, matrix, podium)
        if podium.bits[_leader(podium)] < needed + SURE:
            _screen(ensemble, n, needed, work, matrix, podium)
            doubtful = True
        if doubtful and podium.model[0] >= 0 and podium.bits[_leader(podium)] > needed - HOPEFUL:
            subset = _follow_leader(ensemble, n, work, matrix, podium)

        for slot in range(len(podium.score)):
            found = podium.score[slot] > IMPOSSIBLE and podium.bits[slot] >= needed - HOPEFUL
            reverse = podium.model[slot] >= 0 and podium.side[slot] != given
            hits.score[slot, index] = podium.bits[slot]
            hits.margin[slot, index] = podium.bits[slot] - needed if found else -np.inf
            hits.strand[slot, index] = -1 if reverse else 1
            model = podium.model[slot]
            hits.subset[slot, index] = model if 0 <= model < subsets else subset
            columns, path = hits.columns[slot, start : start + n], podium.path[slot]
            for position in range(n):
                column = item(path, n - 1 - position if reverse else position)
                columns[position] = column if found else -1


@subkernel
def _orient(query: NDArray[np.uint8], letters: int, sides: NDArray[np.uint8]) -> int:
    """Write both strands, with one code for all ambiguities; return the side of the given one.

    The lesser comes first, so that even ties fall alike for a read and its reverse complement.
    """
    n, given = len(query), 0
    if letters == NUCLEOTIDES:
        for position in range(n):
            code, other = min(query[position], letters), _complement(query[n - 1 - position])
            if code != other:
                given = 1 if code > other else 0
                break
        for position in range(n):
            sides[1 - given, position] = _complement(item(query, n - 1 - position))
    for position in range(n):
        sides[given, position] = min(query[position], letters)
    return given


@subkernel
def _complement(code: int) -> int:
    return NUCLEOTIDES - 1 - code if code < NUCLEOTIDES else NUCLEOTIDES


@subkernel
def _leader(podium: Podium) -> int:
    leader = 0
    for slot in range(len(podium.score)):
        if podium.score[slot] > podium.score[leader]:
            leader = slot
    return leader


@subkernel
def _place(podium: Podium, model: int) -> int:
    """Return the slot that a model competes for: its own if it has one, else the worst."""
    worst = 0
    for slot in range(len(podium.score)):
        if podium.model[slot] == model:
            return slot
        if podium.score[slot] < podium.score[worst]:
            worst = slot
    return worst


@subkernel
def _route(
    ensemble: Ensemble, n: int, work: Work, matrix: Matrix, podium: Podium
) -> tuple[int, bool]:
    """Try the subsets that share most k-mers; return the first, and whether it shares but few."""
    profiles, router = ensemble.profiles, ensemble.router
    kmers, votes, anchors, slots = work.kmers, work.votes, work.anchors, len(podium.score)
    for side in range(len(kmers)):
        list_kmers(router, work.sides[side, :n], kmers[side])
    common = commonness(router, kmers[0, :n]), commonness(router, kmers[-1, :n])
    words = max(min(n, profiles.length[ensemble.root]) - router.k + 1, 1)
    for step in (VOTE_STEP, 1):
        for side in range(len(kmers)):
            if 2 * common[side] >= common[1 - side]:
                vote(router, kmers[side, :n], np.int64(step), votes[side])
            else:
                for subset in range(votes.shape[1]):
                    votes[side, subset] = TAKEN
        side, favourite, lead = take_best(votes)
        if lead >= min(MANY_KMERS * words, ENOUGH_VOTES):
            break
    is_close = lead >= MANY_KMERS * words
    step = CHAIN_STEP if is_close and lead >= ENOUGH_VOTES // 2 else 1
    subset, shared = favourite, lead
    # A rival must stand out from chance, and be close enough to the lead to beat it.
    slack = (2 if slots == 1 else 4) + np.sqrt(max(words - lead, 0))
    floor = max(0.7 * np.sqrt(words), lead - slack)
    for attempt in range(max(ROUTES, slots)):
        if attempt:
            side, subset, shared = take_best(votes)
        if shared < floor:
            break
        count = chain(router, subset, kmers[side, :n], step, work.runs, anchors)
        in_runs, goal = is_close, np.int64(IMPOSSIBLE)
        if count == 0 and shared >= FEW_KMERS * words and (is_close or attempt == 0):
            # In a diverse subset, other k-mers may have taken the places of all that are shared.
            query, count, in_runs = work.sides[side, :n], 1, np.bool_(False)
            goal, anchors[0, 0], anchors[0, 1] = fill(profiles, subset, query, matrix, in_runs)
        rival = slots == 1 and podium.model[0] >= 0 and podium.side[0] == side
        if count and not (rival and agrees(profiles, subset, podium.path[0], anchors, count)):
            _try(ensemble, subset, side, n, count, in_runs, goal, work, matrix, podium)
    return favourite, lead < FEW_KMERS * words


@subkernel
def _screen(
    ensemble: Ensemble, n: int, needed: float, work: Work, matrix: Matrix, podium: Podium
) -> None:
    """Scan whole models until one is sure: the root's, then the screens in order of votes."""
    profiles, sides, scanned = ensemble.profiles, len(work.kmers), work.scanned
    conserved = ensemble.screen_count == 1
    for side in range(sides):
        if not conserved:
            vote(ensemble.router, work.kmers[side, :n], np.int64(1), work.votes[side])
        for model in range(scanned.shape[1]):
            scanned[side, model] = False
    step, left = 0, sides * ensemble.screen_count
    while left and (step < sides or podium.bits[_leader(podium)] < needed + SURE):
        side, model = step, ensemble.root
        if step >= sides:
            side, subset, _ = take_best(work.votes)
            model = ensemble.screen[subset]
        step += 1
        if scanned[side, model]:
            continue
        scanned[side, model], left = True, left - 1
        query = work.sides[side, :n]
        score = best_ungapped(profiles, model, query, matrix) if conserved else 0
        if not conserved or score > (needed - UNGAPPED_SHORTFALL) * BIT:
            score, row, state = fill(profiles, model, query, matrix, np.bool_(False))
            hopeful = score + 2 * CLIP > (needed - HOPEFUL) * BIT
            if hopeful and score > podium.score[_place(podium, model)]:
                work.anchors[0, 0], work.anchors[0, 1] = row, state
                _try(
                    ensemble,
                    model,
                    side,
                    n,
                    np.int64(1),
                    np.bool_(False),
                    score,
                    work,
                    matrix,
                    podium,
                )
        if podium.model[0] < 0:  # A rejected query still has a score to show.
            podium.bits[0] = max(podium.bits[0], score / BIT)


@subkernel
def _follow_leader(ensemble: Ensemble, n: int, work: Work, matrix: Matrix, podium: Podium) -> int:
    """Try many subsets along the best alignment so far; return the best of them."""
    leader = _leader(podium)
    side, guide, votes = podium.side[leader], work.guide[:n], work.votes[:1]
    for position in range(n):
        guide[position] = podium.path[leader, position]
    vote(ensemble.router, work.kmers[side, :n], np.int64(1), votes[0])
    best, best_score = 0, IMPOSSIBLE
    for _ in range(min(FOLLOWERS, len(ensemble.router.places))):
        subset = take_best(votes)[1]
        count = follow(ensemble.profiles, subset, guide, work.anchors)
        score = _try(
            ensemble,
            subset,
            side,
            n,
            count,
            np.bool_(False),
            np.int64(IMPOSSIBLE),
            work,
            matrix,
            podium,
        )
        if score > best_score:
            best, best_score = subset, score
    return best


@kernel
def _try(
    ensemble: Ensemble,
    model: int,
    side: int,
    n: int,
    anchors: int,
    in_runs: bool,
    goal: int,
    work: Work,
    matrix: Matrix,
    podium: Podium,
) -> int:
    """Align along the work's anchors; oust this model's last alignment, or the worst, if better."""
    query, path = work.sides[side, :n], work.path
    score, stretch = align_along(
        ensemble.profiles, model, query, work.anchors, anchors, goal, matrix, path, in_runs
    )
    slot = _place(podium, model)
    if score > podium.score[slot]:
        podium.score[slot], podium.model[slot], podium.side[slot] = score, model, side
        podium.bits[slot] = max(
            stretch / BIT - bias(query, path, ensemble.background, work.counts), 0
        )
        for position in range(n):
            podium.path[slot, position] = path[position]
    return score

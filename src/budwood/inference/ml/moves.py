"""Kernels that improve a region of a tree: lengths, interchanges (NNI) and regrafts (SPR).

A region is laid out as a `Topology`, whose leaves may stand for whole subtrees. Each node keeps
one message, that which it sends towards the place being worked on, so a change there makes no
other message stale. A leaf's spare slots lead to stand-in nodes that hold its partial and ONES.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine, subkernel
from budwood.inference.ml.topology import Indices, following, preceding
from budwood.likelihood.messages import (
    MAX_LENGTH,
    MIN_LENGTH,
    ONES,
    RESERVED,
    Engine,
    best_length,
    score,
    send,
    set_length,
)

MAX_RADIUS = 24
_NEAR_HALF, _FAR_HALF, _WALK = RESERVED, RESERVED + 1, RESERVED + 2
FIRST_NODE = _WALK + MAX_RADIUS + 1  # The first message that belongs to a node.

SMOOTH, INTERCHANGE, REGRAFT, WEIGH = 1, 2, 4, 8  # Tasks, and bits of `pending`.
MAX_TRIES = 8


class Effort(NamedTuple):
    """How hard to look. The first three are differences in log-likelihood."""

    tolerance: float  # The least gain that counts.
    margin: float = 0.0  # How much worse a move may look before its lengths are fitted.
    cutoff: float = 0.0  # A regraft looks no further than an edge this much worse; less, far out.
    radius: int = 0
    tries: int = 0  # Places at which a subtree's lengths are fitted.
    pull: float = 0.0  # Weighs the logarithms of the lengths; see `_relax`.
    balance: float = 0.0  # Weighs the tree's shape in interchanges; see `_shape`.


class State(NamedTuple):
    leaves: int
    back: Indices
    length: NDArray[np.float64]
    facing: Indices  # By node: the slot through which its message holds, or -1.
    place: Indices  # By node: its message's offset.
    pending: Indices  # By node: the tasks that may gain something there.
    marks: Indices  # By node: the sum of the keys of the constrained tips behind its message.
    sizes: Indices  # By node: the tips behind its message.
    fixed: Indices  # Sorted: the marks of both sides of each split that must stay.
    stack: Indices
    log_lengths: NDArray[np.float64]  # One value: their sum, up to a constant.
    shortlist: NDArray[np.float64]  # (tries, 2): score and slot.


@routine
def _gather(engine: Engine, state: State, slot: int) -> tuple[int, int]:
    """Return the messages that enter a node by its other slots, once they are up to date."""
    back, facing, place, stack = state.back, state.facing, state.place, state.stack
    stack[0], height = slot, 1
    while True:
        top = stack[height - 1]
        first, second = back[following(top)], back[preceding(top)]
        if facing[first // 3] != first:
            stack[height], height = first, height + 1
        elif facing[second // 3] != second:
            stack[height], height = second, height + 1
        elif height == 1:
            facing[top // 3] = -1
            return place[first // 3], place[second // 3]
        else:
            set_length(engine, state.length[top])
            send(engine, place[first // 3], place[second // 3], place[top // 3])
            state.marks[top // 3] = state.marks[first // 3] + state.marks[second // 3]
            state.sizes[top // 3] = state.sizes[first // 3] + state.sizes[second // 3]
            facing[top // 3], height = top, height - 1


@subkernel
def _link(state: Any, slot: int, other: int, length: float) -> None:
    state.log_lengths[0] += 0.5 * np.log(length**2 / (state.length[slot] * state.length[other]))
    state.back[slot], state.back[other] = other, slot
    state.length[slot] = state.length[other] = length
    state.facing[slot // 3] = state.facing[other // 3] = -1


@routine
def _relax(engine: Engine, state: State, slot: int, effort: Effort) -> float:
    """Fit an edge's length; return the log-likelihood, plus `pull` times the log lengths.

    A pull of about 1 stands in for integrating over lengths. It keeps edges off 0, where every
    arrangement looks alike and a search stalls.
    """
    other = state.back[slot]
    a, b = _gather(engine, state, slot)
    c, d = _gather(engine, state, other)
    length, value = best_length(
        engine, a, b, c, d, state.length[slot], effort.tolerance, effort.pull
    )
    _link(state, slot, other, length)
    return value + effort.pull * state.log_lengths[0]


@subkernel
def _mark(state: Any, slot: int) -> int:
    """Return the mark of what lies beyond a slot."""
    return state.marks[state.back[slot] // 3]


@subkernel
def _is_fixed(fixed: Any, a: int, b: int, c: int, d: int) -> bool:
    """Tell whether the constraint needs the edge between subtrees with marks a, b and c, d."""
    if a == 0 or b == 0 or c == 0 or d == 0:
        return False
    low, high = 0, len(fixed)
    while low < high:
        middle = (low + high) // 2
        if fixed[middle] < a + b:
            low = middle + 1
        else:
            high = middle
    return low < len(fixed) and fixed[low] == a + b


@subkernel
def _shape(state: Any, slot: int) -> float:
    """Return an inner edge's term in the log of Yule's prior, rooted on its larger side."""
    back, sizes, other = state.back, state.sizes, state.back[slot]
    near = sizes[back[following(slot)] // 3] + sizes[back[preceding(slot)] // 3]
    far = sizes[back[following(other)] // 3] + sizes[back[preceding(other)] // 3]
    return -np.log(min(near, far) - 1.0)


@routine
def _wake(back: Indices, pending: Indices, slot: int) -> None:
    """Queue the nodes within two edges of a change."""
    for first in range(slot - slot % 3, slot - slot % 3 + 3):
        near = back[first] // 3
        for second in range(3 * near, 3 * near + 3):
            pending[back[second] // 3] |= INTERCHANGE | REGRAFT
        pending[near] |= INTERCHANGE | REGRAFT


@subkernel
def _swap(state: Any, slot: int, other: int) -> None:
    """Exchange the subtrees beyond two slots."""
    far, length = state.back[slot], state.length[slot]
    _link(state, slot, state.back[other], state.length[other])
    _link(state, other, far, length)


@routine
def _relax_around(engine: Engine, state: State, slot: int, ends: int, effort: Effort) -> float:
    """Fit the other edges at one end of an edge, or at both, and then the edge itself."""
    value = 0.0
    for turn in range(2 * ends + 1):
        end = slot if turn < 2 else state.back[slot]
        edge = slot if turn == 2 * ends else following(end) if turn % 2 else preceding(end)
        value = _relax(engine, state, edge, effort)
    return value


@routine
def _score_at(engine: Engine, state: State, slot: int) -> float:
    """Return the log-likelihood, leaving all three messages to a slot's node up to date."""
    a, b = _gather(engine, state, slot)
    c = _gather(engine, state, following(slot))[1]
    return score(engine, a, b, c)


@routine
def _interchange(
    engine: Engine, state: State, slot: int, effort: Effort, logs: NDArray[np.float64]
) -> None:
    """Take the best of the three arrangements around an inner edge.

    If `logs` (3, columns) is not empty, fill it with their log-likelihoods instead.
    """
    back, length, tolerance = state.back, state.length, effort.tolerance
    a, b = following(slot), preceding(slot)
    c, d = following(back[slot]), preceding(back[slot])
    current = _relax(engine, state, slot, effort) + effort.balance * _shape(state, slot)
    weighing, polished = len(logs) > 0, False
    if not weighing and _is_fixed(
        state.fixed, _mark(state, a), _mark(state, b), _mark(state, c), _mark(state, d)
    ):
        return
    for turn in range(3):
        if turn < 2:
            other = d if turn else c
            saved = length[slot], length[a], length[b], length[c], length[d]
            _swap(state, a, other)
            value = _relax(engine, state, slot, effort)
            if value > current - effort.margin:
                value = _relax_around(engine, state, slot, np.int64(2), effort)
                value += effort.balance * _shape(state, slot)
                polished = True
        if weighing:
            _score_at(engine, state, slot)
            for column in range(logs.shape[1]):
                logs[2 - turn, column] = engine.logs[column]
        if turn == 2:
            break
        if value > current + tolerance and not weighing:
            current = value
            _wake(back, state.pending, slot)
            _wake(back, state.pending, back[slot])
            continue
        _swap(state, a, other)
        _link(state, slot, back[slot], saved[0])
        if polished:
            _link(state, a, back[a], saved[1])
            _link(state, b, back[b], saved[2])
            _link(state, c, back[c], saved[3])
            _link(state, d, back[d], saved[4])


@routine
def _shortlist(engine: Engine, state: State, slot: int, current: float, effort: Effort) -> None:
    """Score the subtree beyond a slot at the middle of nearby edges, with no length fitted."""
    back, length, place, shortlist = state.back, state.length, state.place, state.shortlist
    stack, stride = state.stack, engine.stride
    near, far, ones = _NEAR_HALF * stride, _FAR_HALF * stride, ONES * stride
    moving, key = place[back[slot] // 3], _mark(state, slot)
    for rank in range(effort.tries):
        shortlist[rank, 0], shortlist[rank, 1] = current - effort.margin, -1
    for side in range(2):
        ahead = following(slot) if side else preceding(slot)
        behind = preceding(slot) if side else following(slot)
        if back[ahead] < 3 * state.leaves:
            continue
        set_length(engine, length[ahead])
        send(engine, place[back[behind] // 3], ones, _WALK * stride)
        # An entry is the slot by which a node is entered, the slot out, the depth, a mark.
        entry, depth, passed, height = back[ahead], 0, _mark(state, behind), 0
        while True:
            if entry >= 0:
                one, other = following(entry), preceding(entry)
                if not _is_fixed(state.fixed, key, passed, _mark(state, one), _mark(state, other)):
                    stack[height], stack[height + 1] = one, other
                    stack[height + 4], stack[height + 5] = other, one
                    stack[height + 2] = stack[height + 6] = depth
                    stack[height + 3] = stack[height + 7] = passed
                    height += 8
            if height == 0:
                break
            height -= 4
            edge, aside, depth = stack[height], stack[height + 1], stack[height + 2]
            passed, entry = stack[height + 3] + _mark(state, aside), back[edge]
            inner = entry >= 3 * state.leaves
            walk = (_WALK + depth) * stride
            if depth == 0:  # These edges are an interchange away, and left to that.
                if not inner:
                    entry = -1
                    continue
                set_length(engine, length[edge])
                send(engine, walk, place[back[aside] // 3], walk + stride)
                depth += 1
                continue
            set_length(engine, 0.5 * length[edge])
            send(engine, walk, place[back[aside] // 3], near)
            first, second = back[following(entry)] // 3, back[preceding(entry)] // 3
            send(engine, place[first], place[second], far)
            value = score(engine, moving, near, far)
            found = np.float64(edge)
            depth += 1
            slack = 1 - (depth / effort.radius) ** 2
            if inner and depth < effort.radius and value > current - effort.cutoff * slack:
                send(engine, near, ones, walk + stride)
            else:
                entry = -1
            for rank in range(effort.tries):
                if value > shortlist[rank, 0]:
                    value, shortlist[rank, 0] = shortlist[rank, 0], value
                    found, shortlist[rank, 1] = shortlist[rank, 1], found


@routine
def _regraft(engine: Engine, state: State, slot: int, effort: Effort) -> None:
    """Move the subtree beyond a slot to a better edge, if one is near."""
    back, length, tolerance = state.back, state.length, effort.tolerance
    current = _score_at(engine, state, slot)
    _shortlist(engine, state, slot, current, effort)
    current += effort.pull * state.log_lengths[0]
    one, other = following(slot), preceding(slot)
    for rank in range(effort.tries):
        edge = np.int64(state.shortlist[rank, 1])
        if edge < 0:
            break
        a, b, end = back[one], back[other], back[edge]
        saved = length[slot], length[one], length[other], length[edge]
        _link(state, a, b, min(saved[1] + saved[2], MAX_LENGTH))
        _link(state, one, edge, max(0.5 * saved[3], MIN_LENGTH))
        _link(state, other, end, max(0.5 * saved[3], MIN_LENGTH))
        _relax(engine, state, slot, effort)
        if _relax_around(engine, state, slot, np.int64(1), effort) > current + tolerance:
            _wake(back, state.pending, slot)
            _wake(back, state.pending, a)
            _wake(back, state.pending, b)
            break
        _link(state, edge, end, saved[3])
        _link(state, slot, back[slot], saved[0])
        _link(state, one, a, saved[1])
        _link(state, other, b, saved[2])
        _gather(engine, state, slot)  # The messages along the way were those of the trial.
        _gather(engine, state, one)


@kernel
def sweep(
    engine: Engine, state: State, task: int, effort: Effort, logs: NDArray[np.float64]
) -> float:
    """Do a task at each inner node where it is pending; return the log-likelihood.

    WEIGH fills `logs` (nodes, 3, columns) for the inner edge at each such node's first slot.
    """
    leaves, back, pending = state.leaves, state.back, state.pending
    last = 3 * leaves
    for node in range(leaves, 2 * leaves - 2):
        if not pending[node] & task:
            continue
        pending[node] &= ~task
        last = 3 * node
        for slot in range(last, last + (1 if task == WEIGH else 3)):
            inner = back[slot] >= 3 * leaves
            if task == REGRAFT:
                _regraft(engine, state, slot, effort)
            elif task != WEIGH and inner and back[slot] > slot and pending[back[slot] // 3] & task:
                continue  # Its turn comes at the other end.
            elif task == SMOOTH or not inner:
                _relax(engine, state, slot, effort)
            else:
                _interchange(
                    engine, state, slot, effort, logs[node - leaves if task == WEIGH else 0]
                )
    return _score_at(engine, state, last)


@kernel
def look_from(engine: Engine, state: State, leaf: int, target: int) -> None:
    """Write the partial of the whole region, but for a leaf and its edge, at an offset."""
    first, second = _gather(engine, state, state.back[3 * leaf])
    state.facing[leaf] = -1
    set_length(engine, np.float64(0))
    send(engine, first, second, target)

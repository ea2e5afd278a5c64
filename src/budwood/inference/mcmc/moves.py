"""Metropolis-Hastings moves on a binary tree that hangs from its first tip.

Tips are the first nodes. Every node has two places for the message that it sends up its edge. A
proposal writes the spare place of the nodes above what it changed, so a refusal costs nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine, subkernel
from budwood.likelihood.messages import ONES, RESERVED, Engine, score, send, set_length

MEAN_TREE_LENGTH = 10.0  # Of its exponential prior; the edges' shares of it are flat Dirichlet.
DRAWS = 6  # Uniform numbers for a move.

_LENGTH_MOVES, _SWAPS = 0.25, 0.15  # Shares of the moves; the rest regraft a subtree.
_ONWARD = 0.7  # The chance that a regraft goes an edge further.


class State(NamedTuple):
    parent: NDArray[np.int64]
    children: NDArray[np.int64]  # Two places for each node; the first tip's child is the top.
    length: NDArray[np.float64]  # 0 for the first tip.
    place: NDArray[np.int64]  # Which of a node's two messages is current.


def message_count(tips: int) -> int:
    """The tips' partials, then two for each node."""
    return tips + 2 * (2 * tips - 2)


@subkernel
def _message(engine: Any, state: Any, node: int) -> int:
    tips = len(state.parent) // 2 + 1
    return (RESERVED + tips + 2 * node + state.place[node]) * engine.stride


@kernel
def rescore(
    engine: Engine, state: State, stale: NDArray[np.bool_], queue: NDArray[np.int64]
) -> float:
    """Send anew from the stale nodes, which include their ancestors; return the log-likelihood."""
    tips, children = len(state.parent) // 2 + 1, state.children
    queue[0], count, at = children[0], 1, 0
    while at < count:
        node = queue[at]
        stale[node] = False
        for side in range(2 if node >= tips else 0):
            if stale[children[2 * node + side]]:
                queue[count] = children[2 * node + side]
                count += 1
        at += 1
    for at in range(count - 1, -1, -1):
        node = queue[at]
        first, second = (RESERVED + node) * engine.stride, ONES * engine.stride
        if node >= tips:
            first = _message(engine, state, children[2 * node])
            second = _message(engine, state, children[2 * node + 1])
        state.place[node] ^= 1
        set_length(engine, state.length[node])
        send(engine, first, second, _message(engine, state, node))
    top = _message(engine, state, children[0])
    return score(engine, RESERVED * engine.stride, top, ONES * engine.stride)


@routine
def _copy(source: State, target: State) -> None:
    for node in range(len(source.parent)):
        target.parent[node], target.length[node] = source.parent[node], source.length[node]
        target.place[node] = source.place[node]
    for at in range(len(source.children)):
        target.children[at] = source.children[at]


@subkernel
def _touch(state: Any, stale: Any, node: int) -> None:
    while node > 0 and not stale[node]:
        stale[node] = True
        node = state.parent[node]


@subkernel
def _seat(state: Any, node: int) -> int:
    """Return a node's index in `children`; its sister's differs in the last bit."""
    first = 2 * state.parent[node]
    return first + (state.children[first] != node)


@subkernel
def _put(state: Any, node: int, seat: int) -> None:
    state.children[seat], state.parent[node] = node, seat >> 1


@routine
def _stretch(state: State, node: int, size: float, draw: float) -> float:
    """Multiply a length; return the log of the prior's ratio times the proposal's.

    The step's size is random too, which suits well and poorly known lengths without tuning.
    """
    change = (0.5 + 5 * size * size) * (draw - 0.5)
    before = 0.0
    for length in state.length:
        before += length
    added = state.length[node] * math.expm1(change)
    state.length[node] += added
    edges = len(state.length) - 1
    return change - added / MEAN_TREE_LENGTH - (edges - 1) * math.log1p(added / before)


@routine
def _regraft(state: State, stale: NDArray[np.bool_], node: int, steps: int, draw: float) -> float:
    """Move a subtree to a random point some edges away; return the log of the Jacobian.

    `steps` counts the edges in its low byte and has a bit for each turn above that. The walk never
    turns back and fails at a tip, so it is as likely as its reverse.
    """
    tips, parent, length = len(state.parent) // 2 + 1, state.parent, state.length
    joint = parent[node]
    seat = _seat(state, node) ^ 1
    edge = sister = state.children[seat]
    _put(state, sister, _seat(state, joint))
    length[sister] += length[joint]
    merged, upward = length[sister], steps >> 8 & 1
    for step in range(steps & 255):
        turn = steps >> (9 + step) & 1
        if parent[edge] == 0 if upward else edge < tips:
            return -np.inf
        if not upward:
            edge = state.children[2 * edge + turn]
        elif turn:
            edge = parent[edge]
        else:
            edge, upward = state.children[_seat(state, edge) ^ 1], 0
    cut = length[edge]
    _put(state, joint, _seat(state, edge))
    _put(state, edge, seat)
    length[edge], length[joint] = cut * draw, cut * (1 - draw)
    _touch(state, stale, sister)
    _touch(state, stale, edge)
    return math.log(cut / merged)


@kernel
def wander(
    engine: Engine, state: State, spare: State, draws: NDArray[np.float64], current: float
) -> float:
    """Propose a move for each row of uniform draws; return the log-likelihood at the end."""
    nodes = len(state.parent)
    tips = nodes // 2 + 1
    stale, queue = np.zeros(nodes, np.bool_), np.empty(nodes, np.int64)
    _copy(state, spare)
    for row in range(len(draws)):
        kind, which, side = draws[row, 0], draws[row, 1], draws[row, 2]
        size, draw = draws[row, 3], draws[row, 4]
        node = 1 + int(which * (nodes - 1))
        if kind < _LENGTH_MOVES or tips < 4:
            ratio = _stretch(state, node, size, draw)
            _touch(state, stale, node)
        elif kind < _LENGTH_MOVES + _SWAPS:
            node = tips + int(which * (tips - 2))
            if state.parent[node] == 0:
                continue
            near, far = 2 * node + (side < 0.5), _seat(state, node) ^ 1
            child = state.children[near]
            _put(state, state.children[far], near)
            _put(state, child, far)
            ratio = _stretch(state, node, size, draw)
            _touch(state, stale, node)
        elif state.parent[node] == 0:
            continue
        else:
            steps = 1 + min(int(math.log1p(-size) / math.log(_ONWARD)), 30)
            ratio = _regraft(state, stale, node, int(side * 2**40) << 8 | steps, draw)
        proposed = rescore(engine, state, stale, queue) if ratio > -np.inf else current
        if math.log1p(-draws[row, 5]) < proposed - current + ratio:
            current = proposed
            _copy(state, spare)
        else:
            _copy(spare, state)
    return current

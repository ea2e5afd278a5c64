"""Fitch's (1971) sets of states on an unrooted binary tree that is built and rearranged.

An edge is two halves that face each other. A tip has one half, numbered as its row, and an inner
node has a ring of three. Each half keeps the sets of the subtree on its own side, so the cost of
joining anything to any edge takes one pass over the columns, 512 at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.simd import count_bits, item, load, splat, store, total
from budwood.inference.packing import WORDS, Words

MAX_RADIUS = 64
_LANDMARKS = 600  # Halves where the search for a new tip's place starts.
_PATIENCE = 150  # Edges that it then leaves by, after the last that was better.

Integers = NDArray[np.int32]


class Rings(NamedTuple):
    sets: Words  # (halves + MAX_RADIUS, blocks * states * 8); the last rows are scratch.
    counted: Words  # (blocks * 8,): a bit for each column that costs.
    facing: Integers  # By half; -1 if it is not in the tree.
    turn: Integers  # By half: the next in its ring; -1 for a tip.
    stack: Integers  # Scratch, by half.
    tips: int
    states: int


@subkernel
def _combine(rings: Any, first: int, second: int, target: int) -> bool:
    """Keep the states that both sets have or, if none, that either has; say if `target` changed."""
    sets, span, step = rings.sets, rings.sets.shape[1], rings.states * WORDS
    first, second, target = first * span, second * span, target * span
    changed = splat(np.int64(0), WORDS)
    for block in range(0, span, step):
        common = splat(np.int64(0), WORDS)
        for at in range(block, block + step, WORDS):
            common |= load(sets, first + at, WORDS) & load(sets, second + at, WORDS)
        for at in range(block, block + step, WORDS):
            a, b = load(sets, first + at, WORDS), load(sets, second + at, WORDS)
            merged = (a & b) | ((a | b) & (common ^ -1))
            changed |= merged ^ load(sets, target + at, WORDS)
            store(sets, target + at, merged)
    return total(count_bits(changed)) > 0


@subkernel
def _cost(rings: Any, subtree: int, first: int, second: int) -> int:
    """Count the changes that joining a subtree to the edge between two sets adds."""
    sets, span, step = rings.sets, rings.sets.shape[1], rings.states * WORDS
    subtree, first, second = subtree * span, first * span, second * span
    changes = splat(np.int64(0), WORDS)
    word = 0
    for block in range(0, span, step):
        common = in_both = in_either = splat(np.int64(0), WORDS)
        for at in range(block, block + step, WORDS):
            a, b = load(sets, first + at, WORDS), load(sets, second + at, WORDS)
            own = load(sets, subtree + at, WORDS)
            common |= a & b
            in_both |= own & a & b
            in_either |= own & (a | b)
        free = in_both | (in_either & (common ^ -1))
        changes += count_bits(load(rings.counted, word, WORDS) & (free ^ -1))
        word += WORDS
    return total(changes)


@subkernel
def _beyond(rings: Any, half: int) -> tuple[np.int64, np.int64]:
    """Return the two halves that face the rest of an inner half's ring."""
    second = item(rings.turn, half)
    third = item(rings.turn, second)
    return np.int64(item(rings.facing, second)), np.int64(item(rings.facing, third))


@subkernel
def _link(rings: Any, first: int, second: int) -> None:
    rings.facing[first], rings.facing[second] = second, first


@kernel
def _spread(rings: Rings, count: int) -> None:
    """Update the sets that depend on the halves on the stack, as far as any changes."""
    while count:
        count -= 1
        half = np.int64(rings.facing[rings.stack[count]])
        if half >= rings.tips:
            for _ in range(2):
                half = np.int64(rings.turn[half])
                first, second = _beyond(rings, half)
                if _combine(rings, first, second, half):
                    rings.stack[count] = half
                    count += 1


@kernel
def _attach(rings: Rings, joint: int, edge: int) -> None:
    """Put a joint's ring, and the subtree that the joint faces, into an edge."""
    second = np.int64(rings.turn[joint])
    _link(rings, np.int64(rings.turn[second]), np.int64(rings.facing[edge]))
    _link(rings, second, edge)
    for at in range(3):
        first, second = _beyond(rings, joint)
        _combine(rings, first, second, joint)
        rings.stack[at] = joint
        joint = rings.turn[joint]
    _spread(rings, np.int64(3))


@kernel
def _detach(rings: Rings, joint: int) -> None:
    first, second = _beyond(rings, joint)
    _link(rings, first, second)
    rings.stack[0], rings.stack[1] = first, second
    _spread(rings, np.int64(2))


@subkernel
def _joint_of(rings: Any, tip: int) -> int:
    """Each tip after the first two brings a ring with it."""
    return rings.tips + 3 * (tip - 2)


@subkernel
def _push(heap: Any, size: int, key: int) -> None:
    while size and heap[(size - 1) >> 1] > key:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = key


@subkernel
def _pop(heap: Any, size: int) -> int:
    """Take the smallest key; `size` is the heap's size after that."""
    smallest, key, at = heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key
    return smallest


@kernel
def add_tips(rings: Rings) -> None:
    """Add the tips in order, each where it costs least.

    In a large tree that place is sought best first from the oldest nodes, so time is near linear.
    """
    facing = rings.facing
    heap, seen = np.empty(len(facing), np.int64), np.zeros(len(facing), np.int32)
    _link(rings, np.int64(0), np.int64(1))
    for tip in range(2, rings.tips):
        joint, size = _joint_of(rings, tip), 0
        for half in range(rings.tips, min(joint, rings.tips + _LANDMARKS)):
            other = np.int64(facing[half])
            if seen[half] != tip:
                seen[half] = seen[other] = tip
                _push(heap, size, _cost(rings, tip, half, other) << 32 | half)
                size += 1
        best, idle = heap[0] if size else 0, 0
        while size and idle < _PATIENCE:
            size -= 1
            key = _pop(heap, size)
            best, idle = (key, 0) if key >> 32 < best >> 32 else (best, idle + 1)
            for end in range(2):
                half = facing[key & 0xFFFFFFFF] if end else key & 0xFFFFFFFF
                for _ in range(2 if half >= rings.tips else 0):
                    half = rings.turn[half]
                    other = np.int64(facing[half])
                    if seen[half] != tip:
                        seen[half] = seen[other] = tip
                        _push(heap, size, _cost(rings, tip, half, other) << 32 | half)
                        size += 1
        _link(rings, joint, tip)
        _attach(rings, joint, best & 0xFFFFFFFF)


@kernel
def regraft(rings: Rings, joints: NDArray[np.int64], radius: int) -> tuple[int, int]:
    """Move each joint's subtree to the cheapest edge within `radius`, the last found of a tie.

    Return the changes saved and the edges tried.
    """
    scratch = len(rings.facing)  # Row `scratch + depth` has the sets behind the edge being tried.
    pending = np.empty((2 * MAX_RADIUS, 4), np.int64)
    saved = tried = 0
    for joint in joints:
        subtree = np.int64(rings.facing[joint])
        left, right = _beyond(rings, joint)
        present = least = _cost(rings, subtree, left, right)
        hopeless = present + 4 + present // 2
        best = -1
        for half, behind in ((left, right), (right, left)):
            count = depth = 0
            onward = True
            while True:
                if onward and half >= rings.tips and depth < radius:
                    first, second = _beyond(rings, half)
                    for ahead, aside in ((first, second), (second, first)):
                        pending[count, 0], pending[count, 1] = ahead, aside
                        pending[count, 2], pending[count, 3] = behind, depth
                        count += 1
                if not count:
                    break
                count -= 1
                half, depth = pending[count, 0], pending[count, 3] + 1
                behind = scratch + depth - 1
                _combine(rings, pending[count, 1], pending[count, 2], behind)
                cost = _cost(rings, subtree, half, behind)
                onward = cost <= hopeless
                tried += 1
                if cost <= least:
                    least, best = cost, half
        if best >= 0:
            _detach(rings, joint)
            _attach(rings, joint, best)
            saved += present - least
    return saved, tried


@kernel
def hang(rings: Rings, parent: Integers) -> int:
    """Fill in each node's parent, from the first tip's neighbour; return the tree's changes."""
    tips, stack = rings.tips, rings.stack
    top = stack[0] = np.int64(rings.facing[0])
    parent[0] = tips + (top - tips) // 3
    parent[parent[0]] = -1
    changes, count = _cost(rings, np.int64(0), top, top), 1
    while count:
        count -= 1
        half = np.int64(stack[count])
        first, second = _beyond(rings, half)
        changes += _cost(rings, first, second, second)
        for child in (first, second):
            parent[child if child < tips else tips + (child - tips) // 3] = (
                tips + (half - tips) // 3
            )
            if child >= tips:
                stack[count] = child
                count += 1
    return changes


@kernel
def extend(
    rings: Rings, built: Integers, recipes: Integers, level: int, room: Integers, costs: Integers
) -> None:
    """Cost the next tip on every edge of trees that have `level` tips.

    A recipe gives the half at which each tip from the third on was added. `built` is the recipe of
    the tree in `rings`, with -1 for absent tips. `costs` is (recipes, halves), and is written only
    where the cost is within the recipe's `room`.
    """
    facing = rings.facing
    for row in range(len(recipes)):
        same = 2
        while same < level and built[same] == recipes[row, same]:
            same += 1
        for tip in range(rings.tips - 1, same - 1, -1):
            if built[tip] >= 0:
                _detach(rings, _joint_of(rings, tip))
                built[tip] = -1
        for tip in range(same, level):
            built[tip] = recipes[row, tip]
            _link(rings, _joint_of(rings, tip), tip)
            _attach(rings, _joint_of(rings, tip), np.int64(built[tip]))
        if level == rings.tips:
            continue
        for half in range(_joint_of(rings, level)):
            if (half < level or half >= rings.tips) and half < facing[half]:
                cost = _cost(rings, level, half, np.int64(facing[half]))
                if cost <= room[row]:
                    costs[row, half] = cost

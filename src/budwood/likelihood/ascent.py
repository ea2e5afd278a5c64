"""L-BFGS within bounds, for functions that can estimate their own curvature.

SciPy's takes no preconditioner, and without one a tree needs many times more passes.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from budwood.likelihood.derivatives import Doubles

_MEMORY = 12
_MAX_STEPS = 500
_PATIENCE = 3  # Steps over which the gain is judged.
_SHRINKS = (1.0, 0.3, 0.05)


class Point(NamedTuple):
    """What is known of the function at `position`."""

    position: Doubles
    value: float
    slope: Doubles
    divide: Callable[[Doubles], Doubles]  # By the estimated curvature.
    low: Doubles  # How far the next step may go; at a bound, no further than `position`.
    high: Doubles


def ascend(evaluate: Callable[[Doubles], Point], start: Doubles, tolerance: float) -> Point:
    """Climb until a few steps gain less than `tolerance` times the value, or none gains."""
    point = evaluate(start)
    history: deque[tuple[Doubles, Doubles]] = deque(maxlen=_MEMORY)
    values = deque([point.value], maxlen=_PATIENCE + 1)
    for _ in range(_MAX_STEPS):
        better = _search(evaluate, point, _direction(point, history))
        if better is None:
            if not history:
                break
            history.clear()
            continue
        history.append((better.position - point.position, point.slope - better.slope))
        point = better
        values.append(point.value)
        if len(values) > _PATIENCE and point.value - values[0] < tolerance * abs(point.value):
            break
    return point


def _dot(first: Doubles, second: Doubles) -> float:
    return float((first * second).sum())  # BLAS would round by its number of threads.


def _direction(point: Point, history: Sequence[tuple[Doubles, Doubles]]) -> Doubles:
    """Apply the two-loop recursion to the variables that no bound holds."""
    free = np.where(point.slope > 0, point.position < point.high, point.position > point.low)
    pairs = [(step * free, change * free) for step, change in history]
    pairs = [(step, change) for step, change in pairs if _dot(step, change) > 0]
    direction, factors = point.slope * free, []
    for step, change in reversed(pairs):
        factors.append(_dot(step, direction) / _dot(step, change))
        direction -= factors[-1] * change
    direction = point.divide(direction) * free
    if pairs:
        step, change = pairs[-1]
        direction *= _dot(step, change) / _dot(change, point.divide(change))
    for (step, change), factor in zip(pairs, reversed(factors), strict=True):
        direction += (factor - _dot(change, direction) / _dot(step, change)) * step
    return direction


def _search(evaluate: Callable[[Doubles], Point], point: Point, direction: Doubles) -> Point | None:
    for shrink in _SHRINKS:
        step = np.clip(point.position + direction, point.low, point.high) - point.position
        trial = evaluate(point.position + shrink * step)
        if trial.value > point.value:
            return trial
    return None

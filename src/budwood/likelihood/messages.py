"""Kernels on whole messages: what one side of an edge says about every column.

A message is a run of slabs. A slab is 16 columns at one rate: a block as in `kernels`, then the
powers of two that were taken out. A group is the slabs of the same 16 columns, one for each rate
that they may have. Messages are given by their offsets in `work`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, routine, subkernel
from budwood.core.simd import (
    LANES,
    convert,
    item,
    load,
    log,
    maximum,
    splat,
    split_exponent,
    store,
    total,
)
from budwood.likelihood.fit import LENGTH_RANGE
from budwood.likelihood.kernels import Floats, Integers, multiply, power_of_two

MIN_LENGTH, MAX_LENGTH = LENGTH_RANGE
_TABLE, _NEAR, _FAR, ONES = range(4)  # The first messages in `work`; ONES says nothing.
RESERVED = 4

_MIN_CHANCE = 1e-12  # The product of three messages stays above the denormal range.
_MIN_LIKELIHOOD = 1e-36
_MAX_STEPS = 12
_LN2 = float(np.log(2))
_FOUR, _TWENTY = (0,) * 4, (0,) * 20


class Engine(NamedTuple):
    size: int  # States.
    stride: int  # Of a message.
    work: Floats
    categories: Integers  # By slab.
    groups: Integers  # Offsets into the slabs.
    counts: NDArray[np.float64]  # By column.
    logs: NDArray[np.float64]  # By column: the log-likelihoods that `score` found last.
    spectrum: Floats  # Flat: the left eigenvectors, the frequencies, the projections, the weights.
    speeds: Floats  # Three rows of (rates, states), padded: eigenvalue times rate, then scratch.
    chances: Floats  # (rates, states, states), from `set_length`.


@kernel
def fill_tips(engine: Engine, masks: Integers, targets: NDArray[np.int64]) -> None:
    """Write the partials of tips, given the states that each allows in each column as bits."""
    work, groups, size = engine.work, engine.groups, engine.size
    for row in range(len(targets)):
        at = targets[row]
        for group in range(len(groups) - 1):
            allowed = load(masks, row * masks.shape[1] + group * LANES, LANES)
            for _ in range(groups[group], groups[group + 1]):
                for state in range(size):
                    store(work, at + state * LANES, convert((allowed >> state) & 1, np.float32))
                store(work, at + size * LANES, splat(np.float32(0), LANES))
                at += (size + 1) * LANES


@subkernel
def _grow(speeds: Any, length: float) -> None:
    """Fill the second row with expm1 of the first times a length."""
    width = len(speeds) // 3
    for at in range(0, width, LANES):
        x = maximum(load(speeds, at, LANES) * length, -80.0)
        whole = convert(x * (1 / _LN2) - 0.5, np.int32)
        r = x - convert(whole, np.float32) * _LN2
        series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
        series = r + r * r * (0.5 + r * (1 / 6 + r * series))
        power = power_of_two(whole)
        store(speeds, width + at, power * series + (power - 1.0))


@subkernel
def _set_length(states: Any, spectrum: Any, speeds: Any, chances: Any) -> None:
    size = len(states)
    square = size * size
    for rate in range(len(chances)):
        growth = len(speeds) // 3 + rate * size
        for at in range(0, square, LANES):
            first = square + size + at
            # The last projection is replaced by the identity. Four sums hide each other's latency.
            a = b = c = d = splat(np.float32(0), LANES)
            for k in range(0, size, 4):
                a += load(spectrum, first + k * square, LANES) * item(speeds, growth + k)
                b += load(spectrum, first + (k + 1) * square, LANES) * item(speeds, growth + k + 1)
                c += load(spectrum, first + (k + 2) * square, LANES) * item(speeds, growth + k + 2)
                d += load(spectrum, first + (k + 3) * square, LANES) * item(speeds, growth + k + 3)
            change = (a + b) + (c + d) + load(spectrum, first + (size - 1) * square, LANES)
            store(chances, rate * square + at, maximum(change, _MIN_CHANCE))


@routine
def set_length(engine: Engine, length: float) -> None:
    """Choose the edge along which `send` works."""
    _grow(engine.speeds, length)
    if engine.size == 4:
        _set_length(_FOUR, engine.spectrum, engine.speeds, engine.chances)
    else:
        _set_length(_TWENTY, engine.spectrum, engine.speeds, engine.chances)


@subkernel
def _send(states: Any, engine: Any, first: int, second: int, target: int) -> None:
    work, span, near = engine.work, len(states) * LANES, _NEAR * engine.stride
    for slab in range(len(engine.categories)):
        peak = load(work, first, LANES) * load(work, second, LANES)
        for at in range(LANES, span, LANES):
            peak = maximum(peak, load(work, first + at, LANES) * load(work, second + at, LANES))
        exponent = split_exponent(peak)[1]
        factor = power_of_two(0 - exponent)
        for at in range(0, span, LANES):
            product = load(work, first + at, LANES) * load(work, second + at, LANES)
            store(work, near + at, product * factor)
        taken = load(work, first + span, LANES) + load(work, second + span, LANES)
        rate = np.int64(item(engine.categories, slab))
        multiply(states, engine.chances, rate, np.bool_(False), work, near, target)
        store(work, target + span, taken + convert(exponent, np.float32))
        first, second, target = first + span + LANES, second + span + LANES, target + span + LANES


@routine
def send(engine: Engine, first: int, second: int, target: int) -> None:
    """Carry the product of two messages along the edge; the target may be one of them."""
    if engine.size == 4:
        _send(_FOUR, engine, first, second, target)
    else:
        _send(_TWENTY, engine, first, second, target)


@subkernel
def _behind(taken: Any, top: Any) -> Any:
    """Return the factor of a slab whose power of two is not its group's highest."""
    return power_of_two(convert(maximum(taken - top, -60.0), np.int32))


@subkernel
def _log(likelihood: Any, taken: Any) -> Any:
    mantissa, exponent = split_exponent(likelihood)
    powers = convert(taken + convert(exponent, np.float32), np.float64)
    return convert(log(mantissa), np.float64) + powers * _LN2


@subkernel
def _score(states: Any, engine: Any, first: int, second: int, third: int) -> float:
    work, spectrum, size = engine.work, engine.spectrum, len(states)
    weights = size * size * (size + 1) + size
    sums = splat(np.float64(0), LANES)
    for group in range(len(engine.groups) - 1):
        likelihood, top = splat(np.float32(0), LANES), splat(np.float32(-1e30), LANES)
        for slab in range(item(engine.groups, group), item(engine.groups, group + 1)):
            at = slab * (size + 1) * LANES
            part = splat(np.float32(0), LANES)
            for state in range(size):
                pair = load(work, first + at, LANES) * load(work, second + at, LANES)
                part += pair * (load(work, third + at, LANES) * item(spectrum, size * size + state))
                at += LANES
            taken = load(work, first + at, LANES) + load(work, second + at, LANES)
            taken += load(work, third + at, LANES)
            part *= item(spectrum, weights + item(engine.categories, slab))
            higher = maximum(top, taken)
            likelihood = likelihood * _behind(top, higher) + part * _behind(taken, higher)
            top = higher
        logs = _log(maximum(likelihood, _MIN_LIKELIHOOD), top)
        store(engine.logs, group * LANES, logs)
        sums += logs * load(engine.counts, group * LANES, LANES)
    return total(sums)


@routine
def score(engine: Engine, first: int, second: int, third: int) -> float:
    """Return the log-likelihood where three messages meet."""
    if engine.size == 4:
        return _score(_FOUR, engine, first, second, third)
    return _score(_TWENTY, engine, first, second, third)


@subkernel
def _tabulate(states: Any, engine: Any, a: int, b: int, c: int, d: int) -> None:
    """Write each slab's likelihood as a sum of terms that `_grow` multiplies, and a constant."""
    work, spectrum, size = engine.work, engine.spectrum, len(states)
    span, weights = size * LANES, size * size * (size + 1) + size
    near, far, table = _NEAR * engine.stride, _FAR * engine.stride, _TABLE * engine.stride
    for group in range(len(engine.groups) - 1):
        start, stop = item(engine.groups, group), item(engine.groups, group + 1)
        top = splat(np.float32(-1e30), LANES)
        for slab in range(start, stop):
            at = slab * (span + LANES) + span
            taken = load(work, a + at, LANES) + load(work, b + at, LANES)
            taken += load(work, c + at, LANES) + load(work, d + at, LANES)
            store(work, table + at, taken)
            top = maximum(top, taken)
        for slab in range(start, stop):
            at = slab * (span + LANES)
            factor = _behind(load(work, table + at + span, LANES), top)
            factor *= item(spectrum, weights + item(engine.categories, slab))
            constant = splat(np.float32(0), LANES)
            for state in range(size):
                row = state * LANES
                one = load(work, a + at + row, LANES) * load(work, b + at + row, LANES)
                other = load(work, c + at + row, LANES) * load(work, d + at + row, LANES)
                constant += one * other * item(spectrum, size * size + state)
                store(work, near + row, one)
                store(work, far + row, other)
            multiply(states, spectrum, np.int64(0), np.bool_(False), work, near, table + at)
            multiply(states, spectrum, np.int64(0), np.bool_(False), work, far, near)
            for row in range(0, span - LANES, LANES):
                term = load(work, table + at + row, LANES) * load(work, near + row, LANES)
                store(work, table + at + row, term * factor)
            store(work, table + at + span - LANES, constant * factor)
            store(work, table + at + span, top)


@subkernel
def _slopes(states: Any, engine: Any, length: float) -> tuple[float, float, float]:
    """Return the log-likelihood of the tabulated edge at a length, and two derivatives."""
    work, speeds, size = engine.work, engine.speeds, len(states)
    width = len(speeds) // 3
    _grow(speeds, length)
    for at in range(0, width, LANES):
        rate = load(speeds, at, LANES)
        store(speeds, 2 * width + at, rate * (load(speeds, width + at, LANES) + 1.0))
    values = splat(np.float64(0), LANES)
    slopes = bends = splat(np.float32(0), LANES)
    at = _TABLE * engine.stride
    for group in range(len(engine.groups) - 1):
        likelihood = slope = bend = splat(np.float32(0), LANES)
        for slab in range(item(engine.groups, group), item(engine.groups, group + 1)):
            first = item(engine.categories, slab) * size
            for k in range(first, first + size - 1):
                term = load(work, at, LANES)
                likelihood += term * item(speeds, width + k)
                term *= item(speeds, 2 * width + k)
                slope += term
                bend += term * item(speeds, k)
                at += LANES
            likelihood += load(work, at, LANES)
            at += 2 * LANES
        likelihood = maximum(likelihood, _MIN_LIKELIHOOD)
        counts = load(engine.counts, group * LANES, LANES)
        values += _log(likelihood, load(work, at - LANES, LANES)) * counts
        inverse = 1.0 / likelihood
        slope *= inverse
        slopes += slope * convert(counts, np.float32)
        bends += (bend * inverse - slope * slope) * convert(counts, np.float32)
    return total(values), np.float64(total(slopes)), np.float64(total(bends))


@routine
def best_length(
    engine: Engine, a: int, b: int, c: int, d: int, length: float, tolerance: float, pull: float
) -> tuple[float, float]:
    """Improve the length between messages a, b and c, d; also return the log-likelihood there.

    What is maximised is that plus `pull` times the length's logarithm.
    """
    if engine.size == 4:
        _tabulate(_FOUR, engine, a, b, c, d)
    else:
        _tabulate(_TWENTY, engine, a, b, c, d)
    trial, best, reached = length, -np.inf, -np.inf
    for _ in range(_MAX_STEPS):
        if engine.size == 4:
            value, slope, bend = _slopes(_FOUR, engine, trial)
        else:
            value, slope, bend = _slopes(_TWENTY, engine, trial)
        height = value + pull * np.log(trial)
        slope, bend = slope + pull / trial, bend - pull / trial**2
        if not height > best:
            if height > best - tolerance:
                break
            trial = 0.5 * (trial + length)
            continue
        length, best, reached = trial, height, value
        # Newton's step, bent towards the exact one for a Poisson count of changes.
        if not bend < 0:
            trial = 3 * length + 1e-3 if slope > 0 else length / 3
        elif slope < 0:
            step = slope / bend
            trial = length / (1 + step / length) if pull or step < 3 * length else MIN_LENGTH
        else:
            step = -slope / bend
            trial = length + step * (1 + min(step / length, 1.0))
            if step > 0.5 * length:
                trial = max(trial, 1e-3)
        trial = min(max(trial, MIN_LENGTH), MAX_LENGTH)
        if not 0.5 * slope * (trial - length) > tolerance:
            break
    return length, reached

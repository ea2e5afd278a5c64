"""The memory that the methods take at their peaks, from the shape of their input."""

import math
from typing import NamedTuple

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.simd import LANES
from budwood.likelihood.spec import ModelSpec, Part

_BYTES_BY_PAIR = {None: 8, "nj": 8, "upgma": 12, "bme": 54}  # With the matrix itself.
_SAMPLED_NODE_BYTES = 110
_LEFT_IN_HEAP = 96 << 20  # What a thread's small regions may leave behind, unreturned.


class Footprint(NamedTuple):
    """The bytes of one stage, beside its input."""

    shared: float
    each: float = 0.0  # For every thread.


class Shape(NamedTuple):
    tips: int
    columns: int
    patterns: int  # Distinct columns.
    alphabet: Alphabet
    rates: int
    kept: float = 1.0  # The share of the rates that a search leaves to a column.

    @property
    def message(self) -> int:
        """Its bytes."""
        slabs = math.ceil(-(-self.patterns // LANES) * max(self.kept * self.rates, 1))
        return slabs * (self.alphabet.size + 1) * LANES * 4


def rate_count(spec: ModelSpec) -> int:
    """Invariant columns have a rate of their own, but only once their share has a value."""
    unset = Part.INVARIANT in spec.free | spec.counted and not spec.model.invariant
    return len(spec.model.rates) + unset


def of_distances(tips: int, columns: int, method: str | None = None) -> list[Footprint]:
    return [Footprint(_BYTES_BY_PAIR[method] * tips**2 + tips * columns, 1000 * tips)]


def of_parsimony(shape: Shape) -> list[Footprint]:
    """The search has two copies of four sets of states for each tip."""
    return [Footprint(shape.columns * (shape.tips * (2 + shape.alphabet.size) + 1300))]


def of_fit(shape: Shape) -> list[Footprint]:
    tips, states = shape.tips, shape.alphabet.size
    chances = shape.rates * 2 * tips * states**2 * 4
    blocks = (shape.rates * states + 3) * tips * LANES * 4
    copies = 3 * tips * shape.patterns + 200 * shape.columns
    return [Footprint(2 * chances + copies, blocks + chances * (2 if shape.alphabet is DNA else 1))]


def of_search(shape: Shape, supports: bool = True) -> list[Footprint]:
    from budwood.inference.ml.moves import FIRST_NODE
    from budwood.inference.ml.regions import most_leaves
    from budwood.inference.ml.supports import RESAMPLES

    tips, patterns, message = shape.tips, shape.patterns, shape.message
    small, large = (min(most_leaves(message // 4, it), tips) for it in (False, True))

    def region(leaves: int) -> float:
        return (3 * leaves + FIRST_NODE) * message + 13 * leaves * patterns

    held = tips * (shape.columns + 2 * patterns + 2000)
    crossings = 4 * tips // small * message
    (fit,), (start,) = of_fit(shape), of_parsimony(shape)
    stages = [
        Footprint(held + start.shared),
        Footprint(held + fit.shared, fit.each + region(small)),
        Footprint(
            held + crossings + region(large), min(region(small), _LEFT_IN_HEAP) * (tips > small)
        ),
    ]
    if supports:
        resampled = held + crossings + 4 * RESAMPLES * patterns
        stages.append(Footprint(resampled, region(small) + 90 * small * patterns))
    return stages


def of_sampling(shape: Shape) -> list[Footprint]:
    from budwood.inference.mcmc.moves import message_count
    from budwood.inference.mcmc.sample import CHAINS, SAMPLES

    trees = SAMPLES * (2 * shape.tips * _SAMPLED_NODE_BYTES + 4 * shape.alphabet.size**2 + 5000)
    return [Footprint(CHAINS * (message_count(shape.tips) * shape.message + trees))]


def on_one_thread(stages: list[Footprint]) -> float:
    return max(stage.shared + stage.each for stage in stages)

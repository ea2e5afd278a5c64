"""Reads by group and value, summed over the parts of a study."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from budwood.placement.paths import Floats


class Tally:
    """Holds each pair of a group and a value once, in order. Neither is negative."""

    def __init__(self) -> None:
        self._pairs, self.mass = np.empty(0, np.int64), np.empty(0)

    def add(self, group: NDArray[np.integer], value: NDArray[np.integer], mass: Floats) -> None:
        pairs = np.append(self._pairs, group.astype(np.int64) << 32 | value)
        order = np.argsort(pairs, kind="stable")
        first = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        self._pairs = pairs[order[first]]
        self.mass = np.add.reduceat(np.append(self.mass, mass)[order], first)

    @property
    def group(self) -> NDArray[np.int64]:
        return self._pairs >> 32

    @property
    def value(self) -> NDArray[np.int64]:
        return self._pairs & 0xFFFFFFFF

    def of(self, group: int) -> tuple[NDArray[np.int64], Floats]:
        """Return a group's values and their reads."""
        start, stop = np.searchsorted(self._pairs, [group << 32, group + 1 << 32])
        return self._pairs[start:stop] & 0xFFFFFFFF, self.mass[start:stop]


class LengthTally:
    """Lengths are rounded to 3 decimals, or to 4 below 0.01, so that few of them differ."""

    def __init__(self) -> None:
        self._tally = Tally()

    def add(self, group: NDArray[np.integer], length: NDArray[np.floating], mass: Floats) -> None:
        rounded = np.where(length < 0.01, length.round(4), length.round(3))
        # The bits of floats above 0 are in the order of their values.
        self._tally.add(group, rounded.astype(np.float32).view(np.int32).clip(min=0), mass)

    def quantiles(self, shares: ArrayLike, merged: NDArray[np.integer] | None = None) -> Floats:
        """Return (group, share). `merged` gives each group another number. No group is empty."""
        bits = self._tally.value
        group = self._tally.group if merged is None else merged[self._tally.group]
        order = np.argsort(group.astype(np.int64) << 32 | bits, kind="stable")
        stop = np.bincount(group).cumsum()
        start, summed = np.append(0, stop[:-1]), np.append(0, self._tally.mass[order].cumsum())
        wanted = summed[start, None] + (summed[stop] - summed[start])[:, None] * np.asarray(shares)
        at = (np.searchsorted(summed, wanted) - 1).clip(start[:, None], stop[:, None] - 1)
        return bits[order[at]].astype(np.int32).view(np.float32).astype(float).round(4)

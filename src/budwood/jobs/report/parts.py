"""Pool the placements that are the same, and cut them into parts that fit in memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.spill import Kept, Spill, fetch
from budwood.placement.diversity import Points
from budwood.placement.paths import Floats, Paths

VARIANT = np.dtype(
    [
        ("key", np.int64),  # Equal for records that stand for one sequence; its value is arbitrary.
        ("mass", np.float64),
        ("record", np.int64),  # The first of them in the sample's jplace file, from 1.
        ("distal", np.float64),  # Of the best placement, as are the edge, pendant and weight.
        ("pendant", np.float64),
        ("weight", np.float32),
        ("spread", np.float32),
        ("distance", np.float32),
        ("edge", np.int32),
        ("nearest", np.int32),  # A row of the tree's tips.
        ("lineage", np.int32),
        ("sample", np.int32),  # The first that has it.
    ]
)
COUNT = np.dtype([("sample", np.int32), ("variant", np.int32), ("mass", np.float64)])
Variants = NDArray[np.void]
_PART = 60_000  # Records.
_PROBES = 100  # For each part, to choose where it ends.


class Part(NamedTuple):
    """The variants on one stretch of the tree, whose edges are laid end to end."""

    variants: Variants  # In order of first appearance.
    counts: NDArray[np.void]  # Of `COUNT`, by sample.

    @property
    def points(self) -> Points:
        return Points(*(self.variants[name].copy() for name in Points._fields))


def pool(records: Variants) -> tuple[Variants, NDArray[np.int64]]:
    """Merge the records that have one key; also return the new row of each."""
    _, first, group = np.unique(records["key"], return_index=True, return_inverse=True)
    order = np.argsort(first)
    row = np.empty_like(order)
    row[order] = np.arange(len(order))
    pooled = records.take(first[order])
    pooled["mass"] = np.bincount(row[group], records["mass"], len(order))
    return pooled, row[group]


def most_abundant(
    variants: Variants, group: NDArray[np.integer], most: int
) -> tuple[Variants, NDArray[np.int64]]:
    """Return the leaders of each group in turn, and the place of each, from 0."""
    order = np.lexsort((variants["record"], variants["sample"], -variants["mass"], group))
    place = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return variants.take(order[place < most]), place[place < most]


def cut(spill: Spill, paths: Paths, blocks: Sequence[Kept]) -> Iterator[Part]:
    """Yield the parts of blocks of records, in order along the tree. None is empty."""
    for pieces in _deal(spill, paths, blocks):
        records = _joined(pieces)
        records["distal"] = _distal(paths, records)
        if len(records := records[records["mass"] > 0]):
            variants, rows = pool(records)
            pairs, pair = np.unique(
                records["sample"].astype(np.int64) * len(variants) + rows, return_inverse=True
            )
            counts = np.empty(len(pairs), COUNT)
            counts["sample"], counts["variant"] = np.divmod(pairs, len(variants))
            counts["mass"] = np.bincount(pair, records["mass"])
            yield Part(variants, counts)


def _deal(spill: Spill, paths: Paths, blocks: Sequence[Kept]) -> list[list[Kept]]:
    """Return each part's records. Those of one key have one position, and so stay together."""
    ends = np.cumsum([block.size for block in blocks], dtype=np.int64)
    if not blocks or ends[-1] <= _PART:
        return [list(blocks)]
    starts = np.flatnonzero(np.diff((ends - 1) // _PART, prepend=-2)).tolist()
    batches = [blocks[start:stop] for start, stop in pairwise([*starts, len(blocks)])]
    step = max(1, _PART // _PROBES)
    probes = np.concatenate([_position(paths, _joined(batch)[::step]) for batch in batches])
    bounds = np.unique(np.sort(probes)[:: _PART // step])
    parts: list[list[Kept]] = [[] for _ in bounds]
    for records in map(_joined, batches):
        part = np.searchsorted(bounds[1:], _position(paths, records))
        rows = np.split(np.argsort(part, kind="stable"), np.bincount(part).cumsum()[:-1])
        for pieces, own in zip(parts, rows, strict=False):
            pieces.append(spill.keep(records.take(own)))
    return parts


def _joined(pieces: Sequence[Kept]) -> Variants:
    # NumPy would join the records field by field, which is many times slower.
    raw = [fetch(piece).view(np.uint8) for piece in pieces]
    return np.concatenate([np.empty(0, np.uint8), *raw]).view(VARIANT)


def _distal(paths: Paths, records: Variants) -> Floats:
    return records["distal"].clip(0, paths.tree.length[records["edge"]])


def _position(paths: Paths, records: Variants) -> NDArray[np.complex128]:
    """Return numbers that sort by edge, then by distal length, then by pendant length."""
    distal = _distal(paths, records)
    return records["edge"] + distal / (1 + distal) + 1j * records["pendant"]

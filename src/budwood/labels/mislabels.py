"""Find the tips whose lineage disagrees with their place in the tree.

Each tip is left out and placed again, so the test holds even on a tree that was made to follow the
labels. Seen from that place, a mislabelled tip has strangers close by and its own kin far off.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.labels.reach import reach
from budwood.likelihood.model import Model
from budwood.placement.nearest import find_nearest_tips
from budwood.placement.place import place
from budwood.placement.sites import Sites
from budwood.placement.tables import build_placer

_FEWEST_TIPS, _FEWEST_WITNESSES = 6, 3
_FOLDS, _MOST_FOLDS, _CHEAP_CELLS = 3, 16, 3_000_000
_BATCH = 500
_USUAL = 0.9  # The quantile of distances to the nearest kin that counts as a rank's spacing.
# The detour to a tip's kin must pass this many spacings, this share of the distance to its nearest
# neighbour, and this many changes.
_SPACINGS, _FURTHER, _CHANGES = 0.5, 0.5, 8
_CLASS, _FAMILY, _GENUS = map(RANKS.index, ("class", "family", "genus"))


class Mislabel(NamedTuple):
    tip: int
    rank: int  # The highest that is wrong.
    taxon: int  # What its place suggests; it may be NO_TAXON.
    neighbour: int
    to_neighbour: float
    to_kin: float  # Infinite if the taxon has no other tip.
    # It is grossly wrong, or inside a foreign genus. Any other may be a true member of a taxon
    # that is no clade, and is too far from its neighbours to matter to them.
    misleads: bool


class _Spots(NamedTuple):
    """Where each tip joins the tree when it is left out."""

    node: NDArray[np.int64]
    height: NDArray[np.float64]  # Above that node, and perhaps above its parent too.
    pendant: NDArray[np.float64]
    sites: NDArray[np.int64]


def find_mislabels(
    tree: Tree, alignment: NDArray[np.uint8], model: Model, taxonomy: Taxonomy, threads: int = 1
) -> list[Mislabel]:
    """Tips take turns in the tree's order, so that neighbours are never away together."""
    tips, sites = len(alignment), np.count_nonzero(alignment < UNKNOWN, axis=1)
    filled = np.flatnonzero(sites)
    if len(filled) < _FEWEST_TIPS:
        return []
    spots = _Spots(tree.tips.astype(np.int64), np.zeros(tips), np.zeros(tips), sites)
    folds = min(max(_CHEAP_CELLS // (alignment.size * model.alphabet.size), _FOLDS), _MOST_FOLDS)
    for fold in range(min(folds, len(filled))):
        _place_again(filled[fold::folds], spots, tree, alignment, model, threads)
    if not (doubted := _Inquiry(tree, spots, taxonomy).run()):
        return []
    # A tip that sits in the wrong place draws its close relatives there, until it is away too.
    _place_again(np.array([each.tip for each in doubted]), spots, tree, alignment, model, threads)
    return _Inquiry(tree, spots, taxonomy).run()


def _place_again(
    away: NDArray[np.int64],
    spots: _Spots,
    tree: Tree,
    alignment: NDArray[np.uint8],
    model: Model,
    threads: int,
) -> None:
    kept = np.ones(len(alignment), np.bool_)
    kept[away] = False
    pruned, old = tree.keep_tips(kept)
    placer = build_placer(pruned, alignment[kept], model, threads)
    batches = np.array_split(away, 1 + len(away) // _BATCH)
    queries = (Sites.from_rows(alignment[rows]) for rows in batches)
    placed = ordered_map(partial(place, placer), queries, threads)
    for rows, found in zip(batches, placed, strict=True):
        best = found.offsets[:-1]
        spots.node[rows], spots.height[rows] = old[found.edge[best]], found.distal[best]
        spots.pendant[rows] = found.pendant[best]


class _Inquiry:
    def __init__(self, tree: Tree, spots: _Spots, taxonomy: Taxonomy) -> None:
        self._spots, self._taxonomy = spots, taxonomy
        self._taxa: list[list[int]] = taxonomy.of_tip.tolist()
        self._parent, self._length = tree.parent.tolist(), tree.length.tolist()
        self._row = tree.row.tolist()
        self._children: list[list[int]] = [[] for _ in self._parent]
        for node, above in enumerate(self._parent[:-1]):
            self._children[above].append(node)
        self._silent: set[int] = set(np.flatnonzero(spots.sites == 0).tolist())
        self._reach = reach(tree, taxonomy, find_nearest_tips(tree))
        self._nearest = [next(self._outward(tip)) for tip in range(len(self._taxa))]
        among_kin = [
            distance
            for own, (distance, other) in zip(self._taxa, self._nearest, strict=True)
            if own[_GENUS] == self._taxa[other][_GENUS] != NO_TAXON
        ]
        self._within_genus = float(np.median(among_kin)) if among_kin else 0.0

    def run(self) -> list[Mislabel]:
        """Go down the ranks; a tip that is found wrong has no say from then on."""
        doubts = [doubt for rank in range(len(RANKS)) for doubt in self._judge(rank)]
        return sorted(self._conclude(*doubt) for doubt in doubts)

    def _judge(self, rank: int) -> list[tuple[int, int, float]]:
        """Return (tip, rank, distance to its kin) for the tips that are wrong at this rank."""
        names = [*self._taxonomy.names, ""]
        own = {
            tip: taxa[rank]
            for tip, taxa in enumerate(self._taxa)
            if names[taxa[rank]] and tip not in self._silent
        }
        size = Counter(own.values())
        kin = {tip: self._kin(tip, rank) for tip, taxon in own.items() if size[taxon] > 1}
        spacing = np.quantile([distance for distance, _ in kin.values()] or [0], _USUAL)
        spacing *= 1 if rank < _GENUS else 2  # Many good genera are no clades in one gene's tree.
        strays = {tip for tip, (distance, _) in kin.items() if self._strays(tip, distance, spacing)}

        def has_home(tip: int) -> bool:
            """Otherwise the taxon is scattered, and any of its tips may be the right one."""
            relative = kin[tip][1]
            return relative not in strays and kin[relative][1] != tip

        lonely = [tip for tip, taxon in own.items() if size[taxon] == 1 and rank < _GENUS]
        to_kin = dict.fromkeys(lonely, math.inf) | {tip: kin[tip][0] for tip in sorted(strays)}
        doubts = []
        # The worst go first: a good tip may only have seemed to stray, beside a bad one.
        for tip in sorted(to_kin, key=lambda tip: -to_kin[tip]):
            if tip not in strays:
                is_wrong = self._intrudes(tip, rank)
            else:
                is_wrong = self._strays(tip, to_kin[tip], spacing) and (
                    has_home(tip) or len(self._suggest(tip)) > max(rank, _FAMILY)
                )
            if is_wrong and len(self._taxa) - len(self._silent) > _FEWEST_WITNESSES:
                self._silent.add(tip)
                doubts.append((tip, rank, to_kin[tip]))
        return doubts

    def _conclude(self, tip: int, rank: int, to_kin: float) -> Mislabel:
        """Keep the lineage above the wrong rank, and continue it as the neighbours suggest."""
        above, suggested = self._taxa[tip][:rank], self._suggest(tip)
        lineage = suggested if suggested[:rank] == above else above
        distance, neighbour = self._closest(tip)
        is_gross = rank <= _CLASS and to_kin > 2 * distance
        is_inside = len(lineage) > max(rank, _GENUS) and distance <= self._within_genus
        misleads = is_gross or is_inside
        return Mislabel(tip, rank, [NO_TAXON, *lineage][-1], neighbour, distance, to_kin, misleads)

    def _closest(self, tip: int) -> tuple[float, int]:
        if self._nearest[tip][1] in self._silent:
            self._nearest[tip] = next(self._outward(tip))
        return self._nearest[tip]

    def _kin(self, tip: int, rank: int) -> tuple[float, int]:
        taxon, closest = self._taxa[tip][rank], self._closest(tip)
        if self._taxa[closest[1]][rank] == taxon:
            return closest
        return next(each for each in self._outward(tip) if self._taxa[each[1]][rank] == taxon)

    def _strays(self, tip: int, to_kin: float, spacing: float) -> bool:
        near = self._closest(tip)[0]
        needed = max(_SPACINGS * spacing, _FURTHER * near, _CHANGES / self._spots.sites[tip])
        return to_kin - near > needed

    def _intrudes(self, tip: int, rank: int) -> bool:
        """Tell whether the only tip of a taxon lies in the midst of a foreign genus."""
        (_, first), (distance, second) = islice(self._outward(tip), 2)
        host = self._taxa[first]
        is_foreign = host[rank] != self._taxa[tip][rank] and self._taxonomy.names[host[rank]]
        agree = host[_GENUS] == self._taxa[second][_GENUS] != NO_TAXON
        return bool(agree and is_foreign and distance <= self._within_genus)

    def _suggest(self, tip: int) -> list[int]:
        """Follow the nearest tip while it is within reach, and the next agrees or is far behind."""
        (near, first), (behind, second) = islice(self._outward(tip), 2)
        lineage = []
        for rank, taxon in enumerate(self._taxa[first]):
            is_alone = behind > 2 * near and rank <= _GENUS
            is_backed = is_alone or taxon == self._taxa[second][rank]
            if taxon == NO_TAXON or near > self._reach[rank] or not is_backed:
                break
            lineage.append(taxon)
        return lineage

    def _outward(self, tip: int) -> Iterator[tuple[float, int]]:
        """Yield the other tips that have a say, nearest first, with their distances."""
        parent, length = self._parent, self._length
        node, height = int(self._spots.node[tip]), float(self._spots.height[tip])
        while height > length[node] and parent[parent[node]] >= 0:
            node, height = parent[node], height - length[node]
        pendant = float(self._spots.pendant[tip])
        heap = [(pendant + height, node, parent[node])]
        heapq.heappush(heap, (pendant + max(length[node] - height, 0), parent[node], node))
        while heap:
            distance, node, source = heapq.heappop(heap)
            if (row := self._row[node]) >= 0 and row != tip and row not in self._silent:
                yield distance, row
            for child in self._children[node]:
                if child != source:
                    heapq.heappush(heap, (distance + length[child], child, node))
            if parent[node] not in (source, -1):
                heapq.heappush(heap, (distance + length[node], parent[node], node))

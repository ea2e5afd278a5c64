"""Find the tips whose lineage disagrees with their place in the tree.

Each tip is left out and placed again, so the test holds even on a tree that was made to follow the
labels. Seen from that place, a mislabelled tip has strangers close by and its own kin far off.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.labels.neighbours import NOBODY, Groups, Neighbours, Spots
from budwood.labels.reach import reach
from budwood.likelihood.partitions import AnyModel
from budwood.likelihood.patterns import row_blocks
from budwood.placement.nearest import find_nearest_tips
from budwood.placement.place import place
from budwood.placement.sites import Sites
from budwood.placement.tables import build_placer

_FEWEST_TIPS, _FEWEST_WITNESSES = 6, 3
_MOST_PLACED = 50_000  # Of more tips, those nearest to their kin are judged where they stand.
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


def find_mislabels(
    tree: Tree, alignment: NDArray[np.uint8], model: AnyModel, taxonomy: Taxonomy, threads: int = 1
) -> list[Mislabel]:
    """Tips take turns in the tree's order, so that neighbours are never away together."""
    sites = np.concatenate([(rows < UNKNOWN).sum(axis=1) for rows in row_blocks(alignment)])
    away, spots = np.flatnonzero(sites), Spots.of_tips(tree)
    if len(away) < _FEWEST_TIPS:
        return []
    inquiry = partial(_Inquiry, tree, spots, sites, taxonomy)
    folds = min(max(_CHEAP_CELLS // (alignment.size * model.alphabet.size), _FOLDS), _MOST_FOLDS)
    if len(away) > _MOST_PLACED:
        order = np.argsort(-inquiry().remoteness()[away], kind="stable")
        folds = max(-(-_FOLDS * _MOST_PLACED // len(away)), 2)
        away = np.sort(away[order[:_MOST_PLACED]])
    for fold in range(min(folds, len(away))):
        _place_again(away[fold::folds], spots, tree, alignment, model, threads)
    if not (doubted := inquiry().run()):
        return []
    # A tip that sits in the wrong place draws its close relatives there, until it is away too.
    _place_again(np.array([each.tip for each in doubted]), spots, tree, alignment, model, threads)
    return inquiry().run()


def _place_again(
    away: NDArray[np.int64],
    spots: Spots,
    tree: Tree,
    alignment: NDArray[np.uint8],
    model: AnyModel,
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


class _Kin(NamedTuple):
    """At one rank, each tip's nearest other of the same taxon."""

    distance: NDArray[np.float64]
    tip: NDArray[np.int64]  # NOBODY for a lonely tip, and for one that has no say.
    lonely: NDArray[np.bool_]  # The only tip of a taxon above genus.
    least_detour: NDArray[np.float64]


class _Inquiry:
    """A tip without a name at some rank is neither kin nor stranger there."""

    def __init__(
        self, tree: Tree, spots: Spots, sites: NDArray[np.int64], taxonomy: Taxonomy
    ) -> None:
        nearest = find_nearest_tips(tree)
        self._sites, self._silent = sites, sites == 0
        self._near = Neighbours.on(tree, nearest, spots, self._silent)
        self._reach = reach(tree, taxonomy, nearest)
        self._taxa = np.vstack([taxonomy.of_tip, np.full(len(RANKS), NO_TAXON)])  # For NOBODY.
        self._named = np.array([*map(bool, taxonomy.names), False])[taxonomy.of_tip]
        self._witnesses = [Groups.of(np.where(named, 0, NOBODY)) for named in self._named.T]
        distance, other = self._near.of_all(self._witnesses[_GENUS])
        genus = self._taxa[:, _GENUS]
        among_kin = distance[(other != NOBODY) & (genus[:-1] == genus[other])]
        self._within_genus = float(np.median(among_kin)) if len(among_kin) else 0.0

    def remoteness(self) -> NDArray[np.float64]:
        """A tip that was put among false kin is still far from them, at some rank."""
        most = np.zeros(len(self._sites))
        for kin in map(self._kin, range(len(RANKS))):
            judged = kin.lonely | (kin.tip != NOBODY)
            np.maximum(most, kin.distance / kin.least_detour, out=most, where=judged)
        return most

    def run(self) -> list[Mislabel]:
        """Go down the ranks; a tip that is found wrong has no say from then on."""
        doubts = [doubt for rank in range(len(RANKS)) for doubt in self._judge(rank)]
        return sorted(self._conclude(*doubt) for doubt in doubts)

    def _kin(self, rank: int) -> _Kin:
        has_say = self._named[:, rank] & ~self._silent
        groups = Groups.of(np.where(has_say, self._taxa[:-1, rank], NOBODY))
        distance, tip = self._near.of_all(groups)
        spacing = np.quantile(distance[tip != NOBODY], _USUAL) if tip.max() != NOBODY else 0.0
        spacing *= 1 if rank < _GENUS else 2  # Many good genera are no clades in one gene's tree.
        least = np.maximum(_SPACINGS * spacing, _CHANGES / self._sites.clip(1))
        return _Kin(distance, tip, has_say & (tip == NOBODY) & (rank < _GENUS), least)

    def _judge(self, rank: int) -> list[tuple[int, int, float]]:
        """Return (tip, rank, distance to its kin) for the tips that are wrong at this rank."""
        kin, witnesses = self._kin(rank), self._witnesses[rank]
        has_kin = kin.tip != NOBODY
        near = self._near.of_all(witnesses)[0]
        beyond = np.maximum(kin.least_detour, _FURTHER * near)
        strays = has_kin & (kin.distance > near + beyond)

        def is_wrong(tip: int) -> bool:
            if kin.lonely[tip]:
                return self._intrudes(tip, rank)
            near = self._near.of(tip, witnesses)[0]
            if kin.distance[tip] <= near + max(kin.least_detour[tip], _FURTHER * near):
                return False
            # Without a home, the taxon is scattered, and any of its tips may be the right one.
            has_home = not strays[kin.tip[tip]] and kin.tip[kin.tip[tip]] != tip
            return bool(has_home or len(self._suggest(tip, rank)) > max(rank, _FAMILY))

        doubts, voices = [], np.count_nonzero(self._named[:, rank] & ~self._silent)
        doubted = np.flatnonzero(strays | kin.lonely)
        # The worst go first: a good tip may only have seemed to stray, beside a bad one.
        for tip in doubted[np.argsort(-kin.distance[doubted], kind="stable")].tolist():
            if voices > _FEWEST_WITNESSES and is_wrong(tip):
                self._silent[tip], voices = True, voices - 1
                doubts.append((tip, rank, float(kin.distance[tip])))
        return doubts

    def _conclude(self, tip: int, rank: int, to_kin: float) -> Mislabel:
        """Keep the lineage above the wrong rank, and continue it as the neighbours suggest."""
        above, suggested = self._taxa[tip, :rank].tolist(), self._suggest(tip, rank)
        lineage = suggested if suggested[:rank] == above else above
        distance, neighbour = self._near.of(tip, self._witnesses[rank])
        is_gross = rank <= _CLASS and to_kin > 2 * distance
        is_inside = len(lineage) > max(rank, _GENUS) and distance <= self._within_genus
        misleads = is_gross or is_inside
        return Mislabel(tip, rank, [NO_TAXON, *lineage][-1], neighbour, distance, to_kin, misleads)

    def _two_nearest(self, tip: int, rank: int) -> tuple[float, list[int], float, list[int]]:
        """Return the distance and the taxa of each."""
        near, first = self._near.of(tip, self._witnesses[rank])
        behind, second = self._near.of(tip, self._witnesses[rank], but=first)
        return near, self._taxa[first].tolist(), behind, self._taxa[second].tolist()

    def _intrudes(self, tip: int, rank: int) -> bool:
        """Tell whether the only tip of a taxon lies in the midst of a foreign genus."""
        _, first, distance, second = self._two_nearest(tip, rank)
        return first[_GENUS] == second[_GENUS] != NO_TAXON and distance <= self._within_genus

    def _suggest(self, tip: int, wrong_at: int) -> list[int]:
        """Follow the nearest tip while it is within reach, and the next agrees or is far behind."""
        near, first, behind, second = self._two_nearest(tip, wrong_at)
        lineage = []
        for rank, taxon in enumerate(first):
            is_alone = behind > 2 * near and rank <= _GENUS
            is_backed = is_alone or taxon == second[rank]
            if taxon == NO_TAXON or near > self._reach[rank] or not is_backed:
                break
            lineage.append(taxon)
        return lineage

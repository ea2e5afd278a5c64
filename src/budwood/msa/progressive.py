"""Align along a tree, from its tips to its root."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.jit import kernel
from budwood.core.sequences import Batch, offsets_of
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.msa import guide
from budwood.msa.alignment import Msa, informative_columns
from budwood.msa.pair_hmm import LEAST, posteriors, stripe
from budwood.msa.profile import Profile, Scoring, default_model
from budwood.msa.sparse import Indices, Sparse, best_chain, blend, from_entries, product


class Group(NamedTuple):
    profile: Profile
    links: Sparse | None = None


def align_subset(
    sequences: Batch,
    alphabet: Alphabet,
    *,
    effort: Literal["quick", "accurate"] = "accurate",
    threads: int = 1,
) -> Msa:
    scoring = Scoring(default_model(alphabet))
    tree = guide.tree_of(guide.word_distances(sequences, alphabet))
    msa = Progressive(sequences, tree, scoring, 0).run(threads)
    if effort == "quick" or len(sequences) < 2:
        return msa
    rows = np.ascontiguousarray(msa.rows(sequences.data)[:, informative_columns(msa)])
    tree = guide.tree_of(guide.aligned_distances(rows, alphabet))
    return Progressive(sequences, tree, scoring, scoring.p.K).run(threads)


@kernel
def interleave(partner: Indices, width: int, least: int) -> Indices:
    """Return the column of each side, or -1, in each column of their alignment."""
    sources = np.empty((2, len(partner) + width), np.int32)
    size = first = second = 0
    for row in range(len(partner) + 1):
        column = width if row == len(partner) else partner[row]
        if column < 0:
            continue
        down, across = row - first, column - second
        span = max(down, across) if min(down, across) >= least else down + across
        lead = size == 0 and row < len(partner)
        for step in range(span):
            if span == down + across:
                one, other = step, step - down
            else:
                one, other = step - lead * (span - down), step - lead * (span - across)
            sources[0, size] = first + one if 0 <= one < down else -1
            sources[1, size] = second + other if 0 <= other < across else -1
            size += 1
        if row < len(partner):
            sources[0, size], sources[1, size] = row, column
            size, first, second = size + 1, row + 1, column + 1
    trimmed = np.empty((2, size), np.int32)
    for column in range(size):
        trimmed[0, column], trimmed[1, column] = sources[0, column], sources[1, column]
    return trimmed


def places(sources: Indices) -> Indices:
    return np.flatnonzero(sources >= 0).astype(np.int32)


class Progressive:
    def __init__(self, sequences: Batch, tree: Tree, scoring: Scoring, anchors: int) -> None:
        self.sequences, self.tree, self.scoring, self.anchors = sequences, tree, scoring, anchors
        self.row = np.full(len(tree), -1)
        self.row[tree.tips] = guide.rows_of(tree)
        self.children = np.full((len(tree), 2), -1)
        self.children[tree.row < 0] = tree.children.reshape(-1, 2)
        self.sources: dict[int, Indices] = {}
        self.done: dict[int, Profile] = {}
        self.score = 0.0

    def run(self, threads: int = 1) -> Msa:
        for level in self._regions():
            for top, profile in ordered_map(self._align_region, level, threads):
                self.done[top] = profile
        return self.msa()

    def msa(self) -> Msa:
        offsets, root = self.sequences.offsets, self.tree.root
        columns = np.empty(offsets[-1], np.int32)
        width = self.sources[root].shape[1] if root else int(offsets[-1])
        frames = {root: np.arange(width, dtype=np.int32)}
        for node in range(root, -1, -1):
            frame = frames.pop(node)
            if (row := self.row[node]) >= 0:
                columns[offsets[row] : offsets[row + 1]] = frame
                continue
            for child, sources in zip(self.children[node], self.sources[node], strict=True):
                frames[child] = frame[sources >= 0]
        return Msa(columns, offsets, width)

    def _regions(self) -> list[list[tuple[list[int], list[int]]]]:
        """Cut the tree into regions of few units; a unit is a tip or the top of a lower region."""
        most = self.scoring.p.U
        levels: list[list[tuple[list[int], list[int]]]] = []
        pending: dict[int, tuple[list[int], list[int], int]] = {}

        def close(node: int) -> None:
            units, inner, level = pending[node]
            if level == len(levels):
                levels.append([])
            levels[level].append((units, inner))
            pending[node] = [node], [], level + 1

        for node, (left, right) in enumerate(self.children.tolist()):
            if left < 0:
                pending[node] = [node], [], 0
                continue
            while len(pending[left][0]) + len(pending[right][0]) > most:
                close(max(left, right, key=lambda child: len(pending[child][0])))
            a, b = pending.pop(left), pending.pop(right)
            pending[node] = a[0] + b[0], [*a[1], *b[1], node], max(a[2], b[2])
        if self.tree.root:
            close(self.tree.root)
        return levels

    def _align_region(self, region: tuple[list[int], list[int]]) -> tuple[int, Profile]:
        units, inner = region
        scoring, p = self.scoring, self.scoring.p
        profiles = [
            self.done.pop(unit) if self.row[unit] < 0 else scoring.tip(self.sequences[self.row[unit]])
            for unit in units
        ]
        links, count = [None] * len(units), 0
        if self.anchors:
            chosen = self._spread(units, inner)
            links, count = link(profiles, chosen, scoring), len(chosen)
        groups = {unit: Group(*pair) for unit, *pair in zip(units, profiles, links, strict=True)}
        sizes = dict.fromkeys(units, 1.0)
        for node in inner:
            children = self.children[node].tolist()
            a, b = (groups.pop(child) for child in children)
            first = scoring.raised(a.profile, self.tree.length[children[0]])
            second = scoring.raised(b.profile, self.tree.length[children[1]])
            rows, columns = scoring.sides(first, second)
            if len(rows.gaps) * len(columns.gaps) > 2e8: raise MemoryError
            scores, score = posteriors(rows, stripe(columns))
            self.score += score
            if count:
                through = product(a.links, b.links.transposed(), 1 / count, LEAST / 10)
                same = np.tile(np.arange(len(rows.gaps), dtype=np.int32), (2, 1))
                scores = blend(scores, through, same, (1 / (1 + p.mu), p.mu / (1 + p.mu)), 0.0)
            self.sources[node] = sources = interleave(best_chain(scores, p.toll), scores.width, p.zip)
            merged = None
            if count and node != inner[-1]:
                wa, wb = (sizes[child] ** p.sop for child in children)
                sizes[node] = sum(sizes[child] for child in children)
                merged = blend(a.links, b.links, sources, (wa / (wa + wb), wb / (wa + wb)), LEAST / 4)
            groups[node] = Group(scoring.merge(first, second, sources), merged)
        return node, groups[node].profile

    def _spread(self, units: list[int], inner: list[int]) -> list[int]:
        """Choose the units that add the most branch length, one by one."""
        if len(units) <= self.anchors:
            return list(range(len(units)))
        # Each unit owns the path up to where a longer one joins it.
        reach = {unit: (0.0, index) for index, unit in enumerate(units)}
        owned = np.zeros(len(units))
        for node in inner:
            a, b = ((reach[c][0] + self.tree.length[c], reach[c][1]) for c in self.children[node])
            reach[node] = max(a, b)
            owned[min(a, b)[1]] = min(a, b)[0]
        owned[reach[inner[-1]][1]] = np.inf
        return sorted(np.argsort(-owned, kind="stable")[: self.anchors].tolist())


def link(profiles: list[Profile], chosen: list[int], scoring: Scoring) -> list[Sparse]:
    """Return each profile's posteriors against the columns of all the chosen ones."""
    sides = [scoring.as_rows(profile) for profile in profiles]
    widths = np.array([len(side.gaps) for side in sides])
    starts, anchor_starts = offsets_of(widths).tolist(), offsets_of(widths[chosen]).tolist()
    anchor_start = dict(zip(chosen, anchor_starts, strict=False))
    parts = []
    for anchor in chosen:
        striped = stripe(scoring.as_columns(profiles[anchor], sides[anchor]))
        own = np.arange(widths[anchor], dtype=np.int32)
        parts.append((own + starts[anchor], own + anchor_start[anchor], np.ones(len(own), np.float32)))
        for unit, side in enumerate(sides):
            if unit in anchor_start and unit <= anchor:
                continue
            found = posteriors(side, striped)[0]
            rows = found.rows
            parts.append((rows + starts[unit], found.columns + anchor_start[anchor], found.values))
            if unit in anchor_start:
                parts.append((found.columns + starts[anchor], rows + anchor_start[unit], found.values))
    links = from_entries(*map(np.concatenate, zip(*parts, strict=True)), (starts[-1], anchor_starts[-1]))
    for _ in range(scoring.p.rounds2):
        rows = np.concatenate([np.arange(starts[a], starts[a + 1], dtype=np.int32) for a in chosen])
        pick = Sparse(np.arange(len(rows) + 1), rows, np.ones(len(rows), np.float32), starts[-1])
        links = product(links, product(pick, links, 1.0, 0.0), 1 / len(chosen), LEAST / 2)
    return [links.between(starts[unit], starts[unit + 1]) for unit in range(len(sides))]

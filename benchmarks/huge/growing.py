"""Grow the embedded 16S reference to any size, by grafting simulated clades onto its edges.

Columns change at their own real rates and towards their own real bases, so the data do not
follow the model that they are placed under.
"""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import budwood
from benchmarks import fasta
from budwood.core.alphabet import DNA, GAP, UNKNOWN
from budwood.core.tree import Tree
from budwood.formats.newick import parse_newick

EMBEDDED = Path(budwood.__file__).parent / "data" / "refseq-16s"
UNNAMED = -1
_NO_BASE = 4  # A gap, as a fifth state.
_MEAN_CLADE = 25  # Tips, until every other edge has a clade.
_SHORTEST_TIP, _MEAN_TIP, _MEAN_INNER = 0.004, 0.010, 0.005  # As between 99% OTUs.
_INDELS = 0.03  # Deletions for each substitution.
_TAXON_DEPTHS = np.array([np.inf, np.inf, np.inf, 0.2, 0.12, 0.06, 0.015])  # By rank.


class Grown(NamedTuple):
    tree: Tree
    rows: NDArray[np.uint8]  # Codes, in no order; a tip's label is its row's number.
    taxa: NDArray[np.int64]  # (row, rank): below `len(names)` a real taxon, else a new one.
    names: list[str]
    real: int  # The first rows are the embedded reference's own.


class _Open(NamedTuple):
    """Clades yet to be split. Each has its ancestor's sequence and taxa in row `start`."""

    start: NDArray[np.int64]
    size: NDArray[np.int64]
    parent: NDArray[np.int64]
    pace: NDArray[np.float64]
    age: NDArray[np.float64]  # (clade, rank): the length since its taxon arose.


def grow(tips: int, rng: Generator) -> Grown:
    backbone, real, real_taxa, names = _embedded()
    states = _ancestors(backbone, real, rng)
    mutator = _Mutator(backbone, states, rng)
    edges, sizes = _choose_grafts(backbone, tips - len(real), rng)
    start = len(real) + np.cumsum(sizes) - sizes
    rows, taxa = np.empty((tips, real.shape[1]), np.uint8), np.empty((tips, 7), np.int64)
    rows[: len(real)], taxa[: len(real)] = real, real_taxa

    height = rng.random(len(edges))
    from_above = rng.random((len(edges), real.shape[1]), np.float32) < height[:, None]
    founders = np.where(from_above, states[backbone.parent[edges]], states[edges])
    rows[start] = np.where(founders == _NO_BASE, GAP, founders)
    taxa[start] = _shared_taxa(backbone, real_taxa)[edges]

    joints = len(backbone) + np.arange(len(edges))
    parent: list[NDArray[np.integer]] = [backbone.parent.astype(np.int64), backbone.parent[edges]]
    length = [backbone.length.copy(), backbone.length[edges] * (1 - height)]
    row = [backbone.row, np.full(len(edges), -1)]
    parent[0][edges], length[0][edges] = joints, backbone.length[edges] * height
    pace = rng.lognormal(0, 0.45, len(edges))
    age = np.where(taxa[start] == UNNAMED, np.inf, rng.random((len(edges), 7)) * 0.03)
    clades, nodes = _Open(start, sizes, joints, pace, age), joints[-1] + 1
    while len(clades.start):
        is_tip = clades.size == 1
        span = rng.exponential(np.where(is_tip, _MEAN_TIP, _MEAN_INNER) * clades.pace)
        span += is_tip * _SHORTEST_TIP
        parent.append(clades.parent)
        length.append(mutator.evolve(rows, clades.start, span))
        row.append(np.where(is_tip, clades.start, -1))
        own = nodes + np.arange(len(span))
        age = clades.age + length[-1][:, None]
        arises = np.logical_or.accumulate(age >= _TAXON_DEPTHS, axis=1)
        taxa[clades.start] = np.where(arises, len(names) + own[:, None], taxa[clades.start])
        clades = clades._replace(parent=own, age=np.where(arises, 0, age))
        clades = _split(_Open(*(field[~is_tip] for field in clades)), rows, taxa, rng)
        nodes += len(span)
    labels = [str(each) if each >= 0 else "" for each in np.concatenate(row).tolist()]
    tree = Tree.from_parents(np.concatenate(parent), np.concatenate(length).round(6), labels)[0]
    return Grown(tree, rows, taxa, names, len(real))


def _embedded() -> tuple[Tree, NDArray[np.uint8], NDArray[np.int64], list[str]]:
    tree = parse_newick(gzip.decompress((EMBEDDED / "tree.nwk.gz").read_bytes()).decode())
    texts = fasta.read(EMBEDDED / "alignment.fasta.xz")
    joined = np.frombuffer("".join(texts[name] for name in tree.tip_names).encode(), np.uint8)
    lines = gzip.decompress((EMBEDDED / "taxonomy.tsv.gz").read_bytes()).decode().splitlines()
    lineages = {name: lineage.split("; ") for name, lineage, _ in (x.split("\t") for x in lines)}
    numbers: dict[str, int] = {}
    taxa = np.full((len(tree.tips), 7), UNNAMED)
    for row, name in enumerate(tree.tip_names):
        for rank, taxon in enumerate(lineages[name]):
            taxa[row, rank] = numbers.setdefault(taxon[3:], len(numbers))
    return tree, DNA.encode(joined).reshape(len(taxa), -1), taxa, list(numbers)


def _ancestors(tree: Tree, rows: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """Give every node its Fitch state. What lies beyond the ends of a row is unknown."""
    has = rows != GAP
    inside = np.logical_or.accumulate(has, 1) & np.logical_or.accumulate(has[:, ::-1], 1)[:, ::-1]
    bits = np.full(GAP + 1, 0b01111, np.uint8)
    bits[:4], bits[GAP] = (1, 2, 4, 8), 16
    sets = np.full((len(tree), rows.shape[1]), 0b11111, np.uint8)
    sets[tree.tips] = np.where(inside, bits[rows], 0b11111)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        both = sets[above] & sets[node]
        sets[above] = np.where(both, both, sets[above] | sets[node])
    order = rng.permutation(4).tolist()
    first = np.array([next((s for s in order if n >> s & 1), _NO_BASE) for n in range(32)], "u1")
    states = first[sets]
    for node in range(len(tree) - 2, -1, -1):
        above = states[tree.parent[node]]
        np.copyto(states[node], above, where=(sets[node] >> above & 1).view(np.bool_))
    return states


def _shared_taxa(tree: Tree, taxa: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return what the tips below each node share; a stray tip in the middle does not count."""
    start, stop = tree.tip_span
    first, middle, last = taxa[start], taxa[(start + stop) // 2], taxa[stop - 1]
    shared = np.logical_and.accumulate((first == middle) | (last == middle), axis=1)
    shared[:, 0] = True
    return np.where(shared, middle, UNNAMED)


def _choose_grafts(
    tree: Tree, tips: int, rng: Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return edges and the sizes of their clades: many of a tip or two, a few of thousands."""
    count = min(1 + tips // _MEAN_CLADE, len(tree) // 2)
    chance = np.sqrt(tree.length[:-1] + 1e-4)
    edges = rng.choice(len(chance), count, replace=False, p=chance / chance.sum())
    weight = rng.lognormal(0, 1.8, count)
    return edges, 1 + rng.multinomial(tips - count, weight / weight.sum())


def _split(
    clades: _Open, rows: NDArray[np.uint8], taxa: NDArray[np.int64], rng: Generator
) -> _Open:
    """Sizes split as unevenly as in real trees: the smaller side is uniform on a log scale."""
    smaller = ((clades.size // 2 + 1) ** rng.random(len(clades.size))).astype(np.int64)
    left = np.where(rng.random(len(smaller)) < 0.5, smaller, clades.size - smaller)
    second = clades.start + left
    rows[second], taxa[second] = rows[clades.start], taxa[clades.start]
    halves = clades._replace(size=left), clades._replace(start=second, size=clades.size - left)
    fields: list[Any] = list(zip(*halves, strict=True))
    return _Open._make(map(np.concatenate, fields))


class _Mutator:
    """Repeats the kinds of change that each column shows along the real tree."""

    def __init__(self, tree: Tree, states: NDArray[np.uint8], rng: Generator) -> None:
        above, below = states[tree.parent[:-1]], states[:-1]
        edge, column = np.nonzero(above != below)
        counts = np.zeros((states.shape[1], 5, 5))
        np.add.at(counts, (column, above[edge, column], below[edge, column]), 1)
        swaps = counts[:, :4, :4] + counts[:, :4, :4].transpose(0, 2, 1) + 0.25 * (1 - np.eye(4))
        present = np.array([tree.length[:-1] @ (each != _NO_BASE) for each in below.T])
        rate = swaps.sum(axis=(1, 2)) / (present + 10)
        self._occupancy = present / tree.length[:-1].sum()
        self._rate = rate * self._occupancy.sum() / (rate @ self._occupancy)
        self._limits = (swaps / swaps.sum(axis=2, keepdims=True)).cumsum(axis=2)[:, :, :3]
        losses = counts[:, :4, _NO_BASE].sum(axis=1) + 0.25
        self._fragile, self._rng = losses / losses.sum(), rng

    def evolve(
        self, rows: NDArray[np.uint8], which: NDArray[np.int64], span: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Change some rows in place; return the lengths that their changes would suggest."""
        rng, width, total = self._rng, rows.shape[1], self._rate.sum()
        events = rng.poisson(span * total)
        row = np.repeat(which, events)
        column = rng.choice(width, len(row), p=self._rate / total)
        old, draw = rows[row, column], rng.random(len(row))
        new = (draw[:, None] >= self._limits[column, old % 4]).sum(axis=1)
        stays_gap = (old == GAP) & (rng.random(len(row)) > self._occupancy[column] / 2)
        rows[row, column] = np.where(stays_gap, GAP, new)

        row = np.repeat(which, rng.poisson(span * _INDELS * self._occupancy.sum()))
        column = rng.choice(width, len(row), p=self._fragile)
        while len(row):
            rows[row, column] = GAP
            goes_on = (rng.random(len(row)) < 0.5) & (column + 1 < width)
            row, column = row[goes_on], column[goes_on] + 1
        return np.maximum(events / total, 1e-5)


def wear(rows: NDArray[np.uint8], rng: Generator) -> None:
    """Cut the ends as primers do, leave 3% of the rows partial, and add a few Ns."""
    count, width = rows.shape
    partial = np.flatnonzero(rng.random(count) < 0.03)
    start = (rng.random(count) < 0.6) * rng.integers(0, width // 16, count)
    stop = width - (rng.random(count) < 0.6) * rng.integers(0, width // 10, count)
    start[partial] = rng.integers(0, width // 2, len(partial))
    stop[partial] = start[partial] + rng.integers(width // 3, 2 * width // 3, len(partial))
    for row, first, last in zip(rows, start.tolist(), stop.tolist(), strict=True):
        row[:first] = row[last:] = GAP
    spots = rng.integers(0, count, count // 5), rng.integers(0, width, count // 5)
    rows[spots] = np.where(rows[spots] == GAP, GAP, UNKNOWN)

"""Give a tree a tip for every row, by placing those that were not searched."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, rows_of
from budwood.likelihood.fit import fit
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec
from budwood.msa.alignment import Msa, masked_rows
from budwood.msa.backbone import Rows, chunks, first_copies
from budwood.msa.means import Means
from budwood.placement.graft import graft
from budwood.placement.place import place
from budwood.placement.sites import Sites
from budwood.placement.tables import Placer, build_placer


class Masked(NamedTuple):
    """An alignment, with the columns that trees are made from."""

    sequences: Batch
    msa: Msa
    mask: NDArray[np.bool_]
    alphabet: Alphabet

    def codes(self, rows: Rows) -> NDArray[np.uint8]:
        return masked_rows(self.sequences, self.msa, self.mask, rows)


def renumbered(tree: Tree, rows: Rows) -> Tree:
    """Give the tip named i the name `rows[i]`."""
    numbers = zip(tree.labels, tree.row.tolist(), strict=True)
    return replace(tree, labels=["" if tip < 0 else str(rows[int(it)]) for it, tip in numbers])


def add_tips(
    tree: Tree, model: Model | None, alignment: Masked, spec: ModelSpec | None, means: Means
) -> Tree:
    """Place the rows that the tree lacks. Copies join their first at a distance of 0."""
    present, count = rows_of(tree), len(alignment.sequences)
    absent = np.setdiff1d(np.arange(count), present)
    distinct, copy_of = first_copies(alignment.sequences, np.concatenate([present, absent]))
    copy_of = copy_of[len(present) :]
    if len(new := distinct[np.isin(distinct, absent)]):
        tree = _place_rows(tree, model, alignment, new, spec, means)
    node_of = np.zeros(count, np.int64)
    node_of[rows_of(tree)] = tree.tips
    copies, hosts = absent[copy_of != absent], node_of[copy_of[copy_of != absent]]
    return _grafted(tree, copies, hosts, *np.zeros((2, len(copies))))


def _place_rows(
    tree: Tree,
    model: Model | None,
    alignment: Masked,
    rows: Rows,
    spec: ModelSpec | None,
    means: Means,
) -> Tree:
    """A row with no known letter in these columns could be anywhere, and joins the first tip."""
    reference = alignment.codes(rows_of(tree))
    if len(tree.tips) < 2 or reference.min() >= UNKNOWN:
        return _grafted(tree, rows, np.zeros(len(rows), np.int64), *np.zeros((2, len(rows))))
    if model is None:
        tree, model = fit(tree, reference, alignment.alphabet, spec, threads=means.threads)[:2]

    def run(rest: Sequence[Rows]) -> Iterator[NDArray[np.float64]]:
        placer = build_placer(tree, reference, model, means.threads)
        return means.workers.map(_best_places, placer, map(alignment.codes, rest))

    parts = means.steps.each("placed", chunks(alignment.sequences, rows), run)
    edge, distal, pendant = np.concatenate(list(parts), axis=1)
    return _grafted(tree, rows, edge.astype(np.int64), distal, pendant)


def _best_places(placer: Placer, rows: NDArray[np.uint8]) -> NDArray[np.float64]:
    sites, places = Sites.from_rows(rows), np.zeros((3, len(rows)))
    if len(telling := np.flatnonzero(sites.lengths)):
        found = place(placer, sites.take(telling))
        fields = np.stack([found.edge, found.distal, found.pendant])
        places[:, telling] = fields[:, found.offsets[:-1]]
    return places


def _grafted(
    tree: Tree, rows: Rows, edge: Rows, distal: NDArray[np.float64], pendant: NDArray[np.float64]
) -> Tree:
    return graft(tree, [str(row) for row in rows], edge, distal, pendant) if len(rows) else tree

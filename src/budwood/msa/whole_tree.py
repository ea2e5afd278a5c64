"""Give a tree a tip for every row, by placing those that were not searched."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN, Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, rows_of
from budwood.core.workers import ordered_map
from budwood.likelihood.fit import fit
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec
from budwood.msa.alignment import Msa
from budwood.msa.backbone import Rows, chunks, first_copies
from budwood.placement.graft import graft
from budwood.placement.place import place
from budwood.placement.sites import Sites
from budwood.placement.tables import build_placer


class Masked:
    """An alignment's codes in the columns that trees are made from."""

    def __init__(
        self, sequences: Batch, alphabet: Alphabet, msa: Msa, mask: NDArray[np.bool_]
    ) -> None:
        self.sequences, self.alphabet, self._msa, self._mask = sequences, alphabet, msa, mask

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        parts = (
            self._msa.take(chunk).rows(self.sequences.take(chunk).data).compress(self._mask, axis=1)
            for chunk in chunks(self.sequences, rows)
        )
        return np.concatenate(list(parts))


def renumbered(tree: Tree, rows: Rows) -> Tree:
    """Give the tip named i the name `rows[i]`."""
    numbers = zip(tree.labels, tree.row.tolist(), strict=True)
    return replace(tree, labels=["" if tip < 0 else str(rows[int(it)]) for it, tip in numbers])


def add_tips(
    tree: Tree, model: Model | None, alignment: Masked, spec: ModelSpec | None, threads: int
) -> Tree:
    """Place the rows that the tree lacks. Copies join their first at a distance of 0."""
    present, count = rows_of(tree), len(alignment.sequences)
    absent = np.setdiff1d(np.arange(count), present)
    distinct, copy_of = first_copies(alignment.sequences, np.concatenate([present, absent]))
    copy_of = copy_of[len(present) :]
    if len(new := distinct[np.isin(distinct, absent)]):
        tree = _place_rows(tree, model, alignment, new, spec, threads)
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
    threads: int,
) -> Tree:
    """A row with no known letter in these columns could be anywhere, and joins the first tip."""
    reference = alignment[rows_of(tree)]
    if len(tree.tips) < 2 or reference.min() >= UNKNOWN:
        return _grafted(tree, rows, np.zeros(len(rows), np.int64), *np.zeros((2, len(rows))))
    if model is None:
        tree, model = fit(tree, reference, alignment.alphabet, spec, threads=threads)[:2]
    placer = build_placer(tree, reference, model, threads)

    def best_places(chunk: Rows) -> NDArray[np.float64]:
        sites, places = Sites.from_rows(alignment[chunk]), np.zeros((3, len(chunk)))
        if len(telling := np.flatnonzero(sites.lengths)):
            found = place(placer, sites.take(telling))
            fields = np.stack([found.edge, found.distal, found.pendant])
            places[:, telling] = fields[:, found.offsets[:-1]]
        return places

    parts = ordered_map(best_places, chunks(alignment.sequences, rows), threads)
    edge, distal, pendant = np.concatenate(list(parts), axis=1)
    return _grafted(tree, rows, edge.astype(np.int64), distal, pendant)


def _grafted(
    tree: Tree, rows: Rows, edge: Rows, distal: NDArray[np.float64], pendant: NDArray[np.float64]
) -> Tree:
    return graft(tree, [str(row) for row in rows], edge, distal, pendant) if len(rows) else tree

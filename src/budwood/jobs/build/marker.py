"""From one marker's sequences to its alignment, tree, model and checked lineages."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.inference.rooting import unroot
from budwood.jobs.build import checks
from budwood.jobs.build.checks import Finding
from budwood.jobs.build.inputs import Gene, tree_of
from budwood.jobs.build.screening import screen
from budwood.jobs.parts import Parts
from budwood.jobs.prepared import fit_parts
from budwood.labels.mislabels import find_mislabels
from budwood.likelihood.partition_fit import fit_any
from budwood.likelihood.partition_spec import PartitionSpec, unpartitioned, with_free_lengths
from budwood.likelihood.partitions import AnyModel
from budwood.msa.alignment import Msa
from budwood.msa.means import Means
from budwood.msa.pipeline import add_to, align_all
from budwood.reference import trees
from budwood.reference.reference import Reference

TreeMethod = Literal["free", "taxonomy"]
# In an alignment made here, a column needs one sequence in this many. That keeps more than a tree
# search wants (`informative_columns`): a column of one tip still tells that tip's reads.
_RAREST_COLUMN = 200


@dataclass(frozen=True)
class Choices:
    """All but the input that decides what is built."""

    tree_method: TreeMethod
    outgroup: tuple[str, ...]
    drop_outliers: bool
    keep_labels: bool
    quick: bool  # A shorter tree search and calibration.
    seed: int


class MarkerBuilder:
    """Each long stage is a step that a later run can take over."""

    def __init__(self, gene: Gene, choices: Choices, means: Means) -> None:
        self._gene, self._choices, self._means = gene, choices, means
        means.stage("Looking for unrelated sequences")
        self._kept, found = means.steps.once(
            "screened", partial(screen, gene, choices.drop_outliers, choices.seed, means.threads)
        )
        self._names = [gene.names[row] for row in self._kept.tolist()]
        self._tree = gene.tree and tree_of(self._names, gene.tree)
        self._lineages = gene.lineages
        self.findings: list[Finding] = [*gene.findings, *found]

    def build(self) -> Reference:
        reference = self._check_labels(self._labelled(self._fit_or_search()))
        if self._choices.tree_method == "taxonomy" and reference.taxonomy:
            self._means.stage("Resolving the taxonomy to a binary tree")
            tips = reference.tree.tip_names
            rows = reference.alignment[np.argsort(self._order(reference.tree))]
            constraint = trees.taxonomy_tree(tips, reference.taxonomy)
            return self._labelled(self._search("refined", rows, constraint))
        return reference

    def _fit_or_search(self) -> Reference:
        gene, rows = self._gene, self._align()
        self.findings += checks.duplicates(gene.name, self._names, rows)
        if self._tree is None or len(self._tree.tips) < len(rows):
            self._means.stage(f"Searching for the tree of {len(rows):,} sequences")
            return self._search("searched", rows, self._tree)
        self._means.stage("Fitting the model to the given tree")
        parts = Parts(rows[self._order(self._tree)], gene.alphabet, self._tree, None, [])
        del rows

        def fit() -> tuple[Tree, AnyModel]:
            fitted = fit_parts(parts, gene.spec, self._means.threads)
            return fitted.tree, fitted.model

        return Reference(parts.codes, *self._means.steps.once("fitted", fit))

    def _align(self) -> NDArray[np.uint8]:
        if self._kept.max() < self._gene.aligned:
            return self._gene.alignment[self._kept]
        rows, turned = self._means.steps.once("aligned", self._align_anew)
        self.findings += [
            Finding(self._gene.name, self._names[row], "reversed", "turned")
            for row in np.flatnonzero(turned)
        ]
        return rows

    def _align_anew(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        gene, seed, means = self._gene, self._choices.seed, self._means.within("aligning")
        sequences, old = gene.ungapped(self._kept), self._kept[self._kept < gene.aligned]
        if len(old):
            assert self._tree is not None
            numbers = iter(self._order(self._tree).tolist())
            labels = [str(next(numbers)) if row >= 0 else "" for row in self._tree.row.tolist()]
            given, start = Msa.of_rows(gene.alignment[old]), replace(self._tree, labels=labels)
            found = add_to(given, sequences, gene.alphabet, start=start, seed=seed, means=means)
        else:
            found = align_all(sequences, gene.alphabet, seed=seed, means=means)
        wanted = found.msa.occupancy() > len(sequences) // _RAREST_COLUMN
        if isinstance(gene.spec, PartitionSpec):
            wanted = found.mask  # A new column would be in no partition.
        elif len(old):
            wanted |= found.mask  # The old columns.
        return _in_columns(found.msa, found.sequences, wanted), found.reversed

    def _order(self, tree: Tree) -> NDArray[np.int64]:
        row_of = {name: row for row, name in enumerate(self._names)}
        return np.array([row_of[name] for name in tree.tip_names])

    def _taxonomy(self, tree: Tree) -> Taxonomy | None:
        lineages = self._lineages
        return Taxonomy.from_lineages(lineages[tip] for tip in tree.tip_names) if lineages else None

    def _labelled(self, reference: Reference) -> Reference:
        return replace(reference, taxonomy=self._taxonomy(reference.tree))

    def _search(self, step: str, rows: NDArray[np.uint8], constraint: Tree | None) -> Reference:
        gene, choices, steps = self._gene, self._choices, self._means.steps
        search = partial(
            trees.search,
            *(self._names, rows, gene.alphabet, unpartitioned(gene.spec)),
            None if constraint is None else unroot(constraint).tree,
            quick=choices.quick and self._tree is None,  # New tips must be free to travel.
            seed=choices.seed,
            threads=self._means.threads,
            steps=steps.within(step),
        )
        tree, model = steps.once(step, search)
        taxonomy = self._taxonomy(tree)
        domains = taxonomy.of_tip[:, 0] if taxonomy else np.full(len(rows), NO_TAXON, np.int32)
        outgroup = choices.outgroup or (trees.outgroup_of(self._tree) if self._tree else ())
        tree = trees.root(tree, domains, np.isin(tree.tip_names, outgroup))
        rows = rows[self._order(tree)]
        if not isinstance(gene.spec, PartitionSpec):
            return Reference(rows, tree, model)
        spec = with_free_lengths(gene.spec)
        fit = partial(fit_any, tree, rows, gene.alphabet, spec, threads=self._means.threads)
        return Reference(rows, *steps.once(f"{step}-partitions", fit))

    def _check_labels(self, reference: Reference) -> Reference:
        taxonomy, keep = reference.taxonomy, self._choices.keep_labels
        if not taxonomy or self._lineages is None:
            return reference
        self._means.stage("Checking each label, with its tip left out")
        parts = reference.tree, reference.alignment, reference.model, taxonomy
        found = self._means.steps.once(
            "mislabels", partial(find_mislabels, *parts, self._means.threads)
        )
        marker, names = self._gene.name, reference.tree.tip_names
        self.findings += [
            checks.mislabelled(marker, names, taxonomy, each, kept=keep or not each.misleads)
            for each in found
        ]
        if not keep:
            new = {names[each.tip]: taxonomy.lineage(each.taxon) for each in found if each.misleads}
            self._lineages = {**self._lineages, **new}
        return self._labelled(reference)


def _in_columns(msa: Msa, sequences: Batch, wanted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Lay out only some columns; all of them may not fit in memory."""
    kept = wanted[msa.columns]
    columns = (np.cumsum(wanted) - 1).astype(np.int32)[msa.columns[kept]]
    rest = sequences.keep(kept)
    return Msa(columns, rest.offsets, int(wanted.sum())).rows(rest.data, GAP)

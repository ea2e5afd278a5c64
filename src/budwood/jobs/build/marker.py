"""From one marker's sequences to its alignment, tree, model and checked lineages."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, UNKNOWN
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.families.outliers import find_outliers
from budwood.inference.rooting import unroot
from budwood.jobs.build import checks
from budwood.jobs.build.checks import Finding
from budwood.jobs.build.inputs import Gene, with_tree
from budwood.jobs.parts import Parts
from budwood.jobs.references import fit_parts
from budwood.labels.mislabels import find_mislabels
from budwood.msa.alignment import Msa
from budwood.msa.pipeline import add_to, align_all
from budwood.msa.strands import find_reversed
from budwood.reference import trees
from budwood.reference.reference import Reference

TreeMethod = Literal["free", "taxonomy"]
Stage = Callable[[str], None]
_RAREST_COLUMN = 200  # In an alignment made here, a column needs one sequence in this many.
log = logging.getLogger(__name__)
_COMPARED = 200  # Sequences whose strands are compared with one another.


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
    def __init__(self, gene: Gene, choices: Choices, threads: int, stage: Stage) -> None:
        self._gene, self._choices, self._threads, self._stage = gene, choices, threads, stage
        self.findings: list[Finding] = list(gene.findings)

    def build(self) -> Reference:
        self._screen()
        rows = self._align()
        gene = self._gene
        sequences = Batch.from_rows(rows).without_gaps()
        self.findings += checks.duplicates(gene.name, gene.names, sequences)
        if gene.tree is not None and len(gene.tree.tips) == len(rows):
            self._stage("Fitting the model to the given tree")
            text = gene.alphabet.decode(rows[self._order(gene.tree)])
            parts = Parts(text, gene.alphabet, gene.tree, None, [])
            reference = fit_parts(parts, gene.spec, self._threads)
            return self._check_labels(self._labelled(reference))
        self._stage(f"Searching for the tree of {len(rows):,} sequences")
        reference = self._check_labels(self._search(rows, gene.tree))
        if self._choices.tree_method == "taxonomy" and reference.taxonomy:
            self._stage("Resolving the taxonomy to a binary tree")
            constraint = trees.taxonomy_tree(reference.tree.tip_names, reference.taxonomy)
            return self._search(rows, constraint)
        return reference

    def _note(self, rows: NDArray[np.bool_], finding: Finding) -> None:
        names = self._gene.names
        self.findings += [finding._replace(id=names[row]) for row in np.flatnonzero(rows)]

    def _screen(self) -> None:
        """Drop empty and, if asked, unrelated sequences; sort the rest, so order cannot matter."""
        gene, choices = self._gene, self._choices
        self._keep(
            sorted(range(len(gene.names)), key=lambda at: (at >= gene.aligned, gene.names[at]))
        )
        gene = self._gene
        empty = gene.codes.count(gene.codes.data < UNKNOWN) == 0
        self._note(empty, Finding(gene.name, "", "empty", "dropped", detail="no known letter"))
        self._stage("Looking for unrelated sequences")
        verdict = find_outliers(
            gene.codes.without_gaps(), gene.alphabet, seed=choices.seed, threads=self._threads
        )
        if verdict.undecided and choices.drop_outliers:
            log.warning("%s: no outlier was dropped: %s", gene.source, verdict.undecided)
        unrelated = verdict.outlier & ~empty
        action: Literal["dropped", "kept"] = "dropped" if choices.drop_outliers else "kept"
        self.findings += [
            Finding(gene.name, gene.names[row], "unrelated", action, detail=verdict.reasons[row])
            for row in np.flatnonzero(unrelated).tolist()
        ]
        self._keep(np.flatnonzero(~(empty | (unrelated & choices.drop_outliers))).tolist())

    def _keep(self, rows: list[int]) -> None:
        gene = self._gene
        if len(rows) < 2:
            raise InputError(f"{gene.source}: fewer than two sequences are left")
        gene = replace(
            gene,
            names=[gene.names[row] for row in rows],
            codes=Batch.join([gene.codes[row].tobytes() for row in rows]),
            aligned=sum(row < gene.aligned for row in rows),
        )
        self._gene = with_tree(gene, gene.tree) if gene.tree else gene

    def _align(self) -> NDArray[np.uint8]:
        gene = self._gene
        width = gene.codes.lengths[0]
        given = gene.codes.data[: gene.aligned * width].reshape(gene.aligned, width)
        if gene.aligned == len(gene.names):
            if gene.alphabet is DNA:
                opposed = _opposed(gene.codes.without_gaps(), self._choices.seed, self._threads)
                self._note(opposed, Finding(gene.name, "", "reversed", "kept"))
            return given
        sequences, start = gene.codes.without_gaps(), None
        if gene.tree is not None:
            numbers = iter(self._order(gene.tree).tolist())
            labels = [str(next(numbers)) if row >= 0 else "" for row in gene.tree.row.tolist()]
            start = replace(gene.tree, labels=labels)
        seed, threads, stage = self._choices.seed, self._threads, self._stage
        if gene.aligned:
            found = add_to(
                *(Msa.of_rows(given), sequences, gene.alphabet),
                start=start,
                seed=seed,
                threads=threads,
                stage=stage,
            )
        else:
            found = align_all(sequences, gene.alphabet, seed=seed, threads=threads, stage=stage)
        self._note(found.reversed, Finding(gene.name, "", "reversed", "turned"))
        wanted = found.msa.occupancy() > len(gene.names) // _RAREST_COLUMN
        if gene.aligned:
            wanted |= found.mask  # The old columns.
        return _in_columns(found.msa, found.sequences, wanted)

    def _order(self, tree: Tree) -> NDArray[np.int64]:
        row_of = {name: row for row, name in enumerate(self._gene.names)}
        return np.array([row_of[name] for name in tree.tip_names])

    def _taxonomy(self, tree: Tree) -> Taxonomy | None:
        lineages = self._gene.lineages
        return Taxonomy.from_lineages(lineages[tip] for tip in tree.tip_names) if lineages else None

    def _labelled(self, reference: Reference) -> Reference:
        return replace(reference, taxonomy=self._taxonomy(reference.tree))

    def _search(self, rows: NDArray[np.uint8], constraint: Tree | None) -> Reference:
        gene, choices = self._gene, self._choices
        constraint = None if constraint is None else unroot(constraint).tree
        tree, model = trees.search(
            *(gene.names, rows, gene.alphabet, gene.spec, constraint),
            quick=choices.quick and gene.tree is None,  # New tips must be free to travel.
            seed=choices.seed,
            threads=self._threads,
        )
        taxonomy = self._taxonomy(tree)
        domains = taxonomy.of_tip[:, 0] if taxonomy else np.full(len(rows), NO_TAXON, np.int32)
        outgroup = choices.outgroup or (trees.outgroup_of(gene.tree) if gene.tree else ())
        tree = trees.root(tree, domains, np.isin(tree.tip_names, outgroup))
        return self._labelled(Reference(rows[self._order(tree)], tree, model))

    def _check_labels(self, reference: Reference) -> Reference:
        gene, taxonomy, keep = self._gene, reference.taxonomy, self._choices.keep_labels
        if not taxonomy or gene.lineages is None:
            return reference
        self._stage("Checking each label, with its tip left out")
        tree, names = reference.tree, reference.tree.tip_names
        found = find_mislabels(tree, reference.alignment, reference.model, taxonomy, self._threads)
        self.findings += [
            checks.mislabelled(gene.name, names, taxonomy, each, kept=keep or not each.misleads)
            for each in found
        ]
        if not keep:
            own = {name: gene.lineages[name] for name in names}
            own |= {
                names[each.tip]: taxonomy.lineage(each.taxon) for each in found if each.misleads
            }
            self._gene = replace(gene, lineages=own)
        return self._labelled(reference)


def _opposed(sequences: Batch, seed: int, threads: int) -> NDArray[np.bool_]:
    """Find the minority strand within random groups, in time that grows with their number."""
    order = np.random.default_rng(seed).permutation(len(sequences))
    found = ordered_map(
        lambda rows: find_reversed(sequences.take(rows), np.ones(len(rows), np.int64)),
        np.array_split(order, 1 + len(order) // _COMPARED),
        threads,
    )
    return np.concatenate(list(found))[np.argsort(order)]


def _in_columns(msa: Msa, sequences: Batch, wanted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Lay out only some columns; all of them may not fit in memory."""
    kept = wanted[msa.columns]
    columns = (np.cumsum(wanted) - 1).astype(np.int32)[msa.columns[kept]]
    rest = sequences.keep(kept)
    return Msa(columns, rest.offsets, int(wanted.sum())).rows(rest.data, GAP)

"""Fit and index one marker's parts, within a budget of memory."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.alphabet import GAP
from budwood.core.memory import PROCESS_BYTES, threads_within
from budwood.core.strings import Strings
from budwood.core.taxonomy import Taxonomy
from budwood.core.tree import Tree
from budwood.formats.newick import format_newick
from budwood.inference.footprints import Shape, of_fit, rate_count
from budwood.jobs.listing import checksum_of
from budwood.jobs.parts import Parts
from budwood.likelihood.partition_spec import AnySpec, unpartitioned
from budwood.placement.tables import column_rates
from budwood.reference.footprints import TIP_BYTES, Density, mean_edge, of_index, usual_residues
from budwood.reference.index import INDEX_VERSION, Index, build_index
from budwood.reference.reference import Reference

_SAMPLED_TIPS = 2000
_SATURATED = 3.0  # Substitutions per site.
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a run needs, in arrays, so that a stored one is mapped and not read."""

    tree: Tree  # With fitted lengths, if they were fitted.
    tip_names: Strings
    newick: NDArray[np.uint8]
    model: str
    substitutions_per_length: float
    alphabet: str
    width: int
    taxonomy: Taxonomy | None
    index: Index
    marker: str  # As its content suggests.

    @property
    def numbered_tree(self) -> str:
        """As jplace has it."""
        return str(self.newick.data, "utf-8")


class Recipe(NamedTuple):
    alignment_subset_size: int | None = None
    seed: int = 0
    aligns: bool = True
    calibrates: bool = True

    def key(self, checksum: str) -> str:
        return checksum_of(checksum, repr((self[:2], INDEX_VERSION, __version__)))[:32]


def threads_for_indexing(
    parts: Parts,
    spec: AnySpec | None,
    recipe: Recipe,
    is_calibrated: bool,
    threads: int,
    budget: int,
) -> int:
    """Return as many as fit, or refuse before the work."""
    (tips, columns), labelled = parts.codes.shape, parts.taxonomy is not None and recipe.calibrates
    shape = Shape(tips, columns, columns, parts.alphabet, count_rates(spec))
    density = Density(usual_residues(parts.codes), mean_edge(parts.tree))
    stages = of_index(
        *(shape, density, recipe.alignment_subset_size),
        aligns=recipe.aligns,
        labelled=labelled,
        calibrates=labelled and not is_calibrated,
    )
    if needs_fitting(parts.tree, spec):
        stages += of_fit(shape)
    held = PROCESS_BYTES + tips * (TIP_BYTES + columns * (1 if parts.spelling is None else 2))
    purpose = f"indexing {tips:,} tips"
    stages.sort(key=lambda stage: -sum(stage))  # So that a refusal names the peak.
    return min(threads_within(budget, held + it.shared, it.each, threads, purpose) for it in stages)


def needs_fitting(tree: Tree, spec: AnySpec | None) -> bool:
    plain = unpartitioned(spec)
    return plain is None or bool(plain.free) or not (tree.length[:-1] >= 0).all()


def count_rates(spec: AnySpec | None) -> int:
    plain = unpartitioned(spec)
    return 4 if plain is None else rate_count(plain)


def prepare(
    parts: Parts,
    spec: AnySpec | None,
    recipe: Recipe,
    threads: int,
    terms: NDArray[np.float32] | None = None,
    stage: Callable[[str], None] = log.info,
) -> Prepared:
    """`terms` are those of an earlier calibration."""
    reference = fit_parts(parts, spec, threads)
    tree, taxonomy = reference.tree, reference.taxonomy
    newick = np.frombuffer(format_newick(tree, edge_numbers=True).encode(), np.uint8)
    index = build_index(reference, **recipe._asdict(), threads=threads, terms=terms, stage=stage)
    return Prepared(
        replace(tree, labels=Strings.of(tree.labels)),
        Strings.of(tree.tip_names),
        newick,
        str(reference.model),
        _substitutions_per_length(reference, index),
        parts.alphabet.name,
        parts.codes.shape[1],
        taxonomy and replace(taxonomy, names=Strings.of(taxonomy.names)),
        index,
        parts.marker,
    )


def _substitutions_per_length(reference: Reference, index: Index) -> float:
    """Return the mean rate of a residue.

    The model says 1, but on a large tree the data outweigh that: if most columns are in the slow
    categories, maximum likelihood stretches every edge.
    """
    sample = reference.alignment[:: 1 + len(reference.alignment) // _SAMPLED_TIPS]
    residues = np.count_nonzero(sample < GAP, axis=0) + 1e-9
    rates = column_rates(index.placer, reference.model)
    return float(f"{np.average(rates, weights=residues):.3g}")


def fit_parts(parts: Parts, spec: AnySpec | None, threads: int) -> Reference:
    """Fit whatever the model leaves open."""
    from budwood.likelihood.partition_fit import fit_any  # A cached start need not import it.

    for note in spec.notes if spec else ["No model given: fitting one, and the branch lengths"]:
        log.info("%s", note)
    tree, model = fit_any(parts.tree, parts.codes, parts.alphabet, spec, threads=threads)
    return Reference(parts.codes, _with_checked_lengths(tree), model, parts.taxonomy)


def _with_checked_lengths(tree: Tree) -> Tree:
    """Distance methods give negative lengths, and dating programs give years."""
    if negative := np.count_nonzero(tree.length[:-1] < 0):
        log.warning("negative branch lengths count as 0 (the tree has %d)", negative)
    if (usual := np.median(tree.length[:-1])) > _SATURATED:
        log.warning(
            "the median branch length is %g, too long for substitutions per site; "
            "to have lengths fitted, give a model's name or no model",
            usual,
        )
    return tree.with_lengths(np.maximum(tree.length, 0))

"""Everything that is computed from a reference before the first read."""

from collections.abc import Callable
from typing import NamedTuple

from budwood.ensemble.ensemble import Ensemble, build_ensemble
from budwood.placement.nearest import NearestTips, find_nearest_tips
from budwood.placement.tables import Placer, build_placer
from budwood.reference.reference import Reference

INDEX_VERSION = 1  # Raise it when an index would come out differently.


class Index(NamedTuple):
    ensemble: Ensemble | None
    placer: Placer
    nearest: NearestTips


def build_index(
    reference: Reference,
    *,
    alignment_subset_size: int | None = None,
    aligns: bool = True,
    calibrates: bool = True,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], None] = lambda _: None,
) -> Index:
    """Build an index; `aligns` and `calibrates` can switch off parts that a run will not use."""
    tree, alignment = reference.tree, reference.alignment
    ensemble = None
    if aligns:
        stage("building the ensemble of HMMs")
        ensemble = build_ensemble(
            tree, alignment, reference.alphabet, subset_size=alignment_subset_size, threads=threads
        )
    stage("computing ancestral states")
    placer = build_placer(tree, alignment, reference.model, threads)
    return Index(ensemble, placer, find_nearest_tips(tree))

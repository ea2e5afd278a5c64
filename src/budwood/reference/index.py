"""Everything that is computed from a reference before the first read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.ensemble.ensemble import Ensemble, build_ensemble
from budwood.labels.calibrated import Labeller
from budwood.labels.calibration import calibrate
from budwood.labels.landscape import survey
from budwood.labels.trials import long_from
from budwood.placement.nearest import NearestTips, find_nearest_tips
from budwood.placement.tables import Placer, build_placer
from budwood.reference.reference import Reference

INDEX_VERSION = 8  # Raise it when an index would come out differently.


class Index(NamedTuple):
    ensemble: Ensemble | None
    placer: Placer
    nearest: NearestTips
    labeller: Labeller | None


def build_index(
    reference: Reference,
    *,
    alignment_subset_size: int | None = None,
    aligns: bool = True,
    calibrates: bool = True,
    terms: NDArray[np.float32] | None = None,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], None] = lambda _: None,
) -> Index:
    """Build an index; `aligns` and `calibrates` can switch off parts that a run will not use.

    `terms` are those of an earlier calibration.
    """
    tree, alignment, model = reference.tree, reference.alignment, reference.model
    taxa = reference.taxonomy.of_tip if reference.taxonomy and calibrates else None
    ensemble = labeller = None
    # First, so that its trial indexes are gone before the real one is built.
    if taxa is not None and terms is None:
        stage("Calibrating labels")
        terms = calibrate(tree, alignment, model, taxa, alignment_subset_size, seed, threads).terms
    stage("Computing ancestral states")  # Next, since it has the highest peak.
    placer, nearest = build_placer(tree, alignment, model, threads), find_nearest_tips(tree)
    if aligns:
        stage("Building the ensemble of HMMs")
        ensemble = build_ensemble(
            tree, alignment, reference.alphabet, subset_size=alignment_subset_size, threads=threads
        )
    if taxa is not None and terms is not None:
        landscape = survey(tree, alignment, model, taxa, nearest, placer)
        labeller = Labeller(landscape, terms, long_from(reference.alphabet))
    return Index(ensemble, placer, nearest, labeller)

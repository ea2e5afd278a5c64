"""Summaries of a profile that MultiQC finds by their names, as "custom content"."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.taxonomy import RANKS, Taxonomy
from budwood.formats.taxon_counts import TaxonCounts
from budwood.jobs.placing.tally import Tally
from budwood.jobs.results import UNCLASSIFIED
from budwood.jobs.store import Store

MULTIQC = tuple(f"multiqc/budwood_{name}_mqc.json" for name in ("statistics", "reads", "genera"))
_SHOWN_GENERA = 12
_PERCENT = {"min": 0, "max": 100, "suffix": "%", "scale": "YlGn"}
_COLUMNS = {
    "input": {"title": "Reads", "description": "Reads or pairs given", "format": "{:,.0f}"},
    "placed": {"title": "Placed", "description": "Placed on a reference tree", **_PERCENT},
    "genus": {"title": "With genus", "description": "Of the placed reads", **_PERCENT},
    "genera": {"title": "Genera", "description": "Genera named", "format": "{:,.0f}"},
}
_BySample = dict[str, dict[str, float]]


def write_multiqc(
    store: Store, taxonomy: Taxonomy, samples: Sequence[str], tallies: Sequence[Tally]
) -> None:
    genera = np.flatnonzero(
        (taxonomy.rank == RANKS.index("genus"))
        & (np.array([bool(name) for name in taxonomy.names], bool))
    )
    statistics: _BySample = {}
    fates: _BySample = {}

    genus_of = np.full(len(taxonomy) + 1, len(genera))  # The last number is for none.
    genus_of[genera] = np.arange(len(genera))
    species = np.flatnonzero(taxonomy.rank == RANKS.index("species"))
    genus_of[species] = genus_of[taxonomy.parent[species]]

    def by_genus(own: TaxonCounts) -> NDArray[Any]:
        return np.bincount(genus_of[own.taxa], own.counts, len(genera) + 1)[:-1]

    def percentages(tally: Tally) -> NDArray[np.float64]:
        return 100 * by_genus(tally.abundance) / (tally.abundance.counts.sum() or 1)

    totals = np.zeros(len(genera))
    for sample, tally in zip(samples, tallies, strict=True):
        counts, reads = tally.counts(), by_genus(tally.reads)
        totals += percentages(tally)
        fates[sample] = {"placed": counts.placed, **counts.left_out}
        statistics[sample] = {
            "input": counts.input,
            "placed": 100 * counts.placed / (counts.input or 1),
            "genus": 100 * float(reads.sum() / (tally.reads.counts.sum() or 1)),
            "genera": int(np.count_nonzero(reads)),
        }
    names = [taxonomy.names[genus] for genus in genera.tolist()]
    shown = [at for at in np.argsort(-totals, kind="stable")[:_SHOWN_GENERA] if totals[at]]
    bars = {
        sample: _commonest(names, shown, percentages(tally))
        for sample, tally in zip(samples, tallies, strict=True)
        if statistics[sample]["placed"]
    }
    sections = (
        {"id": "budwood", "plot_type": "generalstats", "headers": _COLUMNS, "data": statistics},
        _bars("reads", "What became of the reads.", "Reads", fates),
        _bars("genera", "The most abundant genera.", "% of the sample", bars, cpswitch=False),
    )
    for name, section in zip(MULTIQC, sections, strict=True):
        store.write_json(name, section)


def _commonest(
    names: Sequence[str], shown: Sequence[int], shares: NDArray[np.float64]
) -> dict[str, float]:
    """Return a sample's percentages of the few genera that are shown, and of the rest."""
    bars: Counter[str] = Counter()  # Genera of two families may share a name.
    for at in shown:
        bars[names[at]] += shares[at]
    bars["other genera"] = np.delete(shares, shown).sum()
    bars[UNCLASSIFIED] = 100 - shares.sum()
    return {name: max(0.0, round(float(share), 6)) for name, share in bars.items()}


def _bars(name: str, about: str, axis: str, data: _BySample, **options: Any) -> dict[str, Any]:
    return {
        "id": f"budwood_{name}",
        "parent_id": "budwood_profile",
        "parent_name": "budwood",
        "parent_description": "Phylogenetic placement, labels and abundance.",
        "section_name": name.capitalize(),
        "description": about,
        "plot_type": "bargraph",
        "pconfig": {"id": f"budwood_{name}_plot", "title": f"budwood: {name}", "ylab": axis}
        | options,
        "data": data,
    }

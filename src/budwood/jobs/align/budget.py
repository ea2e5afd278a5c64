"""Keep an alignment within its memory: before the work, and again before each tree search."""

from copy import copy
from dataclasses import replace

from budwood.core.alphabet import Alphabet
from budwood.inference.footprints import Footprint
from budwood.inference.packing import Codes
from budwood.jobs.tree.budget import fit_threads, search_stages
from budwood.msa.means import Means
from budwood.msa.pasta import Settings

_RECORD_BYTES = 900  # Its name, its fate and its places in lists.


def within_budget(
    means: Means,
    stages: list[Footprint],
    count: int,
    alphabet: Alphabet,
    settings: Settings,
    budget: int,
) -> Means:
    records, workers = _RECORD_BYTES * count, copy(means.workers)
    purpose = f"aligning these {count:,} sequences"
    workers.threads = fit_threads(stages, records, budget, workers.threads, purpose)
    throughout = records + min(stage.shared for stage in stages)

    def vet(rows: Codes) -> None:
        held, threads = throughout + rows.nbytes, workers.threads
        search = search_stages(
            rows, alphabet, settings.model, budget - held, threads, supports=False
        )
        purpose = f"the tree of {len(rows):,} sequences"
        workers.threads = fit_threads(search, held, budget, threads, purpose)

    return replace(means, workers=workers, vet=vet)

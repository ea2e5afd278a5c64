"""Build every marker into a draft folder, side by side, and resume a stopped run."""

import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from budwood.core.checkpoints import Checkpoints, fingerprint
from budwood.core.workers import Workers
from budwood.formats.newick import format_newick
from budwood.inference.steps import Steps
from budwood.jobs.build.inputs import Gene
from budwood.jobs.build.marker import Choices, MarkerBuilder
from budwood.jobs.build.writing import Title, write_marker
from budwood.jobs.indexes import store_index
from budwood.jobs.listing import LISTING
from budwood.jobs.store import Store
from budwood.labels.calibration import calibrate
from budwood.msa.means import Means

_STEPS = ".steps"  # In a marker's draft.
_QUICK_EFFORT = 0.25  # In calibration.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assembly:
    title: Title
    choices: Choices
    indexed: bool
    genes: Sequence[Gene]
    _stopped: threading.Event = field(default_factory=threading.Event)

    def run(self, stores: Sequence[Store], threads: int) -> list[dict[str, Any]]:
        """Return each marker's summary."""
        workers = min(threads, len(self.genes))
        if workers == 1:
            return [self._build(*each, threads) for each in zip(self.genes, stores, strict=True)]
        with ThreadPoolExecutor(workers) as pool:
            try:
                shares = [threads // workers] * len(stores)
                return list(pool.map(self._build, self.genes, stores, shares))
            finally:
                self._stopped.set()

    def _build(self, gene: Gene, store: Store, threads: int) -> dict[str, Any]:
        def stage(text: str) -> None:
            if self._stopped.is_set():
                raise KeyboardInterrupt
            turn = f"{gene.name} ({self.genes.index(gene) + 1} of {len(self.genes)})"
            log.info("%s", f"{turn}: {text}" if len(self.genes) > 1 else text)

        folder = store.path()
        assert folder is not None
        steps = Steps(Checkpoints(folder / _STEPS, self._recipe(gene)))
        if LISTING in store and steps.load("finished") == store.read(LISTING):
            stage("Taken from the unfinished run")
            return json.loads(store.read(LISTING))["summary"]
        steps.save("finished", False)  # What a run with other inputs finished is about to go.
        self._write(gene, store, Means(Workers(threads), steps, stage))
        if self.indexed:
            stage("Indexing")
            store_index(folder, threads)
        return json.loads(steps.save("finished", store.read(LISTING)))["summary"]

    def _write(self, gene: Gene, store: Store, means: Means) -> None:
        builder = MarkerBuilder(gene, self.choices, means)
        reference, calibration = builder.build(), None
        if reference.taxonomy is not None:
            means.stage("Calibrating labels")
            parts = reference.tree, reference.alignment, reference.model, reference.taxonomy.of_tip
            effort = _QUICK_EFFORT if self.choices.quick else 1
            calibration = means.steps.once(
                "calibration",
                partial(calibrate, *parts, None, self.choices.seed, means.threads, effort),
            )
        method = "given" if gene.has_whole_tree else "extended"
        facts = {
            "sequences": len(gene.names),
            "tree_method": method if gene.tree else self.choices.tree_method,
        }
        write_marker(store, self.title, gene.name, reference, calibration, builder.findings, facts)

    def _recipe(self, gene: Gene) -> str:
        lineages = gene.lineages and [gene.lineages[name] for name in gene.names]
        tree = format_newick(gene.tree) if gene.tree else ""
        facts = gene.name, gene.names, gene.aligned, lineages, str(gene.spec), tree, gene.findings
        return fingerprint(self.title, self.choices, self.indexed, facts, gene.codes)

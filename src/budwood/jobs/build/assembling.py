"""Build every marker into a draft folder, side by side, and resume a stopped run."""

import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from budwood import __version__
from budwood.formats.newick import format_newick
from budwood.jobs.build.inputs import Gene
from budwood.jobs.build.marker import Choices, MarkerBuilder
from budwood.jobs.build.writing import Title, write_marker
from budwood.jobs.listing import LISTING
from budwood.jobs.references import checksum_of, store_index
from budwood.jobs.store import Store
from budwood.labels.calibration import calibrate

_DONE = ".done"  # In a draft, what a finished marker was built from.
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
            log.info("%s", f"{gene.name}: {text}" if len(self.genes) > 1 else text)

        folder, recipe = store.path(), self._recipe(gene)
        assert folder is not None
        if (folder / _DONE).is_file() and (folder / _DONE).read_text() == recipe:
            stage("Taken from the unfinished run")
            return json.loads(store.read(LISTING))["summary"]
        (folder / _DONE).unlink(missing_ok=True)
        builder = MarkerBuilder(gene, self.choices, threads, stage)
        reference, calibration = builder.build(), None
        if reference.taxonomy is not None:
            stage("Calibrating labels")
            calibration = calibrate(
                *(reference.tree, reference.alignment, reference.model, reference.taxonomy.of_tip),
                *(None, self.choices.seed, threads, _QUICK_EFFORT if self.choices.quick else 1),
            )
        method = self.choices.tree_method
        given = "given" if gene.tree and len(gene.tree.tips) == len(gene.names) else "extended"
        facts = {"sequences": len(gene.names), "tree_method": given if gene.tree else method}
        write_marker(store, self.title, gene.name, reference, calibration, builder.findings, facts)
        if self.indexed:
            stage("Indexing")
            store_index(folder, threads)
        (folder / _DONE).write_text(recipe)
        return json.loads(store.read(LISTING))["summary"]

    def _recipe(self, gene: Gene) -> str:
        lineages = gene.lineages and [gene.lineages[name] for name in gene.names]
        settings = __version__, self.title, self.choices, self.indexed
        tree = format_newick(gene.tree) if gene.tree else ""
        facts = settings, gene.name, gene.names, gene.aligned, lineages, str(gene.spec), tree
        return checksum_of(repr(facts), gene.codes.data.data, gene.codes.offsets.data)

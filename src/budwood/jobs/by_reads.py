"""Place the reads of each sample, and pick up after the last finished one."""

import json
import logging
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from budwood.core.output import SEAL
from budwood.jobs.options import Options
from budwood.jobs.run import Run, announce
from budwood.jobs.samples import Named
from budwood.jobs.sources import Source
from budwood.jobs.store import Store
from budwood.jobs.vetting import vet
from budwood.jobs.writers import Tally

_CHECKPOINT = "finished.json"  # Stays in the draft.
log = logging.getLogger(__name__)


class ReadSamples:
    shotgun: list[bool]  # By sample, once they are vetted.

    def __init__(self, samples: list[tuple[Named, Source]]) -> None:
        self.samples = [sample for sample, _ in samples]
        self._sources = [source for _, source in samples]
        self.inputs = [name for source in self._sources for name in source.inputs]

    def vet(self, run: Run) -> None:
        """Look at the start of every sample; all of them may be too much to read twice."""
        self._sources = [vet(source, run.panel, run.options, 1) for source in self._sources]
        self.shotgun = [source.searched_as is not None for source in self._sources]

    def sample_files(self, run: Run) -> list[list[str]]:
        return [run.files(source) for source in self._sources]

    def shared_files(self, options: Options) -> list[str]:
        return []

    def place(self, run: Run, store: Store) -> tuple[list[Tally], dict[str, Any]]:
        """Return each sample's tally, and more for run.json."""
        stores = [store.within(sample.prefix) for sample in self.samples]
        tallies = [
            _resume(run, own.path(), source)
            for own, source in zip(stores, self._sources, strict=True)
        ]
        waiting = [index for index, tally in enumerate(tallies) if tally is None]
        if len(waiting) < len(tallies):
            log.info(
                "Resuming: %d of %d samples are done", len(tallies) - len(waiting), len(stores)
            )
        placed = run.place([self._sources[at] for at in waiting], [stores[at] for at in waiting])
        for index, tally in zip(waiting, placed, strict=True):
            tallies[index], source, counts = tally, self._sources[index], tally.counts()
            stores[index].write_json(SEAL, run.record(source.inputs, counts, self.shotgun[index]))
            _checkpoint(run, stores[index].path(), source, tally)
            announce(self.samples[index].name, counts)
        return [tally for tally in tallies if tally], {}


def _fingerprint(run: Run, folder: Path, source: Source) -> list[Any]:
    sizes = [(folder / name).stat().st_size for name in (*run.files(source), SEAL)]
    return [run.settings(), source.inputs, source.stamp, sizes]


def _checkpoint(run: Run, folder: Path | None, source: Source, tally: Tally) -> None:
    if folder and source.stamp:
        taxa = np.flatnonzero(tally.taxa)
        by_taxon = [each[taxa].tolist() for each in (tally.taxa, tally.depth) if each is not None]
        counts = (tally.statuses.tolist(), len(tally.taxa), taxa.tolist(), by_taxon, tally.handling)
        (folder / _CHECKPOINT).write_text(json.dumps([_fingerprint(run, folder, source), *counts]))


def _resume(run: Run, folder: Path | None, source: Source) -> Tally | None:
    """Return the tally of an earlier run on the same files with the same settings."""
    if folder is None:
        return None
    with suppress(OSError, ValueError):
        saved = json.loads((folder / _CHECKPOINT).read_bytes())
        fingerprint, statuses, size, taxa, by_taxon, handling = saved
        if fingerprint == _fingerprint(run, folder, source):
            whole = np.zeros((len(by_taxon), size))
            whole[:, taxa] = by_taxon
            return Tally(np.array(statuses), whole[0], Counter(handling), *whole[1:])
    (folder / _CHECKPOINT).unlink(missing_ok=True)
    return None

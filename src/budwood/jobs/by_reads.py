"""Place the reads of each sample, and pick up after the last finished one."""

import json
import logging
from collections import Counter
from contextlib import suppress
from itertools import groupby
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
from budwood.jobs.writers import Tally, placement_files, writing_placements

_CHECKPOINT = "finished.json"  # Stays in the draft.
log = logging.getLogger(__name__)


class ReadSamples:
    def __init__(self, samples: list[tuple[Named, Source]]) -> None:
        self.samples = [sample for sample, _ in samples]
        self._sources = [source for _, source in samples]
        self.inputs = [name for source in self._sources for name in source.inputs]

    def vet(self, run: Run) -> None:
        """Look at the start of every sample; all of them may be too much to read twice."""
        self._sources = [
            vet(source, run.reference, unique_for=run.options.needs_distinct_ids, chunks_ahead=1)
            for source in self._sources
        ]

    def sample_options(self, options: Options) -> Options:
        return options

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
        chunks = run.chunks([self._sources[index] for index in waiting])
        for place, own in groupby(chunks, lambda chunk: chunk.source):
            index = waiting[place]
            with writing_placements(stores[index], run.reference, run.options) as writer:
                for chunk in own:
                    writer.write(chunk.ids, chunk.outcomes)
                    writer.tally.handling.update(chunk.handling)
                    if not chunk.ids:  # The last: do not wait on the next sample's first.
                        break
            tallies[index], counts = writer.tally, writer.tally.counts()
            stores[index].write_json(SEAL, run.record(self._sources[index].inputs, counts))
            _checkpoint(run, stores[index].path(), self._sources[index], writer.tally)
            announce(self.samples[index].name, counts)
        return [tally for tally in tallies if tally], {}


def _fingerprint(run: Run, folder: Path, source: Source) -> list[Any]:
    sizes = [(folder / name).stat().st_size for name in (*placement_files(run.options), SEAL)]
    return [run.settings(), source.inputs, source.stamp, sizes]


def _checkpoint(run: Run, folder: Path | None, source: Source, tally: Tally) -> None:
    if folder and source.stamp:
        taxa = np.flatnonzero(tally.taxa)
        counts = (tally.statuses.tolist(), taxa.tolist(), tally.taxa[taxa].tolist(), tally.handling)
        (folder / _CHECKPOINT).write_text(json.dumps([_fingerprint(run, folder, source), *counts]))


def _resume(run: Run, folder: Path | None, source: Source) -> Tally | None:
    """Return the tally of an earlier run on the same files with the same settings."""
    if folder is None:
        return None
    with suppress(OSError, ValueError):
        saved = json.loads((folder / _CHECKPOINT).read_bytes())
        fingerprint, statuses, taxa, counts, handling = saved
        if fingerprint == _fingerprint(run, folder, source):
            tally = Tally(np.array(statuses), Tally.empty(run.reference).taxa, Counter(handling))
            tally.taxa[taxa] = counts
            return tally
    (folder / _CHECKPOINT).unlink(missing_ok=True)
    return None

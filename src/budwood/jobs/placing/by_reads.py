"""A study in which each sample has its own reads."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from budwood.core.errors import InputError
from budwood.core.workers import Workers
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.panel import BareError
from budwood.jobs.placing.run import Run
from budwood.jobs.placing.sample import Sample, placement_files
from budwood.jobs.placing.tally import Tally
from budwood.jobs.placing.vetting import Queries, vet
from budwood.jobs.samples import Named
from budwood.jobs.sources import Source
from budwood.jobs.store import Store


class ReadSamples:
    queries: list[Queries]  # These two are by sample, once they are vetted.
    shotgun: list[bool]

    def __init__(self, samples: list[tuple[Named, Source]]) -> None:
        self.samples = [sample for sample, _ in samples]
        self._sources = [source for _, source in samples]
        self.inputs = [name for source in self._sources for name in source.inputs]

    def vet(self, job: Job, workers: Workers) -> None:
        """Look at the start of every sample; all of them may be too much to read twice."""
        elsewhere: Iterable[Queries | None] = [None] * len(self._sources)
        if workers.remote and len(self._sources) > 1:
            files = (it.anchored() if it.stamp else None for it in self._sources)
            elsewhere = workers.map(_vet_on_worker, replace(job, panel=job.panel.bare()), files)
        self.queries = [
            replace(found, source=source) if found else _vet(job, source)
            for source, found in zip(self._sources, elsewhere, strict=True)
        ]
        self.shotgun = [each.shotgun for each in self.queries]

    def sample_files(self, job: Job) -> list[list[str]]:
        return [placement_files(job, shotgun=shotgun) for shotgun in self.shotgun]

    def shared_files(self, job: Job) -> list[str]:
        return []

    def place(self, run: Run, store: Store) -> tuple[list[Tally], dict[str, Any]]:
        """Return each sample's tally, and more for run.json."""
        samples = [
            Sample.of(run.job, named.name, queries, store.within(named.prefix))
            for named, queries in zip(self.samples, self.queries, strict=True)
        ]
        return run.place(samples), {}


def _vet(job: Job, source: Source) -> Queries:
    return vet(source, job.panel, job.options, ahead=1)


def _vet_on_worker(job: Job, source: Source | None) -> Queries | None:
    """Leave to the client what takes the index, and faults, so that it names them as given."""
    with suppress(BareError, InputError):
        if source and source.is_here():
            return _vet(job, source)
    return None

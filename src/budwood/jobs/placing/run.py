"""Carry out a job on some samples: within the memory, on the workers, and in the user's sight."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from budwood.core.memory import Memory, memory_budget
from budwood.core.workers import Scheduler, Workers, open_workers
from budwood.jobs.options import own_threads
from budwood.jobs.placing.footprint import fit_in_memory
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.sample import Sample
from budwood.jobs.placing.scatter import dismiss_workers, scatter_samples
from budwood.jobs.placing.stream import stream_samples
from budwood.jobs.placing.tally import Tally
from budwood.jobs.placing.vetting import Queries
from budwood.jobs.progress import Progress, Watcher
from budwood.jobs.results import Counts

_FEW_MARKER_READS = 100
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Means:
    """What a run may use. Its result depends on none of it."""

    workers: Workers
    memory: int
    progress: Watcher | None


@contextmanager
def open_means(
    threads: int | None, memory: Memory, scheduler: Scheduler, progress: Watcher | None
) -> Iterator[Means]:
    budget = memory_budget(memory)
    with own_threads(threads) as cores, open_workers(cores, scheduler) as workers:
        yield Means(workers, budget, progress)


@dataclass(frozen=True)
class Run:
    job: Job
    means: Means

    @classmethod
    def start(
        cls,
        job: Job,
        means: Means,
        queries: Sequence[Queries],
        *,
        shows_model: bool,
        afterwards: int = 0,
    ) -> "Run":
        """Do the costly set-up, say what will be used, and refuse what cannot fit in memory."""
        panel, workers = job.panel, means.workers
        markers = "" if panel.is_single else f"{len(panel.markers)} markers, "
        log.info("Reference: %s (%s%s tips)", panel.about.name, markers, f"{panel.tips:,}")
        if shows_model:
            log.info("Model: %s", job.settings["reference"]["model"])
        threads, memo_bytes = fit_in_memory(job, queries, workers, means.memory, afterwards)
        if threads < workers.threads:
            log.info("Using %d of %d threads, to stay within the memory", threads, workers.threads)
            workers.threads = threads
        return cls(replace(job, memo_bytes=memo_bytes), means)

    def place(self, samples: Sequence[Sample]) -> list[Tally]:
        """Write each sample's files, unless an earlier run has."""
        meter, workers = _Meter(samples, self.means.progress), self.means.workers
        dismiss_workers(samples)
        tallies = _finished(samples, meter)

        def take(placed: Iterable[tuple[Sample, Tally]]) -> None:
            for sample, tally in placed:
                tallies[sample.name] = tally
                meter.advance(sample, tally.statuses.sum(), 1.0)
                announce(sample.name, tally.counts(), shotgun=sample.queries.shotgun)

        waiting = [sample for sample in samples if sample.name not in tallies]
        if searched := [sample.name for sample in waiting if sample.queries.shotgun]:
            subject = searched[0] if len(searched) == 1 else f"{len(searched):,} samples"
            log.info(
                "%s: searching for %s, as in shotgun reads", subject, self.job.panel.about.marker
            )
        if workers.remote:
            take(scatter_samples(self.job, waiting, workers))
            waiting = [sample for sample in waiting if sample.name not in tallies]
        take(zip(waiting, stream_samples(self.job, waiting, workers, meter.advance), strict=True))
        return [tallies[sample.name] for sample in samples]


class _Meter:
    def __init__(self, samples: Sequence[Sample], watcher: Watcher | None) -> None:
        self._watcher, self._size = watcher, sum(each.queries.source.size for each in samples)
        self._done: dict[str, tuple[int, int]] = {}  # Reads and bytes, by sample.
        self._reads = self._bytes = 0

    def advance(self, sample: Sample, reads: float, share_read: float) -> None:
        before = self._done.get(sample.name, (0, 0))
        now = self._done[sample.name] = int(reads), int(share_read * sample.queries.source.size)
        self._reads += now[0] - before[0]
        self._bytes += now[1] - before[1]
        if self._watcher and now != before:
            self._watcher(Progress(self._reads, self._bytes / self._size))


def _finished(samples: Sequence[Sample], meter: _Meter) -> dict[str, Tally]:
    tallies, begun = {}, 0
    for sample in samples:
        if (state := sample.saved()) and state.tally:
            tallies[sample.name] = state.tally
            meter.advance(sample, state.statuses.sum(), 1.0)
        elif state:
            begun += int(state.statuses.sum())
    done = [f"{len(tallies):,} of {len(samples):,} samples"] * bool(tallies)
    if done := done + [f"{begun:,} {'more ' * bool(done)}reads"] * bool(begun):
        log.info("Resuming: %s are done", " and ".join(done))
    return tallies


def announce(subject: str, counts: Counts, *, shotgun: bool = False) -> None:
    if not counts.input:
        log.warning("%s: there are no sequences, so none was placed", subject)
    elif not counts.placed:
        log.warning("%s: no sequence was placed (%s)", subject, counts)
    elif shotgun:
        share = 100 * counts.placed / counts.input
        rough = "; so few give only rough shares" * (counts.placed < _FEW_MARKER_READS)
        placed = f"{counts.placed:,} of {counts.input:,} placed"
        log.info("%s: %s (the %.2g%% that hold a marker)%s", subject, placed, share, rough)
    else:
        log.info("%s: %s", subject, counts)

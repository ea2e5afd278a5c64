"""Stream samples through the workers in portions, and write what comes back in input order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from threading import Semaphore
from typing import Any

from budwood.core.workers import Workers, ordered_map
from budwood.jobs.placing.chunks import Chunk, portions
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.rendering import Step, examine_chunk
from budwood.jobs.placing.sample import Sample
from budwood.jobs.placing.tally import Tally
from budwood.jobs.placing.writer import SampleWriter

Advance = Callable[[Sample, float, float], None]  # To so many reads, and this share of its input.
_Steps = Callable[[Sample, int], Iterable[Step]]  # Of a sample, after so many packs.
_MOST_GROUPS = 32  # Of shotgun reads in flight, since the client holds their ids.


def stream_samples(
    job: Job, samples: Iterable[Sample], workers: Workers, advance: Advance = lambda *_: None
) -> Iterator[Tally]:
    """Write each sample's files, and yield its tally. Workers do not wait between samples."""
    for shotgun, alike in groupby(samples, lambda sample: sample.queries.shotgun):
        steps: _Steps = partial(_amplicon_steps, job)
        perform, ahead = _place_reads, 0
        if shotgun:
            turns = Semaphore(workers.threads)  # Sifting and searching share the cores.
            steps = partial(_shotgun_steps, job, turns, workers.threads)
            perform = _place_reads if workers.remote else partial(_in_turn, turns, _place_reads)
            ahead = min(2 * workers.slots, _MOST_GROUPS)
        shared = job.portable if workers.remote else job
        waiting: deque[tuple[Sample, SampleWriter, Step | None]] = deque()
        with closing(
            workers.map(perform, shared, _tasks(job, alike, steps, waiting), ahead)
        ) as done:
            for result in done:
                sample, writer, step = waiting.popleft()
                if step is not None:
                    writer.add(step.complete(result), step.packs)
                advance(sample, writer.state.statuses.sum(), step.share_read if step else 1.0)
                if step is None:
                    yield writer.finish()


def _tasks(
    job: Job,
    samples: Iterable[Sample],
    steps: _Steps,
    waiting: deque[tuple[Sample, SampleWriter, Step | None]],
) -> Iterator[Callable[[Job], Any] | None]:
    """Note in `waiting` what each task is for. None marks a sample's end."""
    for sample in samples:
        writer = SampleWriter(job, sample)
        for step in () if writer.state.tally else steps(sample, writer.state.packs):
            waiting.append((sample, writer, step))
            yield step.task
        waiting.append((sample, writer, None))
        yield None


def _place_reads(job: Job, task: Callable[[Job], Any] | None) -> Any:
    return task and task(job)


def _in_turn(turns: Semaphore, function: Callable[..., Any], *arguments: Any) -> Any:
    with turns:
        return function(*arguments)


def _amplicon_steps(job: Job, sample: Sample, done: int) -> Iterator[Step]:
    examine = partial(examine_chunk, keeps_outcomes=sample.kind == "variants")
    for reads in islice(portions(sample.queries.packs(job.panel)), done, None):
        yield Step(partial(examine, Chunk.of(reads)), 1, reads.share_read)


def _shotgun_steps(
    job: Job, turns: Semaphore, threads: int, sample: Sample, done: int
) -> Iterator[Step]:
    from budwood.jobs.placing.shotgun import shotgun_steps, sifter  # Amplicons start sooner.

    alphabet, packs = sample.queries.searched_as, sample.queries.packs(job.panel)
    assert alphabet is not None
    sift = partial(_in_turn, turns, sifter(job, alphabet))
    return shotgun_steps(job, alphabet, ordered_map(sift, islice(packs, done, None), threads))

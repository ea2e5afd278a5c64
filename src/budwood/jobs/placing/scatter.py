"""Give whole samples to a cluster's workers, which read and write them where they lie."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from budwood.core.workers import Workers
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.sample import Sample
from budwood.jobs.placing.stream import stream_samples
from budwood.jobs.placing.tally import Tally

_FED_BY_CLIENT = 8  # About the most workers that a client keeps busy with portions of samples.
_TOKEN, _LOCK = ".token", "lock"


class _Parcel(NamedTuple):
    sample: Sample
    token: Path  # A file that only the client's own file system has.


def scatter_samples(
    job: Job, samples: Sequence[Sample], workers: Workers
) -> Iterator[tuple[Sample, Tally]]:
    """Place the samples that suit this way, and yield them; the caller streams the others.

    Those are pipes, samples too large a share of the study for one worker, and samples that fell
    to a worker without the client's file system.
    """
    most = (
        sum(each.queries.source.size for each in samples) / min(workers.slots, _FED_BY_CLIENT) / 2
    )
    whole = [
        sample
        for sample in samples
        if sample.key and (sample.queries.shotgun or sample.queries.source.size <= most)
    ]
    if len(whole) < 2 or (folder := whole[0].store.folder) is None:
        return
    whole.sort(key=lambda sample: -sample.queries.source.size)  # So that all end together.
    token = folder.absolute() / f"{uuid.uuid4().hex}{_TOKEN}"
    token.touch()
    parcels = (_Parcel(_anchored(sample), token) for sample in whole)
    tallies = workers.map(_place_sample, job.portable, parcels, ahead=len(whole))
    yield from ((sample, tally) for sample, tally in zip(whole, tallies, strict=True) if tally)


def dismiss_workers(samples: Sequence[Sample]) -> None:
    """Those of a killed run may not know of it yet: let none begin a sample, and await the rest."""
    folder = samples[0].store.folder
    tokens = list(folder.glob(f"*{_TOKEN}")) if folder else []
    for token in tokens:
        token.unlink()
    for sample in samples if tokens else ():
        if _LOCK in sample.store:
            with FileLock(str(sample.store.path(_LOCK))):
                pass


def _anchored(sample: Sample) -> Sample:
    """Workers have another working folder."""
    assert sample.store.folder is not None
    store = replace(sample.store, folder=sample.store.folder.absolute())
    folder = sample.store.folder / sample.store.prefix
    folder.mkdir(parents=True, exist_ok=True)  # Here, lest this machine's NFS cache deny it later.
    queries = replace(sample.queries, source=sample.queries.source.anchored())
    return replace(sample, store=store, queries=queries)


def _place_sample(job: Job, parcel: _Parcel) -> Tally | None:
    sample, token = parcel
    if not (token.exists() and sample.queries.source.is_here()):
        return None
    # A worker that was given up for dead may still be writing.
    with FileLock(str(sample.store.path(_LOCK))):
        tallies = list(stream_samples(job, [sample] * token.exists(), Workers(1)))
    return tallies[0] if tallies else None

"""Place sequences on a reference tree."""

import logging
from pathlib import Path

from budwood.core.errors import InputError
from budwood.core.memory import Memory
from budwood.core.output import check_output
from budwood.core.workers import Scheduler
from budwood.formats.files import FilePath
from budwood.jobs.keepsakes import TIPS, write_tips
from budwood.jobs.options import LabelRule, Options
from budwood.jobs.parts import Lineages
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.panel import Panel
from budwood.jobs.placing.run import Run, open_means
from budwood.jobs.placing.sample import Sample, placement_files
from budwood.jobs.placing.vetting import vet
from budwood.jobs.progress import Watcher
from budwood.jobs.references import LoadedReference, Markers, open_markers
from budwood.jobs.results import READS, PlaceResult
from budwood.jobs.sources import Records, from_files, from_records, is_path
from budwood.jobs.store import draft_store

log = logging.getLogger(__name__)


def place(
    queries: FilePath | Records,
    output: FilePath | None = None,
    *,
    mates: FilePath | None = None,
    reference: FilePath | LoadedReference | Markers | None = None,
    alignment: FilePath | Records | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    taxonomy: Lineages | None = None,
    aligned: bool = False,
    presume_homology: bool = False,
    labels: LabelRule = "calibrated",
    confidence: float | None = None,
    alignment_support: float = 0.95,
    placement_support: float = 0.95,
    alignment_subset_size: int | None = None,
    placement_subset_size: int | None = None,
    extended_alignment: bool = False,
    graft: bool = False,
    compress: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    seed: int = 0,
    force: bool = False,
    progress: Watcher | None = None,
) -> PlaceResult:
    """Place each query by maximum likelihood, and label it if the reference has a taxonomy.

    `queries` is a FASTA or FASTQ file, or records. Without `output` the result stays in memory.
    `presume_homology` takes each query as one piece of the marker, as SEPP does: none is searched
    as a shotgun read, and a divergent reference asks less evidence of it.
    The other arguments are the options of `budwood place`; bad input raises `InputError`.
    """
    aligned = aligned or _same_file(queries, alignment)
    options = Options.among(locals())
    if is_path(queries):
        source = from_files([(queries, mates)])
    elif mates is None:
        source = from_records(queries)
    else:
        raise InputError("give pairs in memory as (id, sequence, mate) records")
    if output is not None:
        check_output(Path(output), [READS + options.suffix], force=force)
    with open_means(threads, memory, scheduler, progress) as means:
        loaded = open_markers(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed),
            threads=means.workers.threads,
            memory=means.memory,
            aligned=aligned,
            calibrates=labels != "tipp",
        )
        job = Job("place", Panel(loaded), options, on_disk=output is not None)
        vetted = vet(source, job.panel, options)
        files = [*placement_files(job, shotgun=vetted.shotgun), TIPS]
        with draft_store(output, files, force=force, resumable=bool(source.stamp)) as store:
            run = Run.start(job, means, [vetted], shows_model=alignment is not None)
            log.info("Placing %s", source.name)
            [tally] = run.place([Sample.of(job, source.name, vetted, store)])
            if output is not None:  # Only a report needs them.
                write_tips(store, loaded.markers)
    return job.result(tally.counts(), store.published(output), vetted.shotgun)


def _same_file(one: object, other: object) -> bool:
    return is_path(one) and is_path(other) and Path(one).resolve() == Path(other).resolve()

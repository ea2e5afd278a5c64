"""Estimate what is in each sample."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from budwood.core.errors import InputError
from budwood.core.memory import Memory
from budwood.core.output import SEAL, check_output
from budwood.core.workers import Scheduler
from budwood.formats.files import FilePath
from budwood.jobs.keepsakes import TIPS, write_tips
from budwood.jobs.options import LabelRule, Options
from budwood.jobs.parts import Lineages
from budwood.jobs.placing.abundance import EXPORTS, write_profile
from budwood.jobs.placing.by_reads import ReadSamples
from budwood.jobs.placing.by_table import TableSamples
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.panel import Panel
from budwood.jobs.placing.run import Means, Run, announce, open_means
from budwood.jobs.placing.sample import KRAKEN
from budwood.jobs.placing.tally import total_counts
from budwood.jobs.progress import Watcher
from budwood.jobs.references import LoadedReference, Markers, open_markers
from budwood.jobs.report import report_files, report_memory, write_report
from budwood.jobs.results import PROFILE, ProfileResult, abundance_note
from budwood.jobs.samples import SampleReads, gather_samples, read_metadata, variant_source
from budwood.jobs.sources import Records
from budwood.jobs.store import draft_store


def profile(
    reads: FilePath | Iterable[FilePath] | Mapping[str, SampleReads] | Records = (),
    output: FilePath | None = None,
    *,
    reference: FilePath | LoadedReference | Markers | None = None,
    alignment: FilePath | Records | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    taxonomy: Lineages | None = None,
    table: FilePath | None = None,
    samples: FilePath | None = None,
    keep_primers: bool = False,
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
) -> ProfileResult:
    """Place and label every read, and sum the labels to an abundance at each rank.

    `reads` is files, the records of one sample, or a mapping from sample name to a file, a pair
    of files or records. With `table` it is the variants that the table counts. Without `output`
    the result stays in memory. The other arguments are the options of `budwood profile`; bad
    input raises `InputError`.
    """
    options = Options.among(locals())
    if output is not None:
        check_output(Path(output), force=force)
    with open_means(threads, memory, scheduler, progress) as means:
        design: ReadSamples | TableSamples
        if table is None:
            design = ReadSamples(gather_samples(reads, samples))
        else:
            design = TableSamples(variant_source(reads), table, read_metadata(samples))
        loaded = open_markers(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed),
            threads=means.workers.threads,
            memory=means.memory,
            calibrates=labels != "tipp",
        )
        trims = not keep_primers and "16S" in loaded.about.marker.upper()
        options = replace(options, trim_primers=trims)
        job = Job("profile", Panel(loaded), options, on_disk=output is not None)
        return run_profile(job, means, design, output, force, shows_model=alignment is not None)


def run_profile(
    job: Job,
    means: Means,
    design: ReadSamples | TableSamples,
    output: FilePath | None,
    force: bool,
    extras: Mapping[str, bytes] | None = None,
    *,
    shows_model: bool = False,
) -> ProfileResult:
    """Write a profile's folder, with any `extras` by file name."""
    panel, extras = job.panel, extras or {}
    if not panel.is_labelled:
        raise InputError(
            f"{panel.about.name} has no lineages, which a profile needs; give --taxonomy"
        )
    design.vet(job, means.workers)
    files = [
        sample.prefix + name
        for sample, own in zip(design.samples, design.sample_files(job), strict=True)
        for name in (*own, KRAKEN, SEAL)
    ]
    files += [*design.shared_files(job), *extras, *EXPORTS, PROFILE, TIPS]
    files += report_files(len(design.samples))
    with draft_store(output, files, force=force, resumable=True) as store:
        report = report_memory(panel.tips, len(design.samples))
        run = Run.start(job, means, design.queries, shows_model=shows_model, afterwards=report)
        tallies, details = design.place(run, store)
        del run  # Its memo and the index make room for the report.
        panel.unmap()
        assert panel.taxonomy is not None
        write_profile(store, panel.taxonomy, design.samples, tallies, means.workers)
        write_tips(store, panel.markers)
        total = total_counts(tallies)
        record = job.record(design.inputs, total, any(design.shotgun)) | details
        record["abundance"] = abundance_note(panel.about._asdict())
        record["samples"] = {
            sample.name: {"folder": sample.prefix, "metadata": sample.metadata}
            | asdict(tally.counts())
            for sample, tally in zip(design.samples, tallies, strict=True)
        }
        store.write_json(SEAL, record)
        trees = dict(zip(panel.names, (it.prepare().tree for it in panel.markers), strict=True))
        write_report(store, means.workers.threads, trees, means.workers)
        for name, content in extras.items():
            store.write(name, content)
    if len(tallies) > 1:
        announce("All samples", total, shotgun=all(design.shotgun))
    store = store.published(output)
    results = {
        sample.name: job.result(tally.counts(), store.within(sample.prefix), shotgun)
        for sample, tally, shotgun in zip(design.samples, tallies, design.shotgun, strict=True)
    }
    variants = None
    if isinstance(design, TableSamples):
        variants = job.result(design.variant_counts, store)
    return ProfileResult(total, results, variants, store)

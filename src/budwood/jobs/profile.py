"""Estimate what is in each sample."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from budwood.core.errors import InputError
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath
from budwood.jobs.abundance import EXPORTS, KRAKEN, write_profile
from budwood.jobs.by_reads import ReadSamples
from budwood.jobs.by_table import TableSamples
from budwood.jobs.keepsakes import TIPS, write_tips
from budwood.jobs.markers import Panel
from budwood.jobs.options import LabelRule, Options, own_threads
from budwood.jobs.parts import Lineages
from budwood.jobs.references import LoadedReference, Markers, open_markers
from budwood.jobs.report import report_files, write_report
from budwood.jobs.results import PROFILE, ProfileResult, abundance_note
from budwood.jobs.run import Run, Watcher, announce
from budwood.jobs.samples import SampleReads, gather_samples, read_metadata, variant_source
from budwood.jobs.sources import Records
from budwood.jobs.store import draft_store
from budwood.jobs.writers import Tally

log = logging.getLogger(__name__)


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
    if output is not None:
        check_output(Path(output), force=force)
    with own_threads(threads) as cores:
        design: ReadSamples | TableSamples
        if table is None:
            design = ReadSamples(gather_samples(reads, samples))
        else:
            design = TableSamples(variant_source(reads), table, read_metadata(samples))
        loaded = open_markers(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores),
            calibrates=labels != "tipp",
        )
        options = Options(
            labels=labels,
            confidence=confidence,
            alignment_support=alignment_support,
            placement_support=placement_support,
            placement_subset_size=placement_subset_size,
            trim_primers=not keep_primers and "16S" in loaded.about.marker.upper(),
            extended_alignment=extended_alignment,
            graft=graft,
            compress=compress,
        )
        run = Run("profile", Panel(loaded), options, cores, progress)
        return run_profile(run, design, output, force)


def run_profile(
    run: Run,
    design: ReadSamples | TableSamples,
    output: FilePath | None,
    force: bool,
    extras: Mapping[str, bytes] | None = None,
) -> ProfileResult:
    """Write a profile's folder, with any `extras` by file name."""
    panel, extras = run.panel, extras or {}
    if not panel.is_labelled:
        raise InputError(
            f"{panel.about.name} has no lineages, which a profile needs; give --taxonomy"
        )
    design.vet(run)
    files = [
        sample.prefix + name
        for sample, own in zip(design.samples, design.sample_files(run), strict=True)
        for name in (*own, KRAKEN, SEAL)
    ]
    files += [*design.shared_files(run.options), *extras, *EXPORTS, PROFILE, TIPS]
    files += report_files(len(design.samples))
    with draft_store(output, files, force=force, resumable=True) as store:
        run.start()
        tallies, details = design.place(run, store)
        assert panel.taxonomy is not None
        write_profile(store, panel.taxonomy, design.samples, tallies)
        write_tips(store, panel.markers)
        total = Tally(np.sum([tally.statuses for tally in tallies], axis=0), np.zeros(0))
        for tally in tallies:
            total.handling.update(tally.handling)
        record = run.record(design.inputs, total.counts(), any(design.shotgun)) | details
        record["abundance"] = abundance_note(panel.about._asdict())
        record["samples"] = {
            sample.name: {"folder": sample.prefix, "metadata": sample.metadata}
            | asdict(tally.counts())
            for sample, tally in zip(design.samples, tallies, strict=True)
        }
        store.write_json(SEAL, record)
        trees = (marker.prepare().tree for marker in panel.markers)
        write_report(store, run.threads, dict(zip(panel.names, trees, strict=True)))
        for name, content in extras.items():
            store.write(name, content)
    if len(tallies) > 1:
        announce("All samples", total.counts())
    store = store.published(output)
    results = {
        sample.name: run.result(tally.counts(), store.within(sample.prefix), shotgun)
        for sample, tally, shotgun in zip(design.samples, tallies, design.shotgun, strict=True)
    }
    variants = None
    if isinstance(design, TableSamples):
        variants = run.result(design.variant_counts, store)
    return ProfileResult(total.counts(), results, variants, store)

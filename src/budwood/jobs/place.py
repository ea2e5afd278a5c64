"""Place sequences on a reference tree."""

import logging
from pathlib import Path

from budwood.core.errors import InputError
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath
from budwood.jobs.options import LabelRule, Options, own_threads
from budwood.jobs.parts import Lineages
from budwood.jobs.references import LoadedReference, open_reference
from budwood.jobs.results import PlaceResult
from budwood.jobs.run import Run, Watcher, announce
from budwood.jobs.sources import Records, from_files, from_records, is_path
from budwood.jobs.store import draft_store
from budwood.jobs.vetting import vet
from budwood.jobs.writers import placement_files, writing_placements

log = logging.getLogger(__name__)


def place(
    queries: FilePath | Records,
    output: FilePath | None = None,
    *,
    mates: FilePath | None = None,
    reference: FilePath | LoadedReference | None = None,
    alignment: FilePath | Records | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    taxonomy: Lineages | None = None,
    aligned: bool = False,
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
) -> PlaceResult:
    """Place each query by maximum likelihood, and label it if the reference has a taxonomy.

    `queries` is a FASTA or FASTQ file, or records. Without `output` the result stays in memory.
    The other arguments are the options of `budwood place`; bad input raises `InputError`.
    """
    options = Options(
        aligned=aligned,
        labels=labels,
        confidence=confidence,
        alignment_support=alignment_support,
        placement_support=placement_support,
        placement_subset_size=placement_subset_size,
        extended_alignment=extended_alignment,
        graft=graft,
        compress=compress,
    )
    if is_path(queries):
        source = from_files([(queries, mates)])
    elif mates is None:
        source = from_records(queries)
    else:
        raise InputError("give pairs in memory as (id, sequence, mate) records")
    files = placement_files(options)
    if output is not None:
        check_output(Path(output), files, force=force)
    with own_threads(threads) as cores:
        loaded = open_reference(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores),
            aligned=aligned,
            calibrates=labels != "tipp",
        )
        source = vet(source, loaded, aligned=aligned, unique_for=options.needs_distinct_ids)
        run = Run("place", loaded, options, cores, progress)
        with draft_store(output, files, force=force) as store:
            run.start()
            log.info("Placing %s", source.name)
            with writing_placements(store, loaded, options) as writer:
                for chunk in run.chunks([source]):
                    writer.write(chunk.ids, chunk.outcomes)
                    writer.tally.handling.update(chunk.handling)
            counts = writer.tally.counts()
            store.write_json(SEAL, run.record(source.inputs, counts))
    announce(source.name, counts)
    return PlaceResult(counts, loaded.prepare().model, store.published(output), options.suffix)

"""Place sequences on a reference tree."""

import logging
from pathlib import Path

from budwood.core.errors import InputError
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath
from budwood.jobs.keepsakes import TIPS, write_tips
from budwood.jobs.markers import Panel
from budwood.jobs.options import LabelRule, Options, own_threads
from budwood.jobs.parts import Lineages
from budwood.jobs.references import LoadedReference, Markers, open_markers
from budwood.jobs.results import PlaceResult
from budwood.jobs.run import Run, Watcher, announce
from budwood.jobs.sources import Records, from_files, from_records, is_path
from budwood.jobs.store import draft_store
from budwood.jobs.vetting import vet
from budwood.jobs.writers import placement_files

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
    options = Options(
        aligned=aligned,
        presume_homology=presume_homology,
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
    if output is not None:
        check_output(Path(output), placement_files(options, ()), force=force)
    with own_threads(threads) as cores:
        loaded = open_markers(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores),
            aligned=aligned,
            calibrates=labels != "tipp",
        )
        run = Run("place", Panel(loaded), options, cores, progress)
        source = vet(source, run.panel, options)
        shotgun = source.searched_as is not None
        with draft_store(output, [*run.files(source), TIPS], force=force) as store:
            run.start()
            log.info("Placing %s", source.name)
            [tally] = run.place([source], [store])
            counts = tally.counts()
            if output is not None:  # Only a report needs them.
                write_tips(store, loaded.markers)
            store.write_json(SEAL, run.record(source.inputs, counts, shotgun))
    announce(source.name, counts)
    return run.result(counts, store.published(output), shotgun)

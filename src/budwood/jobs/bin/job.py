"""Check the arguments of `bin`, and set up its run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from budwood.core.checkpoints import fingerprint
from budwood.core.errors import InputError
from budwood.core.memory import Memory, memory_budget
from budwood.core.output import check_output
from budwood.core.workers import Scheduler, open_workers
from budwood.formats.files import FilePath
from budwood.jobs.bin.library import Reader
from budwood.jobs.bin.options import BinOptions, KmerFormat, Molecules, Stage, Strand
from budwood.jobs.bin.result import BinResult
from budwood.jobs.bin.space import explaining_full_disk, make_room, threads_that_fit
from budwood.jobs.bin.stages import Stages, files_of
from budwood.jobs.options import own_threads
from budwood.jobs.resuming import LateCheckpoints
from budwood.jobs.samples import gather_samples
from budwood.jobs.sources import Source
from budwood.jobs.store import draft_store
from budwood.kmers.counting import MOST_SAMPLES

if TYPE_CHECKING:
    from budwood.jobs.parts import Lineages
    from budwood.jobs.progress import Watcher
    from budwood.jobs.references import Markers


def bin(
    reads: Any = (),
    output: FilePath | None = None,
    *,
    samples: FilePath | None = None,
    k: int = 30,
    stranded: Strand | None = None,
    min_count: int = 1,
    keep_errors: bool = False,
    dominance: float = 0.97,
    bins: int | None = None,
    molecules: Molecules | None = None,
    reference: "FilePath | Markers | None" = None,
    taxonomy: "Lineages | None" = None,
    until: Stage = "bins",
    kmers: KmerFormat | None = None,
    fastq: bool = False,
    compress: bool = False,
    memory: Memory = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    seed: int = 0,
    force: bool = False,
    progress: "Watcher | None" = None,
) -> BinResult:
    """Bin reads by the transcript or genome that they come from, without a reference.

    `reads` is what `profile` takes: files, folders, records, or a mapping from sample names to
    any of them. Without `output` the result stays in memory. The other arguments are the options
    of `budwood bin`; bad input raises `InputError`.
    """
    kmers = kmers or ("npy" if until == "counts" else None)
    options = BinOptions(
        *(k, stranded, min_count, keep_errors, dominance, bins, molecules),
        *(until, kmers, fastq, compress),
    )
    budget, files = memory_budget(memory), files_of(options)
    if output is not None:
        check_output(Path(output), files, force=force)
    elif fastq or kmers:
        raise InputError("the files of k-mers and of each bin's reads need an output folder")
    if scratch is not None and not Path(scratch).is_dir():
        raise InputError(f"--scratch: {scratch} is not a folder")
    if reference is None and taxonomy is not None:
        raise InputError("--taxonomy needs a reference (-r)")
    if reference is not None and until != "bins":
        raise InputError(f"-r names bins, so not with --until {until}")
    named, sources = zip(*gather_samples(reads, samples), strict=True)
    if len(named) > MOST_SAMPLES:
        raise InputError(f"there are {len(named):,} samples, but the most is {MOST_SAMPLES:,}")
    with (
        own_threads(threads) as cores,
        open_workers(threads_that_fit(budget, cores), scheduler) as workers,
    ):
        markers = None
        if reference is not None:
            from budwood.jobs.bin.lineages import open_named

            markers = open_named(reference, taxonomy, seed, cores, budget)
        with (
            explaining_full_disk(output, scratch),
            draft_store(output, files, force=force, resumable=True) as store,
        ):
            room = make_room(budget, workers, scratch, store.path())
            checkpoints = _checkpoints(store.path(), sources, [it.name for it in named], options)
            with room.workers_spill(1 / 16) as spill:
                reader = Reader(spill, stranded, keeps_ids=until == "bins", keeps_text=fastq)
                library = reader.read(sources, workers, progress)
                run = Stages(named, library, options, room, store, checkpoints, files)
                run.work(markers)
            if output is not None:
                check_output(Path(output), files, force=force)
            run.seal([name for source in sources for name in source.inputs])
    error_rate, published = run.record.get("error_rate"), store.published(output)
    return BinResult(
        tuple(run.samples), sum(library.inputs), run.bins, error_rate, published, tuple(files)
    )


def _checkpoints(
    draft: Path | None, sources: Sequence[Source], samples: Sequence[str], options: BinOptions
) -> LateCheckpoints:
    """Only files can be known to be the same in a later run."""
    stamps = [(source.inputs, source.stamp) for source in sources]
    folder = draft if all(source.stamp for source in sources) else None
    return LateCheckpoints(folder, fingerprint("bin", stamps, samples, options))

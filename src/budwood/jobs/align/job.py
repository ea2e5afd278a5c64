"""Read sequences, align them, and write the alignment with what goes with it."""

import logging
from collections.abc import Iterable

from budwood.core.choices import (
    Aligner,
    AlignmentFormat,
    AlphabetName,
    Decomposition,
    Merger,
    TreeMethod,
)
from budwood.core.memory import Memory, memory_budget
from budwood.core.workers import Scheduler, open_workers
from budwood.formats.alignment_writers import check_names, format_alignment, format_of
from budwood.formats.files import FilePath
from budwood.jobs.align.aligning import align_sequences
from budwood.jobs.align.request import Request
from budwood.jobs.align.result import AlignResult
from budwood.jobs.options import check_choice, own_threads
from budwood.jobs.outputs import check_files, protect_inputs, write_files
from budwood.jobs.report_page import report_page
from budwood.jobs.resuming import resumable
from budwood.jobs.sequences import SequenceSource, load_sequences
from budwood.jobs.sources import is_path
from budwood.jobs.tree.budget import check_matrix, check_sizes
from budwood.jobs.tree.inputs import TreeSource
from budwood.msa.means import Means

_REPORTED_CELLS = 50_000_000  # Beyond them the report shows a sample of the rows.
log = logging.getLogger(__name__)


def align(
    sequences: SequenceSource,
    output: FilePath | None = None,
    *,
    add_to: SequenceSource | None = None,
    format: AlignmentFormat | None = None,
    alphabet: AlphabetName | None = None,
    keep_strands: bool = False,
    drop_outliers: bool = False,
    min_length: int | None = None,
    max_length: int | None = None,
    backbone_size: int | None = None,
    decomposition: Decomposition | None = None,
    subset_size: int | None = None,
    aligner: Aligner | None = None,
    merger: Merger | None = None,
    tree_method: TreeMethod | None = None,
    model: FilePath | None = None,
    iterations: int | None = None,
    time_limit: float | None = None,
    start_tree: TreeSource | None = None,
    tree: bool = False,
    tree_out: FilePath | None = None,
    masked_out: FilePath | None = None,
    table_out: FilePath | None = None,
    report: FilePath | None = None,
    threads: int | None = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    checkpoint: FilePath | None = None,
    seed: int = 0,
    force: bool = False,
) -> AlignResult:
    """Align sequences from a file or from memory, or add them to the alignment `add_to`.

    Without `output` the result stays in memory. With `tree` or `tree_out` it has a tree. An
    interrupted run goes on from checkpoints beside `output`, or beside the path `checkpoint`. The
    other arguments are the options of `budwood align`.
    """
    request = Request(
        alphabet=alphabet,
        keep_strands=keep_strands,
        drop_outliers=drop_outliers,
        min_length=min_length,
        max_length=max_length,
        backbone_size=backbone_size,
        decomposition=decomposition,
        subset_size=subset_size,
        aligner=aligner,
        merger=merger,
        tree_method=tree_method,
        model=model,
        iterations=iterations,
        time_limit=time_limit,
        start_tree=start_tree,
        seed=seed,
    )
    check_choice("--format", format, AlignmentFormat)
    if add_to is not None:
        request.check_for_adding()
    paths = (output, tree_out, masked_out, table_out, report)
    check_files(*paths, force=force)
    protect_inputs(paths[1:], filter(is_path, (sequences, add_to)))
    budget = memory_budget(memory)
    check_sizes(budget, sequences, add_to)
    loaded = load_sequences(sequences)
    given = None if add_to is None else load_sequences(add_to, "the alignment")
    formats = format or format_of(output), format or format_of(masked_out)
    for each in formats:
        check_names(loaded.names + (given.names if given else []), each)
    with (
        own_threads(threads) as cores,
        open_workers(cores, scheduler) as workers,
        resumable(checkpoint or output, *paths) as steps,
    ):
        result = align_sequences(
            *(loaded, request, Means(workers, steps, log.info), budget),
            given=given,
            wants_tree=tree or tree_out is not None,
            format=formats[0],
        )
        if "clustal" in formats:
            check_matrix(len(result), result.width, budget, "Clustal's blocks of")
        contents: dict[FilePath | None, Iterable[str]] = {
            output: result.lines(),
            tree_out: [result.newick or ""],
            masked_out: format_alignment(result.layout.table(masked=True), formats[1]),
        }
        if table_out is not None:
            contents[table_out] = [result.table]
        if report is not None:
            contents[report] = [
                _report(result, request, [it.source for it in (loaded, given) if it])
            ]
        write_files(contents)
    if written := [str(path) for path in paths if path is not None]:
        log.info("Wrote %s", ", ".join(written))
    return result


def _report(result: AlignResult, request: Request, inputs: list[str]) -> str:
    step = 1 + len(result) * result.width // _REPORTED_CELLS
    files = {
        "alignment.fasta": "".join(format_alignment(result.layout.table(step=step), "fasta")),
        "sequences.tsv": result.table,
        "tree.nwk": result.newick,
    }
    rounds = [each._asdict() for each in result.rounds]
    facts = {"alphabet": result.alphabet, "model": result.model, "rounds": rounds}
    return report_page("align", inputs, vars(request), facts, files)

"""Infer a tree, give it supports and a root, and write it with what goes with it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

from budwood.core.choices import Distance, Method, Rooting, Support
from budwood.core.errors import InputError, some
from budwood.core.memory import Memory, memory_budget
from budwood.core.tree import Tree
from budwood.core.workers import Workers
from budwood.formats.alignment_writers import check_names, format_of
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.inference.rooting import add_twins
from budwood.inference.steps import Steps
from budwood.jobs import display
from budwood.jobs.options import own_threads
from budwood.jobs.outputs import check_files, format_table, is_stream, protect_inputs, write_files
from budwood.jobs.parts import name_of
from budwood.jobs.report_page import report_page
from budwood.jobs.resuming import resumable
from budwood.jobs.sequences import Sequences
from budwood.jobs.sources import is_path
from budwood.jobs.tree.budget import check_matrix, check_sizes
from budwood.jobs.tree.inputs import (
    Alignment,
    Data,
    NamedTree,
    TreeSource,
    absent,
    gap_limit,
    load_any,
    load_data,
)
from budwood.jobs.tree.methods import Convergence, Found, solve
from budwood.jobs.tree.models import check_model, format_model_file
from budwood.jobs.tree.outputs import fit_for_placement, rounded
from budwood.jobs.tree.problem import pose
from budwood.jobs.tree.request import BY_DISTANCE, Request
from budwood.jobs.tree.root import Outgroup, move_root, outgroup_names

if TYPE_CHECKING:
    from skbio import TreeNode

    from budwood.jobs.align import AlignResult

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class InferResult:
    """What the method does not give is None or empty."""

    method: Method
    tree: Tree = field(repr=False)  # Its inner labels are the supports, from 0 to 1.
    model: str | None
    log_likelihood: float | None
    parsimony: int | None
    trees: list[Tree] = field(repr=False)  # Equally short, or MCMC samples, or bootstrap trees.
    convergence: Convergence | None
    alignment: "AlignResult | None" = None  # If the input was not aligned.

    @property
    def newick(self) -> str:
        return f"{format_newick(self.tree)}\n"

    def to_skbio(self) -> "TreeNode":
        return display.skbio_tree(self.tree)

    def _repr_html_(self) -> str:
        facts = {"tips": len(self.tree.tips), **_facts(self)}
        return display.summary_html("Tree", facts, display.tree_html(self.tree))


def infer(
    data: Data,
    output: FilePath | None = None,
    *,
    method: Method | None = None,
    model: FilePath | None = None,
    distance: Distance | None = None,
    thorough: bool = False,
    exhaustive: bool = False,
    constraint: TreeSource | None = None,
    generations: int | None = None,
    support: Support | None = None,
    bootstrap: int | None = None,
    outgroup: Outgroup = (),
    root: Rooting | None = None,
    drop_gaps: bool = False,
    max_gaps: float | None = None,
    model_out: FilePath | None = None,
    trees_out: FilePath | None = None,
    trace_out: FilePath | None = None,
    alignment_out: FilePath | None = None,
    report: FilePath | None = None,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> InferResult:
    """Infer a tree by maximum likelihood or another `method`; from distances, by NJ.

    `data` is a file, records or a `DistanceMatrix`; sequences of unequal length are aligned first.
    Without `output` the result stays in memory; with it, an interrupted run goes on where it was.
    The other arguments are the options of `budwood tree infer`.
    """
    check_files(output, force=force)
    max_gaps, budget = gap_limit(drop_gaps, max_gaps), memory_budget(memory)
    check_sizes(budget, data)
    loaded = load_any(data, max_gaps)
    request = Request(
        method=method or ("nj" if isinstance(loaded, DistanceMatrix) else "ml"),
        model=model,
        distance=distance,
        thorough=thorough,
        exhaustive=exhaustive,
        constraint=constraint,
        generations=generations,
        support=support,
        bootstrap=bootstrap,
        outgroup=outgroup,
        root=root,
        seed=seed,
    )
    source = name_of(data, "the input")
    if isinstance(loaded, DistanceMatrix):
        _check_for_matrix(request, source)
    outgroup = outgroup_names(outgroup, loaded.names, source)
    model_out = _beside(output, model_out, "--model-out", ".model", request.fits_model)
    trees_out = _beside(output, trees_out, "--trees-out", ".trees", request.gives_trees)
    trace_out = _beside(output, trace_out, "--trace-out", ".trace.tsv", request.method == "mcmc")
    others = model_out, trees_out, trace_out, alignment_out, report
    check_files(output, *others, force=force)
    protect_inputs((output, model_out, trees_out, trace_out, report), filter(is_path, [data]))
    if alignment_out is not None and not isinstance(loaded, Sequences):
        raise InputError(f"--alignment-out does not apply: {source} needs no aligning")

    with own_threads(threads) as cores, resumable(output, *others) as steps:
        aligned = None
        if isinstance(loaded, Sequences):
            aligned = _align(loaded, request, alignment_out, cores, budget, steps)
            check_matrix(len(aligned), aligned.width, budget, "a tree from")
            loaded = load_data(aligned, max_gaps)
        blank = _blank_names(loaded, request, outgroup)
        if blank and isinstance(loaded, Alignment):
            loaded = loaded.without(blank)
        found = solve(pose(loaded, request, cores, budget, steps))
        result = replace(_finish(found, request, outgroup, blank), alignment=aligned)
        extras: dict[FilePath | None, Iterator[str] | list[str]] = {
            trees_out: (f"{format_newick(tree)}\n" for tree in result.trees)
        }
        if found.model and isinstance(loaded, Alignment):
            extras[model_out] = [format_model_file(found.model, loaded.full_width)]
        if found.convergence:
            extras[trace_out] = [_trace_table(found.convergence)]
        if aligned:
            extras[alignment_out] = aligned.lines()
        if report is not None:
            files = {"tree.nwk": result.newick}
            extras[report] = [report_page("tree", [source], vars(request), _facts(result), files)]
        write_files({output: [result.newick], **extras})
    if written := [str(path) for path in (output, *extras) if path is not None]:
        log.info("Wrote %s", ", ".join(written))
    if trees_out is None and len(result.trees) > 1:
        log.info("-o or --trees-out would keep all %s trees", f"{len(result.trees):,}")
    return result


def _align(
    sequences: Sequences,
    request: Request,
    output: FilePath | None,
    threads: int,
    budget: int,
    steps: Steps,
) -> "AlignResult":
    from budwood.jobs.align.aligning import align_sequences
    from budwood.jobs.align.request import Request as AlignRequest
    from budwood.msa.means import Means

    log.info("The sequences differ in length, so they are aligned first")
    check_names(sequences.names, format_of(output))
    if request.model is not None:  # Its faults should not wait for the alignment.
        check_model(request.model, sequences.ungapped().encoded()[1])
    wanted, means = AlignRequest(seed=request.seed), Means(Workers(threads), steps, log.info)
    return align_sequences(sequences, wanted, means, budget, format=format_of(output))


def _facts(result: InferResult) -> dict[str, object]:
    names = ("method", "model", "log_likelihood", "parsimony")
    return {name: getattr(result, name) for name in names}


def _check_for_matrix(request: Request, source: str) -> None:
    if request.method not in BY_DISTANCE:
        raise InputError(
            f"{source} holds distances, but --method {request.method} needs an alignment; "
            f"try {', '.join(BY_DISTANCE)}"
        )
    if request.replicates:
        raise InputError(f"{source} holds distances, but the bootstrap needs an alignment")


def _blank_names(
    data: Alignment | DistanceMatrix, request: Request, outgroup: list[str]
) -> list[str]:
    """Name the rows to set aside: with no letter, they would wander and spoil supports and root."""
    blank = data.blank_names if isinstance(data, Alignment) else []
    if useless := [name for name in outgroup if name in blank]:
        raise InputError(f"the outgroup {some(useless)} has only gaps and unknown letters")
    return blank if request.constraint is None else []


def _beside(
    output: FilePath | None, given: FilePath | None, option: str, suffix: str, made: bool
) -> FilePath | None:
    """Name a further output."""
    if given is not None and not made:
        raise InputError(f"{option} does not apply: these options give nothing to put there")
    if output is None or is_stream(output):
        return given
    usual = f"{output}{suffix}"
    chosen = usual if made and given is None else given
    if Path(usual).exists() and (chosen is None or Path(chosen) != Path(usual)):
        log.warning("%s is from an earlier run, and will not go with the new tree", usual)
    return chosen


def _finish(found: Found, request: Request, outgroup: list[str], blank: list[str]) -> InferResult:
    tree = found.tree if found.supports is None else _labelled(found.tree, found.supports.tolist())
    if outgroup or request.root:
        tree = move_root(NamedTree("the tree", tree), outgroup, request.root or "midpoint")
    others = found.trees
    if blank:
        host = min(absent(tree.tip_names, outgroup) or outgroup)
        log.warning("rows without letters are put beside %r, which means nothing", host)
        tree, *others = (add_twins(it, host, blank) for it in (tree, *others))
    if request.method == "ml":
        tree = fit_for_placement(tree)
    return InferResult(
        request.method,
        rounded(tree),
        str(found.model) if found.model else None,
        found.log_likelihood,
        found.parsimony,
        [rounded(other) for other in others],
        found.convergence,
    )


def _labelled(tree: Tree, values: Sequence[float]) -> Tree:
    labels = [
        label if row >= 0 or isnan(value) else f"{value:.3f}"
        for label, row, value in zip(tree.labels, tree.row.tolist(), values, strict=True)
    ]
    return replace(tree, labels=labels)


def _trace_table(figures: Convergence) -> str:
    columns = [[f"{value:.10g}" for value in column.tolist()] for column in figures.trace.values()]
    return format_table(list(figures.trace), zip(*columns, strict=True))

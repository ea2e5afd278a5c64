"""Infer a tree, give it supports and a root, and write it with what goes with it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from pathlib import Path

import numpy as np

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.inference.bootstrap import replicates, supports
from budwood.inference.rooting import add_twins, resolve_polytomies
from budwood.jobs.options import own_threads
from budwood.jobs.parts import name_of
from budwood.jobs.tree import methods
from budwood.jobs.tree.distances import Distance
from budwood.jobs.tree.inputs import (
    Alignment,
    Data,
    NamedTree,
    TreeSource,
    absent,
    gap_limit,
    load_data,
)
from budwood.jobs.tree.methods import Codes, Convergence, Found
from budwood.jobs.tree.models import format_model_file
from budwood.jobs.tree.outputs import check_files, format_table, is_stream, write_files
from budwood.jobs.tree.request import BY_DISTANCE, Method, Request, Rooting, Support
from budwood.jobs.tree.root import Outgroup, move_root, outgroup_names
from budwood.likelihood.pruning import MIN_LENGTH

_ON_ALIGNMENTS = {
    "ml": methods.by_likelihood,
    "parsimony": methods.by_parsimony,
    "mcmc": methods.by_mcmc,
}
_DIGITS = 10  # Significant, of a branch length.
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

    @property
    def newick(self) -> str:
        return f"{format_newick(self.tree)}\n"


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
    threads: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> InferResult:
    """Infer a tree by maximum likelihood or another `method`; from distances, by NJ.

    `data` is a file, aligned records or a `DistanceMatrix`. Without `output` the result stays in
    memory. The other arguments are the options of `budwood tree infer`.
    """
    check_files(output, force=force)
    loaded = load_data(data, gap_limit(drop_gaps, max_gaps))
    request = Request(
        method=method or ("ml" if isinstance(loaded, Alignment) else "nj"),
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
    check_files(output, model_out, trees_out, trace_out, force=force)

    blank = _blank_names(loaded, request, outgroup)
    if blank and isinstance(loaded, Alignment):
        loaded = loaded.without(blank)
    with own_threads(threads) as cores:
        found = _run(loaded, request, cores)
    result = _finish(found, request, outgroup, blank)
    extras: dict[FilePath | None, Iterator[str] | list[str]] = {
        trees_out: (f"{format_newick(tree)}\n" for tree in result.trees)
    }
    if found.model and isinstance(loaded, Alignment):
        extras[model_out] = [format_model_file(found.model, loaded.full_width)]
    if found.convergence:
        extras[trace_out] = [_trace_table(found.convergence)]
    write_files({output: [result.newick], **extras})
    if written := [str(path) for path in (output, *extras) if path is not None]:
        log.info("Wrote %s", ", ".join(written))
    if trees_out is None and len(result.trees) > 1:
        log.info("-o or --trees-out would keep all %s trees", f"{len(result.trees):,}")
    return result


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


def _run(data: Alignment | DistanceMatrix, request: Request, threads: int) -> Found:
    if isinstance(data, Alignment) and request.method in _ON_ALIGNMENTS:
        found = _ON_ALIGNMENTS[request.method](data, request, threads)
    else:
        found = methods.by_distance(data, request, threads)
    if not request.replicates:
        return found
    assert isinstance(data, Alignment)
    trees = _bootstrap(data, found, request, threads)
    transfer = request.support == "transfer"
    values = supports(found.tree, trees, transfer=transfer, threads=threads)
    return replace(found, supports=values, trees=trees)


def _bootstrap(data: Alignment, found: Found, request: Request, threads: int) -> list[Tree]:
    def infer_shuffled(rows: Codes, seed: int) -> Tree:
        """In a fixed order, ties would always break the same way, and so seem well supported."""
        assert found.again
        order = np.random.default_rng(seed).permutation(len(rows))
        return found.again([data.names[row] for row in order], rows[order], seed)

    count, trees = request.replicates, []
    for tree in replicates(infer_shuffled, data.codes, count, request.seed, threads):
        trees.append(tree)
        if 5 * len(trees) % count < 5:
            log.info("Bootstrap: %d of %d replicates", len(trees), count)
    return trees


def _finish(found: Found, request: Request, outgroup: list[str], blank: list[str]) -> InferResult:
    tree = found.tree if found.supports is None else _labelled(found.tree, found.supports.tolist())
    if outgroup or request.root:
        tree = move_root(NamedTree("the tree", tree), outgroup, request.root or "midpoint")
    others = found.trees
    if blank:
        host = min(absent(tree.tip_names, outgroup) or outgroup)
        log.warning("rows without letters are put beside %r, which means nothing", host)
        tree, *others = (add_twins(it, host, blank) for it in (tree, *others))
    if request.method == "ml":  # EPA-ng refuses polytomies, and takes a length of 0 as missing.
        tree = resolve_polytomies(tree)
        tree = tree.with_lengths(np.maximum(tree.length, MIN_LENGTH))
    return InferResult(
        request.method,
        _rounded(tree),
        str(found.model) if found.model else None,
        found.log_likelihood,
        found.parsimony,
        [_rounded(other) for other in others],
        found.convergence,
    )


def _labelled(tree: Tree, values: Sequence[float]) -> Tree:
    labels = [
        label if row >= 0 or isnan(value) else f"{value:.3f}"
        for label, row, value in zip(tree.labels, tree.row.tolist(), values, strict=True)
    ]
    return replace(tree, labels=labels)


def _rounded(tree: Tree) -> Tree:
    return tree.with_lengths(np.array([float(f"{it:.{_DIGITS}g}") for it in tree.length.tolist()]))


def _trace_table(figures: Convergence) -> str:
    columns = [[f"{value:.10g}" for value in column.tolist()] for column in figures.trace.values()]
    return format_table(list(figures.trace), zip(*columns, strict=True))

"""Score trees by likelihood and parsimony."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from budwood.core.errors import InputError
from budwood.core.memory import Memory, memory_budget
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.inference.footprints import of_fit
from budwood.inference.parsimony import parsimony_score
from budwood.jobs import display
from budwood.jobs.options import check_choice, own_threads
from budwood.jobs.outputs import check_files, format_table, protect_inputs, write_files
from budwood.jobs.sources import Records, is_path
from budwood.jobs.tree.budget import check_sizes, fit_threads, held_by, shape_of
from budwood.jobs.tree.inputs import (
    Alignment,
    NamedTree,
    Trees,
    check_lengths,
    check_same_names,
    gap_limit,
    load_data,
    load_trees,
)
from budwood.jobs.tree.models import model_for
from budwood.likelihood.fit import fit
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import ModelSpec, Part

if TYPE_CHECKING:
    from pandas import DataFrame

Criterion = Literal["ml", "parsimony"]
Lengths = Literal["keep", "fit"]


@dataclass(frozen=True)
class Score:
    """What was not asked for is None."""

    name: str
    tree: Tree = field(repr=False)  # With the lengths that the likelihood is for.
    log_likelihood: float | None = None
    parsimony: int | None = None
    lengths: Literal["kept", "fitted"] | None = None
    model: str | None = None


@dataclass(frozen=True)
class ScoreResult:
    scores: list[Score]

    @property
    def table(self) -> str:
        return format_table(*self._cells())

    def to_pandas(self) -> "DataFrame":
        return display.frame(*self._cells())

    def _repr_html_(self) -> str:
        return display.table_html(*self._cells(), len(self.scores))

    def _cells(self) -> tuple[list[str], list[list[object]]]:
        columns = ["log_likelihood", "parsimony", "lengths", "model"]
        columns = [column for column in columns if getattr(self.scores[0], column) is not None]
        rows = [[score.name, *(getattr(score, it) for it in columns)] for score in self.scores]
        return ["tree", *columns], rows


def score(
    alignment: FilePath | Records,
    trees: Trees,
    output: FilePath | None = None,
    *,
    method: Criterion | None = None,
    model: FilePath | None = None,
    lengths: Lengths | None = None,
    drop_gaps: bool = False,
    max_gaps: float | None = None,
    threads: int | None = None,
    memory: Memory = None,
    force: bool = False,
) -> ScoreResult:
    """Give each tree's log-likelihood and parsimony length, or just the one that `method` names.

    What `model` leaves open is fitted for each tree. So are branch lengths, unless the model
    comes with values; `lengths` overrides that.
    """
    check_choice("--method", method, Criterion)
    check_choice("--lengths", lengths, Lengths)
    if method == "parsimony" and (model is not None or lengths):
        raise InputError("--model and --lengths do not apply to --method parsimony")
    check_files(output, force=force)
    protect_inputs([output], filter(is_path, [alignment]))
    budget = memory_budget(memory)
    check_sizes(budget, alignment)
    data = load_data(alignment, gap_limit(drop_gaps, max_gaps))
    if not isinstance(data, Alignment):
        raise InputError("trees are scored on an alignment, not on distances")
    spec = model_for(data, model)
    if lengths:
        free = spec.free | Part.LENGTHS if lengths == "fit" else spec.free & ~Part.LENGTHS
        spec = replace(spec, free=free)
    named_trees = load_trees(trees)
    for named in named_trees:
        check_same_names(data.source, data.names, named.name, named.tree.tip_names)
        if lengths == "keep":
            check_lengths(named, "--lengths keep")
    with own_threads(threads) as cores:
        stages = of_fit(shape_of(data.codes, data.alphabet, spec))
        purpose = f"scoring trees of {len(data.names):,} tips"
        cores = fit_threads(stages, held_by(data), budget, cores, purpose)
        result = ScoreResult([_score(it, data, method, spec, cores) for it in named_trees])
    write_files({output: [result.table]})
    return result


def _score(
    named: NamedTree, data: Alignment, method: Criterion | None, spec: ModelSpec, threads: int
) -> Score:
    rows = data.following(named.tree)
    changes = None if method == "ml" else parsimony_score(named.tree, rows, data.alphabet)
    if method == "parsimony":
        return Score(named.name, named.tree, parsimony=changes)
    if (named.tree.length[:-1] < 0).any():  # As in other programs' distance trees.
        spec = replace(spec, free=spec.free | Part.LENGTHS)
    tree, model = fit(named.tree, rows, data.alphabet, spec, threads=threads)
    value = round(log_likelihood(tree, rows, model, threads=threads), 4)
    kept = (tree.length[:-1] == named.tree.length[:-1]).all() and Part.LENGTHS not in spec.free
    return Score(named.name, tree, value, changes, "kept" if kept else "fitted", str(model))

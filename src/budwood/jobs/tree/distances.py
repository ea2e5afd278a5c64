"""Distances between sequences, and tests of whether distances fit a tree."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from budwood.core.choices import Distance
from budwood.core.errors import InputError
from budwood.core.memory import Memory, memory_budget
from budwood.formats.distance_matrix import DistanceMatrix, format_matrix
from budwood.formats.files import FilePath
from budwood.inference import footprints
from budwood.inference.additivity import Violation, four_point, ultrametric
from budwood.inference.distance_trees import FITTED_ROWS, fitted_model
from budwood.inference.distances import pairwise_distances
from budwood.inference.footprints import Footprint
from budwood.jobs import display
from budwood.jobs.options import check_choice, check_count, own_threads
from budwood.jobs.outputs import check_files, format_table, protect_inputs, write_files
from budwood.jobs.sources import is_path
from budwood.jobs.tree.budget import check_sizes, fit_threads, held_by, shape_of
from budwood.jobs.tree.inputs import Alignment, Data, gap_limit, load_data
from budwood.jobs.tree.models import model_for
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec

if TYPE_CHECKING:
    import skbio
    from pandas import DataFrame

MatrixFormat = Literal["tsv", "phylip"]
log = logging.getLogger(__name__)


class TreeTest(NamedTuple):
    test: Literal["four-point", "ultrametric"]
    holds: bool
    excess: float  # The largest of `values` less the next.
    worst: list[str]  # The quartet or triple; empty if there are too few names.
    values: list[float]  # Its three sums, or its three distances.
    exhaustive: bool  # If not, there may be a worse one.


@dataclass(frozen=True, eq=False)
class DistancesResult:
    matrix: DistanceMatrix = field(repr=False)  # In the order of the input.
    distance: str | None  # None if a matrix was given.
    model: str | None
    tests: list[TreeTest] | None  # If they were asked for.
    format: MatrixFormat

    def lines(self) -> Iterator[str]:
        """Yield what the command writes."""
        if self.tests is None:
            yield from format_matrix(self.matrix, phylip=self.format == "phylip")
        else:
            yield format_table(TreeTest._fields, map(_cells, self.tests))

    def to_pandas(self) -> "DataFrame":
        return self.to_skbio().to_data_frame()

    def to_skbio(self) -> "skbio.DistanceMatrix":
        return display.skbio_distances(self.matrix.names, self.matrix.values)

    def _repr_html_(self) -> str:
        facts = {"names": len(self.matrix.names), "distance": self.distance, "model": self.model}
        facts |= {f"{test.test} condition holds": test.holds for test in self.tests or []}
        return display.summary_html("Distances", facts)


def distances(
    data: Data,
    output: FilePath | None = None,
    *,
    distance: Distance | None = None,
    model: FilePath | None = None,
    test: bool = False,
    format: MatrixFormat | None = None,
    drop_gaps: bool = False,
    max_gaps: float | None = None,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> DistancesResult:
    """Measure the distances between aligned sequences, or read them from a matrix.

    With `test`, the four-point and ultrametric conditions are tested, and written in its place.
    """
    check_choice("--format", format, MatrixFormat)
    check_count("--seed", seed, least=0)
    check_distance(distance, model)
    if test and format:
        raise InputError("--format is for the matrix, which --test does not write")
    check_files(output, force=force)
    protect_inputs([output], filter(is_path, [data]))
    budget = memory_budget(memory)
    check_sizes(budget, data)
    loaded = load_data(data, gap_limit(drop_gaps, max_gaps))
    spec, purpose = (
        spec_for(loaded, distance, model),
        f"the distances of {len(loaded.names):,} names",
    )
    with own_threads(threads) as cores:
        cores = fit_threads(footprints_for(loaded, spec), held_by(loaded), budget, cores, purpose)
        matrix, name, fitted = measure(loaded, distance, spec, cores)
        tests = _test(matrix, seed) if test else None
    if isinstance(loaded, Alignment):
        matrix = reordered(matrix, loaded.given_order.tolist())
    result = DistancesResult(matrix, name, str(fitted) if fitted else None, tests, format or "tsv")
    write_files({output: result.lines()})
    return result


def check_distance(distance: Distance | None, model: FilePath | None) -> None:
    check_choice("--distance", distance, Distance)
    if model is not None and distance not in (None, "ml"):
        raise InputError(f"--model gives maximum-likelihood distances, not --distance {distance}")


def spec_for(
    data: Alignment | DistanceMatrix, distance: str | None, model: FilePath | None
) -> ModelSpec | None:
    """Return the model of maximum-likelihood distances, if those are wanted."""
    if isinstance(data, Alignment):
        return model_for(data, model) if model is not None or distance == "ml" else None
    if distance or model is not None:
        raise InputError("--distance and --model need an alignment, not distances")
    return None


def footprints_for(
    data: Alignment | DistanceMatrix, spec: ModelSpec | None, method: str | None = None
) -> list[Footprint]:
    if isinstance(data, DistanceMatrix):
        return footprints.of_distances(len(data.names), 0, method)
    stages = footprints.of_distances(len(data.names), data.codes.shape[1], method)
    if spec is not None:
        sample = shape_of(data.codes, data.alphabet, spec)._replace(
            tips=min(len(data.names), FITTED_ROWS)
        )
        stages += footprints.of_fit(sample)
    return stages


def measure(
    data: Alignment | DistanceMatrix, distance: str | None, spec: ModelSpec | None, threads: int
) -> tuple[DistanceMatrix, str | None, Model | None]:
    """Return the distances, the name of their kind, and their model if they have one."""
    if isinstance(data, DistanceMatrix):
        return data, None, None
    fitted = None
    if spec is not None:
        distance = "ml"
        fitted = fitted_model(data.names, data.codes, data.alphabet, spec, threads=threads)
        log.info("Model: %s", fitted)
    found = pairwise_distances(data.codes, data.alphabet, distance, model=fitted, threads=threads)
    log.info("Distances: %s", found.method)
    if found.saturated:
        log.warning(
            "pairs that differ too much to measure, and are capped: %s", f"{found.saturated:,}"
        )
    if found.disjoint:
        log.warning(
            "pairs that share no column, whose distance is a guess: %s", f"{found.disjoint:,}"
        )
    return DistanceMatrix(data.names, found.matrix), found.method, fitted


def reordered(matrix: DistanceMatrix, order: list[int]) -> DistanceMatrix:
    if order == sorted(order):
        return matrix
    return DistanceMatrix([matrix.names[row] for row in order], matrix.values[np.ix_(order, order)])


def _test(matrix: DistanceMatrix, seed: int) -> list[TreeTest]:
    def named(test: Literal["four-point", "ultrametric"], found: Violation) -> TreeTest:
        worst = [matrix.names[row] for row in found.rows]
        values = [float(value) for value in found.values]
        return TreeTest(test, bool(found.holds), float(found.excess), worst, values, found.exact)

    return [
        named("four-point", four_point(matrix.values, seed=seed)),
        named("ultrametric", ultrametric(matrix.values, seed=seed)),
    ]


def _cells(test: TreeTest) -> list[str]:
    return [
        test.test,
        str(test.holds).lower(),
        f"{test.excess:.6g}",
        ",".join(test.worst),
        ",".join(f"{value:.6g}" for value in test.values),
        str(test.exhaustive).lower(),
    ]

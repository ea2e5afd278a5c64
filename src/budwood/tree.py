"""The functions behind `budwood tree`, with their results. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from budwood.core.tree import Tree
    from budwood.formats.distance_matrix import DistanceMatrix
    from budwood.jobs.tree.compare import CompareResult, compare
    from budwood.jobs.tree.count import CountResult, count
    from budwood.jobs.tree.distances import DistancesResult, distances
    from budwood.jobs.tree.draw import DrawResult, draw
    from budwood.jobs.tree.infer import InferResult, infer
    from budwood.jobs.tree.root import RootResult, root
    from budwood.jobs.tree.score import ScoreResult, score
    from budwood.jobs.tree.simulate import SimulateResult, simulate

__all__ = [
    "CompareResult",
    "CountResult",
    "DistanceMatrix",
    "DistancesResult",
    "DrawResult",
    "InferResult",
    "RootResult",
    "ScoreResult",
    "SimulateResult",
    "Tree",
    "compare",
    "count",
    "distances",
    "draw",
    "infer",
    "root",
    "score",
    "simulate",
]

_TYPES = {"DistanceMatrix": "formats.distance_matrix", "Tree": "core.tree"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'budwood.tree' has no attribute {name!r}")
    home = _TYPES.get(name) or f"jobs.tree.{name.removesuffix('Result').lower()}"
    return getattr(import_module(f"budwood.{home}"), name)


def __dir__() -> list[str]:
    return __all__

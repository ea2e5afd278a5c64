"""The functions behind `budwood placements`, with their results. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from budwood.jobs.placements.extract import extract
    from budwood.jobs.placements.filter import filter
    from budwood.jobs.placements.graft import GraftResult, graft
    from budwood.jobs.placements.label import LabelResult, label
    from budwood.jobs.placements.merge import merge
    from budwood.jobs.placements.pool import PlacementsResult

__all__ = [
    "GraftResult",
    "LabelResult",
    "PlacementsResult",
    "extract",
    "filter",
    "graft",
    "label",
    "merge",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'budwood.placements' has no attribute {name!r}")
    home = "pool" if name == "PlacementsResult" else name.removesuffix("Result").lower()
    return getattr(import_module(f"budwood.jobs.placements.{home}"), name)


def __dir__() -> list[str]:
    return __all__

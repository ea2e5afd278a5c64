"""The functions behind `budwood family`, with their results. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from budwood.jobs.family.build import build
    from budwood.jobs.family.classify import Assignment, ClassifyResult, classify
    from budwood.jobs.family.database import Database, FamilyInfo, load

__all__ = ["Assignment", "ClassifyResult", "Database", "FamilyInfo", "build", "classify", "load"]

_HOMES = {"build": "build"} | dict.fromkeys(("Database", "FamilyInfo", "load"), "database")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'budwood.family' has no attribute {name!r}")
    return getattr(import_module(f"budwood.jobs.family.{_HOMES.get(name, 'classify')}"), name)


def __dir__() -> list[str]:
    return __all__

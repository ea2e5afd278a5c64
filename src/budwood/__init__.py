"""What is in this sample, and where does it sit in the tree of life?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from budwood import tree

if TYPE_CHECKING:
    from budwood.core.errors import InputError
    from budwood.jobs.demo import DemoResult, demo
    from budwood.jobs.place import place
    from budwood.jobs.profile import profile
    from budwood.jobs.references import LoadedReference, load_reference
    from budwood.jobs.report import report
    from budwood.jobs.results import PlaceResult, ProfileResult

__version__ = "0.1.0"
__all__ = [
    "DemoResult",
    "InputError",
    "LoadedReference",
    "PlaceResult",
    "ProfileResult",
    "demo",
    "load_reference",
    "place",
    "profile",
    "report",
    "tree",
]

_HOMES = {
    "DemoResult": "jobs.demo",
    "InputError": "core.errors",
    "LoadedReference": "jobs.references",
    "PlaceResult": "jobs.results",
    "ProfileResult": "jobs.results",
    "demo": "jobs.demo",
    "load_reference": "jobs.references",
    "place": "jobs.place",
    "profile": "jobs.profile",
    "report": "jobs.report",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `budwood --help` does not wait for NumPy and Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module 'budwood' has no attribute {name!r}")
    return getattr(import_module(f"budwood.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

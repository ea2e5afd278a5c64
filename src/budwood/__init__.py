"""What is in this sample, and where does it sit in the tree of life?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from budwood import family, placements, tree

if TYPE_CHECKING:
    from budwood.core.errors import InputError
    from budwood.jobs.align import AlignResult, align
    from budwood.jobs.bin import BinResult, bin
    from budwood.jobs.build import BuildResult, build
    from budwood.jobs.compare_alignments import compare_alignments
    from budwood.jobs.demo import DemoResult, demo
    from budwood.jobs.describe import describe_reference
    from budwood.jobs.export import export_reference
    from budwood.jobs.outliers import OutliersResult, outliers
    from budwood.jobs.place import place
    from budwood.jobs.profile import profile
    from budwood.jobs.references import LoadedReference, load_reference
    from budwood.jobs.report import report
    from budwood.jobs.results import PlaceResult, ProfileResult

__version__ = "0.2.0"
__all__ = [
    "AlignResult",
    "BinResult",
    "BuildResult",
    "DemoResult",
    "InputError",
    "LoadedReference",
    "OutliersResult",
    "PlaceResult",
    "ProfileResult",
    "align",
    "bin",
    "build",
    "compare_alignments",
    "demo",
    "describe_reference",
    "export_reference",
    "family",
    "load_reference",
    "outliers",
    "place",
    "placements",
    "profile",
    "report",
    "tree",
]

_HOMES = {
    "AlignResult": "jobs.align",
    "BinResult": "jobs.bin",
    "BuildResult": "jobs.build",
    "DemoResult": "jobs.demo",
    "InputError": "core.errors",
    "LoadedReference": "jobs.references",
    "OutliersResult": "jobs.outliers",
    "PlaceResult": "jobs.results",
    "ProfileResult": "jobs.results",
    "align": "jobs.align",
    "bin": "jobs.bin",
    "build": "jobs.build",
    "compare_alignments": "jobs.compare_alignments",
    "demo": "jobs.demo",
    "describe_reference": "jobs.describe",
    "export_reference": "jobs.export",
    "load_reference": "jobs.references",
    "outliers": "jobs.outliers",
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

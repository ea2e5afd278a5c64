"""The options that `place` and `profile` share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args

from threadpoolctl import threadpool_limits

from budwood.core.allocator import spare_address_space
from budwood.core.errors import InputError
from budwood.core.limits import available_cores

LabelRule = Literal["calibrated", "tipp"]


@dataclass(frozen=True)
class Options:
    """Everything but the reference and the reads that decides what a run writes."""

    aligned: bool = False
    presume_homology: bool = False
    labels: LabelRule = "calibrated"
    confidence: float | None = None
    alignment_support: float = 0.95
    placement_support: float = 0.95
    placement_subset_size: int | None = None
    trim_primers: bool = False
    extended_alignment: bool = False
    graft: bool = False
    compress: bool = False

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """Pick them out of a job's arguments, which have the same names."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        if self.labels not in ("calibrated", "tipp"):
            raise InputError(f"--labels must be 'calibrated' or 'tipp', not {self.labels!r}")
        check_share("--confidence", self.confidence)
        check_share("--alignment-support", self.alignment_support)
        check_share("--placement-support", self.placement_support)
        check_count("--placement-subset-size", self.placement_subset_size)
        if self.labels == "tipp" and self.confidence is not None:
            raise InputError("--labels tipp takes --placement-support, not --confidence")
        if self.labels == "tipp" and self.presume_homology:
            raise InputError("presume_homology does not go with --labels tipp")
        if self.aligned and self.placement_subset_size:
            raise InputError("--placement-subset-size goes by the best HMM, so not with --aligned")
        supports = (self.alignment_support, self.placement_support)
        if self.labels != "tipp" and supports != (self.__class__.alignment_support,) * 2:
            raise InputError("--alignment-support and --placement-support need --labels tipp")

    @property
    def suffix(self) -> str:
        return ".gz" if self.compress else ""

    @property
    def needs_distinct_ids(self) -> str | None:
        """Name the output that cannot hold two reads of one name, if one is wanted."""
        if self.graft:
            return "the grafted tree"
        return "the extended alignment" if self.extended_alignment else None


def check_count(option: str, value: int | None, least: int = 1) -> None:
    if value is not None and not (isinstance(value, Integral) and value >= least):
        raise InputError(f"{option} must be a whole number of {least} or more, not {value!r}")


def check_share(option: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"{option} must lie between 0 and 1, not {value!r}")


def check_choice(option: str, value: str | None, choices: Any) -> None:
    """Take the choices from a `Literal` type."""
    if value is not None and value not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}, not {value!r}")


@contextmanager
def own_threads(threads: int | None) -> Iterator[int]:
    """Yield the number of threads to use; meanwhile maths libraries start none of their own."""
    check_count("--threads", threads)
    spare_address_space()
    with threadpool_limits(1):
        yield threads or available_cores()

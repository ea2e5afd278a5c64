"""`budwood align`."""

from budwood.jobs.align.job import align
from budwood.jobs.align.result import AlignResult

__all__ = ["AlignResult", "align"]

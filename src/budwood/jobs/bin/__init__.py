"""Bin the reads of many samples without a reference."""

from budwood.jobs.bin.job import bin
from budwood.jobs.bin.result import BinResult

__all__ = ["BinResult", "bin"]

"""The options of `bin`, checked."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np

from budwood.binning.assembly import Settings
from budwood.core.errors import InputError
from budwood.jobs.options import check_choice, check_count
from budwood.kmers.words import LONGEST

Strand = Literal["forward", "reverse"]
Stage = Literal["counts", "pseudo-exons", "bins"]
Molecules = Literal["transcripts", "genomes"]
KmerFormat = Literal["tsv", "npy"]

_SHORTEST_K = 15


@dataclass(frozen=True)
class BinOptions:
    """All that decides what a run writes, but the reads and the reference."""

    k: int
    stranded: Strand | None
    min_count: int
    keep_errors: bool
    dominance: float
    bins: int | None
    molecules: Molecules | None
    until: Stage
    kmers: KmerFormat | None
    fastq: bool
    compress: bool

    def __post_init__(self) -> None:
        if not (isinstance(self.k, Integral) and _SHORTEST_K <= self.k < LONGEST):
            raise InputError(f"-k must be from {_SHORTEST_K} to {LONGEST - 1}, not {self.k!r}")
        check_choice("--stranded", self.stranded, Strand)
        check_choice("--molecules", self.molecules, Molecules)
        check_choice("--until", self.until, Stage)
        check_choice("--kmers", self.kmers, KmerFormat)
        check_count("--min-count", self.min_count or 0)
        check_count("--bins", self.bins)
        if not (isinstance(self.dominance, Real) and 0.5 <= self.dominance <= 1):
            raise InputError(f"--dominance must lie between 0.5 and 1, not {self.dominance!r}")
        if self.until != "bins" and (self.fastq or self.bins):
            raise InputError(f"--fastq and --bins need bins, so not --until {self.until}")
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # run.json takes only Python's numbers.
                object.__setattr__(self, name, value.item())

    @property
    def settings(self) -> Settings:
        stranded, clean = self.stranded is not None, not self.keep_errors
        return Settings(self.k, stranded, self.min_count, clean, self.dominance)

    @property
    def suffix(self) -> str:
        return ".gz" if self.compress else ""

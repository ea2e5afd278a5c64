"""The named substitution matrices, under RAxML-NG's names."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, PROTEIN, Alphabet
from budwood.formats.paml import parse_paml

# Which of AC AG AT CG CT GT share a rate; then the names with equal and with free frequencies.
_NUCLEOTIDE = {
    "000000": ("JC", "F81"),
    "010010": ("K80", "HKY"),
    "010020": ("TN93ef", "TN93"),
    "012210": ("K81", "K81uf"),
    "010212": ("TPM2", "TPM2uf"),
    "012012": ("TPM3", "TPM3uf"),
    "012230": ("TIM1", "TIM1uf"),
    "010232": ("TIM2", "TIM2uf"),
    "012032": ("TIM3", "TIM3uf"),
    "012314": ("TVMef", "TVM"),
    "012345": ("SYM", "GTR"),
}
_ALIASES = {
    "JC69": "JC",
    "K2P": "K80",
    "HKY85": "HKY",
    "TN": "TN93",
    "TrN": "TN93",
    "TNe": "TN93ef",
    "TrNef": "TN93ef",
    "TrNe": "TN93ef",
    "K3P": "K81",
    "TPM1": "K81",
    "K3Pu": "K81uf",
    "K3Puf": "K81uf",
    "K81u": "K81uf",
    "TPM1u": "K81uf",
    "TPM1uf": "K81uf",
    "TPM2u": "TPM2uf",
    "TPM3u": "TPM3uf",
    "TIM": "TIM1uf",
    "TIMe": "TIM1",
    "TIMef": "TIM1",
    "TIM1e": "TIM1",
    "TIM1ef": "TIM1",
    "TIM2e": "TIM2",
    "TIM2ef": "TIM2",
    "TIM3e": "TIM3",
    "TIM3ef": "TIM3",
    "TVMe": "TVMef",
    "REV": "GTR",
    "JTTDCMut": "JTT-DCMut",
    "GTR20": "PROTGTR",
}


@dataclass(frozen=True, eq=False)
class Matrix:
    """Pairs of states come in the order of the upper triangle, row by row."""

    name: str
    alphabet: Alphabet
    exchange: NDArray[np.float64]  # By pair: the published rates, or where a fit starts.
    groups: NDArray[np.int64] | None  # By pair: which parameter is its rate; None if published.
    frequencies: NDArray[np.float64] | None  # None if they are parameters.

    @property
    def parameter_count(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1


def _published() -> list[str]:
    names = (file.name for file in (files(__package__) / "data").iterdir())
    return sorted(name.removesuffix(".dat") for name in names if name.endswith(".dat"))


def matrix_names() -> list[str]:
    nucleotide = [name for pair in _NUCLEOTIDE.values() for name in pair]
    return [*nucleotide, *_published(), "Poisson", "PROTGTR"]


@cache
def find_matrix(name: str) -> Matrix | None:
    """Look a name or an alias up, in any case."""
    spellings = {known: known for known in matrix_names()} | _ALIASES
    found = {key.upper(): known for key, known in spellings.items()}.get(name.upper())
    if found is None:
        return None
    for pattern, pair in _NUCLEOTIDE.items():
        if found in pair:
            groups = np.array(list(pattern), np.int64)
            equal = np.full(4, 0.25) if found == pair[0] else None
            return Matrix(found, DNA, np.ones(6), groups if groups.any() else None, equal)
    if found == "Poisson":
        return Matrix(found, PROTEIN, np.ones(190), None, np.full(20, 0.05))
    if found == "PROTGTR":
        return Matrix(found, PROTEIN, _read_paml("LG")[0], np.arange(190), None)
    exchange, frequencies = _read_paml(found)
    return Matrix(found, PROTEIN, exchange, None, frequencies)


def _read_paml(name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    rates, frequencies = parse_paml(
        (files(__package__) / "data" / f"{name}.dat").read_text("utf-8")
    )
    return np.array(rates, np.float64), np.array(frequencies, np.float64)

"""Nucleotide and protein alphabets, and the codes that kernels see."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

UNKNOWN = 30  # N or X.
GAP = 31
N_CODES = 32
INVALID = 255
GAP_LETTERS = "-.~"


@dataclass(frozen=True, eq=False)
class Alphabet:
    """Codes below `size` are states; then come ambiguities, `UNKNOWN` and `GAP`."""

    name: str
    states: str
    codes: NDArray[np.uint8] = field(repr=False)  # By ASCII byte; INVALID if it is no letter here.
    letters: NDArray[np.uint8] = field(repr=False)  # ASCII, by code.
    allowed: NDArray[np.float32] = field(repr=False)  # (code, state): 1 if it may be that state.

    def __reduce__(self) -> str:
        """Pickle by name, since alphabets are compared by identity."""
        return "DNA" if self is DNA else "PROTEIN"

    @property
    def size(self) -> int:
        return len(self.states)

    def encode(self, text: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return self.codes[text]

    def decode(self, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return self.letters[codes]


def _alphabet(name: str, states: str, others: dict[str, str], unknown: str) -> Alphabet:
    codes = np.full(256, INVALID, np.uint8)
    letters = np.full(N_CODES, ord(unknown[0]), np.uint8)
    allowed = np.ones((N_CODES, len(states)), np.float32)
    meanings = {state: state for state in states} | others
    distinct = list(dict.fromkeys(meanings.values()))
    for letter, meaning in reversed(meanings.items()):  # The first letter names a shared code.
        code = distinct.index(meaning)
        codes[[ord(letter), ord(letter.lower())]] = code
        letters[code] = ord(letter)
        allowed[code] = [state in meaning for state in states]
    codes[list((unknown + unknown.lower()).encode())] = UNKNOWN
    codes[list(GAP_LETTERS.encode())] = GAP
    letters[GAP] = ord("-")
    return Alphabet(name, states, codes, letters, allowed)


_IUPAC = {
    "U": "T",
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
    "B": "CGT",
    "D": "AGT",
    "H": "ACT",
    "V": "ACG",
}
DNA = _alphabet("nucleotide", "ACGT", _IUPAC, unknown="NX?")
PROTEIN = _alphabet("protein", "ARNDCQEGHILKMFPSTWYV", {"B": "ND", "Z": "QE", "J": "IL"}, "XUO*?")
ALPHABETS = {alphabet.name: alphabet for alphabet in (DNA, PROTEIN)}

_FROM, _TO = b"ACGTURYKMBVDHacgturykmbvdh", b"TGCAAYRMKVBHDtgcaayrmkvbhd"
COMPLEMENT_LETTERS = np.frombuffer(bytes.maketrans(_FROM, _TO), np.uint8).copy()  # By ASCII byte.
COMPLEMENT = DNA.encode(COMPLEMENT_LETTERS[DNA.letters])  # By code.


def guess_alphabet(text: NDArray[np.uint8]) -> Alphabet:
    """Tell nucleotides from protein by the letters of ASCII text; gaps, N and X do not count."""
    sample = text.ravel()[:: 1 + text.size // 200_000]
    codes = DNA.encode(sample)
    telling = np.count_nonzero((codes != GAP) & (codes != UNKNOWN))
    return DNA if np.count_nonzero(codes < DNA.size) >= 0.7 * telling else PROTEIN

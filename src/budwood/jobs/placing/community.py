"""Simulate a gut-like community, sequenced as pairs of the 16S V4 region."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, GAP
from budwood.core.primers import PRIMERS
from budwood.core.taxonomy import RANKS, Taxonomy

GUT = {
    "Bacteroides uniformis": 0.22,
    "Faecalibacterium prausnitzii": 0.17,
    "Phocaeicola vulgatus": 0.14,
    "Blautia wexlerae": 0.11,
    "Bifidobacterium longum": 0.09,
    "Alistipes putredinis": 0.07,
    "Akkermansia muciniphila": 0.06,
    "Roseburia intestinalis": 0.05,
    "Parabacteroides distasonis": 0.04,
    "Collinsella aerofaciens": 0.025,
    "Streptococcus salivarius": 0.015,
    "Methanobrevibacter smithii": 0.01,
}
OFF_TARGET = 0.02
_CYCLES = 250
_FORWARD, _REVERSE = PRIMERS["515F"], PRIMERS["806R"]

Codes = NDArray[np.uint8]


def amplicons(rows: NDArray[np.uint8], taxonomy: Taxonomy) -> dict[str, Codes]:
    """Return what lies between the primers in each species of `GUT` that has both sites."""
    sites = _pattern(_codes(_FORWARD)), _pattern(COMPLEMENT[_codes(_REVERSE)][::-1])
    between = re.compile(b"%b(.{200,300})%b" % sites)
    found: dict[str, Codes] = {}
    for row, species in enumerate(taxonomy.of_tip[:, RANKS.index("species")].tolist()):
        if species >= 0 and (name := taxonomy.names[species]) in GUT:
            codes = DNA.encode(rows[row])
            if match := between.search(DNA.decode(codes[codes != GAP]).tobytes()):
                found.setdefault(name, _codes(match[1].decode()))
    return {name: found[name] for name in GUT if name in found}


def sequence_pairs(
    inserts: Mapping[str, Codes], pairs: int, rng: np.random.Generator
) -> Iterator[tuple[str | None, bytes, bytes]]:
    """Yield each pair's species (None if it is no 16S) and its two FASTQ records."""
    shares = np.array([GUT[name] for name in inserts])
    sources = [*inserts, None]
    chances = np.append(shares / shares.sum() * (1 - OFF_TARGET), OFF_TARGET)
    forward, reverse = _codes(_FORWARD), COMPLEMENT[_codes(_REVERSE)][::-1]
    for number, drawn in enumerate(rng.choice(len(sources), pairs, p=chances), 1):
        species = sources[drawn]
        insert = inserts[species] if species else rng.integers(4, size=_CYCLES, dtype=np.uint8)
        codes = np.concatenate([forward, insert, reverse])
        allowed = DNA.allowed[codes]
        molecule = (allowed * (1 + rng.random(allowed.shape))).argmax(axis=1)
        first = _record(number, molecule, 8, rng)
        yield species, first, _record(number, COMPLEMENT[molecule][::-1], 14, rng)


def _record(
    number: int, strand: NDArray[np.integer], decay: int, rng: np.random.Generator
) -> bytes:
    """Quality falls along the read, and each base is wrong as often as its quality says."""
    mean = 38 - decay * np.linspace(0, 1, _CYCLES) ** 3
    quality = np.clip(rng.normal(mean, 5), 2, 40).astype(np.uint8)
    wrong = rng.random(_CYCLES) < 10 ** (quality / -10)
    read = (strand[:_CYCLES] + wrong * rng.integers(1, 4, _CYCLES)) % 4
    letters, scores = DNA.decode(read).tobytes(), (quality + 33).tobytes()
    return b"@simulated%d\n%b\n+\n%b\n" % (number, letters, scores)


def _codes(letters: str) -> Codes:
    return DNA.encode(np.frombuffer(letters.encode(), np.uint8))


def _pattern(codes: Codes) -> bytes:
    return b"".join(b"[%b]" % DNA.letters[:4][DNA.allowed[code] > 0].tobytes() for code in codes)

"""Pfam families with foreign sequences mixed in. An id tells the truth, but only to the scorer."""

import tarfile
from collections.abc import Callable, Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import dnaio
import numpy as np

from benchmarks.bench import Bench
from benchmarks.families.folds import describe_families

Family = dict[str, str]
MEMBER, FOREIGN, FRAGMENT = "member", "foreign", "fragment"
HALVES = {"reported": 0, "tuning": 1}  # Every other family, in order of accession.


class Mixture(NamedTuple):
    name: str
    family: Family
    sequences: dict[str, str]


@cache
def read_archive(path: Path) -> dict[str, list[str]]:
    """Return the sequences of each FASTA file, by its path in the archive."""
    with tarfile.open(path) as archive:
        return {
            entry.name: [it.sequence for it in dnaio.FastaReader(BytesIO(file.read()))]
            for entry in archive
            if entry.name.endswith(".fasta") and (file := archive.extractfile(entry))
        }


def labelled(**kinds: list[str]) -> dict[str, str]:
    return {f"{kind}-{at}": it for kind, rows in kinds.items() for at, it in enumerate(rows)}


def any_clan(family: Family, other: Family) -> bool:
    return True


def same_clan(family: Family, other: Family) -> bool:
    return family["clan"].startswith("CL") and family["clan"] == other["clan"]


def other_clan(family: Family, other: Family) -> bool:
    return not same_clan(family, other)


class Pfam:
    def __init__(self, bench: Bench, half: str = "reported") -> None:
        described = describe_families(bench)
        self._all = [described[accession] for accession in sorted(described)]
        self._chosen = self._all[HALVES[half] :: 2]
        self._files = read_archive(bench.shared / "data/families/pfam/families.tar.xz")
        self._rng = np.random.default_rng(bench.seed)

    def _members(self, family: Family) -> list[str]:
        return self._files[f"pfam/{family['accession']}.fasta"]

    def mixed(
        self, allowed: Callable[[Family, Family], bool], share: float = 0.05, draws: int = 1
    ) -> Iterator[Mixture]:
        """Add `share` times its size from one other family of 50% to 200% of the length."""
        for family in self._chosen:
            members, length = self._members(family), float(family["median_length"])
            sources = [
                other
                for other in self._all
                if other is not family and allowed(family, other)
                if length / 2 <= float(other["median_length"]) <= 2 * length
            ]
            for draw in range(draws if sources else 0):
                pool = self._members(sources[self._rng.integers(len(sources))])
                picked = self._rng.permutation(len(pool))[: round(share * len(members))]
                sequences = labelled(member=members, foreign=[pool[at] for at in picked])
                yield Mixture(f"{family['accession']}-{draw}", family, sequences)

    def clean(self, fragments: float = 0.0, length: float = 1.0) -> Iterator[Mixture]:
        """Cut a share of the members to a random stretch of their length."""
        for family in self._chosen:
            members = self._members(family)
            count, pieces = round(fragments * len(members)), []
            for whole in members[:count]:
                size = round(length * len(whole))
                pieces.append(whole[self._rng.integers(len(whole) - size + 1) :][:size])
            sequences = labelled(member=members[count:], fragment=pieces)
            yield Mixture(family["accession"], family, sequences)

"""Named ranks above the tips of a reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
NO_TAXON = -1
UNASSIGNED = "Unassigned"


class Lineage(NamedTuple):
    """Names from the domain down, without prefixes; an empty name skips a rank."""

    names: Sequence[str]
    taxids: Sequence[int] = ()  # NCBI's, rank by rank; 0 or absent where unknown.


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """Taxa are told apart by their whole lineage, and parents are numbered before children."""

    names: Sequence[str]
    parent: NDArray[np.int32]  # NO_TAXON for a domain.
    rank: NDArray[np.int8]  # Index into RANKS.
    taxid: NDArray[np.int64]  # 0 where unknown.
    of_tip: NDArray[np.int32]  # (tip, rank); NO_TAXON below the end of a tip's lineage.

    @classmethod
    def from_lineages(cls, lineages: Iterable[Lineage]) -> "Taxonomy":
        """Number the taxa of one lineage for each tip."""
        numbers: dict[tuple[int, str], int] = {}
        ranks: list[int] = []
        taxids: list[int] = []
        distinct: dict[tuple[tuple[str, ...], tuple[int, ...]], int] = {}
        of_tip = [
            distinct.setdefault((tuple(names), tuple(known)), len(distinct))
            for names, known in lineages
        ]
        rows = []
        for names, known in distinct:
            row, above = [NO_TAXON] * len(RANKS), NO_TAXON
            depth = max((rank + 1 for rank, name in enumerate(names) if name), default=0)
            for rank in range(depth):
                above = row[rank] = numbers.setdefault((above, names[rank]), len(numbers))
                if above == len(ranks):
                    ranks.append(rank)
                    taxids.append(0)
                if rank < len(known) and not taxids[above]:
                    taxids[above] = known[rank]
            rows.append(row)
        return cls(
            [name for _, name in numbers],
            np.array([above for above, _ in numbers], np.int32),
            np.array(ranks, np.int8),
            np.array(taxids, np.int64),
            np.array(rows, np.int32).reshape(-1, len(RANKS))[of_tip],
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def lineages(self) -> list[str]:
        """Each taxon as `d__Bacteria; p__...`; index NO_TAXON gives `Unassigned`."""
        texts: list[str] = []
        for name, above, rank in zip(
            self.names, self.parent.tolist(), self.rank.tolist(), strict=True
        ):
            own = f"{RANKS[rank][0]}__{name}"
            texts.append(own if above == NO_TAXON else f"{texts[above]}; {own}")
        return [*texts, UNASSIGNED]

    def counts(self) -> dict[str, int]:
        """Count the named taxa of each rank that has any."""
        ranks = self.rank[[bool(name) for name in self.names]]
        return {
            RANKS[rank]: count for rank, count in enumerate(np.bincount(ranks).tolist()) if count
        }

    def twins(self) -> list[tuple[int, int]]:
        """Pair the taxa of one parent whose names differ only in case."""
        first: dict[tuple[int, str], int] = {}
        keys = zip(self.parent.tolist(), map(str.casefold, self.names), strict=True)
        pairs = ((first.setdefault(key, taxon), taxon) for taxon, key in enumerate(keys))
        return [(one, other) for one, other in pairs if one != other]

    def named_ancestors(self) -> NDArray[np.int32]:
        """Map each taxon, and NO_TAXON, to itself; but a skipped rank to the last name above it."""
        named = np.append(np.arange(len(self)), NO_TAXON).astype(np.int32)
        for taxon, name in enumerate(self.names):
            if not name:
                named[taxon] = named[self.parent[taxon]]
        return named

    def lineage(self, taxon: int) -> Lineage:
        path = self.path(taxon)
        return Lineage(tuple(self.names[each] for each in path), tuple(self.taxid[path].tolist()))

    def path(self, taxon: int) -> list[int]:
        """Return the taxa from the domain down to `taxon`."""
        taxa = []
        while taxon != NO_TAXON:
            taxa.append(taxon)
            taxon = int(self.parent[taxon])
        return taxa[::-1]

"""Choose one record for each species, and find the records that are mislabelled."""

from collections import defaultdict

import numpy as np
from aligning import without_insertions
from lineages import CLASS, DOMAIN, GENUS, ORDER, SPECIES, Lineage
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
GAP, AMBIGUOUS, MISSING = 4, 5, 6  # Bases are 0 to 3; MISSING lies beyond a record's ends.
CONSERVED_SHARE = 0.97
MIN_KIN_SPECIES = 2
MAX_KIN_RECORDS = 40

NEIGHBOURS = 5  # A mislabelled record has this many foreign species within DEEP_INSIDE,
DEEP_INSIDE = 0.07
MISLABEL_MARGIN = 0.05  # and the nearest of them is this much closer than its own relatives.
MIN_OVERLAP = 300
BLOCK_ROWS = 1000

# What each flaw costs a record, in units of one likely sequencing error.
AMBIGUITY_COST = 0.5
MISSING_BASE_COST = 0.03
SPECIES_DIFFERENCE_COST = 0.5
KIN_DIFFERENCE_COST = 0.25


def encode(rows: list[str]) -> Codes:
    table = np.full(256, AMBIGUOUS, np.uint8)
    table[list(b"ACGT-")] = range(5)
    codes = table[np.array([list(without_insertions(row).encode()) for row in rows], np.uint8)]
    for row in codes:
        present = np.flatnonzero(row != GAP)
        row[: present[0]] = row[present[-1] + 1 :] = MISSING
    return codes


def best_of_each_species(lineages: list[Lineage], rows: list[str], codes: Codes) -> list[int]:
    """Return the cleanest, longest record that agrees with its species and its relatives."""
    taxa = _members_of_taxa(lineages)
    flaws = np.array([sum(map(str.islower, row)) for row in rows], float)
    for domain in {lineage[: DOMAIN + 1] for lineage in lineages}:
        flaws[taxa[domain]] += _flaws(codes[taxa[domain]])

    chosen = []
    for species in sorted(set(lineages)):
        records = taxa[species]
        costs = flaws[records]
        if len(records) > 1:
            kin = _kin(species, taxa, lineages)
            kin = kin[:: 1 + len(kin) // MAX_KIN_RECORDS]
            for position, record in enumerate(records):
                others = [other for other in records if other != record]
                costs[position] += SPECIES_DIFFERENCE_COST * _differences(codes, record, others)
                costs[position] += KIN_DIFFERENCE_COST * _differences(codes, record, kin)
        chosen.append(records[costs.argmin()])
    return chosen


def mislabelled(lineages: list[Lineage], codes: Codes) -> set[int]:
    """Return the records, one for each species, that lie deep inside a foreign taxon.

    Foreign is another order if the genus has other species to go by, and else another class.
    """
    taxa = _members_of_taxa(lineages)
    distances = _Distances(codes)
    to_genus = np.ones(len(lineages))
    for genus in {lineage[: GENUS + 1] for lineage in lineages}:
        within = distances.between(taxa[genus], taxa[genus])
        np.fill_diagonal(within, 1)
        to_genus[taxa[genus]] = within.min(axis=1)

    suspects = np.flatnonzero(to_genus >= MISLABEL_MARGIN).tolist()
    found = set()
    for start in range(0, len(suspects), BLOCK_ROWS):
        block = suspects[start : start + BLOCK_ROWS]
        for record, row in zip(block, distances.between(block, slice(None)), strict=True):
            row[record] = 1
            lineage = lineages[record]
            rank = ORDER if len(taxa[lineage[: GENUS + 1]]) > 1 else CLASS
            to_home = row[taxa[lineage[: rank + 1]]].min()
            nearest = np.sort(row)[:NEIGHBOURS]
            to_own = to_genus[record] if rank == ORDER else to_home
            if nearest[-1] < min(to_home, DEEP_INSIDE) and to_own - nearest[0] >= MISLABEL_MARGIN:
                found.add(record)
    return found


def _members_of_taxa(lineages: list[Lineage]) -> dict[Lineage, list[int]]:
    taxa = defaultdict(list)
    for record, lineage in enumerate(lineages):
        for rank in range(SPECIES + 1):
            taxa[lineage[: rank + 1]].append(record)
    return taxa


def _kin(species: Lineage, taxa: dict[Lineage, list[int]], lineages: list[Lineage]) -> list[int]:
    """Return the other species' records in the lowest taxon that has enough of them."""
    for rank in range(GENUS, DOMAIN - 1, -1):
        kin = [record for record in taxa[species[: rank + 1]] if lineages[record] != species]
        if len({lineages[record] for record in kin}) >= MIN_KIN_SPECIES:
            break
    return kin


def _flaws(codes: Codes) -> NDArray[np.float64]:
    """Cost the departures from conserved columns, ambiguity codes and missing ends."""
    counts = np.array([(codes == state).sum(axis=0) for state in range(GAP + 1)])
    consensus = counts.argmax(axis=0)
    conserved = counts.max(axis=0) >= CONSERVED_SHARE * counts.sum(axis=0)
    errors = ((codes != consensus) & (codes <= GAP) & conserved).sum(axis=1)
    missing = ((codes == MISSING) & (consensus != GAP)).sum(axis=1)
    return errors + AMBIGUITY_COST * (codes == AMBIGUOUS).sum(axis=1) + MISSING_BASE_COST * missing


def _differences(codes: Codes, record: int, others: list[int]) -> float:
    """Return the median number of differences from the others, scaled to the full width."""
    compared = (codes[others] <= GAP) & (codes[record] <= GAP)
    different = compared & (codes[others] != codes[record])
    rates = different.sum(axis=1) / np.maximum(compared.sum(axis=1), 1)
    return float(np.median(rates)) * codes.shape[1]


class _Distances:
    """Shares of differing bases between records, over the columns that most records fill."""

    def __init__(self, codes: Codes) -> None:
        core = codes[:, (codes < GAP).mean(axis=0) > 0.5]
        # As corners of a tetrahedron, equal bases have a product of 3 and unequal ones of -1.
        corners = np.zeros((MISSING + 1, 3), np.float32)
        corners[:GAP] = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
        self.bases = corners[core].reshape(len(core), -1)
        self.present = (core < GAP).astype(np.float32)

    def between(self, rows: list[int], columns: list[int] | slice) -> NDArray[np.float32]:
        overlap = self.present[rows] @ self.present[columns].T
        products = self.bases[rows] @ self.bases[columns].T
        return np.where(overlap < MIN_OVERLAP, 1, 0.75 - products / (4 * overlap.clip(1)))

"""Choose one record for each species."""

from collections import defaultdict

import numpy as np
from lineages import DOMAIN, GENUS, SPECIES, Candidate, Lineage
from words import AMBIGUOUS, LENGTH, Words, distance, words_of

GENE_LENGTH = 1500
MIN_KIN_SPECIES = 2
MAX_COMPARED = 8

# What each flaw costs a record, in units of one likely sequencing error.
AMBIGUITY_COST = 0.5
MISSING_BASE_COST = 0.03
SPECIES_DIFFERENCE_COST = 0.5
KIN_DIFFERENCE_COST = 0.25


def best_of_each_species(candidates: list[Candidate]) -> list[Candidate]:
    """Return the cleanest, longest record that agrees with its species and its relatives."""
    words = {record: words_of(record.sequence) for record in candidates}
    holders = np.zeros(AMBIGUOUS + 1, np.int32)
    taxa: dict[Lineage, list[Candidate]] = defaultdict(list)
    for record in candidates:
        holders[words[record]] += 1
        for rank in range(SPECIES + 1):
            taxa[record.lineage[: rank + 1]].append(record)

    def cost(record: Candidate) -> float:
        others = [other for other in taxa[record.lineage] if other is not record]
        errors = np.count_nonzero(holders[words[record]] == 1) / LENGTH  # Words of nobody else.
        ambiguous = len(record.sequence) - sum(map(record.sequence.count, "ACGT"))
        return (
            errors
            + AMBIGUITY_COST * ambiguous
            + MISSING_BASE_COST * max(GENE_LENGTH - len(record.sequence), 0)
            + SPECIES_DIFFERENCE_COST * _differences(record, others, words)
            + KIN_DIFFERENCE_COST * _differences(record, _kin(record.lineage, taxa), words)
        )

    species = (taxa[lineage] for lineage in sorted({record.lineage for record in candidates}))
    return [min(records, key=cost) if len(records) > 1 else records[0] for records in species]


def _kin(species: Lineage, taxa: dict[Lineage, list[Candidate]]) -> list[Candidate]:
    """Return the other species' records in the lowest taxon that has enough of them."""
    for rank in range(GENUS, DOMAIN - 1, -1):
        kin = [record for record in taxa[species[: rank + 1]] if record.lineage != species]
        if len({record.lineage for record in kin}) >= MIN_KIN_SPECIES:
            break
    return kin


def _differences(
    record: Candidate, others: list[Candidate], words: dict[Candidate, Words]
) -> float:
    """Return the median number of differences from the others, scaled to a whole gene."""
    sample = others[:: 1 + len(others) // MAX_COMPARED]
    return GENE_LENGTH * float(np.median([distance(words[record], words[it]) for it in sample]))

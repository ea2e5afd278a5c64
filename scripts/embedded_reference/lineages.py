"""Give each record a seven-rank lineage from NCBI Taxonomy."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from records import BINOMIAL, Record
from taxoniq import NoValue, Taxon

RANKS = ("superkingdom", "phylum", "class", "order", "family", "genus", "species")
DOMAIN, PHYLUM, CLASS, ORDER, FAMILY, GENUS, SPECIES = range(7)
ARCHAEA, BACTERIA = 2157, 2

Node = tuple[str, int]  # Name and taxid.
Lineage = tuple[Node, ...]
UNNAMED: Node = ("", 0)


@dataclass(frozen=True, slots=True)
class Candidate:
    accession: str
    lineage: Lineage
    sequence: str


@cache
def ncbi_lineage(taxid: int) -> Lineage:
    try:
        path = Taxon(taxid).lineage
    except KeyError:
        path = []
    nodes = {taxon.rank.name: (taxon.scientific_name, taxon.tax_id) for taxon in path}
    return tuple(nodes.get(rank, UNNAMED) for rank in RANKS)


def is_named_species(lineage: Lineage) -> bool:
    """Tell a binomial from a placeholder such as 'Acidovorax sp. MAFF 311311'."""
    return BINOMIAL.match(lineage[SPECIES][0]) is not None


def fill_gaps(lineage: Lineage) -> Lineage:
    """Name each missing rank after its nearest named descendant."""
    filled = []
    for name, taxid in reversed(lineage):
        if name:
            descendant = name
        filled.append((name or f"{descendant} incertae sedis", taxid))
    return tuple(reversed(filled))


def with_shigella_merged(lineage: Lineage) -> Lineage:
    """Shigella lies within E. coli; kept apart, they would leave each other without a genus."""
    if lineage[GENUS][0] != "Shigella":
        return lineage
    return (*lineage[:GENUS], ("Escherichia", 561), lineage[SPECIES])


def name_bacteria(records: list[Record]) -> list[Candidate]:
    """Use NCBI's lineage; a species newer than the taxonomy keeps its record's name."""
    homes: dict[str, Counter[Lineage]] = defaultdict(Counter)
    for record in records:
        lineage = ncbi_lineage(record.taxid)
        if is_named_species(lineage) and lineage[GENUS] != UNNAMED:
            homes[record.genus][lineage[:SPECIES]] += 1
    # A genus that is new as well goes where NCBI had put its placeholders.
    new_homes: dict[str, Counter[Lineage]] = defaultdict(Counter)
    for record in records:
        lineage = ncbi_lineage(record.taxid)
        if lineage[PHYLUM] != UNNAMED:
            new_homes[record.genus][(*lineage[:GENUS], (record.genus, 0))] += 1

    candidates = []
    new_species: dict[str, Node] = {}
    known_species = {ncbi_lineage(r.taxid)[SPECIES][0]: ncbi_lineage(r.taxid) for r in records}
    for record in records:
        name = f"{record.genus} {record.epithet}"
        lineage = ncbi_lineage(record.taxid)
        if not is_named_species(lineage):
            home = (
                _commonest(homes[record.genus])
                or _bacterial_genus(record.genus)
                or _commonest(new_homes[record.genus])
            )
            if not home:
                continue
            species = new_species.setdefault(name, (name, record.taxid))
            lineage = known_species.get(name, (*home, species))
        candidates.append(Candidate(record.accession, fill_gaps(lineage), record.sequence))
    return candidates


def name_archaea(records: list[Record]) -> list[Candidate]:
    """Pick the records whose old name leads to exactly one archaeal species of today.

    A species that moves to another genus keeps its epithet, bar the ending, and nearly always
    its family. The taxonomy package has no synonyms, so that is how old names are followed.
    """
    by_name: dict[tuple[str, str], Lineage] = {}
    by_stem: dict[str, list[Lineage]] = defaultdict(list)
    families: dict[str, set[Node]] = defaultdict(set)
    for lineage in _species_under(ARCHAEA):
        name = lineage[SPECIES][0]
        if lineage[GENUS] == UNNAMED:
            continue
        # Placeholders count here: they still carry genus names that are no longer in use.
        families[name.removeprefix("Candidatus ").split()[0]].add(lineage[FAMILY])
        if binomial := BINOMIAL.fullmatch(name):
            by_name[binomial[1], binomial[2]] = lineage
            by_stem[_stem(binomial[2])].append(lineage)

    # With a record under its present name, a species takes no namesake from another genus.
    recorded = {by_name.get((record.genus, record.epithet)) for record in records}
    candidates = []
    for record in records:
        namesakes = by_stem[_stem(record.epithet)]
        if (record.genus, record.epithet) in by_name:
            matches = [by_name[record.genus, record.epithet]]
        elif record.genus.endswith("."):
            matches = [found for found in namesakes if found[GENUS][0][0] == record.genus[0]]
        else:
            matches = [found for found in namesakes if found[GENUS][0] == record.genus]
            moved = [found for found in namesakes if found[FAMILY] in families[record.genus]]
            if not matches and recorded.isdisjoint(moved):
                matches = moved
        if len(matches) == 1:
            candidates.append(Candidate(record.accession, fill_gaps(matches[0]), record.sequence))
    return candidates


def _commonest(counts: Counter[Lineage]) -> Lineage:
    return max(counts, key=counts.__getitem__, default=())


def _bacterial_genus(name: str) -> Lineage:
    try:
        lineage = ncbi_lineage(Taxon(scientific_name=name).tax_id)
    except KeyError:
        return ()
    return lineage[:SPECIES] if (lineage[DOMAIN][1], lineage[GENUS][0]) == (BACTERIA, name) else ()


def _species_under(taxid: int) -> Iterator[Lineage]:
    pending = [Taxon(taxid)]
    while pending:
        taxon = pending.pop()
        if taxon.rank.name == "species":
            yield ncbi_lineage(taxon.tax_id)
        else:
            with suppress(NoValue):  # Raised for a taxon without children.
                pending += taxon.child_nodes


def _stem(epithet: str) -> str:
    return re.sub(r"(us|um|a|is|e|i+)$", "", epithet)

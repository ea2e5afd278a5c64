"""Find the marker genes of whole genomes."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from budwood.core.alphabet import DNA, UNKNOWN, guess_alphabet
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.core.workers import ordered_map
from budwood.formats.files import FilePath, describe
from budwood.formats.reads import read_reads
from budwood.reference.genes import Family, GeneFinder

_GENOMES_FOR_A_MESSAGE = 100
log = logging.getLogger(__name__)


def find_markers(
    families: Mapping[str, Iterable[tuple[str, bytes]]],
    genomes: Mapping[str, FilePath],
    *,
    threads: int = 1,
) -> dict[str, list[tuple[str, bytes]]]:
    """Return each marker's (genome, sequence) pairs, in the alphabet of its family.

    A family is (name, sequence) pairs on one strand, aligned or not. A genome gives one sequence
    for a marker that codes for protein, and every copy of any other.
    """
    markers = list(families)
    finder = GeneFinder({at: _family(name, families[name]) for at, name in enumerate(markers)})
    found: dict[str, list[tuple[str, bytes]]] = {marker: [] for marker in markers}
    searched = ordered_map(lambda path: list(finder(_genome(path))), genomes.values(), threads)
    for done, (genome, genes) in enumerate(zip(genomes, searched, strict=True), 1):
        for marker, letters in genes:
            found[markers[marker]].append((genome, letters))
        if done % _GENOMES_FOR_A_MESSAGE == 0:
            log.info("Searched %s of %s genomes", f"{done:,}", f"{len(genomes):,}")
    return found


def _family(name: str, records: Iterable[tuple[str, bytes]]) -> Family:
    text = Batch.join([letters for _, letters in records])
    alphabet = guess_alphabet(text.data)
    codes = text.encode(alphabet).without_gaps()
    if not np.any(codes.data < UNKNOWN):
        raise InputError(f"the family {name!r} has no sequences")
    return Family(Batch(np.minimum(codes.data, UNKNOWN), codes.offsets), alphabet)


def _genome(path: FilePath) -> Batch:
    contigs = Batch.join([contig for reads in read_reads(path) for contig in reads.sequences])
    if guess_alphabet(contigs.data) is not DNA:
        raise InputError(f"{describe(path)}: a genome must be DNA, but this file holds protein")
    return contigs

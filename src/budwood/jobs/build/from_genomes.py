"""`build --genomes`: the markers that a folder of genomes holds."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from budwood.core.errors import InputError, some
from budwood.core.taxonomy import Lineage
from budwood.formats.files import FilePath
from budwood.jobs.build.inputs import Gene, read_gene, stem
from budwood.jobs.genomes import find_markers

_GENOME = re.compile(r"[^.].*\.(fna|fa|fasta|fas|fsa)(\.(gz|bgz|bz2|xz|zst))?", re.IGNORECASE)
_ASSEMBLY = re.compile(r"GC[AF]_\d{9}\.\d+")
log = logging.getLogger(__name__)


def list_genomes(folder: FilePath) -> dict[str, Path]:
    """Name each genome by NCBI's assembly number if its file has one, and else by the file."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: --genomes takes a folder, with a FASTA file for each genome")
    genomes: dict[str, Path] = {}
    for path in sorted(Path(folder).rglob("*")):
        if _GENOME.fullmatch(path.name) and "_from_genomic" not in path.name:
            found = _ASSEMBLY.search(path.name)
            name = found[0] if found else "_".join(stem(path).split())
            if genomes.setdefault(name, path) != path:
                raise InputError(f"{genomes[name]} and {path} are both the genome {name!r}")
    if not genomes:
        raise InputError(f"{folder} holds no genome: no file ends in .fna, .fa or .fasta")
    return genomes


def by_genome(lineages: Mapping[str, Lineage], genomes: Mapping[str, Path]) -> dict[str, Lineage]:
    """A table may go by the file's name, or put GTDB's RS_ or GB_ before the number."""
    return {
        name: lineages[key]
        for name, path in genomes.items()
        for key in (f"GB_{name}", f"RS_{name}", stem(path), name)
        if key in lineages
    }


def find_genes(
    families: Sequence[Gene], genomes: Mapping[str, Path], threads: int, *, least: int
) -> list[Gene]:
    """Leave out the markers that fewer than `least` genomes have."""
    log.info("Finding %d markers in %s genomes", len(families), f"{len(genomes):,}")
    found = find_markers({gene.name: _records(gene) for gene in families}, genomes, threads=threads)
    if bare := genomes.keys() - {genome for hits in found.values() for genome, _ in hits}:
        log.warning("no marker was found in %s", some(sorted(bare)))
    hits = {gene.name: _one_each(found.get(gene.name, [])) for gene in families}
    if rare := [name for name, each in hits.items() if len(each) < least]:
        if len(rare) == len(hits):
            raise InputError("too few of the genomes hold any of the markers")
        log.warning("too few genomes have the markers %s", some(rare))
    return [
        replace(
            read_gene(name, each, in_headers=False, realign=True), source=f"the genomes' {name}"
        )
        for name, each in hits.items()
        if name not in rare
    ]


def _records(gene: Gene) -> list[tuple[str, bytes]]:
    sequences = gene.codes.without_gaps()
    letters = (gene.alphabet.decode(sequences[row]).tobytes() for row in range(len(sequences)))
    return list(zip(gene.names, letters, strict=True))


def _one_each(hits: Collection[tuple[str, bytes]]) -> dict[str, bytes]:
    """Of several copies, a genome's commonest stands for it, and then its longest."""
    copies = Counter(hits)
    return dict(sorted(copies, key=lambda hit: (copies[hit], len(hit[1]), hit)))

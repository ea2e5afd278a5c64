"""The organisms that every program gets: with the 25 genomes (`known`), or without (`novel`)."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random

import dendropy  # type: ignore[import-untyped]
from xopen import xopen

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.fasta import Sequences
from benchmarks.process import made, run
from benchmarks.shotgun.genomes import (
    Gene,
    Lineage,
    find_genes,
    genomes,
    split_lineage,
    translate,
)

RANKS = ("superkingdom", "phylum", "class", "order", "family", "genus", "species")
FAMILY, GENUS, SPECIES = 5, 6, 7  # As lengths of a lineage.
_NUCLEOTIDE_TIPS, _PROTEIN_GENOMES, _PROTEIN_MARKERS = 600, 1000, 8
_RELATIVES = {SPECIES: 3, GENUS: 8, FAMILY: 14}  # The most that are sought for a genome.
_NCBI_NAMES = {
    "Meiothermus silvanus": "Allomeiothermus silvanus",
    "Mycoplasma genitalium": "Mycoplasmoides genitalium",
    "Ruminiclostridium thermocellum": "Acetivibrio thermocellus",
}


@dataclass(frozen=True)
class Reference:
    """MARKER.fasta and MARKER.nwk for each marker, taxonomy.tsv, and the genomes' lineages."""

    folder: Path
    protein: bool

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def markers(self) -> dict[str, Sequences]:
        return {path.stem: fasta.read(path) for path in sorted(self.folder.glob("*.fasta"))}

    @cached_property
    def lineages(self) -> dict[str, Lineage]:
        return read_lineages(self.folder / "taxonomy.tsv")

    @cached_property
    def community(self) -> dict[str, Lineage]:
        return read_lineages(self.folder / "community.tsv")

    @cached_property
    def taxids(self) -> dict[Lineage, int]:
        """Number every taxon, parents first; 1 is the root."""
        taxa = {each[:depth] for each in self.lineages.values() for depth in range(SPECIES + 1)}
        return {taxon: number for number, taxon in enumerate(sorted(taxa), 1)}


def read_lineages(path: Path) -> dict[str, Lineage]:
    with xopen(path, threads=0) as file:
        rows = [line.rstrip("\n").split("\t") for line in file][1:]
    return {name: split_lineage(lineage) for name, lineage in rows if lineage}


def _write_lineages(path: Path, lineages: Mapping[str, Lineage]) -> None:
    with path.open("w") as file:
        file.write("id\tlineage\n")
        for name, lineage in lineages.items():
            print(name, "; ".join(map("{}__{}".format, "dpcofgs", lineage)), sep="\t", file=file)


def reference(bench: Bench, *, protein: bool, novel: bool) -> Reference:
    """No seed enters a reference, so all seeds share it."""
    work, data = bench.work.with_name("shotgun"), bench.shared / "data/shotgun"
    kind, make = ("protein", _proteins) if protein else ("nucleotide", _nucleotides)
    known = Reference(made(work / f"{kind}-known", partial(make, data=data)), protein)
    if not novel:
        return known
    return Reference(made(work / f"{kind}-novel", partial(_without_community, known)), protein)


def gene_spans(known: Reference) -> dict[str, dict[str, list[int]]]:
    """By genome and marker: start and stop."""
    spans: dict[str, dict[str, list[int]]] = json.loads((known.folder / "genes.json").read_text())
    return spans


def example_lineages(data: Path) -> dict[str, Lineage]:
    """By accession, for TIPP3's example reads."""
    rows = [
        line.split("\t") for line in (data / "tipp3/reads/sources.tsv").read_text().splitlines()
    ]
    return {accession: _filled(split_lineage(lineage)) for accession, _, lineage, _ in rows[1:]}


def _filled(lineage: Lineage) -> Lineage:
    """Name the ranks that NCBI skips, which not every program can do without."""
    return tuple(name or f"{lineage[rank + 1 :][-1]} {rank}" for rank, name in enumerate(lineage))


def _choose(lineages: Mapping[str, Lineage], wanted: Iterable[Lineage], size: int) -> list[str]:
    """Take close relatives of the wanted organisms, then others, by a shuffle of the species."""
    names = sorted(lineages, key=lambda name: Random(lineages[name][-1]).random())
    chosen: dict[str, None] = {}
    held: Counter[Lineage] = Counter()

    def offer(name: str, depth: int, most: int) -> None:
        lineage = lineages[name]
        room = held[lineage[:depth]] < most and (depth == SPECIES or not held[lineage])
        if room and name not in chosen and len(chosen) < size:
            chosen[name] = None
            held.update(lineage[:length] for length in _RELATIVES)

    for depth, most in _RELATIVES.items():
        taxa = {lineage[:depth] for lineage in wanted}
        for name in names:
            if lineages[name][:depth] in taxa:
                offer(name, depth, most)
    for name in names:
        offer(name, GENUS, 3)
    return list(chosen)


def _nucleotides(folder: Path, data: Path) -> None:
    """A sample of each TIPP3 marker, and the genes of the bacteria whose genus NCBI's table has."""
    source = data / "tipp3/markers"
    by_taxid = read_lineages(source / "lineages.tsv.gz")
    of_genus = {each[GENUS - 1]: each[:GENUS] for each in by_taxid.values() if len(each) >= GENUS}
    community = {}
    for name, genome in genomes(data).items():
        species = " ".join(genome.organism.split()[:2])
        species = _NCBI_NAMES.get(species, species)
        if genome.lineage[0] == "Bacteria" and (above := of_genus.get(species.split()[0])):
            community[name] = _filled((*above, species))
    wanted = [*community.values(), *example_lineages(data).values()]
    markers: dict[str, Sequences] = {}
    lineages: dict[str, Lineage] = {}
    for path in sorted(source.glob("*.aln.fasta.xz")):
        marker, rows = path.name.partition(".")[0], fasta.read(path)
        with xopen(source / f"{marker}.species.mapping.gz", threads=0) as file:
            own = {name: by_taxid.get(taxid, ()) for name, taxid in csv.reader(file)}
        own = {n: _filled(x) for n, x in own.items() if n in rows and len(x) == SPECIES and x[-1]}
        markers[marker] = {name: rows[name] for name in _choose(own, wanted, _NUCLEOTIDE_TIPS)}
        lineages |= {name: own[name] for name in markers[marker]}
    proteins = {
        marker: {name: translate(text) for name, text in fasta.ungapped(rows).items()}
        for marker, rows in markers.items()
    }
    genes = _note_genes(folder, data, proteins)
    community = {name: each for name, each in community.items() if len(genes[name]) == len(markers)}
    for marker, rows in markers.items():
        for name in community:
            gene = genes[name][marker]
            rows[f"{name}_{marker}"] = _row_like(rows[gene.subject], gene)
            lineages[f"{name}_{marker}"] = community[name]
        rows = fasta.without_empty_columns(rows)
        alignment = fasta.write(folder / f"{marker}.fasta", rows)
        # TIPP3 places on the taxonomy, resolved by likelihood.
        sizes = Counter(lineages[name][:depth] for name in rows for depth in range(1, SPECIES + 1))
        clades = [taxon for taxon, size in sizes.items() if size > 1]
        splits = {n: "".join(str(int(lineages[n][: len(c)] == c)) for c in clades) for n in rows}
        constraint = ("-constraints", fasta.write(folder / "splits.txt", splits))
        options = ("-nt", "-gtr", "-gamma", "-nosupport", "-mlnni", 2, "-log", f"{marker}.log")
        run(folder, "FastTree", *options, *constraint, alignment, stdout=f"{marker}.nwk")
    _write_lineages(folder / "taxonomy.tsv", lineages)
    _write_lineages(folder / "community.tsv", community)


def _note_genes(
    folder: Path, data: Path, proteins: Mapping[str, Sequences]
) -> dict[str, dict[str, Gene]]:
    genes = find_genes(folder, data, proteins)
    spans = {
        name: {marker: gene[:2] for marker, gene in own.items()} for name, own in genes.items()
    }
    (folder / "genes.json").write_text(json.dumps(spans))
    return genes


def _row_like(model: str, gene: Gene) -> str:
    """Put each codon in the columns of the codon with which DIAMOND aligned it."""
    columns = [column for column, base in enumerate(model) if base != "-"]
    row, ours, theirs = ["-"] * len(model), 0, 3 * gene.subject_start
    for own, other in zip(gene.protein, gene.aligned_to, strict=True):
        if "-" not in (own, other):
            for base in range(3):
                row[columns[theirs + base]] = gene.dna[ours + base]
        ours, theirs = ours + 3 * (own != "-"), theirs + 3 * (other != "-")
    return "".join(row)


def _proteins(folder: Path, data: Path) -> None:
    """GTDB's first few ribosomal proteins, aligned by MAFFT, with trees by budwood."""
    source = data / "gtdb-ribosomal"
    everyone = read_lineages(source / "taxonomy.tsv.xz")
    community = {name: genome.lineage for name, genome in genomes(data).items()}
    chosen = _choose(everyone, community.values(), _PROTEIN_GENOMES)
    markers: dict[str, Sequences] = defaultdict(dict)
    for path in sorted(source.glob("*.faa.xz"))[:_PROTEIN_MARKERS]:
        sequences = fasta.read(path)
        markers[path.name.partition(".")[0]] = {n: sequences[n] for n in chosen if n in sequences}
    _note_genes(folder, data, markers)
    for marker, sequences in markers.items():
        unaligned = fasta.write(folder / "unaligned.faa", sequences)
        run(folder, "mafft", "--retree", 1, "--anysymbol", unaligned, stdout=f"{marker}.fasta")
        options = ("--model", "LG+G", "--threads", 1, "-o", f"{marker}.nwk")
        run(folder, "budwood", "tree", "infer", f"{marker}.fasta", *options)
    _write_lineages(folder / "taxonomy.tsv", {name: everyone[name] for name in chosen})
    _write_lineages(folder / "community.tsv", community)


def _without_community(known: Reference, folder: Path) -> None:
    """Remove the species of every genome, and the genus of every second one."""
    lineages = sorted(known.community.values())
    removed = {*lineages, *(lineage[:GENUS] for lineage in lineages[::2])}
    kept = {n: x for n, x in known.lineages.items() if removed.isdisjoint((x, x[:GENUS]))}
    for marker, rows in known.markers.items():
        fasta.write(folder / f"{marker}.fasta", {n: row for n, row in rows.items() if n in kept})
        path = known.folder / f"{marker}.nwk"
        tree = dendropy.Tree.get(path=path, schema="newick", preserve_underscores=True)
        tree.retain_taxa_with_labels(kept.keys() & rows.keys())
        tree.deroot()
        tree.seed_node.edge.length = None
        plain = {"suppress_rooting": True, "unquoted_underscores": True}
        tree.write(path=folder / path.name, schema="newick", **plain)
    for log in known.folder.glob("*_*.log"):
        (folder / log.name).write_text(log.read_text())
    _write_lineages(folder / "taxonomy.tsv", kept)
    _write_lineages(folder / "community.tsv", known.community)

"""TIPP3, Kraken 2 with Bracken, and DIAMOND: their databases, runs and profiles."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from benchmarks import fasta
from benchmarks.process import Cost, NotMeasured, find, run
from benchmarks.shotgun.genomes import READ_LENGTH, Lineage
from benchmarks.shotgun.references import RANKS, SPECIES, Reference
from benchmarks.tables import read_table

Masses = Counter[Lineage]  # By the taxon at which a label ends.
Taxids = Mapping[Lineage, int]
_MARKER_FILES = {
    "alignment": "est.aln.nuc.fasta",
    "placement-tree": "est.fasttree.tre",
    "alignment-decomposition-tree": "est.fasttree.tre",
    "placement-tree-stats": "est.fasttree.log",
    "taxonomy": "all_taxon.taxonomy",
    "seq-to-taxid-map": "species.updated.mapping",
}


def tipp3_package(folder: Path, reference: Reference) -> None:
    """Lay out a nucleotide reference as TIPP3 does; budwood opens the same package."""
    version, taxids = folder / "markers-v4", reference.taxids
    table = [",".join(("tax_id", "parent_id", "rank", "tax_name", *RANKS)) + "\n"]
    for taxon, taxid in taxids.items():
        own = (RANKS[len(taxon) - 1], taxon[-1].replace(",", "")) if taxon else ("root", "root")
        above = [taxids[taxon[:d]] if d <= len(taxon) else "NA" for d in range(1, SPECIES + 1)]
        table.append(",".join(map(str, (taxid, taxids[taxon[:-1]], *own, *above))) + "\n")
    entries, marker_of = [], []
    sequences: dict[str, str] = {}
    for marker, rows in reference.markers.items():
        package = version / f"{marker}.refpkg"
        package.mkdir(parents=True)
        mapping = (f"{name},{taxids[reference.lineages[name]]}\n" for name in rows)
        contents = {
            "alignment": (reference.folder / f"{marker}.fasta").read_text(),
            "placement-tree": (reference.folder / f"{marker}.nwk").read_text(),
            "placement-tree-stats": (reference.folder / f"{marker}.log").read_text(),
            "taxonomy": "".join(table),
            "seq-to-taxid-map": "".join(["seqname,tax_id\n", *mapping]),
        }
        for key, content in contents.items():
            (package / _MARKER_FILES[key]).write_text(content)
        entries += [f"{marker}:{key} = {package.name}/{n}\n" for key, n in _MARKER_FILES.items()]
        sequences |= fasta.ungapped(rows)
        marker_of += [f"{name}\t{marker}\n" for name in rows]
    (version / "all_taxon.taxonomy").write_text("".join(table))
    (version / "seq2marker.tab").write_text("".join(marker_of))
    database = fasta.write(version / "alignment.fasta", sequences)
    run(folder, "makeblastdb", "-in", database, "-dbtype", "nucl")
    entries += ["taxonomy:taxonomy = all_taxon.taxonomy\n", "blast:database = alignment.fasta\n"]
    entries += ["blast:seq-to-marker-map = seq2marker.tab\n"]
    (version / "file-map-for-tipp.txt").write_text("".join(entries))


def tipp3(folder: Path, package: Path, reads: Path) -> Cost:
    """The fast mode, which is its default."""
    (folder / "one.config").write_text("[bscampp]\ncpus_per_job = 1\n")
    options = ("--mode", "tipp3-fast", "-t", 1, "-c", "one.config", "-d", "out")
    command = (find("run_tipp3.py"), "abundance", "-i", reads, "-r", package, *options)
    return run(folder, "python", "-IS", Path(__file__).with_name("reaper.py"), *command)


def tipp3_masses(folder: Path, taxids: Taxids) -> Masses:
    lineage = {str(taxid): taxon for taxon, taxid in taxids.items()}
    rows = read_table(folder / "out/query_classifications.tsv")
    labels = (max((lineage.get(row[rank], ()) for rank in RANKS), key=len) for row in rows)
    return Counter(filter(None, labels))


def kraken_database(
    folder: Path, taxids: Taxids, library: Iterable[tuple[Lineage, str]], *, protein: bool
) -> None:
    """Bracken has no protein mode."""
    (folder / "taxonomy").mkdir()
    with (
        (folder / "taxonomy/nodes.dmp").open("w") as nodes,
        (folder / "taxonomy/names.dmp").open("w") as names,
    ):
        for taxon, taxid in taxids.items():
            rank, name = (RANKS[len(taxon) - 1], taxon[-1]) if taxon else ("no rank", "root")
            nodes.write(f"{taxid}\t|\t{taxids[taxon[:-1]]}\t|\t{rank}\t|\t-\t|\n")
            names.write(f"{taxid}\t|\t{name}\t|\t\t|\tscientific name\t|\n")
    (folder / "lineages.json").write_text(json.dumps({n: taxon for taxon, n in taxids.items()}))
    named = {f"s{n}|kraken:taxid|{taxids[taxon]}": text for n, (taxon, text) in enumerate(library)}
    source = fasta.write(folder / "library.fasta", named)
    build = ("--db", folder, "--no-masking", *["--protein"] * protein)
    run(folder, "kraken2-build", *build, "--add-to-library", source)
    run(folder, "kraken2-build", *build, "--build")
    if not protein:
        run(folder, "kraken2", "--db", folder, source, stdout="database.kraken")
        inputs = ["--seqid2taxid", "seqid2taxid.map", "--taxonomy", "taxonomy/"]
        inputs += ("--kraken", "database.kraken", "--output", "reads.kraken")
        run(folder, "kmer2read_distr", *inputs, "-k", 35, "-l", READ_LENGTH, "-t", 1)
        run(folder, "generate_kmer_distribution.py", "-i", "reads.kraken", "-o", "distribution")
        (folder / "database.kraken").unlink()
    source.unlink()


def kraken(folder: Path, database: Path, reads: Path) -> Cost:
    """Bracken runs with its default threshold of 10 reads, and with none."""
    cost = run(folder, "kraken2", "--db", database, "--report", "report", "--output", "-", reads)
    for least in (10, 1) if (database / "distribution").exists() else ():
        for level in "SGF":
            inputs = ("-i", "report", "-k", database / "distribution", "-l", level, "-t", least)
            with suppress(NotMeasured):  # It fails if no taxon has that many reads.
                run(folder, "est_abundance.py", *inputs, "-o", f"bracken-{least}-{level}.tsv")
    return cost


def kraken_masses(folder: Path, database: Path) -> Masses:
    rows = (line.split("\t") for line in (folder / "report").read_text().splitlines())
    return _by_lineage(database, {row[4]: row[2] for row in rows if row[3] != "U"})


def bracken_masses(folder: Path, database: Path, least: int, level: str) -> Masses:
    path = folder / f"bracken-{least}-{level}.tsv"
    rows = read_table(path) if path.exists() else []
    return _by_lineage(database, {row["taxonomy_id"]: row["new_est_reads"] for row in rows})


def _by_lineage(database: Path, counts: Mapping[str, str]) -> Masses:
    lineage = json.loads((database / "lineages.json").read_text())
    return Counter({tuple(lineage[taxid]): int(reads) for taxid, reads in counts.items()})


def diamond(folder: Path, reference: Reference, reads: Path) -> Cost:
    """`blastx` with its defaults and one hit a read; making the database is not charged."""
    proteins = {
        f"{marker}|{name}": text
        for marker, rows in reference.markers.items()
        for name, text in fasta.ungapped(rows).items()
    }
    run(folder, "diamond", "makedb", "--in", fasta.write(folder / "db.faa", proteins), "-d", "db")
    search = ("blastx", "-d", "db", "-q", reads, "-k", 1, "-p", 1)
    return run(folder, "diamond", *search, "-f", 6, "qseqid", "sseqid", stdout="hits.tsv")

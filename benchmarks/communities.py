"""Real mock communities, with the species that each read came from."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.process import run
from benchmarks.tables import read_table

ALLOWANCES = read_table(Path(__file__).with_name("genera.tsv"))
_COUNTS_AS = {row["name"]: row["counts_as"] for row in ALLOWANCES}


class Community(NamedTuple):
    name: str
    inputs: tuple[object, ...]  # For `budwood profile`.
    single_reads: Path  # For SINTAX, which takes no pairs.
    counts: dict[str, int]  # Reads, by id.
    species: dict[str, str]  # By id; absent where no strain of the mixture matches at 97%.


def communities(amplicon: Path, folder: Path) -> Iterator[Community]:
    yield _miseq(amplicon / "miseq-sop", folder)
    for number in (16, 20, 21):
        yield _variants(amplicon / f"mockrobiota/mock-{number}")
    yield _pacbio(amplicon / "pacbio-msa1003")


def current_genus(genus: str) -> str:
    return _COUNTS_AS.get(genus, genus)


def true_genus(species: str) -> str:
    return current_genus(_COUNTS_AS.get(species, species.split()[0]))


def _miseq(source: Path, folder: Path) -> Community:
    """Merge the pairs, and match them to the strains' own sequences."""
    mates = [source / f"Mock_S280_L001_R{mate}_001.fastq.gz" for mate in (1, 2)]
    merged, hits = folder / "merged.fasta", folder / "hits.tsv"
    merging = ("--fastq_mergepairs", mates[0], "--reverse", mates[1], "--fastaout", merged)
    lenient = ("--fastq_allowmergestagger", "--fastq_maxdiffs", 50)
    run(folder, "vsearch", *merging, *lenient, "--threads", 1)
    search = ("--usearch_global", merged, "--db", source / "HMP_MOCK.v35.fasta", "--id", 0.97)
    best = ("--maxaccepts", 0, "--maxhits", 1, "--userfields", "query+target", "--userout", hits)
    run(folder, "vsearch", *search, *best, "--threads", 1)

    strains = (
        row["Taxonomy"].split(";")[-1] for row in read_table(source / "mock-composition.tsv")
    )
    names = {f"{name[0]}.{name.split()[1]}": name for name in map(_binomial, strains)}
    rows = map(str.split, hits.read_text().splitlines())
    species = {read: names[target.rpartition(".")[0]] for read, target in rows}
    counts = dict.fromkeys(fasta.read(mates[0]), 1)
    fasta.write(merged, fasta.read(merged))  # Ids alone, as budwood reports them.
    return Community("miseq-sop", tuple(mates), merged, counts, species)


def _variants(source: Path) -> Community:
    variants, table = source / "rep-seqs.fasta", source / "table.tsv"
    counts = {row["id"]: int(row["mock.1"]) for row in read_table(table)}
    truth = read_table(source / "rep-seqs-truth.tsv")
    species = {row["id"]: _binomial(row["strains"]) for row in truth if row["strains"]}
    return Community(source.name, (variants, "--table", table), variants, counts, species)


def _pacbio(source: Path) -> Community:
    reads, truth = source / "reads.fastq.gz", read_table(source / "reads-truth.tsv")
    species = {row["id"]: row["species"] for row in truth if row["species"]}
    return Community(source.name, (reads,), reads, {row["id"]: 1 for row in truth}, species)


def _binomial(strain: str) -> str:
    return " ".join(strain.split("_")[:2])

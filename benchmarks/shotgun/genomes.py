"""The 25 genomes, where their marker genes lie, and reads simulated from them."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.fasta import Sequences
from benchmarks.process import run
from benchmarks.tables import read_table

BASES = 150_000_000  # Of a sample.
READ_LENGTH = 150
_MYCOPLASMA = "GCF_000027325.1"
_PBSIM_MODEL = "/usr/share/pbsim/models/model_qc_clr"
_RESIDUES = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
_CODE = dict(zip(map("".join, product("TCAG", repeat=3)), _RESIDUES, strict=True))

Lineage = tuple[str, ...]  # Names from the domain down.
Record = tuple[str, ...]  # The four lines of a read.


class Genome(NamedTuple):
    organism: str
    bases: int
    lineage: Lineage  # GTDB's.


class Gene(NamedTuple):
    """The stretch of a genome that DIAMOND aligns with a marker's closest sequence."""

    start: int  # In the genome's sequences, joined.
    stop: int
    dna: str
    protein: str  # With gaps, as is the next.
    aligned_to: str
    subject: str
    subject_start: int


def split_lineage(text: str) -> Lineage:
    return tuple(field[3:] for field in text.split("; "))


def translate(dna: str, code: Mapping[str, str] = _CODE) -> str:
    return "".join([code.get(dna[at : at + 3], "X") for at in range(0, len(dna) - 2, 3)])


@cache
def genomes(data: Path) -> dict[str, Genome]:
    return {
        row["id"]: Genome(row["organism"], int(row["bases"]), split_lineage(row["lineage"]))
        for row in read_table(data / "genomes/genomes.tsv")
    }


def genome_text(data: Path, name: str) -> str:
    return "".join(fasta.read(data / f"genomes/{name}.fna.xz").values())


def find_genes(
    folder: Path, data: Path, markers: Mapping[str, Sequences]
) -> dict[str, dict[str, Gene]]:
    """By genome and marker. The markers, as proteins, are searched for in all open frames."""
    texts = {name: genome_text(data, name) for name in genomes(data)}
    frames = {key: peptide for item in texts.items() for key, peptide in _open_frames(*item)}
    database = fasta.write(folder / "frames.faa", frames)
    queries = {f"{m}|{name}": text for m, own in markers.items() for name, text in own.items()}
    columns = ("qseqid", "sseqid", "qstart", "sstart", "send", "qseq_gapped", "sseq_gapped")
    search = ("blastp", "-q", fasta.write(folder / "markers.faa", queries), "-d", database)
    options = ("-e", 1e-8, "-k", 8, "--mid-sensitive", "--query-cover", 70, "--masking", 0, "-p", 1)
    run(folder, "diamond", *search, *options, "-f", 6, "bitscore", *columns, stdout="hits.tsv")
    hits = [line.split("\t") for line in (folder / "hits.tsv").read_text().splitlines()]
    found: dict[str, dict[str, Gene]] = {name: {} for name in texts}
    for _, query, frame, query_start, first, last, theirs, ours in sorted(
        hits, key=lambda hit: float(hit[0])
    ):
        (marker, subject), (name, strand, origin) = query.split("|"), frame.split("|")
        start, stop, text = (
            int(origin) + 3 * int(first) - 3,
            int(origin) + 3 * int(last),
            texts[name],
        )
        if strand == "-":
            start, stop = len(text) - stop, len(text) - start
        dna = text[start:stop] if strand == "+" else fasta.reverse_complement(text[start:stop])
        found[name][marker] = Gene(start, stop, dna, ours, theirs, subject, int(query_start) - 1)
    database.unlink()
    return found


def _open_frames(name: str, text: str) -> Iterator[tuple[str, str]]:
    code = _CODE | {"TGA": "W"} if name == _MYCOPLASMA else _CODE
    for strand, dna in (("+", text), ("-", fasta.reverse_complement(text))):
        for frame in range(3):
            for match in re.finditer(r"[^*]{75,}", translate(dna[frame:], code)):
                yield f"{name}|{strand}|{frame + 3 * match.start()}", match[0]


def cell_shares(data: Path, seed: int) -> dict[str, float]:
    """Draw a log-normal community."""
    random = Random(f"shotgun {seed}")
    cells = {name: random.lognormvariate(0, 0.8) for name in genomes(data)}
    return {name: count / sum(cells.values()) for name, count in cells.items()}


def simulate(folder: Path, data: Path, seed: int, *, long: bool) -> None:
    """Write GENOME.fq for each genome; a short read is named GENOME:POSITION:NUMBER."""
    shares = cell_shares(data, seed)
    scale = BASES / sum(shares[name] * genome.bases for name, genome in genomes(data).items())
    for name, share in shares.items():
        source = fasta.write(folder / "genome.fasta", {name: genome_text(data, name)})
        reads = (_pbsim if long else _art)(folder, source, share * scale, seed)
        with (folder / f"{name}.fq").open("w") as file:
            for number, (position, (_, *lines)) in enumerate(reads):
                file.write(f"@{name}:{position}:{number}\n{lines[0]}+\n{lines[2]}")
    for scratch in folder.glob("sim*"):
        scratch.unlink()


def _art(folder: Path, source: Path, depth: float, seed: int) -> list[tuple[int, Record]]:
    options = ("-ss", "HS25", "-l", READ_LENGTH, "-f", depth, "-rs", seed, "-sam", "-na", "-q")
    run(folder, "art_illumina", "-i", source, *options, "-o", "sim")
    with (folder / "sim.sam").open() as file:
        positions = [int(line.split("\t", 4)[3]) - 1 for line in file if line[0] != "@"]
    return list(zip(positions, records(folder / "sim.fq"), strict=True))


def _pbsim(folder: Path, source: Path, depth: float, seed: int) -> list[tuple[int, Record]]:
    """Reads of 5,000 bases on average, with 10% indels and 2% substitutions."""
    errors = ("--accuracy-mean", 0.88, "--difference-ratio", "20:55:45", "--model_qc", _PBSIM_MODEL)
    lengths = ("--length-mean", 5000, "--length-sd", 3000, "--depth", depth)
    run(folder, "pbsim", "--prefix", "sim", "--seed", seed, *errors, *lengths, source)
    return [(0, record) for record in records(folder / "sim_0001.fastq")]


def records(path: Path) -> list[Record]:
    with path.open() as file:
        return list(zip(file, file, file, file, strict=True))

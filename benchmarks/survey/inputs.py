"""The survey's input files, each drawn once from the seed and its own name."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache, wraps
from pathlib import Path

import numpy as np
from numpy.random import Generator

import budwood
from benchmarks import fasta, refseq, tables
from benchmarks.bench import Bench
from benchmarks.binning import simulate
from benchmarks.process import made
from benchmarks.reads import DNA, PROTEIN, mutated

MARKERS = {"DNA": "16S", "protein": "L3"}
SEQUENCES, LINEAGES, TREE = "sequences.fasta", "lineages.tsv", "tree.nwk"
_PROTEINS = ("L3", "S2", "L1", "L6")
_LONG = 1_000  # Reads of this length have 5% indels.


def _drawn(fill: Callable[..., object]) -> Callable[..., Path]:
    """Turn a function that fills a folder into one that returns that folder."""

    @wraps(fill)
    def folder_of(bench: Bench, *key: object) -> Path:
        name = "-".join(map(str, (fill.__name__, *key)))
        rng = np.random.default_rng([bench.seed, zlib.crc32(name.encode())])
        return made(bench.work / "survey" / name, lambda folder: fill(bench, folder, rng, *key))

    return folder_of


@_drawn
def genes(bench: Bench, folder: Path, rng: Generator, kind: str, count: int) -> None:
    """Real, unaligned sequences of one marker, with their lineages."""
    whole = _marker(bench.shared, MARKERS[kind])
    chosen = {name: whole[name] for name in _some(whole, count, rng)}
    fasta.write(folder / SEQUENCES, chosen)
    lineages = refseq.lineages() if kind == "DNA" else _gtdb_lineages(bench.shared)
    tables.write_lineages(folder / LINEAGES, {name: lineages[name] for name in chosen})


@_drawn
def markers(bench: Bench, folder: Path, rng: Generator, count: int) -> None:
    """Four ribosomal proteins of the same genomes."""
    proteins = {marker: _marker(bench.shared, marker) for marker in _PROTEINS}
    chosen = _some(set.intersection(*map(set, proteins.values())), count, rng)
    for marker, whole in proteins.items():
        fasta.write(folder / f"{marker}.faa", {name: whole[name] for name in chosen})
    lineages = _gtdb_lineages(bench.shared)
    tables.write_lineages(folder / LINEAGES, {name: lineages[name] for name in chosen})


@_drawn
def families(bench: Bench, folder: Path, rng: Generator, count: int) -> None:
    """Unaligned families of 30: four ribosomal proteins, then simulated ones."""
    for at in range(count):
        if at < len(_PROTEINS):
            whole = _marker(bench.shared, _PROTEINS[at])
            members = {name: whole[name] for name in _some(whole, 30, rng)}
        else:
            members = fasta.read(simulated(bench, "protein", 30, 200 + at) / SEQUENCES)
        fasta.write(folder / f"family{at}.faa", members)


@_drawn
def simulated(_: Bench, folder: Path, rng: Generator, kind: str, tips: int, length: int) -> None:
    """A tree with its sequences and their true alignment, and a wrong one of each to compare."""
    model, seed = "GTR+G" if kind == "DNA" else "LG+G", int(rng.integers(2**31))
    indels = min(0.02, 4 / tips)  # Or the columns would grow with the tips.
    budwood.tree.simulate(
        folder, tips=tips, length=length, model=model, indel_rate=indels, seed=seed
    )
    budwood.tree.simulate(folder / "other", tips=tips, length=1, seed=seed + 1)
    rows = fasta.read(folder / "alignment.fasta")
    width = len(next(iter(rows.values())))
    shifted = {name: row.ljust(width, "-") for name, row in fasta.ungapped(rows).items()}
    fasta.write(folder / "shifted.fasta", shifted)


@_drawn
def reads(bench: Bench, folder: Path, rng: Generator, source: str, length: int, count: int) -> None:
    """Distinct reads of a marker's sequences, or of `genomes`."""
    if source == "genomes":
        sources = simulate.metagenome(bench.shared / "data", 1, bench.seed, genomes=3).sequences
    else:
        sources = [*_marker(bench.shared, MARKERS[source]).values()]
    letters = PROTEIN if source == "protein" else DNA
    fasta.write(folder / SEQUENCES, _pieces(sources, letters, length, count, rng))


@_drawn
def relatives(
    bench: Bench, folder: Path, rng: Generator, kind: str, tips: int, length: int
) -> None:
    """200 reads of a simulated set's sequences, a fifth of their length."""
    sources = [*fasta.read(simulated(bench, kind, tips, length) / SEQUENCES).values()]
    letters = PROTEIN if kind == "protein" else DNA
    fasta.write(folder / SEQUENCES, _pieces(sources, letters, length // 5, 200, rng))


@_drawn
def amplicons(bench: Bench, folder: Path, rng: Generator, samples: int, count: int) -> None:
    """Samples of overlapping 250 nt pairs with 0.2% errors, from 50 of 200 species each."""
    whole = _marker(bench.shared, "16S")
    pool = [whole[name][500:800] for name in _some(whole, 200, rng)]
    for sample in range(samples):
        species = rng.choice(rng.permutation(pool)[:50], count).tolist()
        for mate, strands in enumerate((species, map(fasta.reverse_complement, species)), 1):
            texts = (mutated(gene[:250], rng, DNA, 0.002, 0) for gene in strands)
            records = (
                f"@s{sample}.{at}\n{it}\n+\n{'I' * len(it)}\n" for at, it in enumerate(texts)
            )
            (folder / f"s{sample}_R{mate}.fastq").write_text("".join(records))


@_drawn
def variants(bench: Bench, folder: Path, rng: Generator, count: int) -> None:
    """Sequence variants, and their sparse counts in 20 samples."""
    found = _pieces([*_marker(bench.shared, "16S").values()], DNA, 250, count, rng)
    fasta.write(folder / SEQUENCES, found)
    counts = rng.integers(1, 500, (count, 20)) * (rng.random((count, 20)) < 0.3)
    rows = [("id", *(f"s{at}" for at in range(20))), *zip(found, *counts.T, strict=True)]
    (folder / "counts.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


@_drawn
def shotgun(bench: Bench, folder: Path, _: Generator, pairs: int) -> None:
    """One sample of 150 nt pairs from three genomes."""
    many = simulate.metagenome(bench.shared / "data", 1, bench.seed, genomes=3)
    one = simulate.Community(many.sequences, many.groups, many.abundance[:1])
    simulate.sequence(one, folder, pairs, 150, 0.005, bench.seed)


@_drawn
def transcripts(bench: Bench, folder: Path, _: Generator, length: int, count: int) -> None:
    """Ten samples of pairs, with 400,000 bases of reads for each gene."""
    genes = simulate.transcriptome(bench.shared / "data", count, bench.seed)
    simulate.sequence(genes, folder, count * 200_000 // length, length, 0.005, bench.seed)


@cache
def _marker(shared: Path, name: str) -> fasta.Sequences:
    if name == "16S":
        return refseq.genes()
    return fasta.read(shared / f"data/shotgun/gtdb-ribosomal/{name}.faa.xz")


@cache
def _gtdb_lineages(shared: Path) -> tables.Lineages:
    rows = tables.read_table(shared / "data/shotgun/gtdb-ribosomal/taxonomy.tsv.xz")
    return {row["id"]: row["lineage"] for row in rows}


def _some(names: set[str] | fasta.Sequences, count: int, rng: Generator) -> list[str]:
    return rng.choice(sorted(names), count, replace=False).tolist()


def _pieces(
    sources: Sequence[str], letters: str, length: int, count: int, rng: Generator
) -> fasta.Sequences:
    found, indels = {}, 0.025 if length >= _LONG else 0
    for at, source in enumerate(sources[it] for it in rng.integers(len(sources), size=count)):
        start = rng.integers(max(len(source) - length, 0) + 1)
        found[f"read{at}"] = mutated(source[start : start + length], rng, letters, 0.02, indels)
    return found

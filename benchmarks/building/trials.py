"""Sequences to build from, held-out reads to label, and the runs of budwood on them."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.labels import Scores
from benchmarks.process import Cost, emptied, run
from benchmarks.reads import PROTEIN, Sequencer, draw
from benchmarks.tables import read_table, write_lineages

PROTEINS, HELD_OUT, PROTEIN_READS = 3_000, 500, 10_000


@dataclass(frozen=True)
class Trial:
    name: str
    sequences: Path
    taxonomy: Path
    reads: Path
    truth: Path


class Built(NamedTuple):
    cost: Cost
    findings: list[dict[str, str]]
    scores: Scores


def gold(bench: Bench) -> Trial:
    folder = bench.dataset("16s-gold")
    files = ("ref.fasta", "taxonomy.tsv", "reads.fasta", "truth.taxonomy.tsv")
    return Trial("16s-gold", *(folder / name for name in files))


def protein(bench: Bench, marker: str) -> Trial:
    """Random genomes' copies of a ribosomal protein, and pieces of 50 residues of other ones."""
    source, random = bench.shared / "data/shotgun/gtdb-ribosomal", Random(f"{marker} {bench.seed}")
    folder, proteins = emptied(bench.work / marker), fasta.read(source / f"{marker}.faa.xz")
    names = random.sample(sorted(proteins), PROTEINS + HELD_OUT)
    kept, away = (
        {name: proteins[name] for name in it} for it in (names[HELD_OUT:], names[:HELD_OUT])
    )
    reads = islice(draw(away, [], Sequencer(PROTEIN, 50, 50), random), PROTEIN_READS)
    rows = read_table(source / "taxonomy.tsv.xz")
    lineages = {row["id"]: row["lineage"].partition("; s__")[0] for row in rows}
    return Trial(
        marker,
        fasta.write(folder / "ref.fasta", kept),
        write_lineages(folder / "taxonomy.tsv", {name: lineages[name] for name in kept}),
        fasta.write(folder / "reads.fasta", {read.name: read.raw for read in reads}),
        write_lineages(folder / "truth.tsv", {name: lineages[name] for name in away}),
    )


def build(
    bench: Bench, trial: Trial, variant: str, *options: object, taxonomy: Path | None = None
) -> Built:
    """Build on one thread, with kernels compiled, and label the trial's reads."""

    def action(folder: Path) -> Cost:
        _compile_kernels(bench.work / "warm-up", trial)
        cost = _build(folder, trial.sequences, taxonomy or trial.taxonomy, *options)
        run(folder, "budwood", "place", trial.reads, "-r", "ref", "-o", "out", "--threads", 1)
        emptied(folder / "ref/index")
        return cost

    folder, cost = bench.once(f"{trial.name}/build-{variant}", action, peer=False)
    scores = bench.scorer("score_labels").score(
        trial.taxonomy, trial.truth, folder / "out/reads.tsv"
    )
    return Built(cost, read_table(folder / "ref/checks.tsv"), scores)


def _build(folder: Path, sequences: Path, taxonomy: Path, *options: object) -> Cost:
    arguments = (sequences, "--taxonomy", taxonomy, "-o", "ref", "--threads", 1, *options)
    return run(folder, "budwood", "build", *arguments)


@cache
def _compile_kernels(folder: Path, trial: Trial) -> None:
    few = fasta.ungapped(fasta.read(trial.sequences, 30))
    _build(emptied(folder), fasta.write(folder / "few.fasta", few), trial.taxonomy)

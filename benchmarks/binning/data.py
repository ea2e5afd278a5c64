"""The simulated experiments, each made once in the work folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.binning import simulate
from benchmarks.process import made

GENES = 150
GENOME_SHARE = 0.2
GENOME_DEPTH = 15  # Over all samples.


@dataclass(frozen=True)
class Experiment:
    name: str
    folder: Path
    community: simulate.Community
    pairs: int

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.fastq"))

    @property
    def scale(self) -> str:
        bases = sum(map(len, self.community.sequences))
        return f"{len(self.community.sequences):,} sequences, {bases:,} nt, {self.pairs:,} pairs"

    def delete(self) -> None:
        shutil.rmtree(self.folder)


def transcripts(
    bench: Bench,
    error: float,
    *,
    genes: int | None = GENES,
    isoforms: int = 1,
    depth: float = simulate.PUBLISHED_DEPTH,
    pairs: int | None = None,
) -> Experiment:
    """Pairs of 50 nt, at a depth for each sample or in a given number."""
    community = simulate.transcriptome(bench.shared / "data", genes, bench.seed, isoforms=isoforms)
    bases = sum(map(len, community.sequences))
    pairs = pairs or int(bases * depth / 100) * simulate.SAMPLES
    return _made(bench, f"genes-{genes}-{isoforms}-{pairs}-{error}", community, pairs, 50, error)


def genomes(bench: Bench, share: float = GENOME_SHARE) -> Experiment:
    """Pairs of 100 nt with 0.5% substitutions."""
    community = simulate.metagenome(bench.shared / "data", share, bench.seed)
    pairs = sum(map(len, community.sequences)) * GENOME_DEPTH // 200
    return _made(bench, f"genomes-{share}", community, pairs, 100, 0.005)


def _made(
    bench: Bench, name: str, community: simulate.Community, pairs: int, length: int, error: float
) -> Experiment:
    def sequence(folder: Path) -> None:
        simulate.sequence(community, folder, pairs, length, error, bench.seed)

    return Experiment(name, made(bench.work / "binning" / name, sequence), community, pairs)

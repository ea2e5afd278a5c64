"""Samples of known composition, and the distance of a profile from it."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.process import made
from benchmarks.shotgun.genomes import Lineage, cell_shares, records, simulate
from benchmarks.shotgun.references import Reference, example_lineages

_EXAMPLE_READS = 10_000  # TIPP3 would take an hour for them all.


class Sample(NamedTuple):
    name: str
    reads: Path
    cells: Mapping[Lineage, float]


def community(bench: Bench, reference: Reference, *, long: bool) -> Sample:
    """The reads of those genomes that have a lineage in the reference's taxonomy, shuffled."""
    data, kind = bench.shared / "data/shotgun", "long" if long else "short"
    drawn = partial(simulate, data=data, seed=bench.seed, long=long)
    source, members = made(bench.work / "shotgun" / kind, drawn), reference.community

    def mix(folder: Path) -> None:
        reads = ["".join(read) for name in members for read in records(source / f"{name}.fq")]
        Random(bench.seed).shuffle(reads)
        (folder / "reads.fq").write_text("".join(reads))

    folder = made(source.with_name(f"{kind}-{len(members)}"), mix)
    shares = cell_shares(data, bench.seed)
    return Sample(kind, folder / "reads.fq", {members[name]: shares[name] for name in members})


def example(bench: Bench) -> Sample:
    """TIPP3's Illumina reads hold only its markers, so a share of them is a share of cells."""
    data = bench.shared / "data/shotgun"
    reads, lineages = (
        fasta.read(data / "tipp3/reads/illumina.queries.fasta.gz"),
        example_lineages(data),
    )
    chosen = {name: reads[name] for name in Random(bench.seed).sample(list(reads), _EXAMPLE_READS)}
    folder = made(bench.work / "shotgun/example", lambda to: fasta.write(to / "reads.fa", chosen))
    cells = Counter(lineages[name.partition(".")[0]] for name in reads)
    return Sample("example", folder / "reads.fa", cells)


def hellinger(
    truth: Mapping[Lineage, float],
    estimate: Mapping[Lineage, float],
    reference: Reference,
    depth: int,
    *,
    named_only: bool = False,
) -> float:
    """What the reference lacks is `unclassified` in truth; `named_only` drops that estimate."""

    def roots(masses: Mapping[Lineage, float], drop: bool) -> dict[Lineage, float]:
        summed: dict[Lineage, float] = {}
        for lineage, mass in masses.items():
            named = len(lineage) >= depth and lineage[:depth] in reference.taxids
            if mass and (named or not drop):
                taxon = lineage[:depth] if named else ()
                summed[taxon] = summed.get(taxon, 0) + mass
        return {taxon: math.sqrt(mass / sum(summed.values())) for taxon, mass in summed.items()}

    true, found = roots(truth, False), roots(estimate, named_only)
    return math.sqrt(max(0, 1 - sum(root * found.get(taxon, 0) for taxon, root in true.items())))

"""Each program on a reference and a sample, run once."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, made, run
from benchmarks.shotgun import peers
from benchmarks.shotgun.genomes import Lineage, genome_text, genomes, split_lineage
from benchmarks.shotgun.references import FAMILY, GENUS, SPECIES, Reference
from benchmarks.shotgun.samples import Sample
from benchmarks.tables import read_table

FEW = 5000  # Reads; enough to hold a few of a marker.
DEPTHS = {"species": SPECIES, "genus": GENUS, "family": FAMILY}


class Profile(NamedTuple):
    program: str
    masses: Mapping[int, Mapping[Lineage, float]]  # By the depth at which they are scored.

    @classmethod
    def of(cls, program: str, masses: Mapping[Lineage, float]) -> "Profile":
        return cls(program, dict.fromkeys(DEPTHS.values(), masses))


def _beside(reference: Reference, kind: str) -> Path:
    return reference.folder.with_name(f"{reference.name}-{kind}")


def package(reference: Reference) -> Path:
    return made(_beside(reference, "tipp3"), partial(peers.tipp3_package, reference=reference))


def _build(folder: Path, reference: Reference) -> None:
    """One part a marker, on the reference's own alignment and tree."""
    for marker in reference.markers:
        alignment, tree = (reference.folder / f"{marker}.{kind}" for kind in ("fasta", "nwk"))
        files = {
            "alignment": alignment,
            "tree": tree,
            "taxonomy": reference.folder / "taxonomy.tsv",
        }
        files["model"] = reference.folder.with_name("protein-known") / f"{marker}.nwk.model"
        listing = {"format": 1, "marker": marker, "files": {k: str(v) for k, v in files.items()}}
        (folder / marker).mkdir()
        (folder / marker / "reference.json").write_text(json.dumps(listing))
    listing = {"format": 2, "single_copy": True, "markers": list(reference.markers)}
    (folder / "reference.json").write_text(json.dumps(listing))


def _profile(folder: Path, reference: Reference, inputs: Sequence[object]) -> Cost:
    if reference.protein:
        source = made(_beside(reference, "budwood"), partial(_build, reference=reference))
    else:
        source = package(reference)
    arguments = (*inputs, "-r", source, "-o", "out", "--threads", 1)
    return run(folder, "budwood", "profile", *arguments, BUDWOOD_CACHE=source.parent / "cache")


def few_reads(bench: Bench, reference: Reference, reads: Path, name: str = "few") -> Result:
    def action(folder: Path) -> Cost:
        return _profile(folder, reference, [fasta.write(folder / "few.fa", fasta.read(reads, FEW))])

    return bench.once(f"shotgun/{reference.name}/budwood-{name}", action, peer=False)


def budwood(
    bench: Bench, reference: Reference, name: str, reads: Path, inputs: Sequence[object] = ()
) -> Result:
    """With kernels compiled and indexes stored, as the peers' databases are."""
    few_reads(bench, reference, reads, "warm-up")
    action = partial(_profile, reference=reference, inputs=inputs or [reads])
    return bench.once(f"shotgun/{reference.name}/budwood-{name}", action, peer=False)


def budwood_profile(program: str, result: Result) -> Profile:
    masses: dict[int, dict[Lineage, float]] = {depth: {} for depth in DEPTHS.values()}
    for row in read_table(result.folder / "out/profile.tsv"):
        if row["rank"] in DEPTHS:
            masses[DEPTHS[row["rank"]]][split_lineage(row["lineage"])] = float(row["abundance"])
    return Profile(program, masses)


def summed_labels(result: Result) -> Profile:
    """The same run without its mixture: each hit's bases go to its own label."""
    masses: Counter[Lineage] = Counter()
    for row in read_table(result.folder / "out/samples/reads/hits.tsv"):
        masses[split_lineage(row["lineage"])] += int(row["end"]) - int(row["start"]) + 1
    return Profile.of("budwood's labels, summed", masses)


def tipp3(bench: Bench, reference: Reference, sample: Sample) -> Result:
    action = partial(peers.tipp3, package=package(reference), reads=sample.reads)
    return bench.once(f"shotgun/{reference.name}/tipp3-{sample.name}", action, peer=True)


def diamond(bench: Bench, reference: Reference, sample: Sample) -> Result:
    action = partial(peers.diamond, reference=reference, reads=sample.reads)
    return bench.once(f"shotgun/{reference.name}/diamond-{sample.name}", action, peer=True)


def on_markers(bench: Bench, reference: Reference, sample: Sample) -> Iterator[Profile]:
    library = (
        (reference.lineages[name], text)
        for rows in reference.markers.values()
        for name, text in fasta.ungapped(rows).items()
    )
    make = partial(
        peers.kraken_database, taxids=reference.taxids, library=library, protein=reference.protein
    )
    database = made(_beside(reference, "kraken"), make)
    action = partial(peers.kraken, database=database, reads=sample.reads)
    folder = bench.once(f"shotgun/{reference.name}/kraken-{sample.name}", action, peer=True).folder
    yield Profile.of("Kraken 2", peers.kraken_masses(folder, database))
    if not reference.protein:
        for least in (10, 1):
            masses = {
                depth: peers.bracken_masses(folder, database, least, rank[0].upper())
                for rank, depth in DEPTHS.items()
            }
            yield Profile(f"Kraken 2 + Bracken -t {least}", masses)
        folder = tipp3(bench, reference, sample).folder
        yield Profile.of("TIPP3", peers.tipp3_masses(folder, reference.taxids))


def on_genomes(bench: Bench, reference: Reference, sample: Sample) -> Iterator[Profile]:
    """The database holds the 25 genomes and nothing else, each as a species named by its id."""
    data = bench.shared / "data/shotgun"
    known = genomes(data)
    lineages = [(*genome.lineage[:GENUS], name) for name, genome in known.items()]
    taxa = sorted({lineage[:depth] for lineage in lineages for depth in range(SPECIES + 1)})
    taxids = {taxon: number for number, taxon in enumerate(taxa, 1)}
    library = ((lineage, genome_text(data, lineage[-1])) for lineage in lineages)
    make = partial(peers.kraken_database, taxids=taxids, library=library, protein=False)
    database = made(reference.folder.with_name("genomes-kraken"), make)
    action = partial(peers.kraken, database=database, reads=sample.reads)
    folder = bench.once(f"shotgun/{reference.name}/genomes-{sample.name}", action, peer=True).folder
    reads = {taxon[-1]: n for taxon, n in peers.bracken_masses(folder, database, 10, "S").items()}
    members = reference.community
    name = "Kraken 2 + Bracken, whole genomes"
    yield Profile.of(name, {members[each]: reads.get(each, 0) for each in members})
    cells = {members[each]: reads.get(each, 0) / known[each].bases for each in members}
    yield Profile.of(f"{name}, divided by their sizes", cells)

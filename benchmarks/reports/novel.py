"""Take a genus out of the embedded reference: do its reads head the novel lineages?"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import budwood
from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.communities import Community, communities
from benchmarks.labels import read_table
from benchmarks.process import Cost, emptied, run
from benchmarks.report import Check, Report, table
from budwood.formats.newick import format_newick

COMMON = 0.02  # Of the reads.


def novel_lineages(bench: Bench) -> Report:
    """Real mock communities, on the embedded reference less one of their genera at a time."""
    mocks = communities(bench.shared / "data/amplicon", emptied(bench.work / "novel"))
    reference, checks, rows = budwood.load_reference(threads=1), [], []
    for mock in islice(mocks, 2):
        own = list(_trials(bench, reference, mock))
        first = sum(rank == 1 for *_, rank in own)
        basis = "the threshold was chosen on this mock" if not checks else ""
        checks.append(
            Check(f"{mock.name}: genera ranked first", first, "at least", len(own), basis)
        )
        rows += [(mock.name, *row) for row in own]
    return Report(checks, [table(("Mock", "Removed", "Reads", "Median distance", "Rank"), rows)])


def _trials(
    bench: Bench, reference: budwood.LoadedReference, mock: Community
) -> Iterator[tuple[str, int, float, int | str]]:
    renamed = read_table(Path(__file__).parents[1] / "genera.tsv")
    counts_as = {row["name"]: row["counts_as"] for row in renamed}
    lineages = np.array(reference.taxonomy.lineages)[reference.taxonomy.of_tip[:, 5]]
    of_tip = (lineage.rpartition("g__")[2] for lineage in lineages)
    genus_of_tip = np.array([counts_as.get(genus, genus) for genus in of_tip])
    genera = {read: counts_as.get(name, name.split()[0]) for read, name in mock.species.items()}
    genera = {read: counts_as.get(genus, genus) for read, genus in genera.items()}
    reads = Counter[str]()
    for read, genus in genera.items():
        reads[genus] += mock.counts[read]
    for genus in sorted(genus for genus in reads if reads[genus] > COMMON * reads.total()):
        profile = partial(_profile, reference=reference, kept=genus_of_tip != genus, mock=mock)
        results = bench.once(f"novel/{mock.name}/{genus}", profile, peer=True).folder / "out"
        budwood.report(results, threads=1)
        own = [
            r for r in read_table(next(results.rglob("reads.tsv"))) if genera.get(r["id"]) == genus
        ]
        distances = np.repeat(
            [float(r["tip_distance"]) for r in own], [mock.counts[r["id"]] for r in own]
        )
        yield genus, reads[genus], np.median(distances), _rank(results, genera, genus) or "none"


def _profile(
    folder: Path, reference: budwood.LoadedReference, kept: np.ndarray, mock: Community
) -> Cost:
    """The ranking uses no labels, so every tip gets the same lineage."""
    prepared = reference.prepare()
    tree = prepared.tree.keep_tips(kept)[0]
    rows = (row.tobytes().decode() for row in reference.rows()[kept])
    alignment = fasta.write(folder / "ref.fasta", dict(zip(tree.tip_names, rows, strict=True)))
    (folder / "ref.nwk").write_text(format_newick(tree))
    (folder / "ref.tsv").write_text("".join(f"{tip}\td__Life\n" for tip in tree.tip_names))
    parts = ("--alignment", alignment, "--tree", "ref.nwk", "--model", prepared.model)
    options = ("--taxonomy", "ref.tsv", "--labels", "tipp", "-o", "out", "--threads", 1)
    cost = run(folder, "budwood", "profile", *mock.inputs, *parts, *options)
    alignment.unlink()
    return cost


def _rank(results: Path, genera: dict[str, str], genus: str) -> int | None:
    """Return the place of the first candidate that is mostly reads of the genus."""
    tallies: dict[str, Counter[bool]] = {}
    for line in (results / "novel-lineages.fasta").read_text().splitlines()[::2]:
        read, name, reads = line[1:].split()
        tallies.setdefault(name, Counter())[genera.get(read) == genus] += int(
            reads[len("reads=") :]
        )
    return next((at for at, own in enumerate(tallies.values(), 1) if own[True] > own[False]), None)

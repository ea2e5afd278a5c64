"""Take a genus out of the embedded reference: do its reads head the novel lineages?"""

from collections import Counter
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
from budwood.placement.novelty import FAR

COMMON = 0.02  # Of the reads.
GENERA = 8  # Drawn by the seed.


def novel_lineages(bench: Bench) -> Report:
    """The MiSeq mock's raw pairs, on the embedded reference less one of its genera at a time."""
    mock = next(communities(bench.shared / "data/amplicon", emptied(bench.work / "novel")))
    reference = budwood.load_reference(threads=1)
    lineages = np.array(reference.taxonomy.lineages)[reference.taxonomy.of_tip[:, 5]]
    genus_of_tip = np.array([lineage.rpartition("g__")[2] for lineage in lineages])
    renamed = read_table(Path(__file__).parents[1] / "genera.tsv")
    counts_as = {row["name"]: row["counts_as"] for row in renamed}
    genus_of_tip = np.array([counts_as.get(genus, genus) for genus in genus_of_tip])
    genera = {read: counts_as.get(name, name.split()[0]) for read, name in mock.species.items()}
    genera = {read: counts_as.get(genus, genus) for read, genus in genera.items()}
    reads = Counter(genera.values())
    common = sorted(genus for genus, count in reads.items() if count > COMMON * len(mock.counts))
    rows, heads = [], []
    for genus in sorted(np.random.default_rng(bench.seed).permutation(common)[:GENERA]):

        def place(folder: Path, genus: str = genus) -> Cost:
            return _place(folder, reference, genus_of_tip != genus, mock)

        results = bench.once(f"novel/{genus}", place, peer=True).folder / "out"
        budwood.report(results, threads=1)
        own = [row for row in read_table(results / "reads.tsv") if genera.get(row["id"]) == genus]
        distance = float(np.median([float(row["tip_distance"]) for row in own]))
        rank = _rank(results, genera, genus)
        rows.append((genus, reads[genus], distance, rank or "not listed"))
        if distance > FAR:
            heads.append(rank == 1)
    basis = f"of the {len(heads)} whose reads then lie over {FAR} from a tip"
    check = Check("genera whose reads come first", sum(heads), "at least", len(heads), basis)
    return Report([check], [table(("Removed", "Reads", "Median distance", "Rank"), rows)])


def _place(
    folder: Path, reference: budwood.LoadedReference, kept: np.ndarray, mock: Community
) -> Cost:
    prepared = reference.prepare()
    tree = prepared.tree.keep_tips(kept)[0]
    rows = (row.tobytes().decode() for row in reference.rows()[kept])
    alignment = fasta.write(folder / "ref.fasta", dict(zip(tree.tip_names, rows, strict=True)))
    (folder / "ref.nwk").write_text(format_newick(tree))
    parts = ("--alignment", alignment, "--tree", "ref.nwk", "--model", prepared.model)
    cost = run(folder, "budwood", "place", *mock.inputs, *parts, "-o", "out", "--threads", 1)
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

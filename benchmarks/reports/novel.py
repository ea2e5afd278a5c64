"""Take a genus out of the embedded reference: do its reads head the novel lineages?"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import fasta, refseq
from benchmarks.bench import Bench
from benchmarks.communities import Community, communities, current_genus, true_genus
from benchmarks.process import Cost, emptied, run
from benchmarks.report import Check, Report, table
from benchmarks.tables import read_table
from budwood.formats.newick import format_newick
from budwood.formats.tree_files import read_tree

COMMON = 0.02  # Of the reads.


def novel_lineages(bench: Bench) -> Report:
    """Real mock communities, on the embedded reference less one of their genera at a time."""
    mocks = communities(bench.shared / "data/amplicon", emptied(bench.work / "novel"))
    checks, rows = [], []
    for mock in islice(mocks, 2):
        own = list(_trials(bench, mock))
        first = sum(rank == 1 for *_, rank in own)
        others = "; ".join(
            f"{genus} at {distance:.3f}: {'not listed' if rank == 'none' else f'rank {rank}'}"
            for genus, _, distance, rank in own
            if rank != 1
        )
        checks.append(
            Check(f"{mock.name}: genera ranked first", first, "at least", len(own), others)
        )
        rows += [(mock.name, *row) for row in own]
    header = ("Mock", "Removed", "Reads", "Median distance", "Rank")
    return Report(checks, [], details=[table(header, rows)])


def _trials(bench: Bench, mock: Community) -> Iterator[tuple[str, int, float, int | str]]:
    named = (
        (tip, it.partition("g__")[2].partition(";")[0]) for tip, it in refseq.lineages().items()
    )
    genus_of_tip = {tip: current_genus(genus) for tip, genus in named}
    genera = {read: true_genus(species) for read, species in mock.species.items()}
    reads = Counter[str]()
    for read, genus in genera.items():
        reads[genus] += mock.counts[read]
    for genus in sorted(genus for genus in reads if reads[genus] > COMMON * reads.total()):
        kept = {tip for tip, own in genus_of_tip.items() if own != genus}
        profile = partial(_profile, kept=kept, mock=mock)
        results = bench.once(f"novel/{mock.name}/{genus}", profile, peer=False).folder / "out"
        own = [
            r for r in read_table(next(results.rglob("reads.tsv"))) if genera.get(r["id"]) == genus
        ]
        distances = np.repeat(
            [float(r["tip_distance"]) for r in own], [mock.counts[r["id"]] for r in own]
        )
        yield genus, reads[genus], np.median(distances), _rank(results, genera, genus) or "none"


def _profile(folder: Path, kept: set[str], mock: Community) -> Cost:
    """The ranking uses no labels, so every tip gets the same lineage."""
    whole = read_tree(refseq.FOLDER / "tree.nwk.gz")
    tree = whole.keep_tips(np.array([tip in kept for tip in whole.tip_names]))[0]
    alignment = fasta.write(
        folder / "ref.fasta", {tip: refseq.rows()[tip] for tip in tree.tip_names}
    )
    (folder / "ref.nwk").write_text(format_newick(tree))
    (folder / "ref.tsv").write_text("".join(f"{tip}\td__Life\n" for tip in tree.tip_names))
    parts = ("--alignment", alignment, "--tree", "ref.nwk", "--model", refseq.FOLDER / "model.txt")
    options = ("--taxonomy", "ref.tsv", "--labels", "tipp", "-o", "out", "--threads", 1)
    cost = run(folder, "budwood", "profile", *mock.inputs, *parts, *options)
    alignment.unlink()
    return cost


def _rank(results: Path, genera: dict[str, str], genus: str) -> int | None:
    """Return the place of the first candidate that is mostly reads of the genus."""
    tallies: dict[str, Counter[bool]] = {}
    for line in (results / "novel-lineages.fasta").read_text().splitlines()[::2]:
        read, name, reads = line[1:].split()
        count = int(reads.removeprefix("reads="))
        tallies.setdefault(name, Counter())[genera.get(read) == genus] += count
    return next((at for at, own in enumerate(tallies.values(), 1) if own[True] > own[False]), None)

"""Genus profiles of real mock communities, by budwood and by SINTAX on the same reference."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import embedded, fasta, peers, product, refseq
from benchmarks.bench import Bench
from benchmarks.communities import ALLOWANCES, Community, communities, current_genus, true_genus
from benchmarks.datasets import Dataset
from benchmarks.process import Cost, emptied
from benchmarks.report import Check, Report, slashed, table
from benchmarks.tables import read_table, write_lineages

NO_GENUS = ""
COMMON = 0.01  # A genus with more than this share of the reads must be found,
FOUND = 0.1  # which takes this share of its own reads.


class Score(NamedTuple):
    """In percent of the reads whose source is known."""

    wrong: float
    unlabelled: float
    distance: float  # Bray-Curtis, of the genus profile from the true one.
    missed: list[str]
    mistakes: str


def mocks(bench: Bench) -> Report:
    """Real mock communities, against SINTAX at 0.8 on the embedded reference."""
    reference = _export_reference(emptied(bench.work / "embedded"))
    checks, rows = [], []
    for community in communities(bench.shared / "data/amplicon", emptied(bench.work / "mocks")):
        ours, theirs = (_score(community, path) for path in _label(bench, community, reference))
        name, missed = community.name, ", ".join(ours.missed)
        checks += [
            Check(f"{name}: genera over 1% not found", len(ours.missed), "at most", 0, missed),
            Check(f"{name}: % in a wrong genus", ours.wrong, "under", 1, ours.mistakes),
            Check(f"{name}: % distance", ours.distance, "under", theirs.distance, "SINTAX"),
        ]
        pairs = (slashed(pair, ".2f") for pair in zip(ours[:3], theirs[:3], strict=True))
        scored = sum(community.counts[read] for read in community.species)
        rows.append((name, scored, *pairs, slashed((len(ours.missed), len(theirs.missed)))))
    shares = ("% in a wrong genus", "% without a genus", "Distance, %")
    header = ("budwood / SINTAX", "Reads scored", *shares, "Genera not found")
    rule = "every genus over 1% found; under 1% in a wrong genus; a smaller distance than SINTAX"
    return Report(checks, [table(header, rows)], rule)


def _export_reference(folder: Path) -> Dataset:
    fasta.write(folder / "ref.fasta", refseq.rows())
    write_lineages(folder / "taxonomy.tsv", refseq.lineages())
    return Dataset(folder)


def _label(bench: Bench, community: Community, reference: Dataset) -> tuple[Path, Path]:
    def profile(folder: Path) -> Cost:
        return embedded.profile(bench, folder, *community.inputs)

    sintax = partial(peers.sintax, dataset=reference, reads=community.single_reads, strand="both")
    ours = bench.once(f"{community.name}/budwood", profile, peer=False)
    theirs = bench.once(f"{community.name}/SINTAX", sintax, peer=True)
    [labels] = (ours.folder / product.OUTPUT).glob(f"samples/*/{peers.LABELS}*")
    return labels, theirs.folder / peers.LABELS


def _score(community: Community, labels: Path) -> Score:
    enough = {row["counts_as"]: f"f__{row['family']}" for row in ALLOWANCES if row["family"]}
    lineages = {row["id"]: row["lineage"] for row in read_table(labels)}
    truth, estimate, found = Counter[str](), Counter[str](), Counter[str]()
    wrong = Counter[str]()
    for read, species in community.species.items():
        lineage, count = lineages.get(read, ""), community.counts[read]
        true, given = true_genus(species), current_genus(lineage.partition("g__")[2].split(";")[0])
        truth[true] += count
        estimate[given] += count
        if given == true or lineage.split("; ")[-1] == enough.get(true):
            found[true] += count
        elif given != NO_GENUS:
            wrong[f"{true} as {given}"] += count

    total = truth.total()
    common = sorted(genus for genus in truth if truth[genus] > COMMON * total)
    return Score(
        wrong=100 * wrong.total() / total,
        unlabelled=100 * estimate[NO_GENUS] / total,
        distance=100 * (truth - estimate).total() / total,
        missed=[genus for genus in common if found[genus] < FOUND * truth[genus]],
        mistakes=", ".join(mistake for mistake, _ in wrong.most_common(3)),
    )

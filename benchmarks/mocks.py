"""Genus profiles of real mock communities, by budwood and by SINTAX on the same reference."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import embedded, fasta, peers, product
from benchmarks.bench import Bench
from benchmarks.communities import Community, communities
from benchmarks.datasets import Dataset
from benchmarks.labels import read_table
from benchmarks.process import Cost, emptied
from benchmarks.report import Check, Report, table
from budwood.jobs.parts import load_lineages, read_parts
from budwood.jobs.references import EMBEDDED

NO_GENUS = ""
COMMON = 0.01  # A genus with more than this share of the reads must be found,
FOUND = 0.1  # which takes this share of its own reads.


class Score(NamedTuple):
    """In percent of the reads whose source is known."""

    correct: float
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
        scored = sum(community.counts[read] for read in community.species)
        reads = f"{scored:,} of {sum(community.counts.values()):,}"
        for program, score in (("budwood", ours), ("SINTAX", theirs)):
            rows.append((name, reads, program, *score[:4], ", ".join(score.missed)))
    shares = ("% correct", "% wrong", "% unlabelled", "% distance")
    header = ("Community", "Reads scored", "Program", *shares, "Not found")
    return Report(checks, [table(header, rows)])


def _export_reference(folder: Path) -> Dataset:
    files = json.loads((EMBEDDED / "reference.json").read_text())["files"]
    alignment, tree, lineages = (EMBEDDED / files[r] for r in ("alignment", "tree", "taxonomy"))
    parts = read_parts(alignment, tree, load_lineages(lineages), taxonomy_name=lineages.name)
    names, taxonomy = parts.tree.tip_names, parts.taxonomy
    assert taxonomy is not None
    rows = (row.tobytes().decode() for row in parts.rows)
    fasta.write(folder / "ref.fasta", dict(zip(names, rows, strict=True)))
    with (folder / "taxonomy.tsv").open("w") as file:
        for name, taxon in zip(names, taxonomy.of_tip.max(axis=1), strict=True):
            file.write(f"{name}\t{taxonomy.lineages[taxon]}\n")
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
    allowances = read_table(Path(__file__).with_name("genera.tsv"))
    counts_as = {row["name"]: row["counts_as"] for row in allowances}
    enough = {row["counts_as"]: f"f__{row['family']}" for row in allowances if row["family"]}
    lineages = {row["id"]: row["lineage"] for row in read_table(labels)}
    truth, estimate, found = Counter[str](), Counter[str](), Counter[str]()
    wrong = Counter[str]()
    for read, species in community.species.items():
        lineage, count = lineages.get(read, ""), community.counts[read]
        genera = (
            counts_as.get(species, species.split()[0]),
            lineage.partition("g__")[2].split(";")[0],
        )
        true, given = (counts_as.get(genus, genus) for genus in genera)
        truth[true] += count
        estimate[given] += count
        if given == true or lineage.split("; ")[-1] == enough.get(true):
            found[true] += count
        elif given != NO_GENUS:
            wrong[f"{true} as {given}"] += count

    total = truth.total()
    common = sorted(genus for genus in truth if truth[genus] > COMMON * total)
    return Score(
        correct=100 * (total - wrong.total() - estimate[NO_GENUS]) / total,
        wrong=100 * wrong.total() / total,
        unlabelled=100 * estimate[NO_GENUS] / total,
        distance=100 * (truth - estimate).total() / total,
        missed=[genus for genus in common if found[genus] < FOUND * truth[genus]],
        mistakes=", ".join(f"{mistake} ({count:,})" for mistake, count in wrong.most_common(3)),
    )

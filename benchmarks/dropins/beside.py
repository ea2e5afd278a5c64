"""Run peers on what budwood has just placed."""

from dataclasses import replace
from pathlib import Path

from benchmarks import fasta, peers
from benchmarks.bench import FEW, Bench, Contestant
from benchmarks.datasets import Dataset
from benchmarks.dropins.edges import Placed, read_placed
from benchmarks.process import emptied
from budwood.formats.jplace import read_jplace
from budwood.formats.newick import format_newick
from budwood.inference.rooting import unroot
from budwood.jobs.tree.outputs import fit_for_placement


def run_peers(
    bench: Bench,
    name: str,
    own: Path,
    rows: fasta.Sequences,
    queries: fasta.Sequences,
    contestants: tuple[Contestant, ...],
) -> dict[str, Placed]:
    """Peers get the tree and the model that budwood used, in the one form that all of them read."""
    dataset, placed = Dataset(emptied(bench.work / "examples" / slug(name))), read_jplace(own)
    tree = unroot(placed.tree).tree
    tips = [label if row >= 0 else "" for label, row in zip(tree.labels, tree.row, strict=True)]
    (dataset / "ref.nwk").write_text(format_newick(fit_for_placement(replace(tree, labels=tips))))
    (dataset / "ref.bestModel").write_text(
        f"{placed.metadata['model']}, noname = 1-{len(next(iter(rows.values())))}\n"
    )
    fasta.write(dataset / "ref.fasta", {tip: rows[tip] for tip in tree.tip_names})
    fasta.write(dataset / "reads.aln.fasta", queries)
    fasta.write(dataset / "reads.fasta", fasta.ungapped(queries))
    return {
        each.name: read_placed(each.run(bench, dataset, FEW).folder / peers.JPLACE)
        for each in contestants
    }


def slug(name: str) -> str:
    return "example-" + name.replace(" ", "-")

"""Write a grown reference, with held-out reads and their true edges.

Run it as `python -m benchmarks.huge.data FOLDER TIPS SEED`.
"""

import shutil
import sys
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from random import Random

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks import reads
from benchmarks.datasets import Dataset
from benchmarks.huge.growing import EMBEDDED, UNNAMED, Grown, grow, wear
from benchmarks.process import emptied
from budwood.core.alphabet import DNA
from budwood.core.tree import Tree, rows_of
from budwood.formats.newick import format_newick

READS, LONG_READS = 30_000, 500
_LONE_SOURCES, _CLADE_SOURCES = 2_700, 300
_NAMED = np.array([1, 1, 1, 0.95, 0.8, 0.55, 0.1])  # The share of new taxa with a name, by rank.
_MISLABELLED = 0.002


def prepare(folder: Path, tips: int, seed: int) -> Dataset:
    """Make a set unless it is there.

    It has ref.fasta, ref.nwk, ref.bestModel and taxonomy.tsv; reads.fasta (150 and 250 nt in
    turn) and long.fasta, each with its .aln.fasta; and truth.tsv, with a row for each source.
    """
    if not folder.exists():
        unfinished = emptied(folder.with_name(f"{folder.name}.unfinished"))
        _write(unfinished, tips, seed)
        unfinished.rename(folder)
    return Dataset(folder)


def _write(folder: Path, tips: int, seed: int) -> None:
    rng = np.random.default_rng([seed, tips])
    grown = grow(tips + _LONE_SOURCES + _CLADE_SOURCES, rng)
    order, held = rows_of(grown.tree), _hold_out(grown.tree, rng)
    names = [f"{'R' if row < grown.real else 'S'}{row}" for row in range(len(order))]
    sources = {names[row]: _text(grown.rows[row]) for row in order[held]}
    _write_reads(folder, sources, grown.rows.shape[1], Random(seed))
    wear(grown.rows[grown.real :], rng)

    kept, lineages = rng.permutation(order[~held]).tolist(), _lineages(grown, rng)
    with (folder / "ref.fasta").open("w") as file:
        file.writelines(f">{names[row]}\n{_text(grown.rows[row])}\n" for row in kept)
    labelled_as = np.where(rng.random(tips) < _MISLABELLED, rng.choice(kept, tips), kept).tolist()
    with (folder / "taxonomy.tsv").open("w") as file:
        pairs = zip(kept, labelled_as, strict=True)
        file.writelines(f"{names[row]}\t{lineages[other]}\n" for row, other in pairs)
    tree = grown.tree.keep_tips(~held)[0]
    labels = [names[int(label)] if label else "" for label in tree.labels]
    tree = Tree(tree.parent, tree.length.round(6), labels)
    (folder / "ref.nwk").write_text(format_newick(tree) + "\n")
    shutil.copyfile(EMBEDDED / "model.txt", folder / "ref.bestModel")

    start, stop = tree.tip_span
    with (folder / "truth.tsv").open("w") as file:
        file.write("source\tedge\tfirst_tip\tlast_tip\tlineage\n")
        for row, edge in zip(order[held], _true_edges(grown.tree, held, tree), strict=True):
            ends = tree.tip_names[start[edge]], tree.tip_names[stop[edge] - 1]
            print(names[row], edge, *ends, lineages[row], sep="\t", file=file)


def _text(codes: NDArray[np.uint8]) -> str:
    return DNA.decode(codes).tobytes().decode()


def _hold_out(tree: Tree, rng: Generator) -> NDArray[np.bool_]:
    """Choose whole clades, whose reads have no close relative, and then single tips."""
    start, stop = tree.tip_span
    held = np.zeros(len(tree.tips), np.bool_)
    for node in rng.permutation(np.flatnonzero((stop - start >= 5) & (stop - start <= 20))):
        if held.sum() >= _CLADE_SOURCES:
            break
        held[start[node] : stop[node]] = True
    lacking = _LONE_SOURCES + _CLADE_SOURCES - held.sum()
    held[rng.choice(np.flatnonzero(~held), lacking, replace=False)] = True
    return held


def _true_edges(full: Tree, held: NDArray[np.bool_], pruned: Tree) -> list[int]:
    """A source joins the edge above the kept tips of its first ancestor that has any."""
    before = np.append(0, np.cumsum(~held))
    start, stop = (before[ends] for ends in full.tip_span)
    nodes = full.tips[held]
    while (bare := start[nodes] == stop[nodes]).any():
        nodes = np.where(bare, full.parent[nodes], nodes)
    edges = []
    for first, last in zip(start[nodes], stop[nodes], strict=True):
        edge = pruned.tips[first]
        while pruned.tip_span[1][edge] < last:
            edge = pruned.parent[edge]
        edges.append(min(int(edge), pruned.root - 1))
    return edges


def _lineages(grown: Grown, rng: Generator) -> list[str]:
    """As in Greengenes, many lineages stop short of a species."""
    taxa, real = grown.taxa, len(grown.names)
    luck = rng.random(taxa.max() + 1)[taxa]
    named = (taxa != UNNAMED) & ((taxa < real) | (luck < _NAMED))
    depths = np.logical_and.accumulate(named, axis=1).sum(axis=1).tolist()
    return [
        "; ".join(
            f"{rank}__{grown.names[taxon] if taxon < real else f'{rank.upper()}{taxon}'}"
            for rank, taxon in zip("dpcofgs", row[:depth], strict=False)
        )
        for row, depth in zip(taxa.tolist(), depths, strict=True)
    ]


def _write_reads(folder: Path, sources: dict[str, str], width: int, random: Random) -> None:
    def draw(shortest: int, longest: int) -> Iterable[reads.Read]:
        sequencer = reads.Sequencer(reads.DNA, shortest, longest, 0.005, 0.0005)
        return reads.draw(sources, range(width), sequencer, random)

    short = chain.from_iterable(zip(draw(150, 150), draw(250, 250), strict=True))
    for stem, drawn in (
        ("reads", islice(short, READS)),
        ("long", islice(draw(1300, 1600), LONG_READS)),
    ):
        raw_path, aligned_path = folder / f"{stem}.fasta", folder / f"{stem}.aln.fasta"
        with raw_path.open("w") as raw, aligned_path.open("w") as aligned:
            for number, read in enumerate(drawn):
                name = f"{read.name.rpartition('_')[0]}_{number}"
                raw.write(f">{name}\n{read.raw}\n")
                aligned.write(f">{name}\n{read.aligned}\n")


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

"""Placement data sets with known truth, each a folder laid out like 16s-gold."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random

import dendropy  # type: ignore[import-untyped]
import numpy as np

from benchmarks import fasta
from benchmarks.fasta import Sequences
from benchmarks.process import NotMeasured, made, run
from benchmarks.reads import DNA, PROTEIN, Sequencer, draw

GOLD_SOURCE = "/usr/share/microbiomeutil-data/RESOURCES/rRNA16S.gold.NAST_ALIGNED.fasta"
READS = 2_000
GOLD_READS = 10_000
MANY_GOLD_READS = 200_000
MANY_PROTEIN_READS = 100_000
HELD_OUT_SHARE = 0.15

INDELIBLE_CONTROL = """\
[TYPE] AMINOACID 1
[SETTINGS] [output] FASTA [randomseed] {seed}
[MODEL] lg [submodel] LG [rates] 0 1.0 0 [indelmodel] POW 1.7 20 [indelrate] 0.02
[TREE] tree {tree}
[PARTITIONS] gene [tree lg 300]
[EVOLVE] gene 1 simulated
"""


@dataclass(frozen=True)
class Dataset:
    """ref.fasta, ref.nwk and ref.bestModel, with reads and full.nwk as truth.

    Reads are in reads.fasta and reads.aln.fasta. The timed sets have many.fasta and
    many.aln.fasta too.
    """

    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    @property
    def protein(self) -> bool:
        return (self / "ref.bestModel").read_text().startswith("LG")

    @property
    def width(self) -> int:
        [row] = fasta.read(self / "ref.fasta", 1).values()
        return len(row)


def prepare(name: str, data: Path, work: Path, seed: int) -> Dataset:
    """Make a set from the shared data, unless an earlier run has."""
    random = Random(f"{name} {seed}")
    return Dataset(made(work / name, lambda folder: MAKERS[name](folder, data, random)))


def _gold(folder: Path, data: Path, random: Random) -> None:
    """The published set, and many more reads drawn by the same recipe."""
    sources, columns = _gold_reference(folder, data)
    for name in ("reads.fasta", "reads.aln.fasta"):
        fasta.write(folder / name, fasta.read(data / "placement/16s-gold" / f"{name}.gz"))
    _write_reads(
        folder / "many", MANY_GOLD_READS, sources, columns, Sequencer(DNA, 150, 150), random
    )


def _gold_long(folder: Path, data: Path, random: Random) -> None:
    sources, columns = _gold_reference(folder, data)
    sequencer = Sequencer(DNA, 1_000, 1_500, substitutions=0.02, indels=0.1, both_strands=True)
    _write_reads(folder / "reads", READS, sources, columns, sequencer, random)


def _gold_reference(folder: Path, data: Path) -> tuple[Sequences, list[int]]:
    """Copy the reference; return the held-out sequences, whole, and the columns it keeps."""
    gold = data / "placement/16s-gold"
    source = Path(os.environ.get("GOLD_SOURCE", GOLD_SOURCE))
    if not source.exists():
        raise NotMeasured(f"{source} is missing; see benchmarks/README.md")
    for path in gold.iterdir():
        if path.suffix not in (".gz", ".md"):
            shutil.copyfile(path, folder / path.name)
    reference = fasta.read(gold / "ref.fasta.gz")
    fasta.write(folder / "ref.fasta", reference)
    rows = {name: row.replace(".", "-") for name, row in fasta.read(source).items()}
    columns = _occupied_columns(rows, share=0.01)
    if len(columns) != len(next(iter(reference.values()))):
        raise NotMeasured(f"{source} is not the alignment that 16s-gold was made from")
    return {name: row for name, row in rows.items() if name not in reference}, columns


def _rose(replicate: str, folder: Path, data: Path, random: Random) -> None:
    rose = data / "alignment/rose"
    rows = fasta.read(rose / f"{replicate}.true.fasta.gz")
    tree = (rose / f"{replicate}.model.nwk").read_text()
    _hold_out(folder, rows, tree, Sequencer(DNA, 150, 300), random)


def _ribosomal_protein(folder: Path, data: Path, random: Random) -> None:
    """Ribosomal protein L2 of random bacteria; the truth is MAFFT's and FastTree's."""
    proteins = fasta.read(data / "shotgun/gtdb-ribosomal/L2.faa.xz")
    whole = {row: name for name, row in proteins.items() if len(row) >= 250 and "X" not in row}
    fasta.write(folder / "all.fasta", {whole[row]: row for row in random.sample([*whole], 1_400)})
    run(folder, "mafft", "--retree", 2, "all.fasta", stdout="all.aln.fasta")
    run(folder, "FastTree", "-lg", "-nosupport", "all.aln.fasta", stdout="all.nwk")
    rows, tree = fasta.read(folder / "all.aln.fasta"), (folder / "all.nwk").read_text()
    _hold_out(folder, rows, tree, Sequencer(PROTEIN, 50, 100), random, timed=True)


def _simulated_protein(folder: Path, data: Path, random: Random) -> None:
    tree = _random_tree(600, mean_length=0.06, random=random)
    control = INDELIBLE_CONTROL.format(seed=random.randrange(10**9), tree=tree)
    (folder / "control.txt").write_text(control)
    run(folder, "indelible")
    rows = fasta.read(folder / "simulated_TRUE.fas")
    _hold_out(folder, rows, tree, Sequencer(PROTEIN, 50, 100), random)


def _random_tree(tips: int, mean_length: float, random: Random) -> str:
    """Join random pairs (a Yule shape), with exponential branch lengths."""
    clades = [f"T{tip}" for tip in range(tips)]
    while len(clades) > 1:
        pair = [clades.pop(random.randrange(len(clades))) for _ in range(2)]
        edges = (f"{clade}:{1e-4 + random.expovariate(1 / mean_length):.5f}" for clade in pair)
        clades.append(f"({','.join(edges)})")
    return clades[0] + ";"


def _hold_out(
    folder: Path,
    rows: Sequences,
    newick: str,
    sequencer: Sequencer,
    random: Random,
    timed: bool = False,
) -> None:
    """Prune random tips to draw reads from, and fit the rest without them."""
    held_out = random.sample(sorted(rows), round(HELD_OUT_SHARE * len(rows)))
    sources = {name: rows[name] for name in held_out}
    reference = {name: row for name, row in rows.items() if name not in sources}
    columns = _occupied_columns(reference, share=0)
    trimmed = {name: "".join(row[c] for c in columns) for name, row in reference.items()}
    fasta.write(folder / "ref.fasta", trimmed)

    tree = dendropy.Tree.get(data=newick, schema="newick", preserve_underscores=True)
    tree.resolve_polytomies()
    _write_topology(folder / "full.nwk", tree)
    tree.prune_taxa_with_labels(held_out)
    _write_topology(folder / "pruned.nwk", tree)
    _fit(folder, protein=sequencer.letters == PROTEIN)

    _write_reads(folder / "reads", READS, sources, columns, sequencer, random)
    if timed:
        _write_reads(folder / "many", MANY_PROTEIN_READS, sources, columns, sequencer, random)


def _occupied_columns(rows: Sequences, share: float) -> list[int]:
    """Return the columns with a residue in more than this share of the rows."""
    letters = np.frombuffer("".join(rows.values()).encode(), np.uint8).reshape(len(rows), -1)
    return np.flatnonzero((letters != ord("-")).mean(axis=0) > share).tolist()


def _write_topology(path: Path, tree: dendropy.Tree) -> None:
    tree.deroot()
    text = tree.as_string(
        schema="newick",
        suppress_rooting=True,
        suppress_edge_lengths=True,
        suppress_internal_node_labels=True,
        unquoted_underscores=True,
    )
    path.write_text(text)


def _fit(folder: Path, protein: bool) -> None:
    """Fit model and branch lengths on the pruned topology."""
    inputs = ("-s", "ref.fasta", "-te", "pruned.nwk", "-m", "LG+G4" if protein else "GTR+F+G4")
    options = ("-T", 1, "-keep-ident", "-me", 1, "-seed", 1, "--prefix", "fit")
    run(folder, "iqtree2", *inputs, *options)
    (folder / "fit.treefile").rename(folder / "ref.nwk")
    report = (folder / "fit.iqtree").read_text()

    def values(label: str) -> str:
        return "{" + "/".join(re.findall(rf"^ *{label} (\S+)", report, re.MULTILINE)) + "}"

    matrix = "LG" if protein else f"GTR{values('[ACG]-[CGT]:')}+FU{values('pi... =')}"
    model = f"{matrix}+G4m{values('Gamma shape alpha:')}"
    (folder / "ref.bestModel").write_text(f"{model}, noname = 1-{Dataset(folder).width}\n")


def _write_reads(
    stem: Path,
    count: int,
    sources: Sequences,
    columns: Sequence[int],
    sequencer: Sequencer,
    random: Random,
) -> None:
    raw_path, aligned_path = stem.with_suffix(".fasta"), stem.with_suffix(".aln.fasta")
    with raw_path.open("w") as raw, aligned_path.open("w") as aligned:
        for read in islice(draw(sources, columns, sequencer, random), count):
            raw.write(f">{read.name}\n{read.raw}\n")
            aligned.write(f">{read.name}\n{read.aligned}\n")


MAKERS: dict[str, Callable[[Path, Path, Random], None]] = {
    "16s-gold": _gold,
    "16s-long": _gold_long,
    "1000M1-R0": partial(_rose, "1000M1-R0"),
    "1000M1-R3": partial(_rose, "1000M1-R3"),
    "1000M4-R0": partial(_rose, "1000M4-R0"),
    "protein-L2": _ribosomal_protein,
    "protein-simulated": _simulated_protein,
}

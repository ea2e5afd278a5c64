"""Alignments for the likelihood search: simulated by INDELible, or empirical."""

import random
import re
from pathlib import Path

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.process import Cost, run
from budwood.formats.alignment import read_alignment

ALIGNMENT = "alignment.fasta"
TRUTH = "true.nwk"

_CONTROL = """\
[TYPE] {kind} 1
[SETTINGS] [output] FASTA [randomseed] {seed}
[MODEL] model {model} [rates] 0 {shape} 0 [deleterate] 0.01 [deletemodel] NB 0.4 1
[TREE] tree {tree}
[PARTITIONS] part [tree model {columns}]
[EVOLVE] part 1 simulated
"""
_KINDS = {
    "dna": {
        "kind": "NUCLEOTIDE",
        "model": "[submodel] GTR 1.4 0.3 0.25 0.35 0.2 [statefreq] 0.22 0.24 0.26 0.28",
        "shape": 0.7,
        "columns": 1000,
    },
    "protein": {"kind": "AMINOACID", "model": "[submodel] LG", "shape": 1.0, "columns": 250},
}
_MEAN_LENGTH = {"dna": 0.03, "protein": 0.06}
_DEPTH = {"dna": 1.0, "protein": 1.5}


def simulated(bench: Bench, kind: str, taxa: int, *, divergent: bool = False) -> Path:
    """Return a folder with an alignment and its true tree; rates vary continuously."""

    def simulate(folder: Path) -> Cost:
        if divergent:
            tree = f"[unrooted] {taxa} 2.4 1.1 0.2566 0.34 [treedepth] {_DEPTH[kind]}"
        else:
            tree = _random_tree(taxa, _MEAN_LENGTH[kind], random.Random(bench.seed))
        control = _CONTROL.format(seed=bench.seed, tree=tree, **_KINDS[kind])
        (folder / "control.txt").write_text(control)
        cost = run(folder, "indelible")
        (folder / TRUTH).write_text(re.findall(r"\(.*;", (folder / "trees.txt").read_text())[-1])
        rows = fasta.read(folder / "simulated_TRUE.fas")
        fasta.write(folder / ALIGNMENT, dict(sorted(rows.items())))
        return cost

    name = f"{kind}-{taxa}-{'divergent' if divergent else 'simulated'}"
    return bench.once(f"search/{name}", simulate, peer=True).folder


def empirical(bench: Bench, name: str) -> Path:
    """Return a folder with the alignment in letters that every peer reads alike."""
    source = next(
        path
        for path in sorted((bench.shared / "data/trees").glob(f"{name}.*"))
        if {".phy", ".fasta"} & set(path.suffixes)
    )
    letters = ("*?", "--") if name.startswith("protein") else ("UX?", "T--")
    rows = (row.tobytes().decode().upper() for row in read_alignment(source)[1])
    folder = bench.work / "runs/search" / name
    folder.mkdir(parents=True, exist_ok=True)
    named = {f"t{at:05}": row.translate(str.maketrans(*letters)) for at, row in enumerate(rows)}
    fasta.write(folder / ALIGNMENT, named)
    return folder


def _random_tree(taxa: int, mean_length: float, rng: random.Random) -> str:
    """Join random pairs, which gives Yule's shapes; lengths are exponential, with no clock."""

    def edge() -> str:
        return f"{free.pop(rng.randrange(len(free)))}:{rng.expovariate(1 / mean_length):.6f}"

    free = [f"t{tip:05}" for tip in range(taxa)]
    while len(free) > 1:
        free.append(f"({edge()},{edge()})")
    return free[0] + ";"

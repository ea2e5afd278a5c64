"""FastTree and IQ-TREE on one thread, and IQ-TREE as the judge of every tree."""

import re
from pathlib import Path

from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, run
from benchmarks.trees.search_data import ALIGNMENT

TREE = "tree.nwk"


def model_of(data: Path) -> str:
    return "LG+G4" if data.name.startswith("protein") else "GTR+F+G4"


def fasttree(bench: Bench, data: Path) -> Result:
    def search(folder: Path) -> Cost:
        model = ["-lg"] if data.name.startswith("protein") else ["-nt", "-gtr"]
        return run(folder, "FastTree", *model, "-gamma", data / ALIGNMENT, stdout=TREE)

    return bench.once(f"search/{data.name}-FastTree", search, peer=True)


def iqtree(bench: Bench, data: Path) -> Result:
    def search(folder: Path) -> Cost:
        cost = _iqtree(folder, data, "-seed", bench.seed)
        (folder / "iq.treefile").rename(folder / TREE)
        return cost

    return bench.once(f"search/{data.name}-IQ-TREE", search, peer=True)


def rescored(bench: Bench, data: Path, found: Result, *, peer: bool) -> float:
    """Return a topology's log-likelihood once IQ-TREE has fitted the model and the lengths."""

    def score(folder: Path) -> Cost:
        return _iqtree(folder, data, "-te", found.folder / TREE, "-keep-ident", "-seed", 1)

    folder = bench.once(f"search/{found.folder.name}-rescored", score, peer=peer).folder
    return float(re.findall(r"BEST SCORE FOUND : (\S+)", (folder / "iq.log").read_text())[-1])


def _iqtree(folder: Path, data: Path, *options: object) -> Cost:
    inputs = ("-s", data / ALIGNMENT, "-m", model_of(data))
    return run(folder, "iqtree2", *inputs, "-nt", 1, "-pre", "iq", *options)

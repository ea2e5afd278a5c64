"""The likelihood search beside FastTree and IQ-TREE. Times are of whole commands."""

import random
from pathlib import Path

from benchmarks import fasta
from benchmarks.bench import Bench, Result
from benchmarks.process import NotMeasured
from benchmarks.report import Check, Report, table
from benchmarks.trees.classic_product import infer
from benchmarks.trees.search_data import ALIGNMENT, TRUTH, empirical, simulated
from benchmarks.trees.search_peers import TREE, fasttree, iqtree, model_of, rescored
from budwood.formats.newick import read_newick
from budwood.inference.splits import difference

# IQ-TREE's default search takes from many minutes to days on the other sets.
THOROUGH_SETS = ("primates-12", "dna-38", "dna-59", "dna-101", "dna-150", "dna-354")
THOROUGH_SETS += ("protein-21", "protein-27")
LARGER_SETS = ("dna-218", "dna-354", "dna-500", "dna-1288", "dna-2000", "protein-561")
RIBOSOMAL = Path(__file__).parents[2] / "src/budwood/data/refseq-16s/alignment.fasta.xz"


def default_search(bench: Bench) -> Report:
    """INDELible's alignments of 1,000 taxa; IQ-TREE scores both trees."""
    return _beside_fasttree(bench, [simulated(bench, kind, 1000) for kind in ("dna", "protein")])


def large_search(bench: Bench) -> Report:
    """The same with 10,000 taxa, which takes the peers half an hour."""
    return _beside_fasttree(bench, [simulated(bench, kind, 10000) for kind in ("dna", "protein")])


def divergent_search(bench: Bench) -> Report:
    """INDELible's own birth-death trees, whose long branches mislead a parsimony start."""
    sets = [simulated(bench, kind, 1000, divergent=True) for kind in ("dna", "protein")]
    return _beside_fasttree(bench, sets)


def empirical_search(bench: Bench) -> Report:
    """The default search on real alignments; IQ-TREE scores both trees."""
    return _beside_fasttree(bench, [empirical(bench, name) for name in LARGER_SETS])


def _beside_fasttree(bench: Bench, sets: list[Path]) -> Report:
    checks, rows = [], []
    for data in sets:
        ours, theirs = _search(bench, data), fasttree(bench, data)
        values = rescored(bench, data, ours, peer=False), rescored(bench, data, theirs, peer=True)
        speed = theirs.cost.cpu / ours.cost.cpu
        checks += [
            Check(f"{data.name}: times FastTree's speed", speed, "at least", 3),
            Check(f"{data.name}: log-likelihood over its", values[0] - values[1], "at least", 0),
        ]
        rows.append((data.name, ours.cost.cpu, theirs.cost.cpu, *values, ours.cost.megabytes))
        if (data / TRUTH).exists():
            truth = read_newick(data / TRUTH)
            our, their = (difference(truth, read_newick(it.folder / TREE)) for it in (ours, theirs))
            checks += [
                Check(f"{data.name}: false splits", our.false, "at most", their.false),
                Check(f"{data.name}: missed splits", our.missed, "at most", their.missed),
            ]
    header = ("Set", "CPU s", "FastTree's", "Log-likelihood", "FastTree's", "MB")
    return Report(checks, [table(header, rows)])


def thorough_search(bench: Bench) -> Report:
    """`--thorough` beside IQ-TREE's default search, under one model; IQ-TREE scores both trees."""
    checks, rows = [], []
    for name in THOROUGH_SETS:
        data = empirical(bench, name)
        ours, theirs = _search(bench, data, "--thorough"), iqtree(bench, data)
        values = rescored(bench, data, ours, peer=False), rescored(bench, data, theirs, peer=True)
        speed, deficit = theirs.cost.cpu / ours.cost.cpu, 100 * (values[0] / values[1] - 1)
        checks += [
            Check(f"{name}: times IQ-TREE's speed", speed, "at least", 2),
            Check(f"{name}: log-likelihood below its, %", deficit, "at most", 0.02),
        ]
        rows.append((name, ours.cost.cpu, theirs.cost.cpu, *(f"{it:,.1f}" for it in values)))
    header = ("Set", "CPU s", "IQ-TREE's", "Log-likelihood", "IQ-TREE's")
    return Report(checks, [table(header, rows)])


def ribosomal(bench: Bench) -> Report:
    """The default command on 20,000 sequences of the embedded 16S reference, or all it has."""
    if not RIBOSOMAL.exists():
        raise NotMeasured(f"{RIBOSOMAL} is missing")
    rows = fasta.read(RIBOSOMAL)
    names = random.Random(bench.seed).sample(sorted(rows), min(20000, len(rows)))
    data = bench.work / "runs/search/dna-16s"
    data.mkdir(parents=True, exist_ok=True)
    fasta.write(data / ALIGNMENT, {name: rows[name] for name in names})
    cost = infer(bench, data).cost
    checks = [
        Check("sequences", len(names), "at least", 20000),
        Check("peak memory, MB", cost.megabytes, "under", 2000, f"{cost.cpu:.0f} CPU s"),
    ]
    return Report(checks, [])


def _search(bench: Bench, data: Path, *options: str) -> Result:
    infer(bench, empirical(bench, "dna-714"), "--model", "JC")  # Compiles what large trees use.
    return infer(bench, data, "--model", model_of(data), *options)

"""The likelihood search beside FastTree and IQ-TREE. Times are of whole commands."""

import random
from pathlib import Path

from benchmarks import fasta, refseq
from benchmarks.bench import Bench, Result
from benchmarks.process import emptied
from benchmarks.report import Check, Report, table
from benchmarks.trees.classic_product import infer
from benchmarks.trees.search_data import ALIGNMENT, TRUTH, empirical, simulated
from benchmarks.trees.search_peers import TREE, fasttree, iqtree, model_of, rescored
from budwood import tree

# IQ-TREE's default search takes from many minutes to days on the other sets.
THOROUGH_SETS = ["primates-12", "dna-38", "dna-59", "dna-101", "dna-150", "dna-354"]
THOROUGH_SETS += ["protein-21", "protein-27"]
LARGER_SETS = ("dna-218", "dna-354", "dna-500", "dna-1288", "dna-2000", "protein-561")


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
    checks, rows, simulation = [], [], (sets[0] / TRUTH).exists()
    for data in sets:
        ours, theirs = _search(bench, data), fasttree(bench, data)
        lead = rescored(bench, data, ours, peer=False) - rescored(bench, data, theirs, peer=True)
        speed = theirs.cost.cpu / ours.cost.cpu
        checks += [
            Check(f"{data.name}: times FastTree's speed", speed, "at least", 3),
            Check(f"{data.name}: log-likelihood over its", lead, "at least", 0),
        ]
        row: list[str | float] = [data.name, ours.cost.cpu, theirs.cost.cpu, lead]
        if simulation:
            found = [it.folder / TREE for it in (ours, theirs)]
            our, their = tree.compare(data / TRUTH, found).comparisons
            checks += [
                Check(f"{data.name}: false splits", our.false, "at most", their.false),
                Check(f"{data.name}: missed splits", our.missed, "at most", their.missed),
            ]
            row += [our.missed, their.missed]
        rows.append(row)
    header = ["Set", "CPU s", "FastTree, s", "Log-likelihood over FastTree's"]
    header += ["Splits missed", "FastTree's"] * simulation
    rule = "3 times the speed, and no worse a tree"
    return Report(checks, [table(header, rows)], rule)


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
        rows.append((name, ours.cost.cpu, theirs.cost.cpu, f"{values[0] - values[1]:z.1f}"))
    header = ("Set", "CPU s", "IQ-TREE, s", "Log-likelihood over IQ-TREE's")
    rule = "twice the speed, and a log-likelihood at most 0.02% lower"
    return Report(checks, [table(header, rows)], rule)


def ribosomal(bench: Bench) -> Report:
    """The default command on 20,000 sequences of the embedded 16S reference."""
    rows = refseq.rows()
    names = random.Random(bench.seed).sample(sorted(rows), 20_000)
    data = emptied(bench.work / "runs/search/dna-16s")
    fasta.write(data / ALIGNMENT, {name: rows[name] for name in names})
    cost = infer(bench, data).cost
    basis = f"20,000 16S sequences, model by BIC, in {cost.cpu:.0f} CPU s"
    return Report([Check("peak MB", cost.megabytes, "under", 2000, basis)], [])


def _search(bench: Bench, data: Path, *options: str) -> Result:
    infer(bench, empirical(bench, "dna-714"), "--model", "JC")  # Compiles what large trees use.
    return infer(bench, data, "--model", model_of(data), *options)

"""Parsimony beside PHYLIP, and neighbour joining beside QuickTree."""

import re
from pathlib import Path

from benchmarks import fasta
from benchmarks.bench import Bench
from benchmarks.report import Check, Report, table
from benchmarks.trees import classic_peers as peers
from benchmarks.trees.classic_peers import TREE
from benchmarks.trees.classic_product import arrays, infer, rows_for, timed
from benchmarks.trees.search_data import ALIGNMENT, empirical, simulated
from budwood.core.tree import Tree
from budwood.formats.newick import parse_newick
from budwood.formats.tree_files import read_tree
from budwood.inference.parsimony import parsimony_score
from budwood.inference.parsimony_exact import infer_parsimony
from budwood.inference.splits import Splits, difference

SEARCHED = ("primates-12", "dna-38", "dna-59", "dna-101")
EXACT = {"primates-12": 12, "dna-38": 11, "dna-150": 11, "dna-354": 10, "dna-500": 11}


def parsimony(bench: Bench) -> Report:
    """The search against dnapars, and branch and bound against dnapenny. Gaps are missing data."""
    searched = [_searched(bench, empirical(bench, name)) for name in SEARCHED]
    exact = [_exact(bench, _spread_rows(bench, name, count)) for name, count in EXACT.items()]
    longer = sum(ours > theirs for _, ours, theirs, *_ in searched)
    checks = [
        Check("sets with a longer tree than dnapars's", longer, "at most", 0),
        Check("sets on which dnapenny differs", sum(r[-1] != "yes" for r in exact), "at most", 0),
    ]
    for name, *_, job, theirs in searched:
        checks.append(Check(f"times dnapars's speed, {name}", theirs / job, "at least", 10))
    first = ("Set", "Length", "`dnapars`", "Search alone, CPU s", "Whole command", "`dnapars`, s")
    second = (
        "Set",
        "Length",
        "Trees",
        "Search alone, CPU s",
        "dnapenny, s",
        "Same length and trees",
    )
    rule = (
        "no longer a tree than `dnapars`, at 10 times its speed; by branch and bound, the length "
        f"and trees of `dnapenny` on {len(exact)} sets"
    )
    return Report(checks, [table(first, searched)], rule, [table(second, exact)])


def _searched(bench: Bench, data: Path) -> tuple:
    ours, theirs = infer(bench, data, "--method", "parsimony"), peers.phylip(bench, data, "dnapars")
    names, codes, alphabet = arrays(data)
    tree = read_tree(ours.folder / TREE)
    length = parsimony_score(tree, rows_for(tree, names, codes), alphabet)
    infer_parsimony(names[:5], codes[:5], alphabet)  # Loads the kernels.
    seconds = timed(infer_parsimony, names, codes, alphabet)[1]
    return data.name, length, _phylip_length(theirs.folder), seconds, ours.cost.cpu, theirs.cost.cpu


def _exact(bench: Bench, data: Path) -> tuple:
    theirs = peers.phylip(bench, data, "dnapenny", "H", 10**6)  # Lifts its limit on trees tried.
    names, codes, alphabet = arrays(data)
    ours, seconds = timed(lambda: infer_parsimony(names, codes, alphabet, exact=True))
    text = re.sub(r"\[.*?\]|\s", "", (theirs.folder / "outtree").read_text())
    their_trees = [parse_newick(tree + ";") for tree in text.split(";")[:-1]]

    def topologies(trees: list[Tree]) -> set[bytes]:
        return {Splits(names).inner(tree).tobytes() for tree in trees}

    same = ours.score == _phylip_length(theirs.folder)
    same &= topologies(ours.trees) == topologies(their_trees)
    return data.name, ours.score, len(ours.trees), seconds, theirs.cost.cpu, "yes" if same else "no"


def _spread_rows(bench: Bench, name: str, count: int) -> Path:
    whole = empirical(bench, name)
    rows = list(fasta.read(whole / ALIGNMENT).items())
    folder = whole.with_name(f"{count}-of-{name}")
    folder.mkdir(exist_ok=True)
    fasta.write(folder / ALIGNMENT, dict(rows[at * len(rows) // count] for at in range(count)))
    return folder


def _phylip_length(folder: Path) -> int:
    return int(re.findall(r"requires a total of +(\d+)", (folder / "outfile").read_text())[0])


def joining(bench: Bench) -> Report:
    """Neighbour joining on p-distances, from a simulated alignment to the written tree."""
    rows = []
    for taxa in (1000, 10_000):
        data = simulated(bench, "dna", taxa)
        ours = infer(bench, data, "--method", "nj", "--distance", "p")
        theirs = peers.quicktree(bench, data)
        apart = difference(read_tree(theirs.folder / TREE), read_tree(ours.folder / TREE))
        rows.append((taxa, apart.missed, ours.cost.cpu, theirs.cost.cpu, ours.cost.megabytes))
    _, missed, our_seconds, their_seconds, _ = rows[-1]
    checks = [
        Check("splits that differ from QuickTree's, 10,000 taxa", missed, "at most", 0),
        Check("times QuickTree's speed, 10,000 taxa", their_seconds / our_seconds, "at least", 2),
    ]
    header = ("Taxa", "Splits that differ", "CPU s", "QuickTree, s", "Peak MB")
    return Report(checks, [table(header, rows)], "QuickTree's tree of 10,000, at twice its speed")

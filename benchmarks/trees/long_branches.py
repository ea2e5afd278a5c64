"""Four taxa with two long branches that are not neighbours (Felsenstein 1978)."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.process import Cost, run
from benchmarks.report import Check, Report, table
from budwood.core.alphabet import DNA
from budwood.core.tree import Tree
from budwood.formats.newick import parse_newick
from budwood.inference.distance_trees import nj
from budwood.inference.distances import pairwise_distances
from budwood.inference.ml import infer_ml
from budwood.inference.packing import Codes
from budwood.inference.parsimony_exact import infer_parsimony
from budwood.inference.splits import difference
from budwood.likelihood.spec import parse_model

TRUTH = "((A:0.75,B:0.05):0.025,(C:0.75,D:0.05):0.025);"
LENGTHS = (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
REPLICATES = 200

_CONTROL = """\
[TYPE] NUCLEOTIDE 1
[SETTINGS] [output] FASTA [randomseed] {seed}
[MODEL] model [submodel] JC
[TREE] tree {tree}
[PARTITIONS] part [tree model {columns}]
[EVOLVE] part {replicates} simulated
"""
_METHODS: dict[str, Callable[[list[str], Codes], list[Tree]]] = {
    "Likelihood": lambda names, codes: [
        infer_ml(names, codes, DNA, parse_model("JC"), supports=False).tree
    ],
    "NJ, JC distances": lambda names, codes: [nj(pairwise_distances(codes, DNA, "jc")[0], names)],
    "NJ, p-distances": lambda names, codes: [nj(pairwise_distances(codes, DNA, "p")[0], names)],
    "Parsimony": lambda names, codes: infer_parsimony(names, codes, DNA, exact=True).trees,
}
_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#d55e00")  # Told apart by the colour-blind.


def long_branches(bench: Bench) -> Report:
    """The share of replicates, simulated under JC, in which a method finds the tree."""
    folder = bench.once("classic/long-branches", lambda it: _simulate(it, bench), peer=True).folder
    words = (folder / "simulated_TRUE.fas").read_text().split()
    text = np.frombuffer("".join(words[1::2]).encode(), np.uint8)
    replicates = DNA.encode(text).reshape(REPLICATES, 4, -1)
    labels, rng = np.array([word[1:] for word in words[:8:2]]), np.random.default_rng(bench.seed)
    shares = {method: [0.0] * len(LENGTHS) for method in _METHODS}
    for replicate in replicates:
        for at, length in enumerate(LENGTHS):
            order = rng.permutation(4)  # So that no method gains by how it breaks ties.
            codes = np.ascontiguousarray(replicate[order, :length])
            for method, infer in _METHODS.items():
                shares[method][at] += _credit(infer(labels[order].tolist(), codes)) / REPLICATES
    checks = [
        Check(
            "likelihood finds the tree at 10,000 columns",
            shares["Likelihood"][-1],
            "at least",
            0.95,
        ),
        Check(
            "parsimony does",
            shares["Parsimony"][-1],
            "at most",
            0.05,
            "theory says that it is misled",
        ),
    ]
    rows = zip(LENGTHS, *shares.values(), strict=True)
    plot = {"long-branches.svg": _plot(shares)}
    return Report(checks, [], details=[table(("Columns", *shares), rows)], files=plot)


def _simulate(folder: Path, bench: Bench) -> Cost:
    settings = {"seed": bench.seed, "columns": LENGTHS[-1], "replicates": REPLICATES}
    (folder / "control.txt").write_text(_CONTROL.format(tree=TRUTH, **settings))
    return run(folder, "indelible")


def _credit(trees: list[Tree]) -> float:
    """Tied trees share the credit, and a star counts as a tie of all three."""
    found = [difference(parse_newick(TRUTH), tree) for tree in trees]
    return sum(it.shared if it.shared or it.false else 1 / 3 for it in found) / len(found)


def _plot(shares: dict[str, list[float]]) -> str:
    def x(length: int) -> float:
        return round(70 + 420 * math.log(length / LENGTHS[0], LENGTHS[-1] / LENGTHS[0]), 1)

    def y(share: float) -> float:
        return round(290 - 270 * share, 1)

    def text(left: float, top: float, words: str, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{left}" y="{top}" {style}>{words}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M70 {y(share)}H490" stroke="#ddd"/>')
        parts.append(text(62, y(share) + 4, f"{share:.0%}", 'text-anchor="end"'))
    parts += [text(x(length), 310, f"{length:,}") for length in LENGTHS]
    parts.append(text(280, 332, "Columns"))
    parts.append(text(-155, 18, "True tree found", 'text-anchor="middle" transform="rotate(-90)"'))
    for at, ((method, values), colour) in enumerate(zip(shares.items(), _COLOURS, strict=True)):
        points = [(x(length), y(share)) for length, share in zip(LENGTHS, values, strict=True)]
        line = " ".join(f"{left},{top}" for left, top in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
        parts.append(text(515, 28 + 20 * at, method, f'fill="{colour}"'))
    parts.append(
        '<path d="M530 150l35 110-8 8m8-8h11l8 8m-8-8l35-110" fill="none" stroke="black"/>'
    )
    corners = {"A": (528, 144), "B": (551, 282), "C": (613, 144), "D": (590, 282)}
    parts += [text(*corner, name) for name, corner in corners.items()]
    opening = 'xmlns="http://www.w3.org/2000/svg" width="640" height="345"'
    return "\n".join(
        [f'<svg {opening} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"]
    )

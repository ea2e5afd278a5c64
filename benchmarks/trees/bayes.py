"""The MCMC beside MrBayes, and on no data."""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.report import Check, Report, table
from benchmarks.trees import classic_peers as peers
from benchmarks.trees.classic_product import arrays, timed
from benchmarks.trees.search_data import empirical
from budwood.core.alphabet import DNA, GAP
from budwood.core.tree import Tree
from budwood.inference.mcmc import sample_trees
from budwood.inference.splits import Splits
from budwood.likelihood.spec import parse_model

# Every split of the primates is all but certain under GTR+G, so the other two are the harder test.
RUNS = (
    ("primates-12", "GTR+G", "nst=6 rates=gamma"),
    ("primates-12", "F81", "nst=1"),
    ("dna-38", "HKY", "nst=2"),
)


def mcmc(bench: Bench) -> Report:
    """Split frequencies against MrBayes's, with its default heated chains and the same priors."""
    rows = [_beside_mrbayes(bench, *run) for run in RUNS]
    checks = [
        Check(f"largest difference in a split's frequency, {row[0]}", row[1], "at most", 0.05)
        for row in rows
    ]
    names = list("abcdef")
    prior = sample_trees(names, np.full((6, 1), GAP, np.uint8), DNA, parse_model("JC"))
    shares = _shares(names, prior.trees).values()
    # Of the 105 trees of six tips, 15 have a given pair, and 9 a given split into threes.
    exact = [9 / 105] * 10 + [15 / 105] * 15
    apart = max(abs(a - b) for a, b in zip(sorted(shares), exact, strict=True))
    checks.append(Check("largest difference from the prior, with no data", apart, "at most", 0.05))
    header = ["Run", "Largest difference", "Splits at 5 to 95%", "Tree length", "MrBayes's"]
    header += ["Least ESS", "MrBayes's", "CPU s", "MrBayes's"]
    rows.append(("no data, against the prior", apart, *[""] * (len(header) - 2)))
    return Report(checks, [table(header, rows)], "no split's frequency differs by over 0.05")


def _beside_mrbayes(bench: Bench, name: str, model: str, their_model: str) -> tuple:
    data = empirical(bench, name)
    theirs = peers.mrbayes(bench, data, model, their_model)
    names, codes, alphabet = arrays(data)
    spec = parse_model(model)
    sample_trees(names, codes, alphabet, spec, generations=100)  # Loads the kernels.
    ours, seconds = timed(lambda: sample_trees(names, codes, alphabet, spec, seed=bench.seed))
    found, expected = _shares(names, ours.trees), _their_shares(names, theirs.folder)
    parameters = _table(theirs.folder / "run.nex.pstat")
    return (
        f"{name}, {model}",
        float(max(abs(found[split] - expected[split]) for split in found | expected)),
        sum(0.05 < share < 0.95 for share in expected.values()),
        ours.trace["tree_length"][ours.trace["generation"] > ours.burn_in].mean(),
        float(parameters["TL"][0]),
        round(min(ours.ess.values())),
        round(2 * min(float(row[6]) for row in parameters.values())),
        seconds,
        theirs.cost.cpu,
    )


def _shares(names: list[str], chains: list[list[Tree]]) -> Counter:
    splits, trees = Splits(names), [tree for chain in chains for tree in chain]
    counts = Counter(split for tree in trees for split in splits.inner(tree).tolist())
    return Counter({split: count / len(trees) for split, count in counts.items()})


def _their_shares(names: list[str], folder: Path) -> Counter:
    """MrBayes stars the side without the first name, which is the side that `Splits` hashes."""
    keys, parts = Splits(names).keys, _table(folder / "run.nex.parts")
    return Counter(
        {
            int(keys[[mark == "*" for mark in parts[number][0]]].sum()): float(row[1])
            for number, row in _table(folder / "run.nex.tstat").items()
        }
    )


def _table(path: Path) -> dict[str, list[str]]:
    lines = (line.split() for line in path.read_text().splitlines()[2:])
    return {words[0]: words[1:] for words in lines if words}

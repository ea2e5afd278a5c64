"""Likelihoods and the choice of model, beside IQ-TREE."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.process import Cost, run
from benchmarks.report import Check, Report, table
from benchmarks.trees import classic_peers as peers
from benchmarks.trees.classic_peers import TREE
from benchmarks.trees.classic_product import arrays, rows_for, timed
from benchmarks.trees.search_data import ALIGNMENT, empirical, simulated
from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.tree import Tree
from budwood.formats.newick import format_newick
from budwood.formats.tree_files import read_tree
from budwood.inference.model_choice import Candidate, choose_model
from budwood.inference.packing import Codes
from budwood.inference.parsimony_search import starting_tree
from budwood.likelihood.fit import fit
from budwood.likelihood.matrices import find_matrix
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model

TESTS = Path(__file__).parents[2] / "tests"
SCORED = {DNA: "dna-150", PROTEIN: "protein-27"}
CHOSEN = ("primates-12", "dna-38", "protein-21", "protein-27")


def models(bench: Bench) -> Report:
    """Likelihoods on a fixed tree against IQ-TREE's, and the choice of model."""
    checks, chosen = _model_choice(bench)
    return Report([*_likelihoods(bench), *checks], [], details=[chosen])


def _likelihoods(bench: Bench) -> list[Check]:
    """A fixed tree and model on real data, for each of the models that the tests compare."""
    sys.path.append(str(TESTS))
    pairs = runpy.run_path(str(TESTS / "likelihood/test_against_iqtree.py"))["OURS_AND_THEIRS"]
    checks = []
    for alphabet, name in SCORED.items():
        data = empirical(bench, name)
        tree, codes, path = _fixed_tree(data)
        errors = {}
        for number, (ours, theirs) in enumerate(pairs):
            if (model := parse_model(ours).model).alphabet is alphabet:
                expected = _iqtree_score(bench, data, path, number, theirs)
                errors[ours] = abs(log_likelihood(tree, codes, model) / expected - 1) * 1e6
        measure = f"largest relative difference in {len(errors)} models, in millionths, {name}"
        checks.append(Check(measure, max(errors.values()), "at most", 1))
    return checks


def _fixed_tree(data: Path) -> tuple[Tree, Codes, Path]:
    """The tree is made once and kept, since IQ-TREE's stored results are for that very tree."""
    (names, codes, alphabet), path = arrays(data), data / f"fixed-{TREE}"
    if not path.exists():
        tree = starting_tree(names, codes, alphabet)[0]
        path.write_text(format_newick(tree.with_lengths(np.maximum(tree.length, 1e-4))))
    tree = read_tree(path)
    return tree, rows_for(tree, names, codes), path


def _iqtree_score(bench: Bench, data: Path, tree: Path, number: int, model: str) -> float:
    def score(folder: Path) -> Cost:
        inputs = ("-s", data / ALIGNMENT, "-te", tree, "-blfix", "-keep-ident")
        return run(folder, "iqtree2", *inputs, "-nt", 1, "-pre", "iq", "-m", *model.split())

    folder = bench.once(f"classic/{data.name}-model-{number}", score, peer=True).folder
    return float(re.findall(r"of the tree: (\S+)", (folder / "iq.iqtree").read_text())[0])


def _model_choice(bench: Bench) -> tuple[list[Check], str]:
    """The model chosen on a parsimony tree, and where ModelFinder ranks it on the same tree."""
    rows, checks = [], []
    for name in CHOSEN:
        data = empirical(bench, name)
        ours, seconds, path = _choose(data)
        theirs = peers.model_finder(bench, data, path)
        report = (theirs.folder / "iq.iqtree").read_text()
        ranked = re.findall(r"^(\S+) +-[\d.]+ +(?:[\d.]+ [-+] +\S+ +){2}([\d.]+)", report, re.M)
        bics = {_canonical(model): float(bic) for model, bic in ranked}
        tree, codes, _ = _fixed_tree(data)
        tree, model = fit(tree, codes, ours.model.alphabet, parse_model(ours.name))
        parameters = len(tree) - 1 + ours.parameters
        bic = parameters * np.log(codes.shape[1]) - 2 * log_likelihood(tree, codes, model)
        behind = bics[ours.name] - min(bics.values()) if ours.name in bics else "not tried"
        row = (name, ours.name, next(iter(bics)), bic - min(bics.values()), behind)
        rows.append((*row, seconds, theirs.cost.cpu))
    for kind in ("dna", "protein"):
        ours, seconds, _ = _choose(simulated(bench, kind, 1000))
        checks.append(
            Check(f"CPU s to choose a model for 1,000 taxa, {kind}", seconds, "under", 1.5)
        )
    header = ["Set", "budwood", "ModelFinder", "BIC over its best, by our fit", "By its fit"]
    header += ["CPU s", "ModelFinder, s"]
    return checks, table(header, rows)


def _choose(data: Path) -> tuple[Candidate, float, Path]:
    tree, codes, path = _fixed_tree(data)
    alphabet = arrays(data)[2]
    choose_model(tree, codes[:, :20], alphabet)  # Loads the kernels.
    ranked, seconds = timed(choose_model, tree, codes, alphabet)
    return ranked[0], seconds, path


def _canonical(model: str) -> str:
    """IQ-TREE's TIM2 and TIM3 have unequal frequencies, and its TPM2+F is TPM2u+F."""
    name, plus, rest = model.partition("+")
    unequal = name in ("TIM2", "TIM3", "TPM2", "TPM3") and rest.startswith("F")
    matrix = find_matrix(f"{name}uf" if unequal else name)
    return (matrix.name if matrix else name) + plus + rest

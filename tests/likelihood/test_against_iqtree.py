"""IQ-TREE scores the same tree under the same values; skipped where it is not installed."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from support import evolve, random_tree, text

from budwood.core.alphabet import DNA, PROTEIN
from budwood.formats.newick import format_newick
from budwood.formats.tree_files import read_tree
from budwood.likelihood.fit import fit
from budwood.likelihood.matrices import find_matrix, matrix_names
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model, resolve_model

pytestmark = pytest.mark.skipif(not shutil.which("iqtree2"), reason="no iqtree2")

F = "+F{0.1,0.2,0.3,0.4}"
GTR = "GTR{0.8,2.1,1.4,0.7,3.5,1}" + F
THEIR_GTR = GTR.replace(",1}", "}", 1)
PROTEIN_F = "+F{" + ",".join(["0.03", "0.07"] * 10) + "}"
PUBLISHED = [name for name in matrix_names()[:-1] if find_matrix(name).alphabet is PROTEIN]
OURS_AND_THEIRS = [
    ("JC", "JC"),
    ("F81" + F, "F81" + F),
    ("K2P{1/4}", "K2P{4}"),
    ("HKY{1/4}" + F, "HKY{4}" + F),
    ("TN93{1/4/2}" + F, "TN{4,2}" + F),
    ("K81{1/4/2}", "K81{4,2}"),
    ("TPM2uf{2/4/1}" + F, "TPM2u{2,4}" + F),
    ("TPM3uf{2/4/1}" + F, "TPM3u{2,4}" + F),
    ("TIM1uf{1/4/2/3}" + F, "TIM{4,2,3}" + F),
    ("TIM2uf{2/4/1/3}" + F, "TIM2{2,4,3}" + F),
    ("TIM3{2/4/1/3}", "TIM3e{2,4,3}"),
    ("TVM{2/4/3/5/1}" + F, "TVM{2,4,3,5}" + F),
    ("SYM{2/4/3/5/6/1}", "SYM{2,4,3,5,6}"),
    *((GTR + it, THEIR_GTR + it) for it in ("", "+G4{0.3}", "+G7{2}", "+I{0.1}", "+I{0.1}+G4{1}")),
    (GTR + "+G4a{0.5}", THEIR_GTR + "+G4{0.5} --gamma-median"),
    (GTR + "+R2{0.25/1.5}{0.4/0.6}", THEIR_GTR + "+R2{0.4,0.25,0.6,1.5}"),
    (f"LG{PROTEIN_F}+I{{0.1}}+G4{{0.8}}",) * 2,
    *((name, name.replace("-", "")) for name in PUBLISHED),
]


def run_iqtree(folder, alphabet, options):
    """Return the tree and alignment that it was given, and its log-likelihood."""
    rng = np.random.default_rng(3)
    tree = random_tree(10, rng, 0.15)
    alignment = evolve(tree, 1200 // alphabet.size * 2, rng, alphabet.size, 0.5, 0.02)
    alignment[0, :2] = alphabet.size, alphabet.size + 1  # Ambiguous.
    rows = zip(tree.tip_names, alignment, strict=True)
    (folder / "a").write_text("".join(f">{name}\n{text(row, alphabet)}\n" for name, row in rows))
    (folder / "t").write_text(format_newick(tree))
    command = ["iqtree2", "-s", "a", "-te", "t", "-T", "1", "-seed", "1", "-m", *options.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    found = re.search(r"of the tree: (\S+)", (folder / "a.iqtree").read_text())
    return tree, alignment, float(found[1])


@pytest.mark.parametrize(("ours", "theirs"), OURS_AND_THEIRS, ids=lambda it: it[:8])
def test_likelihood_is_iqtrees(ours, theirs, tmp_path):
    model = parse_model(ours).model
    tree, alignment, expected = run_iqtree(tmp_path, model.alphabet, theirs + " -blfix")
    assert log_likelihood(tree, alignment, model) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "alphabet"),
    [("GTR+FO+G", DNA), ("TIM3e+R4", DNA), ("HKY+F+I+G", DNA), ("WAG+F+G", PROTEIN)],
)
def test_its_report_is_read_and_its_fit_is_matched(name, alphabet, tmp_path):
    tree, alignment, expected = run_iqtree(tmp_path, alphabet, name)
    theirs = read_tree(tmp_path / "a.treefile")
    rows = alignment[[tree.tip_names.index(tip) for tip in theirs.tip_names]]
    read = resolve_model(tmp_path / "a.iqtree").model
    assert log_likelihood(theirs, rows, read) == pytest.approx(expected, abs=0.02)
    tree, model = fit(
        tree.with_lengths(tree.length * np.nan), alignment, alphabet, parse_model(name)
    )
    assert log_likelihood(tree, alignment, model) > expected - 0.1

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import evolve, random_tree, text

from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.errors import InputError
from budwood.formats.newick import format_newick, parse_newick
from budwood.formats.partitions import parse_partitions
from budwood.likelihood.partition_fit import fit_any
from budwood.likelihood.partition_spec import resolve_reference_model
from budwood.likelihood.partitions import PartitionPosteriors, assign_columns, by_partition
from budwood.likelihood.posteriors import Posteriors
from budwood.likelihood.pruning import log_likelihood
from budwood.likelihood.spec import parse_model

LINES = "DNA, gene = 1-300\nDNA, slow = 301-600\\3, 302-600\\3\nDNA, fast = 303-600\\3\n"
OWNER = np.array([0] * 300 + [1, 1, 2] * 100)
SETS = "charset gene = 1-300; charset slow = 301-600\\3 302-600\\3; charset fast = 303-.\\3;"


@pytest.fixture(scope="module")
def data():
    """The partitions evolve at speeds 1, 0.3 and 3."""
    rng = np.random.default_rng(3)
    tree, rows = random_tree(24, rng), np.empty((24, 600), np.uint8)
    for number, speed in enumerate((1, 0.3, 3)):
        own = np.flatnonzero(number == OWNER)
        rows[:, own] = evolve(tree.with_lengths(tree.length * speed), len(own), rng)
    return tree, rows


def spec_of(folder, content):
    (folder / "parts").write_bytes(content.encode())
    return resolve_reference_model(folder / "parts")


def total(tree, rows, model):
    models, owner = by_partition(model, rows.shape[1])
    return sum(log_likelihood(tree, rows[:, owner == at], each) for at, each in enumerate(models))


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff# genes\r\n" + LINES.replace("\n", "\r\n\r\n").lower(),
        LINES.replace("\\", "/").replace("-", " - ").replace("3, 302", "3 302"),
        "My genes, by codon position\n\n" + LINES,
        LINES.replace("\n", ";\n").replace("-", "\N{EN DASH}"),
        f"#NEXUS\nbegin sets; {SETS} end;",
        f"#nexus [all]\nbegin mrbayes; {SETS.upper()} partition p = 3: gene, slow, fast; end;",
        f"#nexus\nbegin sets; charset all = 1-.; {SETS} charpartition p = 1:gene, 2:slow, 3:fast;",
        "#nexus\nbegin sets; charpartition p = HKY:1-300, GTR+G: 301-.\\3 302-.\\3, JC:303-.\\3;",
    ],
)
def test_every_way_to_write_the_same_partitions(tmp_path, content):
    names, spans, _, _ = zip(*spec_of(tmp_path, content).entries, strict=True)
    assert (assign_columns(names, spans, 600) == OWNER).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("DNA, a = 1-300\nDNA, b = 300-600", "column 300 is in partitions 'a' and 'b'"),
        ("DNA, a = 1-300\nDNA, b = 311-600", "10 of the alignment's 600 .* the first is 301"),
        ("DNA, a = 1-300\nDNA, b = 301-999999999", "'b' has the columns 301-999999999, but"),
        ("DNA, a = 0-300\nDNA, b = 301-600", "0-300 is no range"),
        ("DNA, a = 1-300\nDNA, b = 301-600\\0", "is no range"),
        ("DNA, a = 1-300\nDNA, b =", "'b' has no columns"),
        ("DNA, a = 1-300\nDNA b 301-600", "cannot read 'DNA b 301-600'"),
        ("DNA, a = 1-300\nWAGF, b = 301-600", "'b': the model WAG is for"),
        ("GTR, a = 1-300\nGTR+ASC, b = 301-600", "parts: partition 'b': .*ASC"),
        (f"#nexus\nbegin sets; {SETS} charpartition p = JC:gene, JC", "cut short"),
        ("some\nnotes", "not a model file"),
        ("DNA a 1-300\nDNA, b = 301-450\nDNA, c = 451-600", "300 of the .* in no partition"),
        ("charset a = 1-300;\ncharset b = 301-600;", "gene = 1-300 or NEXUS with charsets"),
    ],
)
def test_faults_are_named(tmp_path, data, content, message):
    with pytest.raises(InputError, match=message):
        fit_any(*data, DNA, spec_of(tmp_path, content))


@given(st.lists(st.sampled_from([*"{},:=;\\-.\n 019a'[", "charset ", "charpartition ", "DNA"])))
def test_any_text_is_read_or_refused(pieces):
    for start in ("", "DNA, a = 1\n", "#nexus\n"):
        try:
            entries = parse_partitions(start + "".join(pieces))
        except InputError:
            continue
        assert all(entry.spans for entry in entries)


def test_raxml_8_names_get_gamma_rates(tmp_path):
    spec = spec_of(tmp_path, "WAGF, a = 1-9\nLG, b = 10-19\nJTTX, c = 20-29\nAA, d = 30-39")
    assert spec.specs == (*map(parse_model, ("WAG+F+G", "LG+G", "JTT+FO+G")), None)


def test_fit_finds_the_speeds_and_its_text_reads_back(tmp_path, data):
    spec = spec_of(tmp_path, LINES)
    tree, model = fit_any(*data, DNA, spec)
    speeds = np.array([each.model.scale for each in model.partitions])
    assert speeds / speeds[0] == pytest.approx([1, 0.3, 3], rel=0.3)
    assert speeds[OWNER].mean() == pytest.approx(1, abs=1e-4)
    plain = fit_any(*data, DNA, None)
    assert total(tree, data[1], model) > total(plain[0], data[1], plain[1]) + 50
    assert fit_any(*data, DNA, spec, threads=3)[1] == model
    again = fit_any(tree, data[1], DNA, spec_of(tmp_path, str(model)))
    assert again[0] is tree
    assert again[1] == model


def test_given_values_keep_the_lengths_and_the_rest_is_fitted(tmp_path, data):
    rows = data[1].copy()
    rows[:, OWNER == 1] = GAP
    content = LINES.replace("DNA", "JC+G{1}", 1).replace("DNA", "JC+G")
    tree, model = fit_any(data[0], rows, DNA, spec_of(tmp_path, content))
    assert tree is data[0]
    assert [each.model.scale for each in model.partitions] == [1, 1, pytest.approx(3, rel=0.3)]


@pytest.mark.parametrize("method", ["slab", "slab_by_rate"])
def test_each_column_has_the_posteriors_of_its_own_model(data, method):
    models = [parse_model(each).model for each in ("HKY{1/5}+G{0.5}", "JC", "JC+IU{0.2}+G{2}")]
    models[1] = replace(models[1], scale=0.3)
    blended = getattr(PartitionPosteriors(*data, models, OWNER), method)
    for first in (288, 592):
        logs, shares, states = blended(first)
        for lane, number in enumerate(OWNER[first : first + 16]):
            own = getattr(Posteriors(*data, models[number]), method)(first)
            assert logs[lane] == own[0][lane]
            assert shares[:, lane].sum() == pytest.approx(1)
            assert (shares[: len(own[1]), lane] == own[1][:, lane]).all()
            assert (states[:, : own[2].shape[1], lane] == own[2][:, :, lane]).all()


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="no iqtree2")
@pytest.mark.parametrize(
    ("alphabet", "models"),
    [
        (DNA, "TVM+FO+R2:gene, TIM2+FO+G:slow, TIM3e+I:fast"),
        (PROTEIN, "LG+G:gene, WAG:slow, Q.pfam+G:fast"),
    ],
)
def test_iqtree_agrees(tmp_path, data, alphabet, models):
    tree, rows = data
    if alphabet is PROTEIN:
        rows = evolve(tree, 600, np.random.default_rng(0), 20)
    named = dict(zip(tree.tip_names, rows, strict=True))
    (tmp_path / "a.fa").write_text(
        "".join(f">{n}\n{text(r, alphabet)}\n" for n, r in named.items())
    )
    (tmp_path / "t.nwk").write_text(format_newick(tree))
    spec = spec_of(tmp_path, f"#nexus\nbegin sets; {SETS} charpartition p = {models}; end;")
    command = "iqtree2 -s a.fa -te t.nwk -p parts -T 1 -seed 1 -keep-ident --prefix iq -quiet"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    report = (tmp_path / "iq.iqtree").read_text()
    theirs = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])

    fitted, model = fit_any(tree, rows, alphabet, spec)
    assert theirs - 0.5 < total(fitted, rows, model) < theirs + 3

    tree = parse_newick((tmp_path / "iq.treefile").read_text())
    rows = np.array([named[name] for name in tree.tip_names])
    spec = resolve_reference_model(tmp_path / "iq.best_model.nex")
    kept, model = fit_any(tree, rows, alphabet, spec)
    assert kept is tree
    assert total(tree, rows, model) == pytest.approx(theirs, abs=0.05)

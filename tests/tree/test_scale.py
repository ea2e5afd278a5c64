"""Checkpoints and memory."""

import logging
from pathlib import Path

import pytest
from interrupts import in_pieces, interrupt, saving

from budwood import tree
from budwood.core.errors import InputError
from budwood.core.memory import PROCESS_BYTES
from budwood.inference.footprints import of_search, on_one_thread
from budwood.inference.ml import infer_ml
from budwood.inference.ml.foresight import share_of_rates
from budwood.inference.ml.search import Search
from budwood.jobs.tree.budget import shape_of
from budwood.jobs.tree.inputs import load_data
from budwood.likelihood.spec import parse_model


def written():
    return {path.name: path.read_bytes() for path in Path().glob("*out*")}


@pytest.fixture(scope="module")
def truth():
    return tree.simulate(tips=12, length=150, indel_rate=0.02, seed=1)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 1),
        ({"model": "HKY+G", "thorough": True}, 4),
        ({"model": "JC", "bootstrap": 5}, 3),
        ({"method": "nj", "bootstrap": 6}, 2),
        ({"method": "parsimony", "bootstrap": 3}, 1),
        ({"method": "mcmc", "model": "HKY+G", "generations": 1500}, 2),
    ],
)
def test_a_run_in_pieces_gives_the_same_bytes(truth, options, steps, monkeypatch):
    monkeypatch.setattr("budwood.inference.mcmc.sample._SECONDS_BETWEEN_CHECKPOINTS", 0)

    def run():
        tree.infer(truth.alignment, "out", force=True, **options)

    with saving() as whole:
        run()
    expected = written()
    assert len(whole) > steps
    assert in_pieces(run, steps) == whole
    assert written() == expected


def test_chains_resume_after_they_have_doubled(rows, monkeypatch):
    limits = {"_SECONDS_BETWEEN_CHECKPOINTS": 0, "SAMPLES": 100, "MIN_ESS": 1e9, "_MAX_WORK": 3e8}
    for name, value in limits.items():
        monkeypatch.setattr(f"budwood.inference.mcmc.sample.{name}", value)
    options = {"method": "mcmc", "model": "K80"}
    whole = tree.infer(rows, "whole", **options)
    assert whole.convergence.generations >= 12_000
    in_pieces(lambda: tree.infer(rows, "out", **options), 3)
    for suffix in ("", ".trees", ".trace.tsv", ".model"):
        assert Path(f"out{suffix}").read_bytes() == Path(f"whole{suffix}").read_bytes()


def test_other_options_keep_the_alignment_but_not_the_search(truth):
    with saving() as first:
        tree.infer(truth.sequences, "whole", model="JC")
    interrupt(lambda: tree.infer(truth.sequences, "out", model="JC"), len(first))
    with saving() as second:
        found = tree.infer(truth.sequences, "out", model="K80")
    assert found.newick == tree.infer(truth.sequences, model="K80").newick
    assert second[0].endswith(".start")
    assert not {*first} & {*second}


def test_renamed_rows_are_noticed(rows, caplog):
    interrupt(lambda: tree.infer(rows, "out", model="JC"), 4)
    renamed = {f"x{name}": row for name, row in rows.items()}
    with caplog.at_level(logging.INFO):
        assert sorted(tree.infer(renamed, "out", model="JC").tree.tip_names) == sorted(renamed)
    assert "Starting afresh" in caplog.text


@pytest.mark.parametrize("method", ["nj", "upgma", "bme", "mcmc"])
def test_what_cannot_fit_is_refused_at_once(method):
    rows = {f"s{at}": "ACGT" for at in range(20_000)}
    with pytest.raises(InputError, match=r"20,000 sequences would take about .*use maximum like"):
        tree.infer(rows, method=method, memory="1G")


@pytest.mark.parametrize(
    "words",
    [
        ("infer", "a.fasta", "--model", "JC", "--bootstrap", "2"),
        ("score", "a.fasta", "true.nwk"),
        ("distances", "a.fasta", "--model", "JC"),
        ("simulate", "--tips", "400"),
    ],
)
def test_each_heavy_command_has_a_budget(words, run, refused):
    assert "give --memory 20" in refused(*words, "--memory", "100M")
    assert run(*words, "--memory", "210M").out == run(*words).out


@pytest.mark.parametrize("model", ["GTR+G", "LG+G", "HKY+I+G", "JC"])
def test_a_search_keeps_no_more_rates_than_foreseen(model, monkeypatch):
    data = load_data(tree.simulate(tips=40, length=400, model=model, seed=4).alignment, None)
    spec, strides, lay_out = parse_model(model), [], Search.lay_out
    shape = shape_of(data.codes, data.alphabet, spec)

    def watched(search, floor):
        lay_out(search, floor)
        strides.append(search.slabs.stride)

    monkeypatch.setattr(Search, "lay_out", watched)
    infer_ml(data.names, data.codes, data.alphabet, spec)
    kept = share_of_rates(data.codes, data.alphabet, spec, thorough=False)
    assert 4 * max(strides) <= shape._replace(kept=kept).message < 6 * max(strides)


def test_a_search_is_not_refused_for_rates_that_it_leaves_out():
    rows = tree.simulate(tips=100, length=600, model="LG+G", branch_length=0.2, seed=4).alignment
    data = load_data(rows, None)
    bound = on_one_thread(of_search(shape_of(data.codes, data.alphabet, parse_model("LG+G"))))
    tight = tree.infer(rows, model="LG+G", memory=PROCESS_BYTES + int(0.7 * bound), threads=2)
    assert tight.newick == tree.infer(rows, model="LG+G").newick


def test_the_input_is_never_replaced():
    with pytest.raises(InputError, match="is an input"):
        tree.infer("a.fasta", "a.fasta", force=True)

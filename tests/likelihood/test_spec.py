import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from budwood.core.errors import InputError
from budwood.likelihood.matrices import find_matrix, matrix_names
from budwood.likelihood.model import FreeRates, Gamma, Model
from budwood.likelihood.spec import Part, parse_model, resolve_model

positive = st.floats(1e-3, 1e3)


@st.composite
def models(draw):
    matrix = find_matrix(draw(st.sampled_from(matrix_names()[:-1])))

    def values(count):
        return tuple(draw(positive) for _ in range(count))

    count = draw(st.integers(1, 6))
    gamma = Gamma(count, draw(st.floats(0.005, 1e6)), draw(st.booleans()))
    return Model(
        matrix.name,
        values(matrix.parameter_count),
        values(matrix.alphabet.size) if matrix.frequencies is None or draw(st.booleans()) else (),
        draw(st.just(0.0) | st.floats(0, 0.99)),
        draw(st.sampled_from([None, gamma, FreeRates(values(count), values(count))])),
        draw(st.just(1.0) | positive),
    )


@given(models())
def test_a_model_survives_its_string(model):
    spec = parse_model(str(model))
    assert spec.model == model
    assert not (spec.free | spec.counted) & ~Part.LENGTHS


@given(models())
def test_a_model_is_normalised_and_its_transitions_are_exponentials(model):
    assert model.weights.sum() == pytest.approx(1)
    assert model.rates @ model.weights == pytest.approx(model.scale)
    assert -np.diag(model.generator) @ model.frequencies == pytest.approx(1)
    lengths = np.array([[0, 1e-7], [0.3, 20]])
    expected = expm(model.generator * lengths[:, :, None, None])
    np.testing.assert_allclose(model.transitions(lengths), expected, rtol=1e-6, atol=1e-9)


def test_gamma_rates_are_those_of_yang_1994():
    mean, median = (parse_model(f"JC+G4{kind}{{0.5}}").model.rates for kind in "ma")
    np.testing.assert_allclose(mean, [0.0334, 0.2519, 0.8203, 2.8944], atol=1e-4)
    np.testing.assert_allclose(median, [0.0291, 0.2807, 0.9248, 2.7654], atol=1e-4)


@pytest.mark.parametrize(
    ("text", "free", "counted"),
    [
        ("GTR+G", "EXCHANGE|FREQUENCIES|VARIATION|LENGTHS", "NONE"),
        ("k2p+i+r3", "EXCHANGE|INVARIANT|VARIATION|LENGTHS", "NONE"),
        ("JC", "LENGTHS", "NONE"),
        ("LG + F + IC", "LENGTHS", "FREQUENCIES|INVARIANT"),
        ("LG+FO+G{1}", "FREQUENCIES", "NONE"),
        ("HKY{1/4}+FC+G8a", "VARIATION", "FREQUENCIES"),
        ("F81+F{0.1,0.2,0.3,4e-1}+I{0.1}+G{1e+1}, noname = 1-705", "NONE", "NONE"),
    ],
)
def test_what_is_free_and_what_is_counted(text, free, counted):
    for spec in parse_model(text), resolve_model(text):
        assert (spec.free.name, spec.counted.name) == (free, counted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GRT+G", "'GRT' is neither .* nearest are GTR"),
        ("LG4X", "'LG4X'"),
        ("Q.fish", "'Q.fish' is neither"),
        ("LG+C20", r"\+C20 is not supported"),
        ("GTR+G+ASC_LEWIS", r"\+ASC_LEWIS is not supported"),
        ("GTR+G+R", "more than one"),
        ("GTR{1/2/3}", "takes 6 .* not 3"),
        ("LG{1}", "takes 0"),
        ("LG+FU{0.2/0.3/0.2/0.3}", "takes 20"),
        ("GTR+FU", "takes 4"),
        ("GTR+FU{0/0/0/0}", "all 0"),
        ("JC+G{-1}", "'-1'"),
        ("JC+G{nan}", "'nan'"),
        ("JC+G{0}", "shape"),
        ("JC+G0", "1 to 64"),
        ("JC+G100000", "1 to 64"),
        ("JC+I{1}", "not below 1"),
        ("JC+R2{1/0}{0/1}", "mean rate"),
        ("JC+G{0.5", "cannot read"),
        ("JC+", "cannot read"),
        ("", "cannot read"),
    ],
)
def test_a_bad_string_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message):
        resolve_model(text)


@pytest.mark.parametrize("name", ["ref.bestModel", "runs/model", "RAxML_info", "GTR+G.log"])
def test_a_mistyped_path_is_not_an_unknown_model(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        resolve_model(name)


def test_a_string_may_be_longer_than_any_path():
    text = "PROTGTR{" + "/".join(["1.000000"] * 190) + "}+FE"
    assert len(resolve_model(text).model.exchange) == 190


def test_a_folder_named_like_a_model_is_ignored(tmp_path, monkeypatch):
    (tmp_path / "LG").mkdir()
    monkeypatch.chdir(tmp_path)
    assert resolve_model("LG").model == Model("LG")


def test_lengths_are_kept_with_a_programs_file_but_not_with_a_bare_name(tmp_path):
    (tmp_path / "best").write_text("LG, noname = 1-490\n")
    (tmp_path / "name").write_text("LG\n")
    assert resolve_model(str(tmp_path / "best")).free == Part.NONE
    assert resolve_model(tmp_path / "name").free == Part.LENGTHS

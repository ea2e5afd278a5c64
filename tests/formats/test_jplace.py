import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.errors import InputError
from budwood.core.weaving import pack_names
from budwood.formats.jplace import (
    CLOSING,
    FIELDS,
    format_opening,
    format_placements,
    format_records,
    read_jplace,
)
from budwood.formats.newick import format_newick, parse_newick
from budwood.formats.numbers import format_cells

TREE = parse_newick("((A:0.1,'B {1}':0.2)'97:g__Foo; s__bar':0.05,C:0.3,D:0.1);")
ROWS = [[2, -1234.5678, 0.75, 0.01, 0.000001], [0, -1236, 0.25, 0, 2], [4, -1, 1, 0.1, 0.5]]


@given(st.lists(st.floats(-1e9, 1e9) | st.floats(-1, 1) | st.just(math.nan)), st.integers(0, 7))
def test_cells_agree_with_python(values, decimals):
    def plain(value):
        if math.isnan(value):
            return ""
        scaled = round(value * 10**decimals)
        whole, part = divmod(abs(scaled), 10**decimals)
        return "-" * (scaled < 0) + f"{whole}.{part:0{decimals}}".rstrip("0").rstrip(".")

    lines = format_cells([np.arange(len(values)), np.array(values)], [0, decimals])
    assert lines == [f"{row}\t{plain(value)}".encode() for row, value in enumerate(values)]


def write(path, *batches):
    opening = format_opening(format_newick(TREE, edge_numbers=True), {"invocation": "é"})
    records = (format_records(pack_names(ids), *rest).decode() for ids, *rest in batches)
    path.write_text(opening + ",".join(records) + CLOSING)
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_written_file_is_strict_version_3(tmp_path):
    texts = format_placements(np.array([0, 2, 2, 3]), *np.array(ROWS).T)
    name = "r:1(x),y'z\"\\é"
    assert texts.texts()[1] == b""
    batches = ([name, "007"], texts.take([0, 2])), (["7"], texts.take([2]), np.array([1234567.0]))
    document = write(tmp_path / "p", *batches)
    assert document.keys() == {"version", "metadata", "fields", "tree", "placements"}
    assert (document["version"], document["fields"]) == (3, list(FIELDS))
    assert document["placements"] == [
        {"p": ROWS[:2], "n": [name]},
        {"p": ROWS[2:], "n": ["007"]},
        {"p": ROWS[2:], "nm": [["7", 1234567]]},
    ]
    back = read_jplace(tmp_path / "p")
    assert back.tree.labels == TREE.labels
    assert back.names == [[(name, 1)], [("007", 1)], [("7", 1234567)]]
    assert (back.offsets.tolist(), back.edge.tolist()) == ([0, 2, 3, 4], [2, 0, 4, 4])


def test_no_placements(tmp_path):
    assert format_placements(np.zeros(3, np.int64), *np.zeros((5, 0))).texts() == [b"", b""]
    assert write(tmp_path / "p")["placements"] == []
    assert read_jplace(tmp_path / "p").offsets.tolist() == [0]


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_only_finite_numbers_are_written(bad):
    with pytest.raises(ValueError, match="not finite"):
        format_placements(np.array([0, 1]), *np.array([[0, bad, 1, 0, 0]]).T)


OLD = {
    "version": 1,
    "tree": "(A:1[7],B:2[3],C:3[5])[9];",
    "fields": ["proximal_length", "pendant_length", "like_weight_ratio", "edge_num", "likelihood"],
    "placements": [{"p": [[1, 0.1, 0.2, 7, None], [0.5, 0.3, 0.8, 3, -5]], "n": "q", "m": 4}],
}


def test_old_dialect_with_its_own_numbers(tmp_path):
    (tmp_path / "p").write_text(json.dumps(OLD))
    jplace = read_jplace(tmp_path / "p")
    assert [jplace.tree.labels[edge] for edge in jplace.edge] == ["B", "A"]
    assert (jplace.distal.tolist(), jplace.pendant.tolist()) == ([1.5, 0], [0.3, 0.1])
    assert jplace.names == [[("q", 4)]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(OLD)[:-9], "not a jplace file"),
        ("[]", "not a jplace file"),
        (json.dumps(OLD | {"fields": ["edge_num"]}), "'likelihood' is missing"),
        (json.dumps(OLD | {"tree": "(A{0},B{1});"}), "placement 1 is on edge 3"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "p").write_text(text)
    with pytest.raises(InputError, match=message):
        read_jplace(tmp_path / "p")

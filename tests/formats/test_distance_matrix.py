import io

import numpy as np
import pytest
import skbio
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.errors import InputError
from budwood.formats.distance_matrix import DistanceMatrix, format_matrix, parse_matrix

VALUES = [[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]]
NAMES = ["a", "007", "7"]


@pytest.mark.parametrize(
    "text",
    [
        "  3\na 0 1.5 2\n007 1.5 0 3\n7 2 3 0\n",
        "3\na 0 1.5\n 2\n\n007 1.5 0\n 3\n7 2 3\n 0",
        "3\na\n007 1.5\n7 2 3\n",
        "3\na 0\n007 1.5 0\n7 2 3 0\n",
        "3\na 1.5 2\n007 3\n7\n",
        "3\na 0 1.5 2\n007 0 3\n7 0\n",
        "\ta\t007\t7\na\t0\t1.5\t2\n007\t1.5\t0\t3\n7\t2\t3\t0\n",
        "Distances\n\nid,a,007,7\n7,2,3,0\na,0,1.5,2\n007,1.5,0,3\n",
        '"a" "007" "7"\n"a" 0 1.5 2\n"007" 1.5 0 3\n"7" 2 3 0\n',
        ";a;007;7\na;0;1,5;2\n007;1,5;0;3\n7;2;3;0\n",
        ",a,007,7\na,,,\n007,1.5,,\n7,2,3,\n",
        ",a,007,7\na,-,1.5,2\n007,NA,-,3\n7,NA,NA,-\n",
        "\ta\t007\n007\t1.5\n7\t2\t3\n",
        "a,0,1.5,2\n007,1.5,0,3\n7,2,3,0\n",
    ],
)
def test_layouts_of_one_matrix(text):
    names, values = parse_matrix(text)
    assert (names, values.tolist()) == (NAMES, VALUES)


def test_strict_names_hold_spaces_and_touch_the_numbers():
    names, values = parse_matrix("3\nsp 1      \nsp 2      1.5\nHomo sapie2 3\n")
    assert (names, values.tolist()) == (["sp 1", "sp 2", "Homo sapie"], VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\na 0 1\nb 2 0\n", "not symmetric: 'a' to 'b' is 1, but the reverse 2"),
        ("2\na 1 0.5\nb 0.5 1\n", "from 'a' to itself is 1"),
        ("2\na 0 -1\nb -1 0\n", "is -1; it must be finite"),
        ("2\na 0 inf\nb inf 0\n", "is inf; it must be finite"),
        ("2\na 0 nan\nb nan 0\n", "'a' to 'b' is missing"),
        ("2\na 0 1\na 1 0\n", "lines 2 and 3 are both named 'a'"),
        ("3\na 0 1 2\nb 1 0\nc 2 3 0\n", r"'b' \(line 3\) has 2 distances, not 3"),
        ("3\na 0 1 2\nb 1 0 3\n", "declares 3 rows, but there are 2"),
        ("99999999\na 0\n", "cannot hold them"),
        (",a,b\na,0,x\nb,1,0\n", "line 2: 'x' is not a distance"),
        (";a;b\na;0;1,234\nb;1,234;0\n", "two readings"),
        ("id,a,b\na,0,1\nb,1,0\nTotal,1,1\n", "no column is named 'Total'"),
        ("id,a,b,c\nA,0,1,2\nb,1,0,3\nc,2,3,0\n", "no row is named 'a'; no column is named 'A'"),
        ("id,x,y\na,0,1\nb,1,0\n", "the same names"),
        ("0 1 2\n1 0 3\n2 3 0\n", "only numbers"),
        ("0.00e+00,1.00e-01\n1.00e-01,0.00e+00\n", "only numbers"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_matrix(text)


@given(
    st.lists(st.text("ab7_'\",;(|é", min_size=1, max_size=14), min_size=2, max_size=5, unique=True),
    st.booleans(),
)
def test_round_trip(names, phylip):
    places = np.arange(len(names)) / 8
    matrix = DistanceMatrix(names, np.abs(places[:, None] - places))
    read = parse_matrix("".join(format_matrix(matrix, phylip=phylip)))
    assert (read.names, read.values.tolist()) == (names, matrix.values.tolist())


@pytest.mark.parametrize("theirs", ["lsmat", "phylip_dm"])
def test_scikit_bio_reads_ours_and_we_read_its(theirs):
    lines = format_matrix(DistanceMatrix(NAMES, np.array(VALUES)), phylip=theirs != "lsmat")
    read = skbio.DistanceMatrix.read(list(lines), format=theirs)
    names, values = parse_matrix(read.write(io.StringIO(), format=theirs).getvalue())
    assert (names, values.tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize("header", ["", ",0,1,2\n", "0,1,2\n"])
def test_rows_may_be_numbered_from_0(header):
    names, values = parse_matrix(f"{header}0,0,1,2\n1,1,0,3\n2,2,3,0\n")
    assert (names, values[2].tolist()) == (["0", "1", "2"], [2, 3, 0])

"""The quick paths that read and write jplace rows, against `json`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from budwood.core.errors import InputError
from budwood.formats.jplace import FIELDS, format_jplace, parse_jplace
from budwood.formats.number_rows import parse_groups

PLAIN = st.builds(
    lambda n, d: f"{n / 10**d:.{d}f}", st.integers(-(10**14), 10**14), st.integers(0, 18)
)
ANY = st.floats(allow_nan=False, allow_infinity=False).map(repr)


def document(rows, name='"q"'):
    entries = ",\n".join(f'{{"p": [{row}], "n": [{name}]}}' for row in rows)
    return (
        f'{{"tree":"(a:1{{0}},b:1{{1}});","fields":{json.dumps(FIELDS)},"placements":[{entries}]}}'
    )


@settings(max_examples=30)
@given(st.lists(st.lists(st.tuples(PLAIN, PLAIN), min_size=1, max_size=3), max_size=3))
def test_plain_numbers_are_read_as_python_reads_them(groups):
    rows, sizes = parse_groups(["] ,\n[ ".join(map(", ".join, own)) for own in groups], 2)
    assert rows.tolist() == [list(map(float, row)) for own in groups for row in own]
    assert sizes.tolist() == list(map(len, groups))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1",
        "1,2,3",
        "1,2],[",
        "1,2;3,4",
        "1 2,3",
        "1,2e3",
        "1,-",
        "1,.5",
        "1,null",
        "1," + "9" * 17,
    ],
)
def test_anything_else_is_left_to_json(text):
    assert parse_groups(["1,2", text], 2) is None


@settings(max_examples=30)
@given(st.lists(PLAIN, min_size=1, max_size=3) | st.lists(PLAIN | ANY, min_size=1, max_size=3))
def test_no_digit_is_lost_on_the_way_through(numbers):
    name = json.dumps('"p":[[1,2,3,4,5]]')
    text = document([f"[1,{number},1,0.25,0.000001]" for number in numbers], name)
    parsed = parse_jplace(text)
    written = json.loads("".join(format_jplace(parsed, [parsed], on_root=False)))
    assert written["placements"] == json.loads(text)["placements"]


def test_an_entry_without_rows_keeps_its_place_and_a_fault_its_line():
    text = document(["[0,-1,1,0,0]", "", "[1,\n-1,1,0,0]"])
    assert parse_jplace(text).offsets.tolist() == [0, 1, 1, 2]
    with pytest.raises(InputError, match="line 4"):
        parse_jplace(text[:-3])

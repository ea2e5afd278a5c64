from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import fasta

from budwood import InputError, compare_alignments


@st.composite
def two_alignments(draw):
    sequences = draw(st.lists(st.text("Aa", max_size=5), min_size=1, max_size=5))
    sequences[0] += "A"

    def laid_out(sequence):
        letters, columns = iter(sequence), draw(st.permutations(range(7)))[: len(sequence)]
        return "".join(next(letters) if column in columns else "-" for column in range(7))

    return [{f"s{at}": laid_out(it) for at, it in enumerate(sequences)} for _ in range(2)]


def columns_of(rows, scored):
    columns = [set() for _ in range(7)]
    for name, row in rows.items():
        filled = [(column, letter) for column, letter in enumerate(row) if letter != "-"]
        for residue, (column, letter) in enumerate(filled):
            if letter in scored:
                columns[column].add((name, residue))
    return {frozenset(column) for column in columns if len(column) > 1}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(two_alignments(), st.booleans())
def test_agrees_with_listing_every_pair(alignments, upper_only):
    columns = [columns_of(rows, "A" if upper_only else "Aa") for rows in alignments]
    ours, theirs = ({p for it in each for p in combinations(sorted(it), 2)} for each in columns)
    found = compare_alignments(*alignments, upper_only=upper_only)
    assert (found.reference_pairs, found.test_pairs) == (len(ours), len(theirs))
    assert found.shared_pairs == len(ours & theirs)
    assert found.reference_columns == len(columns[0])
    assert found.identical_columns == len(columns[0] & columns[1])


def test_the_command_ignores_order_case_and_spelling(command):
    reference = fasta(Path("reference"), {"a": "ACGT", "b": "AC-T"})
    test = fasta(Path("test"), {"b": "acu..", "a": "acgu."})
    header, row = map(str.split, command("alignment", "compare", reference, test).out.splitlines())
    figures = dict(zip(header, map(float, row), strict=True))
    assert figures["missed"] == figures["false"] == pytest.approx(1 / 3, abs=1e-6)
    assert (figures["identical_columns"], figures["sequences"]) == (2, 2)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"a": "AACG", "c": "AACG"}, "only in the test: 'c'"),
        ({"a": "AACG", "b": "AACC"}, "different residues in 'b'$"),
        ({"a": "AACG", "b": "CGTT"}, "opposite strands"),
        ({"a": "AACG", "b": "AAC-G"}, "not aligned: 'b' has 5 columns"),
    ],
)
def test_alignments_of_other_sequences_are_refused(test, message):
    with pytest.raises(InputError, match=message):
        compare_alignments({"a": "AACG", "b": "AACG"}, test)


def test_shared_rows():
    rows = {"a": "AC", "b": "AC"}
    found = compare_alignments(rows, rows | {"c": "A-"}, shared_rows=True)
    assert (found.sequences, found.error, found.identical) == (2, 0, 1)

import tracemalloc

import numpy as np
import pytest

from budwood.core.alphabet import DNA
from budwood.core.errors import InputError
from budwood.formats.alignment import parse_alignment, parse_sequences, read_alignment
from budwood.formats.fasta import fasta_pieces


def read(folder, text):
    (folder / "aln").write_text(text)
    names, rows = read_alignment(folder / "aln")
    assert rows.flags.writeable
    return {name: row.tobytes().decode() for name, row in zip(names, rows, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        ">a_b first\nAC-\nGT\n\n>007\nACCG-",
        ";comment\n>a_b\nAC- GT\n;more\n >007\nACCG-\n",
        "# STOCKHOLM 1.0\n#=GF ID x\na_b AC-\n007 ACC\n#=GC RF xxx\n\na_b GT\n007 G-\n//\n",
        "CLUSTAL W (1.8)\n\na_b  AC- 2\n007  ACC 3\n     ** \n\na_b  GT 4\n007  G- 4\n",
        "2 5\na_b AC-GT\n007 ACCG-\n",
        " 2 5\na_b       AC-\n007       ACC\n\nGT\nG-\n",
        "2 5\na_b\nAC-\nGT\n007\nACC\nG-\n",
    ],
)
def test_formats_agree(tmp_path, text):
    assert read(tmp_path, text) == {"a_b": "AC-GT", "007": "ACCG-"}


def test_strict_phylip_names(tmp_path):
    rows = read(tmp_path, "2 3\nB. virginiACG\nHesperorniA-G\n")
    assert rows == {"B. virgini": "ACG", "Hesperorni": "A-G"}


def test_a2m_without_dots(tmp_path):
    assert read(tmp_path, ">a\nAcgC-\n>b\ntACG\n") == {"a": ".AcgC-", "b": "tA..CG"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">s1\nA\nC\n>s2\nAC\n>s1 again\nAC\n", "lines 1 and 6 are both named 's1'"),
        ("# STOCKHOLM 1.0\ns1 A\ns1 C\n//\n", "lines 2 and 3 are both named 's1'"),
        ("2 1\ns1 A\n\ns1 C\n", "lines 2 and 4 are both named 's1'"),
        ("\n>a\nA\n>b\nAC\n>c\nAC\n", r"'a' \(line 2\) has 1 columns, but 'b' \(line 4\) has 2"),
        (">a\nacg\n>b\nac\n", "not aligned"),
        ("# STOCKHOLM 1.0\na AC\n", "cut short"),
        ("# STOCKHOLM 1.0\na AC\n//\n# STOCKHOLM 1.0\nb AC\n//\n", "line 4.*exactly one"),
        ("3 2\na AC\nb AC\n", "declares 3 rows"),
        (">a\n>b\n", "empty"),
        ("", "empty"),
        ("(A,B);", "not an alignment"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=f"aln: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "names", [("a_1", "b_2", "c_3"), ("Human", "Rat", "Cat"), ("TA", "G", "C")]
)
def test_sequential_phylip_that_also_has_the_shape_of_interleaved(names):
    rows = ["ACGTACGTAC" * 3, "CCGTACGTAA" * 3, "GCGTACGTAT" * 3]
    records = (f"{n:<10} {r[:10]}\n{r[10:20]} {r[20:]}\n" for n, r in zip(names, rows, strict=True))
    assert parse_alignment("3 30\n" + "".join(records)) == ([*names], [r.encode() for r in rows])


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_lines_and_descriptions_hold_across_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr("budwood.formats.files._BLOCK", block)
    text = "# made by x\n\n>a  first one \nAC\n;note\nG\n\n>b\n>c\tthird\nACG\n"
    assert parse_sequences(text) == (list("abc"), [b"ACG", b"", b"ACG"], ["first one", "", "third"])
    with pytest.raises(InputError, match="lines 8 and 11 are both named 'b'"):
        read(tmp_path, text + ">b\nACG\n")


def test_a_large_alignment_takes_little_more_room_than_its_rows(tmp_path):
    codes = np.random.default_rng(0).integers(4, size=(4000, 1500), dtype=np.uint8)
    names = [f"t{row}" for row in range(len(codes))]
    (tmp_path / "aln").write_bytes(b"".join(fasta_pieces(names, codes, DNA.letters)))
    tracemalloc.start()
    found, rows = read_alignment(tmp_path / "aln")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == names and np.array_equal(DNA.encode(rows), codes)
    assert peak < 1.8 * codes.size

import json

import pytest

from budwood.core.errors import InputError
from budwood.core.taxonomy import Lineage
from budwood.formats.counts import read_counts
from budwood.formats.lineages import parse_lineage, read_lineages

IDS = ["007", "a_b", "unused"]
BIOM = {
    "rows": [{"id": "007", "metadata": None}, {"id": "a_b", "metadata": None}],
    "columns": [{"id": "1", "metadata": None}, {"id": "gut 2", "metadata": None}],
    "data": [[0, 0, 5], [1, 0, 1], [1, 1, 1200]],
    "shape": [2, 2],
    "type": "OTU table",
    "matrix_type": "sparse",
    "matrix_element_type": "int",
    "date": "2020-01-01T00:00:00",
    "generated_by": "test",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.txt").write_bytes(text.encode())
        return tmp_path / "table.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "id\t1\tgut 2\n007\t5\t0\na_b\t1\t1200\n",
        '\ufeff"","1","gut 2"\r\n"007",5,0\r\n"a_b",1,1.2e3',
        "sep=;\nid;1;gut 2\n007;5;0\n;;\na_b;1;1200\n",
        "Counts\t\t\n\n\tid\t1\tgut 2\t\n\t007\t5\t\t\n\ta_b soil\t1\t1200\t\n",
        '"1" "gut 2"\n"007" 5 0\n"a_b" 1 1200\n',
        "1\tgut 2\n007\t5\t0\na_b\t1\t1200\n",
        "# Constructed from biom file\n#OTU ID\t1\tgut 2\n007\t5.0\t0.0\na_b\t1.0\t1200.0\n",
        "id\t1\tgut 2\tlineage\n007\t5\t0\tk__B; p__F\na_b\t1\t1200\n",
        "sample,007,a_b,site\n1,5,1,gut\ngut 2,0,1200,skin\n",
        "id,1,gut 2,Total\n007,5,0,5\na_b,1,1200,1201\nTotal,6,1200,1206\n",
        ",id,1,gut 2\n0,007,5,0\n1,a_b,1,1200\n",
        "1,gut 2,id\n5,0,007\n1,1200,a_b\n",
        "# note\n" * 60 + "```\nid\t1\tgut 2\n007\0\t5\t0\n\x1b[32ma_b\x1b[0m\t1\t1200\n```\n",
        json.dumps(BIOM),
        "id;1;gut 2\n007;5,0;0,0\na_b;1,000;1200,0\n",
        "id;1;gut 2\n007;5;0\na_b;1;1\xa0200\n",
        "id;1;gut 2\n007;5;0\na_b;1;1'200\n",
    ],
)
def test_count_tables_agree(saved, text):
    table = read_counts(saved(text), IDS)
    assert (table.features, table.samples) == (["007", "a_b"], ["1", "gut 2"])
    assert table.counts.toarray().tolist() == [[5, 0], [1, 1200]]
    assert [each.tolist() for each in table.sample(1)] == [[1], [1200]]


def test_a_skipped_column_gets_a_notice(saved):
    (notice,) = read_counts(saved("id,s,lineage\n007,1,k__B\n"), IDS).notices
    assert "'lineage'" in notice


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,s\nw,1\nx,1\ny,1\nz,1\n", "'w', 'x', 'y' and 1 more.*'007', 'a_b', 'unused'"),
        ("007,5,0\na_b,1,2\n", "should be a header"),
        ("id,s\n007,1\n007,2\n", "more than one sequence is named '007'"),
        ("id,s,s\n007,1,2\n", "more than one sample is named 's'"),
        ("id,s\n007,1\na_b,NA\n", "line 3, column 's': 'NA'"),
        ("id,s\n007,-1\n", "line 2, column 's': '-1'"),
        ("id;s;t\n007;1,234;1\n", "'1,234' has two readings"),
        ("id;s;t\n007;1.234;1\n", "may be thousands"),
        ("id;s;t\n007;1.234;0,5\n", "'1.234' has two readings"),
        ("id;s;t\n007;1,234;0.5\n", "'1,234' has two readings"),
        ("id;s;t\n007;1,234,567;1\n", "'1,234,567' is not a count"),
        ("id,s,t\n007,1,2\na_b,1\n", "line 3 has fewer cells"),
        ("id,s,t\n007,1,2\na_b,1,2,3\n", "line 3 has 4 cells"),
        ('id,s\n"007,1\na_b,2\n', "line 2 has a stray quote"),
        ("id,lineage\n007,k__B\n", "no column of counts"),
        ("id,s\n", "no counts"),
        ("", "expected a table"),
        ('{"rows": []}', "not a valid BIOM"),
    ],
)
def test_count_table_refusals(saved, text, message):
    with pytest.raises(InputError, match=f"table.txt: .*{message}"):
        read_counts(saved(text), IDS)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("d__Bacteria;p__Bacillota_A;c__C d", ("Bacteria", "Bacillota_A", "C d")),
        ("k__Bacteria; p__P; c__; o__O; f__; g__; s__", ("Bacteria", "P", "", "O")),
        ("D_0__Bacteria;D_1__P;D_2__uncultured", ("Bacteria", "P")),
        ("k__Fungi;p__P;sh__SH1.08FU", ("Fungi", "P")),
        ("sk__Eukaryota;k__Fungi;p__P", ("Eukaryota", "P")),
        ("k__Bacteria|p__P|t__strain", ("Bacteria", "P")),
        ("x;tax=d:Bacteria,p:P,o:O, 1;", ("Bacteria", "P", "", "O, 1")),
        ('Root;Bacteria(100);"P"(98);NA;', ("Bacteria", "P")),
        ("Bacteria|P||O, 1", ("Bacteria", "P", "", "O, 1")),
        ("Bacteria, P", ("Bacteria", "P")),
        ("d__Bacte\u0301ria", ("Bactéria",)),
        ("Unassigned", ()),
        ("", ()),
    ],
)
def test_lineage_dialects(text, names):
    assert parse_lineage(text) == Lineage(names)


@pytest.mark.parametrize(
    "text",
    [
        "007\td__B; p__P\na_b\td__A\n",
        "Feature ID\tTaxon\tConfidence\n#q2:types\tcategorical\tnumeric\n"
        "007\tk__B;p__P\t1\na_b\tk__A\t1\n",
        "d__B; p__P\t007\tchecked\nd__A\ta_b\tchecked\n",
        "My taxonomy\n\nlineage,id\r\nB;P,007\r\nA,a_b\r\n",
        'id;taxonomy\n007;"d:B,p:P"\na_b;d:A\n',
        "Sequence,Ranks,\nid,domain,phylum\n007,B,P\na_b,A,\n",
        ",Kingdom,Phylum,Class\n007,B,P,NA\na_b,A,NA,NA\n",
        "Kingdom\tPhylum\tClass\n007\tB\tP\tNA\na_b\tA\tNA\tNA\n",
    ],
)
def test_taxonomy_tables_agree(saved, text):
    assert read_lineages(saved(text)) == {"007": Lineage(("B", "P")), "a_b": Lineage(("A",))}


def test_taxids(saved):
    text = "id\tlineage\ttaxids\na\tsk__E;k__F;p__P;c__C\t2759;4751;;7\nb\t\t\n"
    assert read_lineages(saved(text)) == {
        "a": Lineage(("E", "P", "C"), (2759, 0, 7)),
        "b": Lineage(()),
    }
    assert read_lineages(saved("id,taxid,lineage\na,9,B;P;\n"))["a"].taxids == (0, 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tB\nb\tB\na\tA\n", "lines 1 and 3 give 'a' two lineages"),
        ("a\t1;2;3;4;5;6;7;8\n", "line 1: .*prefixes"),
        ("a\tB\tP\tC\n", "need a header"),
        ("a d__B; p__P\n", "put a tab"),
        ("id;lineage\na;B;P\n", "needs quotes"),
        ("seqname,tax_id\na,562\n", "not the number 562"),
        ("id\tlineage\ttaxid\na\tB\ttwo\n", "line 2: taxids"),
        ("a\t0.98\n", "not the number 0.98"),
        ("id\tlineage\n", "no lineages"),
    ],
)
def test_taxonomy_refusals(saved, text, message):
    with pytest.raises(InputError, match=f"table.txt: .*{message}"):
        read_lineages(saved(text))

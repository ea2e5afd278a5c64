import json

import numpy as np
import pytest
from biom import load_table
from biom.cli.table_validator import TableValidator

from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.formats.biom import format_biom
from budwood.formats.cami import format_cami
from budwood.formats.kraken import format_kraken
from budwood.formats.taxon_counts import TaxonCounts

# Taxa: Bacteria, P, a class without a name, O, Q.
TAXONOMY = Taxonomy.from_lineages(
    [Lineage(("Bacteria", "P", "", "O"), (2, 20, 0, 40)), Lineage(("Bacteria", "Q"))]
)
COUNTS = np.array([[1, 0], [0, 0], [1, 0], [2, 0], [4, 0], [1, 0]])


def by_sample(counts):
    return [TaxonCounts.of(column) for column in counts.T]


@pytest.mark.parametrize("scale", [1, 0.5, 0])
@pytest.mark.parametrize("metadata", [None, [{"site": "gut"}, {}]])
def test_biom_is_valid(tmp_path, scale, metadata):
    text = "".join(format_biom(TAXONOMY, by_sample(COUNTS * scale), ["007", "é 1"], metadata))
    path = tmp_path / "table.biom"
    path.write_text(text)
    assert TableValidator().run(table=str(path), format_version=None)["valid_table"]
    table = load_table(str(path))
    assert table.ids().tolist() == ["007", "é 1"]
    assert table.sum("sample").tolist() == [9 * scale, 0]
    if scale:
        assert table.get_value_by_ids("d__Bacteria; p__Q", "007") == 4 * scale
        assert json.loads(text)["rows"][3]["metadata"]["taxonomy"][:3] == [
            "d__Bacteria",
            "p__Q",
            "c__",
        ]


def test_kraken_report():
    assert format_kraken(TAXONOMY, COUNTS[:, 0], rejected=1).splitlines() == [
        " 10.00\t1\t1\tU\t0\tunclassified",
        " 90.00\t9\t1\tR\t1\troot",
        " 80.00\t8\t1\tD\t2\t  Bacteria",
        " 40.00\t4\t4\tP\t2000000004\t    Q",
        " 30.00\t3\t1\tP\t20\t    P",
        " 20.00\t2\t2\tO\t40\t      O",
    ]
    assert format_kraken(TAXONOMY, COUNTS[:, 1]) == "  0.00\t0\t0\tR\t1\troot\n"


def test_cami_profile():
    first, second = "".join(format_cami(TAXONOMY, by_sample(COUNTS), ["a-1", "a_1"])).split("\n\n")
    assert "not NCBI's" in first
    assert [line for line in first.splitlines() if line[0] != "#"] == [
        "@SampleID:a_1.2",
        "@Version:0.10.0",
        "@Ranks:superkingdom|phylum|class|order|family|genus|species",
        "@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE",
        "2\tsuperkingdom\t2\tBacteria\t88.888888",
        "2000000004\tphylum\t2|2000000004\tBacteria|Q\t44.444444",
        "20\tphylum\t2|20\tBacteria|P\t33.333333",
        "40\torder\t2|20||40\tBacteria|P||O\t22.222222",
    ]
    assert second.startswith("@SampleID:a_1\n")
    assert second.endswith("PERCENTAGE\n")


def test_cami_names_keep_to_the_formats_characters():
    taxonomy = Taxonomy.from_lineages([Lineage(("[Clostridium] a/b|c (d)",))])
    text = "".join(format_cami(taxonomy, by_sample(np.array([[1], [0]])), ["s"]))
    assert "\t_Clostridium_ a_b_c (d)\t" in text

import pytest
from support import tip_distances
from world import budwood, table

from budwood import InputError, placements
from budwood.formats.newick import parse_newick

ASV = [(0, 1, 0.25, 0.5)]


def test_grafted_tree_serves_unifrac(jplace, tmp_path, caplog):
    from skbio.diversity import beta_diversity

    odd = "r:1(x),y'z"
    tree = "(((A:1{0},B:1{1}):-0.1{2},C:3{3}),(D:2{5},E:2{6}):2{7});"
    files = jplace("a", {"asv": ASV}, tree), jplace("b", {"asv": ASV, odd: [(5, 1, 9, -1)]}, tree)
    result = placements.graft(files, "out.nwk", table_out="counts.tsv")
    grafted = parse_newick((tmp_path / "out.nwk").read_text())
    assert (grafted.length[:-1] >= 0).all() and "count as 0 (the tree has 2)" in caplog.text
    distance = tip_distances(grafted)
    assert (distance["A", "E"], distance["asv", "A"], distance[odd, "D"]) == (5, 0.75, 2)
    assert (tmp_path / "counts.tsv").read_text() == f"#OTU ID\ta\tb\nasv\t1\t1\n{odd}\t0\t1\n"
    counts = result.to_pandas()
    unifrac = beta_diversity(
        "unweighted_unifrac", counts, counts.index, taxa=counts.columns, tree=result.to_skbio()
    )
    assert unifrac["a", "b"] == pytest.approx(2 / 3.25)


def test_a_table_is_cut_down_to_the_tips(jplace, tmp_path, capsys):
    (tmp_path / "in.tsv").write_text("id\ts1\ts2\nlost\t5\t5\nasv\t0\t7\n")
    words = ["--table", "in.tsv", "--table-out", "out.tsv"]
    assert budwood("placements", "graft", jplace("a", {"asv": ASV}), *words) == 0
    printed = capsys.readouterr()
    assert "asv" in parse_newick(printed.out).tip_names and "not placed: 'lost'" in printed.err
    assert (tmp_path / "out.tsv").read_text() == "#OTU ID\ts1\ts2\nasv\t0\t7\n"


def test_one_name_at_two_points_needs_a_prefix(jplace):
    files = jplace("a", {"1": ASV}), jplace("b", {"1": [(5, 1, 0, 0)]})
    with pytest.raises(InputError, match="different points are named '1'; --prefix"):
        placements.graft(files)
    assert {"a/1", "b/1"} < set(placements.graft(files, prefix=True).tree.tip_names)


def test_labels_stop_where_the_evidence_does(jplace, taxonomy, tmp_path):
    queries = {
        "=1+1": [(0, 1, 0.01, 0.01)],
        "either": [(0, 0.5, 0, 0), (1, 0.46, 0, 0), (5, 0.04, 0, 0)],
        "novel": [(0, 1, 0.5, 2)],
        "skipped": [(7, 1, 0, 0)],
        "torn": [(0, 0.5, 0, 0), (5, 0.5, 0, 0)],
    }
    given = jplace("run", queries)
    assert budwood("placements", "label", given, "--taxonomy", taxonomy, "-o", "out.tsv") == 0
    rows = table(tmp_path / "out.tsv")
    assert [(row["id"], row["lineage"].split("; ")[-1], row["support"]) for row in rows] == [
        ("=1+1", "s__a", "1.0"),
        ("either", "g__G", "0.96"),
        ("novel", "f__F", "1.0"),
        ("skipped", "p__Q", "1.0"),
        ("torn", "d__D", "1.0"),
    ]
    assert (rows[2]["nearest_tip"], rows[2]["tip_distance"]) == ("A", "2.5")
    plain = placements.label(given, taxonomy=taxonomy, any_distance=True)
    assert plain.rows[2].lineage.endswith("s__a")


def test_results_show_names_as_text(jplace, taxonomy):
    given = jplace("run", {"<script>": ASV})
    labels = placements.label(given, taxonomy=taxonomy)
    for result in (placements.merge(given), placements.graft(given), labels):
        assert "&lt;script&gt;" in result._repr_html_() and "<script" not in result._repr_html_()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_tree
from world import World, budwood, fasta, strict_json

from budwood import InputError, place, placements, profile
from budwood.inference.clades import made_of

ON_EACH_EDGE = {f"e{edge}": [(edge, 1, 0.5, 0.1)] for edge in range(8)}
UNROOTED = "((A:1{10},B:1{11}):2{12},C:3{13},(D:2{15},E:2{16}):3{17});"


def test_filter_goes_by_the_best_placement(jplace, tmp_path, capsys):
    given = jplace(
        "in",
        {
            "sure": [(1, 0.1, 0, 0.9), (0, 0.9, 0, 0.2)],
            "vague": [(0, 0.5, 0, 0.1), (1, 0.5, 0, 0.1)],
            "far": [(0, 0.8, 0, 0.7), (1, 0.2, 0, 0.1)],
        },
    )
    assert placements.filter(given, min_weight=0.8).ids == ["sure", "far"]
    assert placements.filter(given, max_pendant=0.2).ids == ["sure", "vague"]
    assert placements.filter(given, min_pendant=0.5).ids == ["far"]
    limits = ["--min-weight", 0.8, "--max-pendant", 0.2, "--max-placements", 1]
    assert budwood("placements", "filter", given, *limits, "-o", "out.jplace") == 0
    assert "Kept 1 of 3 sequences; 1 fail --min-weight; 1 fail --max" in capsys.readouterr().err
    kept = strict_json(tmp_path / "out.jplace")["placements"]
    assert kept == [{"p": [[0, -10.5, 0.9, 0, 0.2]], "n": ["sure"]}]
    assert budwood("placements", "filter", given, *limits, "-o", "out.jplace") == 2


def test_samples_stay_apart_on_request(jplace, tmp_path):
    files = jplace("a", {"x": [(0, 0.2, 0, 0)]}), jplace("b", {"y": [(0, 1, 0, 0)]})
    placements.filter(files, "sure", min_weight=0.5, by_sample=True)
    again = placements.merge("sure")
    assert again.samples == ["a", "b"] and list(again.each()) == [(0, "y", "b", 1)]
    assert again.to_pandas().iloc[0].tolist() == ["y", "b", 1, 0, -10.5, 1, 0, 0]


def test_an_empty_result_serves_every_command(jplace, taxonomy):
    nothing = placements.filter(jplace("in", ON_EACH_EDGE), min_pendant=5)
    assert placements.extract(nothing, edge=0).ids == []
    assert placements.label(nothing, taxonomy=taxonomy).to_pandas().empty
    assert placements.graft(nothing).tree.tip_names == list("ABCDE")


@pytest.mark.parametrize(
    ("clade", "crown", "stem"),
    [
        ({"tips": "A,B"}, [0, 1], [2]),
        ({"tips": ["A", "C"]}, [0, 1, 2, 3], [4]),
        ({"tips": "A,E"}, range(8), []),
        ({"node": "AB"}, [0, 1], [2]),
        ({"node": "g__X"}, [0, 1, 2, 3], [4]),
        ({"edge": 7}, [5, 6], [7]),
        ({"taxon": "f"}, [0, 1, 2, 3], [4]),
        ({"taxon": "f__F; g__G"}, [0, 1], [2]),
    ],
)
def test_a_clade_with_and_without_its_stem(jplace, taxonomy, clade, crown, stem):
    given = jplace("in", ON_EACH_EDGE)
    clade = clade | ({"taxonomy": taxonomy} if "taxon" in clade else {})
    assert placements.extract(given, **clade).ids == [f"e{edge}" for edge in (*crown, *stem)]
    assert placements.extract(given, without_stem=True, **clade).ids == [f"e{e}" for e in crown]


def test_a_taxon_of_a_run_is_the_reads_that_have_its_label(tmp_path):
    world = World.simulate(tmp_path / "ref", tips=24)
    reads = {f"{tip}_{at}": world.piece(tip, at, 45) for tip in world.rows for at in (0, 200)}
    options = {"reference": world.folder, "confidence": 0.3, "threads": 1}
    placed = place(reads, **options)
    profile({"s": fasta(tmp_path / "s.fa", reads)}, "run", compress=True, **options)
    missed_by_position = set()
    for taxon in sorted({"; ".join(own.split("; ")[:6]) for own in world.lineages.values()})[:6]:
        labelled = [read.id for read in placed.reads if f"{read.lineage};".startswith(f"{taxon};")]
        assert placements.extract("run", taxon=taxon).ids == labelled
        assert not labelled or placements.extract(placed, taxon=taxon).ids == labelled
        by_position = placements.extract("run", taxon=taxon, support=0.95).ids
        missed_by_position |= {*labelled} - {*by_position}
    assert missed_by_position
    (tmp_path / "run/samples/s/reads.tsv.gz").write_text("id\n")
    with pytest.raises(InputError, match="does not match the placements"):
        placements.extract("run", taxon=taxon)


def test_a_clade_may_span_the_top_of_an_unrooted_tree(jplace, taxonomy):
    given = jplace("in", {str(e): [(e, 1, 0, 0)] for e in (10, 12, 13, 15, 17)}, UNROOTED)
    assert placements.extract(given, taxon="F", taxonomy=taxonomy).ids == ["10", "12", "13", "17"]
    assert placements.extract(given, tips="A,C", without_stem=True).ids == ["10", "12", "13"]
    assert placements.extract(given, edge=17).ids == ["15", "17"]


@settings(max_examples=50)
@given(st.lists(st.booleans(), min_size=3, max_size=9), st.integers(0, 1000))
def test_an_edge_is_a_taxons_if_one_side_holds_nothing_else(mask, seed):
    tree = random_tree(len(mask), np.random.default_rng(seed))
    sides = []
    for start, stop in list(zip(*tree.tip_span, strict=True))[:-1]:
        both = set(range(start, stop)), set(range(len(mask))) - set(range(start, stop))
        sides.append([side for side in both if all(mask[tip] for tip in side)])
    every = [side for own in sides for side in own]
    crown, stem = made_of(tree, np.array(mask))
    assert (crown | stem)[:-1].tolist() == [bool(own) for own in sides]
    within = [all(mask) or any(side < other for side in own for other in every) for own in sides]
    assert crown[:-1].tolist() == within


def test_weight_is_summed_over_the_clade(jplace):
    queries = {
        "split": [(0, 0.3, 0, 0), (1, 0.3, 0, 0)],
        "torn": [(0, 0.6, 0, 0), (5, 0.4, 0, 0)],
        "outside": [(5, 1, 0, 0)],
    }
    given = jplace("in", queries)
    assert placements.extract(given, node="AB").ids == ["split"]
    assert placements.extract(given, node="AB", support=0).ids == ["split", "torn"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name the clade with one of"),
        ({"edge": 1, "node": "AB"}, "name the clade with one of"),
        ({"edge": 8}, "no edge 8"),
        ({"edge": -1}, "no edge -1"),
        ({"tips": "A,Z"}, "no tip 'Z'"),
        ({"tips": "A", "without_stem": True}, "leaves no branch"),
        ({"taxon": "G", "taxonomy": "taxonomy.tsv"}, "give more of its lineage"),
        ({"taxon": "Nope", "taxonomy": "taxonomy.tsv"}, "no tip of the tree belongs to 'Nope'"),
        ({"taxon": "G", "taxonomy": {"A": "d__D"}}, "lacks the tips 'B', 'C'"),
        (
            {"taxon": "Da", "taxonomy": dict.fromkeys("ABCD", "d__Da") | {"E": "d__DA"}},
            "differ only in case",
        ),
    ],
)
def test_unclear_clades_are_refused(jplace, taxonomy, options, message):
    with pytest.raises(InputError, match=message):
        placements.extract(jplace("in", ON_EACH_EDGE), **options)


def test_reads_come_from_their_own_sample(jplace, tmp_path):
    inside, outside = [(0, 1, 0, 0)], [(5, 1, 0, 0)]
    jplace("a", {"1": inside, "2": outside})
    jplace("b", {"1": outside, "2": inside})
    fasta(tmp_path / "a.fasta", {"1": "AAAA", "2": "CCCC"})
    fasta(tmp_path / "b.fasta", {"1": "GGGG", "2": "TTTT"})
    words = ["placements", "extract", ".", "--node", "AB", "-o", "out.json", "--prefix"]
    assert budwood(*words, "--reads", "a.fasta", "b.fasta", "--reads-out", "out.txt") == 0
    assert (tmp_path / "out.txt").read_text() == ">a/1\nAAAA\n>b/2\nTTTT\n"
    fasta(tmp_path / "other.fasta", {"1": "AAAA", "2": "CCCC"})
    for reads, message in [("other.fasta", "more than one sequence"), ("a.fasta", "lacks '2'")]:
        with pytest.raises(InputError, match=message):
            placements.extract(".", "no.json", node="AB", reads=reads, reads_out="no.txt")
    assert not list(tmp_path.glob("*no.*"))


def test_no_other_kind_of_file_replaces_an_input(jplace, tmp_path):
    placed = jplace("in", ON_EACH_EDGE)
    (tmp_path / "reads").mkdir()
    reads = fasta(tmp_path / "reads/s.fasta", {"e0": "AC"})
    (table := tmp_path / "table.tsv").write_text("id\ts\ne0\t3\n")
    for job, options in [
        (placements.extract, {"edge": 0, "reads": reads.parent, "reads_out": reads}),
        (placements.extract, {"edge": 0, "reads": reads, "reads_out": placed}),
        (placements.graft, {"table": table, "table_out": table}),
        (placements.graft, {"output": placed}),
        (placements.label, {"output": placed}),
    ]:
        with pytest.raises(InputError, match="is an input"):
            job(placed, force=True, **options)
    assert len(placements.extract(placed, placed, edge=0, force=True)) == 1


def test_pairs_keep_their_mates_and_qualities(jplace, tmp_path):
    for side, letters in ((1, "AC"), (2, "GT")):
        records = (f"@{name}/{side}\n{letters}\n+\nI{side}\n" for name in ("e5", "e0"))
        (tmp_path / f"s_R{side}.fastq").write_text("".join(records))
    placements.extract(jplace("in", ON_EACH_EDGE), edge=0, reads=".", reads_out="out")
    assert (tmp_path / "out").read_text() == "@e0/1\nAC\n+\nI1\n@e0/2\nGT\n+\nI2\n"

import json
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_tree, tip_distances
from world import World, budwood, fasta, strict_json

import budwood as api
from budwood.core.spill import Spill
from budwood.core.tree import Tree
from budwood.formats import jplace_stream
from budwood.formats.jplace import FIELDS, parse_jplace, read_jplace
from budwood.inference.edge_matching import carry
from budwood.inference.rooting import Spot, reroot
from budwood.placement.graft import graft

SWAPPED = "((E:2[0],D:2[1]):2[2],(C:3[3],(B:1[4],A:1[5]):2[6]):1[7])[8];"


def test_edges_are_matched_by_their_tips(jplace, tmp_path):
    first = jplace("one", {"x": [(0, 1, 0.25, 0.1)]})
    second = jplace("two", {"y": [(5, 0.7, 0.123456789012, 0.2), (6, 0.3, 1.5, 0.3)]}, SWAPPED)
    assert budwood("placements", "merge", first, second, "-o", "all.jplace") == 0
    merged = strict_json(tmp_path / "all.jplace")
    assert merged["version"] == 3 and merged["tree"].startswith("(((A:1.0{0},B:1.0{1})AB:2.0{2}")
    assert merged["placements"] == [
        {"p": [[0, -10.5, 1, 0.25, 0.1]], "n": ["x"]},
        {"p": [[0, -10.5, 0.7, 0.123456789012, 0.2], [2, -10.5, 0.3, 1.5, 0.3]], "n": ["y"]},
    ]


def rewritten(tree, rng):
    """The same tree, perhaps rooted on a random edge, with its children in random order."""
    if rng.random() < 0.7:
        node = rng.integers(tree.root)
        tree = reroot(tree, Spot(node, rng.random() * tree.length[node])).tree
    order = rng.permutation(len(tree))
    parent = np.append(np.argsort(order), -1)[tree.parent[order]]
    return Tree.from_parents(parent, tree.length[order], [tree.labels[i] for i in order])[0]


@settings(max_examples=60)
@given(st.integers(3, 9), st.integers(0, 10**6))
def test_a_point_keeps_its_distance_to_every_tip_under_any_rooting(tips, seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(tips, rng, 1.0)
    source, target = rewritten(tree, rng), rewritten(tree, rng)
    edge = np.arange(len(source), dtype=np.int32)
    distal = rng.random(len(edge)) * np.nan_to_num(source.length)
    names, pendant = [f"q{i}" for i in edge], np.ones(len(edge))
    moved = carry(source, target, edge, distal)
    assert not moved.rescaled
    before = tip_distances(graft(source, names, edge, distal, pendant))
    after = tip_distances(graft(target, names, moved.edge, moved.distal, pendant))
    assert after == pytest.approx(before, abs=1e-7)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("(((A:1{0},C:1):2,B:3):1,(D:2,E:2):2);", "lacks 1 of that tree's splits, and has 1"),
        ("((A:1{0},B:1,C:3):1,(D:2,E:2):2);", "lacks 1 of that tree's splits, and has 0"),
        ("(((A:1{0},B:1):2,C:3):1,(D:2,Z:2):2);", "lacks the tips 'E' and has the further tips"),
    ],
)
def test_another_tree_is_refused(jplace, tmp_path, capsys, tree, message):
    files = jplace("one", {}), jplace("two", {"y": [(0, 1, 0, 0)]}, tree)
    assert budwood("placements", "merge", *files, "-o", "all.jplace") == 2
    error = capsys.readouterr().err
    assert "two.jplace is on another tree than" in error and message in error
    assert not (tmp_path / "all.jplace").exists()


def test_other_lengths_keep_the_relative_position(jplace, caplog):
    longer = jplace("two", {"y": [(5, 1, 3, 0.2)]}, SWAPPED.replace("A:1", "A:4"))
    merged = api.placements.merge([jplace("one", {}), longer]).placements
    assert (merged.edge.tolist(), merged.distal.tolist()) == ([0], [0.75])
    assert "other branch lengths" in caplog.text


def test_nothing_of_another_dialect_is_lost(jplace, tmp_path, caplog):
    odd = ',{"p":[é'
    placements = [
        {"p": [[8, float("nan"), 1, 0, 1e-9, "007", 12]], "nm": [[odd, 2.5], ["b", 1]]},
        {"n": "lost", "p": [[-1, 0, 1, 0, 0, None, 0]]},
    ]
    fields = [*FIELDS, "classification", "map_overlap"]
    old = {"placements": placements, "fields": fields, "tree": SWAPPED, "version": 1}
    (tmp_path / "old.json").write_text(json.dumps(old))
    api.placements.merge([jplace("one", {"x": [(0, 1, 0, 0)]}), "old.json"], "all.jplace.gz")
    api.placements.merge("all.jplace.gz", "again.jplace")
    merged = strict_json(tmp_path / "again.jplace")
    assert merged["fields"] == fields and merged["tree"].endswith("){8};")
    assert merged["placements"] == [
        {"p": [[0, -10.5, 1, 0, 0, None, None]], "n": ["x"]},
        {"p": [[8, None, 1, 0, 1e-9, "007", 12]], "nm": [[odd, 2.5], ["b", 1]]},
    ]
    assert "no placement: 'lost'" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, float("nan"), 0, 0)], "placement 2 has no number"),
        ([(0, 1, 0, 0), (0, 1, 0)], "a value for each of the 5 fields"),
        ([(0.5, 1, 0, 0)], "placement 2 is on edge 0.5"),
        ([(0, "high", 0, 0)], "not a jplace file"),
    ],
)
def test_broken_rows_are_refused(jplace, rows, message):
    with pytest.raises(api.InputError, match=f"bad.jplace: .*{message}"):
        api.placements.merge(jplace("bad", {"x": [(0, 1, 0, 0)], "y": rows}))


@settings(max_examples=40)
@given(
    st.lists(st.text('[]{},"\\é:p', max_size=4), max_size=6),
    st.permutations(["tree", "fields", "version", "metadata", "placements"]),
    st.sampled_from([None, 1]),
    st.integers(1, 150),
)
def test_blocks_hold_what_the_whole_file_does(names, keys, indent, size):
    parts = {"tree": SWAPPED, "fields": FIELDS, "version": 3, "metadata": {"placements": [1, 2]}}
    parts["placements"] = [{"p": [[at, -1, 1, 0, 0.5]], "n": [it]} for at, it in enumerate(names)]
    text = json.dumps({key: parts[key] for key in keys}, indent=indent, ensure_ascii=False)
    with patch.object(jplace_stream, "_BLOCK", size):
        pieces = [text.encode()[at : at + size] for at in range(0, len(text.encode()), size)]
        blocks, whole = list(jplace_stream.stream_jplace(pieces, int)), parse_jplace(text)
        with pytest.raises(api.InputError, match="not a jplace file"):
            list(jplace_stream.stream_jplace(pieces[:-1], int))
    assert [own for block in blocks for own in block.names] == whole.names
    assert np.concatenate([block.edge for block in blocks]).tolist() == whole.edge.tolist()
    assert all(block.metadata == whole.metadata for block in blocks)


def test_memory_is_level_and_faults_are_counted_over_the_whole_file(jplace, taxonomy, monkeypatch):
    monkeypatch.setattr(jplace_stream, "_BLOCK", 5000)
    monkeypatch.setattr("budwood.jobs.placements.inputs._PIECE", 5000)
    monkeypatch.setattr(Spill.__init__, "__defaults__", (0, None, False))
    monkeypatch.setattr("budwood.jobs.placements.merge._REMEMBERED", 10)
    peaks = []
    for count in (10, 300, 3000):
        given = jplace(
            "big", {f"q{i}": [(i % 8, 0.75, 0, i), (0, 0.25, 0, 0)] for i in range(count)}
        )
        tracemalloc.start()
        api.placements.merge(given, "copy.jplace", force=True)
        api.placements.filter(given, "far.jplace", min_pendant=1, force=True)
        api.placements.extract(given, "clade.jplace", edge=4, force=True)
        assert api.placements.label(given, taxonomy=taxonomy).sequences == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    assert strict_json(given.with_stem("copy"))["placements"] == strict_json(given)["placements"]
    text = given.with_stem("copy").read_text()
    for broken, message in [("0,2500]]]", "line 2506 "), ("0,null]", "placement 2501 has no")]:
        given.write_text(text.replace("0,2500]", broken))
        with pytest.raises(api.InputError, match=message):
            api.placements.merge(given)


def test_too_little_memory_is_refused_with_an_estimate(jplace, capsys):
    assert budwood("placements", "graft", jplace("a", {}), "--memory", "100M") == 2
    assert "a tree of 5 tips would take about" in capsys.readouterr().err


def test_shared_names_are_kept_or_prefixed(jplace, caplog):
    files = [jplace(name, {"read1": [(0, 1, 0, 0)]}) for name in "ab"]
    assert api.placements.merge(files).ids == ["read1", "read1"] and "--prefix" in caplog.text
    assert api.placements.merge(".", prefix=True).ids == ["a/read1", "b/read1"]


def test_run_folders_and_results(tmp_path):
    (tmp_path / "ref").mkdir()
    world = World.simulate(tmp_path / "ref")
    reads = {"gut": world.reads(5, 1), "soil": world.reads(3, 2)}
    files = [fasta(tmp_path / f"{name}.fasta", own) for name, own in reads.items()]
    options = {"reference": world.folder, "labels": "tipp", "threads": 1}
    profiled = api.profile(files, "profile", compress=True, **options)
    placed = api.place(files[1], "place", **options)
    merged = api.placements.merge(["profile", "place"])
    assert merged.samples == ["gut", "soil", "place"]
    assert merged.ids == [*reads["gut"], *reads["soil"], *reads["soil"]]
    assert api.placements.merge([profiled, placed]).jplace == merged.jplace
    assert api.placements.merge(merged, sample="soil").ids == list(reads["soil"])
    labels = api.placements.label("place", reference=world.folder, any_distance=True)
    assert [(row.lineage, row.nearest_tip) for row in labels.rows] == [
        (read.lineage, read.nearest_tip) for read in placed.reads
    ]
    with pytest.raises(api.InputError, match="no sample 'sea'; it has 'gut', 'soil'"):
        api.placements.merge("profile", sample="sea")
    with pytest.raises(api.InputError, match="holds no jplace files"):
        api.placements.merge("ref")


def test_a_run_on_many_markers_gives_one_at_a_time(tmp_path):
    reads = {}
    for marker, tips in {"L1": 8, "L2": 9}.items():
        (folder := tmp_path / "ref" / marker).mkdir(parents=True)
        reads[marker] = World.simulate(folder, tips).piece()
        listing = strict_json(folder / "reference.json") | {"marker": marker}
        (folder / "reference.json").write_text(json.dumps(listing))
    (tmp_path / "ref" / "reference.json").write_text('{"format": 2, "markers": ["L1", "L2"]}')
    result = api.place(reads, "run", reference="ref", labels="tipp", threads=1)
    for placed in ("run", result):
        (row,) = api.placements.label(placed, marker="L2", reference="ref").rows
        assert (row.id, row.nearest_tip) == ("L2", "t0")
        with pytest.raises(api.InputError, match="'L1', 'L2'; choose one with --marker"):
            api.placements.merge(placed)


def test_files_of_other_programs_come_through_whole(shared, tmp_path):
    for path in sorted((shared / "formats" / "jplace").iterdir()):
        given = read_jplace(path)
        api.placements.merge([path, path], "both.jplace", force=True)
        assert strict_json(tmp_path / "both.jplace")["version"] == 3
        both = read_jplace("both.jplace")
        assert both.names == given.names * 2
        for before, after in zip(given.columns, both.columns, strict=True):
            np.testing.assert_array_equal(np.tile(before, 2), after)
        tree = api.placements.graft("both.jplace").tree
        assert {name for names in given.names for name, _ in names} < set(tree.tip_names)
        assert (tree.length[:-1] >= 0).all()

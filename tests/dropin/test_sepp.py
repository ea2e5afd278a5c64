import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import dendropy
import numpy as np
import pytest
from skbio import TreeNode
from support import tip_distances
from world import bases, contents, fasta, strict_json, table

import budwood
from budwood.dropin import references
from budwood.formats.jplace import read_jplace
from budwood.formats.newick import format_newick, parse_newick
from budwood.jobs.sequences import load_sequences

PLACEMENT = Path("output_placement.json")


def records(path):
    return dict(record.split() for record in Path(path).read_text().split(">")[1:])


def best(path):
    """Each query's best edge, as the tips below it, with its lengths."""
    placed = read_jplace(path)
    start, stop = placed.tree.tip_span
    return {
        names[0][0]: (
            sorted(placed.tree.tip_names[start[placed.edge[row]] : stop[placed.edge[row]]]),
            *(placed.distal[row], placed.pendant[row], placed.weight[row]),
        )
        for names, row in zip(placed.names, placed.offsets, strict=False)
    }


def renamed(script, text):
    done = subprocess.run([sys.executable, "-S", script], input=text.encode(), capture_output=True)
    return done.stdout.decode()


def test_places_as_place_does_whatever_the_subset_sizes(runs, parts, fragments, world):
    messages = runs("run_sepp.py", *parts, "-f", fragments, "-A", 2, "-P", 3, "-rt", "-seed", 7)
    assert "ignoring -A, -P" in messages and "ignoring -rt" in messages
    budwood.place(fragments, "own", reference=world.folder)
    assert best(PLACEMENT) == best("own/placements.jplace")
    runs("run_sepp.py", "--reference", world.folder, "-f", fragments, "-o", "package")
    assert best("package_placement.json") == best(PLACEMENT)


def test_subset_sizes_are_obeyed_on_request(runs, refuses, parts, fragments, world):
    words = ("run_sepp.py", *parts, "-f", fragments, "-P", 4, "--use-subset-sizes")
    assert "--diameter" in refuses(*words, "-M", 1)
    assert "ignoring" not in runs(*words)
    sizes = {"alignment_subset_size": 4, "placement_subset_size": 4}
    budwood.place(fragments, "own", reference=world.folder, **sizes)
    assert best(PLACEMENT) == best("own/placements.jplace")


def test_the_jplace_is_in_sepps_dialect(runs, parts, fragments, world):
    runs("run_sepp.py", *parts, "--fragment", fragments, "--outd", "new/folder", "-m", "dna")
    document = strict_json("new/folder" / PLACEMENT)
    assert document.keys() == {"tree", "placements", "metadata", "version", "fields"}
    assert document["version"] == 1 and all(
        isinstance(v, str) for v in document["metadata"].values()
    )
    assert [entry["nm"] for entry in document["placements"]] == [[[n, 1]] for n in world.reads(12)]
    tags = re.findall(r"\[(\d+)\]", document["tree"])
    assert tags == [*map(str, range(2 * len(world.rows) - 2))] and document["tree"].endswith(");")


def test_alignments_hold_every_residue_and_mask_insertions(runs, parts, world):
    piece = world.piece()
    queries = {"plain": piece, "longer": piece[:100] + "ACGTACGTTT" + piece[100:]}
    noise = {"noise": bases(200, np.random.default_rng(0))}
    runs("run_sepp.py", *parts, "-f", fasta(Path("q.fa"), queries | noise))
    whole, masked = records("output_alignment.fasta"), records("output_alignment_masked.fasta")
    assert whole["longer"].replace("-", "").upper() == queries["longer"]
    assert sum(map(str.islower, whole["longer"])) >= 10 and "." not in whole["plain"]
    assert {name: masked[name] for name in world.rows} == world.rows
    assert masked["longer"].replace("-", "") == re.sub("[a-z-]", "", whole["longer"])
    statuses = [row["status"] for row in table(Path("output_placement.tsv"))]
    assert statuses == ["placed", "placed", "off_target"]


def test_flags_override_the_configuration(runs, refuses, world, fragments):
    files = {"alignment": "ref.fasta", "tree": "ref.nwk", "raxml": "model.txt"}
    lines = [f"{key} = {world.folder / name}" for key, name in files.items()]
    lines = [
        "\ufeff[commandline]",
        *lines,
        f"fragment={fragments}",
        "output=theirs",
        "remtemp=True",
        "placement=10",
    ]
    Path("c.ini").write_text("\r\n".join([*lines, "[pplacer]", "path=/nowhere"]))
    assert "[pplacer] path" in runs("run_sepp.py", "-c", "c.ini", "-o", "mine")
    assert Path("mine_placement.json").exists() and not list(Path().glob("theirs*"))
    Path("c.ini").write_text("\n".join([*lines, "speed=11"]))
    assert "c.ini: 'speed' is not an option" in refuses("run_sepp.py", "-c", "c.ini")
    assert "not a configuration file" in refuses("run_sepp.py", "-c", fragments)


def test_refusals_name_their_cause(runs, refuses, parts, fragments, world):
    def refused(queries, *more):
        return refuses("run_sepp.py", *parts, "-f", fasta(fragments, queries), *more)

    piece = world.piece()
    assert "white space: 'a b'" in refused({"a b": piece})
    assert "both named 'a'" in refused([("a", piece), ("a", piece)])
    assert "-m is amino" in refused({"a": piece}, "-m", "amino")
    assert "protein" in refused({"a": "MKLVEEFILQPW" * 5}, "-d", "new")
    assert "--wobble" in refused({"a": piece}, "--wobble")
    assert "cannot hold a folder" in refused({"a": piece}, "-o", "a/b")
    assert "Greengenes" in refuses("run-sepp.sh", fragments, "name")
    assert "'t0'" in refused({"t0": piece, "a": piece})
    assert "'t0'" in runs("run_sepp.py", *parts, "-f", fragments, "--ignore-overlap")
    assert list(best(PLACEMENT)) == ["a"]
    assert "already holds files with the prefix 'output'" in refused({"a": piece})


def test_spare_rows_are_dropped_and_missing_ones_refused(runs, refuses, parts, fragments, world):
    more = fasta(Path("more.fa"), world.rows | {"spare": world.rows["t0"]})
    fewer = fasta(Path("fewer.fa"), list(world.rows.items())[1:])
    assert "missing from fewer.fa" in refuses("run_sepp.py", *parts, "-a", fewer, "-f", fragments)
    assert "'spare'" in runs("run_sepp.py", *parts, "-a", more, "-f", fragments)


def test_a_large_reference_is_indexed_once(runs, parts, fragments, monkeypatch):
    runs("run_sepp.py", *parts, "-f", fragments, "-o", "small")
    monkeypatch.setattr(references, "_WORTH_KEEPING", 0)
    monkeypatch.setenv("BUDWOOD_CACHE", "cache")
    assert "Indexing" in runs("run_sepp.py", *parts, "-f", fragments, "-o", "first")
    assert "Indexing" not in runs("run_sepp.py", *parts, "-f", fragments, "-o", "later")
    assert best("later_placement.json") == best("small_placement.json")


def test_the_insertion_tree_suits_qiime(runs, parts, fragments, world):
    """Labels and underscores survive, the tree is rooted, and distances are kept."""
    label = 'k__A; p__B\'s "<x>" é\\'
    text = format_newick(world.tree).replace(")", ")'" + label.replace("'", "''") + "'", 1)
    Path("labelled.nwk").write_text(text, "utf-8")
    words = (fragments, "q2", "-x", 1, "-A", 1000, "-P", 5000, *parts, "-b", 1)
    runs("run-sepp.sh", *words, "--referencePhylogeny", "labelled.nwk")
    relabelled = Path("q2_placement.tog.relabelled.tre").read_text("utf-8")
    tree = TreeNode.read([relabelled])
    assert {tip.name for tip in tree.tips()} == {*world.rows, *world.reads(12)}
    assert len(tree.children) == 2 and tree.find(label).children
    assert all(node.length >= 0 for node in tree.traverse(include_self=False))
    grafted = tip_distances(parse_newick(relabelled))
    assert all(grafted[pair] == pytest.approx(d) for pair, d in tip_distances(world.tree).items())

    restored = {
        kind: renamed("q2_rename-json.py", Path(f"q2_placement.{kind}").read_text())
        for kind in ("json", "tog.tre", "tog.xml")
    }
    assert label in parse_newick(json.loads(restored["json"])["tree"]).labels
    assert parse_newick(restored["tog.tre"]).labels == parse_newick(relabelled).labels
    assert restored["tog.xml"] == Path("q2_placement.tog.relabelled.xml").read_text("utf-8")
    clades = ElementTree.fromstring(restored["tog.xml"]).findall(".//{*}clade")
    assert [it.findtext("{*}name") for it in clades] == [node.name for node in tree.preorder()]
    assert "12 of 12 placed" in Path("sepp-q2-out.log").read_text()


def test_the_script_can_skip_trees_and_be_run_again(runs, parts, fragments, tmp_path):
    runs("run-sepp.sh", fragments, "x", *parts, "-n", 1)
    first = contents(tmp_path)
    assert not [name for name in first if ".tog." in name]
    runs("run-sepp.sh", fragments, "x", *parts, "-n", 1, "-x", 2)
    assert contents(tmp_path) == first


def test_nothing_placed_gives_the_reference_tree(runs, parts, world):
    noise = fasta(Path("q.fa"), {"noise": bases(200, np.random.default_rng(0))})
    runs("run-sepp.sh", noise, "x", *parts)
    assert strict_json(Path("x_placement.json"))["placements"] == []
    tree = dendropy.Tree.get(path="x_placement.tog.tre", schema="newick")
    assert len(tree.leaf_nodes()) == len(world.rows)
    assert "no sequence was placed" in Path("sepp-x-err.log").read_text()


def test_a_query_that_is_left_out_is_warned_of(runs, parts, world):
    queries = {"a": world.piece(), "noise": bases(200, np.random.default_rng(0))}
    runs("run-sepp.sh", fasta(Path("q.fa"), queries), "x", *parts)
    assert "no tree or alignment: 1; see x_placement.tsv" in Path("sepp-x-err.log").read_text()


def test_long_queries_are_placed_once_under_their_own_names(runs, parts, world):
    """`place` would search them as contigs, and add a tip for the second copy."""
    gene, flank = world.rows["t0"].replace("-", ""), bases(4000, np.random.default_rng(0))
    runs("run_sepp.py", *parts, "-f", fasta(Path("q.fa"), {"a": gene + flank + gene}))
    assert list(best(PLACEMENT)) == ["a"]


def test_the_script_keeps_to_its_own_files_and_arguments(runs, refuses, parts, fragments):
    words = ("run-sepp.sh", fragments, "x", *parts)
    assert "-f is not supported" in refuses(*words, "-f", fragments)
    assert "-o is not supported" in refuses(*words, "-o", "y")
    Path("x_reads.tsv").write_text("mine")
    assert "ignoring -d" in runs(*words, "-d", "elsewhere")
    assert Path("x_reads.tsv").read_text() == "mine"
    assert "from an earlier run: 'x_placement.tog.tre'" in runs(*words, "-n", 1)


def test_a_divergent_reference_keeps_its_faint_fragments(shared):
    folder = shared / "placement/sepp/simulated"
    files = {"alignment": "test.fasta.gz", "tree": "test.tree", "model": "test.RAxML_info.gz"}
    reference = budwood.load_reference(**{part: folder / name for part, name in files.items()})
    found = load_sequences(folder / "test.small.fas.gz")
    queries = dict(zip(found.names[:200], found.rows, strict=False))
    strict, lenient = (
        budwood.place(queries, reference=reference, presume_homology=presumed).reads
        for presumed in (False, True)
    )
    assert sum(not it.placements for it in lenient) < sum(not it.placements for it in strict) / 2
    pairs = zip(strict, lenient, strict=True)
    assert all(one.placements == two.placements for one, two in pairs if one.placements)


@pytest.mark.parametrize(
    ("example", "files", "stored", "agreeing"),
    [
        (
            "sepp/greengenes-tiny",
            "input_fragments.fasta reference_al* reference_ph* RAxML*",
            "expected_placement.json",
            9,
        ),
        ("q2-fragment-insertion", "seqs* ref-seqs* ref-tree* ref-raxml*", "placements.json", 7),
    ],
)
def test_edges_are_numbered_and_chosen_as_by_sepp(runs, shared, example, files, stored, agreeing):
    folder = shared / "placement" / example
    queries, alignment, tree, model = (next(folder.glob(name)) for name in files.split())
    runs("run-sepp.sh", queries, "x", "-a", alignment, "-t", tree, "-r", model)
    both = [json.loads(path.read_text()) for path in (Path("x_placement.json"), folder / stored)]
    ours, theirs = (re.sub(r"(?<=\))\w+|:[^\[]+", "", each["tree"]) for each in both)
    assert ours == theirs
    ours, theirs = ({(it["nm"][0][0], it["p"][0][0]) for it in each["placements"]} for each in both)
    assert len(ours) == len(theirs) and len(ours & theirs) >= agreeing

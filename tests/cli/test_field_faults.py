"""Faults that users have reported of other placement programs, end to end."""

import gzip
import json
import re

import dendropy
import numpy as np
import pytest
from support import text, tip_distances
from world import (
    MODEL,
    World,
    bases,
    budwood,
    contents,
    fasta,
    fastq_text,
    strict_json,
    table,
    turn,
)

from budwood.core.alphabet import PROTEIN
from budwood.formats.newick import parse_newick, read_newick


@pytest.fixture(scope="module")
def proteins(tmp_path_factory):
    return World.simulate(tmp_path_factory.mktemp("protein"), 12, 200, PROTEIN, "LG+G4m{0.9}")


@pytest.fixture
def tiny(tmp_path):
    """Write a tree with a simulated alignment; return the options, and a fragment of A."""

    def write(newick):
        rng = np.random.default_rng(0)
        root = rng.integers(4, size=300)
        rows = {
            name: text(np.where(rng.random(300) < 0.1, rng.integers(4, size=300), root))
            for name in parse_newick(newick).tip_names
        }
        (tmp_path / "tiny.nwk").write_text(newick)
        options = ["--alignment", fasta(tmp_path / "tiny.fasta", rows), "--model", MODEL]
        return [*options, "--tree", tmp_path / "tiny.nwk"], rows["A"][40:240]

    return write


def records(out):
    return strict_json(out / "placements.jplace")["placements"]


def independently_read(newick):
    return dendropy.Tree.get(data=newick, schema="newick", preserve_underscores=True)


def tips_of(path):
    return [tip.taxon.label for tip in independently_read(path.read_text()).leaf_node_iter()]


def assert_distances_kept(tree, grafted):
    after = tip_distances(read_newick(grafted))
    for pair, distance in tip_distances(tree).items():
        assert after[pair] == pytest.approx(distance, abs=1e-5)


def test_f1_query_named_like_a_tip_is_refused_before_any_work(
    world, refused, tmp_path, monkeypatch
):
    monkeypatch.delattr("budwood.jobs.prepared.build_index")
    late = world.reads(3000) | {"t3": world.piece(), "t7": world.piece()}
    message = refused("place", fasta(tmp_path / "q.fa", late), *world.parts())
    assert "q.fa" in message and "'t3', 't7'" in message


def test_f1_holds_for_aligned_queries(world, refused, tmp_path):
    queries = fasta(tmp_path / "q.fa", {"t3": world.rows["t3"]})
    assert "'t3'" in refused("place", queries, "-r", world.folder, "--aligned")


def test_f2_description_after_the_identifier(world, out, tmp_path):
    variants = fasta(tmp_path / "v.fa", {"asv1 soil plot 4": world.piece()})
    (tmp_path / "t.tsv").write_text("id\tsoil\nasv1\t5\n")
    assert budwood("profile", variants, "--table", "t.tsv", "-o", out, "-r", world.folder) == 0
    assert [row["id"] for row in table(out / "samples/soil/reads.tsv")] == ["asv1"]
    assert records(out / "samples/soil")[0]["nm"] == [["asv1", 5]]


def test_f3_newick_punctuation_survives(tiny, place, out):
    name, label = "r:1(x),y'z", "97:g__Foo; s__bar"
    options, fragment = tiny(f"((A:0.1,B:0.2)'{label}':0.05,C:0.3,D:0.1);")
    assert place({name: fragment}, *options, "--graft")[0]["id"] == name
    assert records(out)[0]["n"] == [name]
    assert name in tips_of(out / "grafted.nwk")
    numbered = re.sub(r"\{\d+\}", "", strict_json(out / "placements.jplace")["tree"])
    for newick in (numbered, (out / "grafted.nwk").read_text()):
        assert label in [node.label for node in independently_read(newick).internal_nodes()]


def test_f4_names_are_unchanged(world, place, out):
    names = ["a_b", "007", "7", "1.50", 'é"\\']
    rows = place(dict.fromkeys(names, world.piece()), "--graft", "--extended-alignment")
    assert [row["id"] for row in rows] == names == [record["n"][0] for record in records(out)]
    assert set(names) <= set(tips_of(out / "grafted.nwk"))
    assert re.findall(">(.*)", (out / "alignment.fasta").read_text())[-5:] == names


def test_f5_duplicate_ids_keep_their_rows_unless_names_must_differ(world, refused, place, tmp_path):
    queries = fasta(tmp_path / "q.fa", [("s1", world.piece("t0")), ("s1", world.piece("t1"))])
    assert "1 and 2" in refused("place", queries, "-r", world.folder, "--graft")
    (tmp_path / "t.tsv").write_text("id\tsoil\ns1\t5\n")
    assert "1 and 2" in refused("profile", queries, "--table", "t.tsv", "-r", world.folder)
    twice = fasta(tmp_path / "r.fa", [*world.rows.items(), ("t0", world.rows["t0"])])
    assert "and 97" in refused("place", queries, *world.parts(alignment=twice))
    assert [row["nearest_tip"] for row in place(queries)] == ["t0", "t1"]


def test_f6_count_tables_as_users_save_them(world, refused, tmp_path, capsys):
    variants = fasta(tmp_path / "v.fa", {"a": world.piece("t0"), "b": world.piece("t1")})
    biom = {
        "format": "Biological Observation Matrix 1.0.0",
        "rows": [{"id": name, "metadata": None} for name in "ab"],
        "columns": [{"id": name, "metadata": None} for name in "xy"],
        "matrix_type": "dense",
        "matrix_element_type": "int",
        "type": "OTU table",
        "date": "2020-01-01T00:00:00",
        "generated_by": "a test",
        "id": None,
        "shape": [2, 2],
        "data": [[3, 0], [1, 2]],
    }
    forms = {
        "plain": "id\tx\ty\na\t3\t0\nb\t1\t2\n",
        "lineage": "id\tx\ty\tlineage\na\t3\t0\tk__A\nb\t1\t2\tk__B\n",
        "transposed": "sample\ta\tb\nx\t3\t1\ny\t0\t2\n",
        "biom": json.dumps(biom),
    }
    command = ("profile", variants, "--table", "t.txt", "-r", world.folder)
    for name, content in forms.items():
        (tmp_path / "t.txt").write_text(content)
        assert budwood(*command, "-o", name) == 0
        assert table(tmp_path / name / "profile.tsv") == table(tmp_path / "plain/profile.tsv")
    assert "'lineage'" in capsys.readouterr().err
    (tmp_path / "t.txt").write_text("id\tx\nother\t3\n")
    message = refused(*command)
    assert "'other'" in message and "'a'" in message


def test_f7_reverse_strand(world, place):
    forward, reverse = place({"f": world.piece(), "r": turn(world.piece())})
    assert (forward["strand"], reverse["strand"]) == ("+", "-")
    assert forward | {"id": "r", "strand": "-"} == reverse


def test_f8_off_target_is_rejected_with_a_score(world, place, out):
    _, junk = place(
        {"real": world.piece(), "junk": bases(250, np.random.default_rng(0))}, "--graft"
    )
    assert (junk["status"], junk["lineage"], junk["edge"]) == ("off_target", "Unassigned", "")
    assert np.isfinite(float(junk["score"]))
    assert {"real", "junk"} & set(tips_of(out / "grafted.nwk")) == {"real"}


def test_f9_rare_amino_acids(proteins, place, out):
    query = proteins.piece("t0", 10, 60) + "MKJLUBZOXV" + proteins.piece("t0", 80, 60)
    assert place({"q": query}, *proteins.parts(), "--extended-alignment")[0]["status"] == "placed"
    row = (out / "alignment.fasta").read_text().split()[-1]
    assert re.sub("[-.]", "", row).upper() == query


def test_f10_wrong_alphabet(world, proteins, refused, place, tmp_path):
    for query, options in (
        ("MEEFLPQ", world.parts()),
        (world.piece(length=len(proteins.rows["t0"])), [*proteins.parts(), "--aligned"]),
    ):
        message = refused("place", fasta(tmp_path / "q.fa", {"q": query}), *options)
        assert "protein" in message and "DNA" in message and "q.fa" in message
    rna = "." * 300 + world.piece().replace("T", "U")
    odd, dna, twin = place({"odd": "MEEFLPQ" * 9, "dna": world.piece(), "rna": rna})
    assert odd["status"] == "wrong_alphabet"
    assert twin == dna | {"id": "rna"}


def test_f11_gaps_and_widths(world, refused, place, tmp_path):
    plain = world.piece()
    queries = fasta(tmp_path / "q.fa", {"g": f"..{plain[:90]}--{plain[90:]}..", "p": plain})
    message = refused("place", queries, "-r", world.folder, "--aligned")
    assert "206" in message and "500" in message
    gapped, ungapped = place(queries)
    assert gapped | {"id": "p"} == ungapped


def test_f12_hopeless_queries(world, place, out, capsys):
    hopeless = {"gaps": "----", "unknown": "NNNN", "blank": ""}
    rows = place(hopeless | {"good": world.piece()})
    assert [row["status"] == "placed" for row in rows] == [False, False, False, True]
    for queries in (hopeless, {}):
        capsys.readouterr()
        assert len(place(queries, "--graft", "--extended-alignment", "-q")) == len(queries)
        assert capsys.readouterr().err.startswith("warning")
        assert records(out) == [] and budwood("report", out) == 0
        assert budwood("profile", "queries.fasta", "-r", world.folder, "-o", "p", "--force") == 0
        assert budwood("report", "p") == 0 and table(out.with_name("p") / "profile.tsv") == []


def test_f13_fastq_and_gzip(world, place, refused, tmp_path):
    reads = world.reads(3000)
    lines = fastq_text(reads).encode().splitlines(keepends=True)
    joined = gzip.compress(b"".join(lines[:400])) + gzip.compress(b"".join(lines[400:]))
    files = {"a.fq": b"".join(lines), "b.fq.gz": joined, "cut.fq.gz": joined[:-20]}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for command in ("place", "profile"):
        assert "cut.fq.gz" in refused(command, "cut.fq.gz", "-r", world.folder)
    assert place(reads) == place("a.fq") == place("b.fq.gz")


def test_f14_one_very_long_sequence(world, place):
    reads = world.reads(10)
    long, *others = place({"long": bases(150_000, np.random.default_rng(0))} | reads)
    assert long["status"] == "too_long"
    assert others == place(reads)


def test_f16_polytomies(tiny, place, out):
    newick = "((A:1,B:1,C:1):1,D:1,E:1);"
    options, fragment = tiny(newick)
    assert place({"q": fragment}, *options, "--graft")[0]["nearest_tip"] == "A"
    assert_distances_kept(parse_newick(newick), out / "grafted.nwk")


def test_f17_deep_tree(tiny, place, out):
    steps = "".join(f",t{tip}:0.1):0.001" for tip in range(19_999))
    options, fragment = tiny("(" * 19_999 + "A:0.1" + steps + ";")
    assert place({"q": fragment}, *options, "--graft")[0]["nearest_tip"] == "A"
    assert len(read_newick(out / "grafted.nwk").tips) == 20_001


def test_f18_the_model_is_echoed_and_recorded(world, refused, place, out, tmp_path, capsys):
    queries = fasta(tmp_path / "q.fa", {"q": world.piece()})
    assert "ASC_LEWIS" in refused("place", queries, *world.parts(model="GTR+G+ASC_LEWIS"))
    (tmp_path / "RAxML_info.x").write_text(
        "This is RAxML version 8.2.12\nDataType: DNA\nSubstitution Matrix: GTR\n"
        "Base frequencies: 0.21 0.23 0.31 0.25\n"
        "alpha[0]: 0.39 rates[0] ac ag at cg ct gt: 0.7 2.9 1.6 0.8 3.7 1.0\n"
    )
    place(queries, *world.parts(model="RAxML_info.x"))
    model = strict_json(out / "run.json")["reference"]["model"]
    assert model in capsys.readouterr().err
    numbers = [float(x) for part in re.findall(r"\{(.*?)\}", model) for x in part.split("/")]
    assert numbers == pytest.approx([0.7, 2.9, 1.6, 0.8, 3.7, 1, 0.21, 0.23, 0.31, 0.25, 0.39])


def test_f21_all_disagreements_at_once(world, refused, tmp_path):
    rows = {name.replace("t11", "t11/1-90"): row for name, row in world.rows.items()}
    lineages = (world.folder / "taxonomy.tsv").read_text().replace("t20\t", "other\t")
    (tmp_path / "t.tsv").write_text(lineages)
    parts = world.parts(alignment=fasta(tmp_path / "r.fa", rows), taxonomy="t.tsv")
    message = refused("place", fasta(tmp_path / "q.fa", {"q": world.piece()}), *parts)
    assert all(name in message for name in ("'t11'", "'t11/1-90'", "'t20'"))


def test_f24_a_placement_ignores_the_other_queries(world, place, out):
    read = {"read": world.piece("t5", 33, 120)}
    alone = place(read), records(out)
    junk = {"junk": bases(300, np.random.default_rng(0)), "n": "N" * 200}
    assert (place(world.reads(100) | junk | read)[-1:], records(out)[-1:]) == alone


def test_f25_ties_and_threads(place, out, tmp_path):
    rng = np.random.default_rng(0)
    twin = bases(300, rng)
    rows = {"A": twin, "B": twin} | {n: twin[:100] + bases(40, rng) + twin[140:] for n in "CD"}
    (tmp_path / "t.nwk").write_text("((A:0.1,B:0.1):0.05,C:0.3,D:0.1);")
    options = ["--alignment", fasta(tmp_path / "r.fa", rows), "--tree", "t.nwk", "--model", MODEL]
    place({"q": twin[50:250]}, *options, "--threads", 1)
    one = contents(out)
    place({"q": twin[50:250]}, *options, "--threads", 8)
    assert contents(out) == one
    first, second, *_ = records(out)[0]["p"]
    assert (first[0], second[0]) == (0, 1) and first[2] == second[2]


def test_f26_every_input_has_one_row_and_totals_add_up(world, place, out):
    first, *_, last = world.rows
    between = world.piece(first, 100, 100) + world.piece(last, 200, 100)
    reads = world.reads(50) | {"between": between, "short": "ACGT", "empty": ""}
    rows = place(reads)
    assert [row["id"] for row in rows] == list(reads)
    counts = strict_json(out / "run.json")["sequences"]
    assert counts["input"] == 53 == counts["placed"] + sum(counts["left_out"].values())
    assert counts["placed"] == len(records(out)) == sum(row["status"] == "placed" for row in rows)


def test_f27_jplace_is_strict_version_3(world, place, out):
    place(world.reads(50) | {"n": "N" * 99, "vague": "RY" * 50})
    document = strict_json(out / "placements.jplace")
    assert document["version"] == 3
    assert set(document) == {"version", "tree", "fields", "placements", "metadata"}
    lengths = {int(n): float(x) for x, n in re.findall(r":([^:{]+)\{(\d+)\}", document["tree"])}
    for record in document["placements"]:
        rows = [dict(zip(document["fields"], row, strict=True)) for row in record["p"]]
        assert 0 < sum(row["like_weight_ratio"] for row in rows) <= 1.00001
        for row in rows:
            assert 0 <= row["distal_length"] <= lengths[row["edge_num"]] + 1e-6
            assert row["pendant_length"] >= 0 > row["likelihood"]


def test_f28_grafted_tree_and_filtered_table_agree(world, out, tmp_path):
    variants = world.reads(20) | {"junk": bases(250, np.random.default_rng(0))}
    counts = "".join(f"{name}\t3\t1\n" for name in (*variants, "lost"))
    (tmp_path / "t.tsv").write_text("id\tx\ty\n" + counts)
    command = ("profile", fasta(tmp_path / "v.fa", variants), "--table", "t.tsv", "--graft")
    assert budwood(*command, "-r", world.folder, "-o", out) == 0
    features = [row["#OTU ID"] for row in table(out / "filtered-table.tsv")]
    assert features == list(variants)[:-1]
    assert set(tips_of(out / "grafted.nwk")) == {*features, *world.rows}
    assert (read_newick(out / "grafted.nwk").length[:-1] >= 0).all()
    assert_distances_kept(world.tree, out / "grafted.nwk")
    left_out = strict_json(out / "run.json")["samples"]["x"]["left_out"]
    assert left_out == {"off_target": 3, "no_sequence": 3}


def test_f32_more_threads_than_queries(world, place):
    assert place({"q": world.piece()}, "--threads", 64)[0]["status"] == "placed"


def test_f33_paths_with_spaces_and_accents(world, tmp_path, monkeypatch):
    folder = tmp_path / "my data"
    monkeypatch.setenv("BUDWOOD_CACHE", str(folder / "cache é"))
    reads = fasta(folder / "é (1).fa", world.reads(3))
    assert budwood("profile", reads, "-r", world.folder, "-o", folder / "é out") == 0
    assert len(table(folder / "é out/samples/é (1)/reads.tsv")) == 3

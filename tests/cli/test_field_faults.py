"""Faults that users have reported of other placement programs, end to end."""

import gzip
import json
import re
import tempfile
from collections import Counter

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
from budwood.formats.newick import parse_newick
from budwood.formats.tree_files import read_tree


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
    after = tip_distances(read_tree(grafted))
    for pair, distance in tip_distances(tree).items():
        assert after[pair] == pytest.approx(distance, abs=1e-5)


def test_query_named_like_a_tip_is_refused_before_any_work(world, refused, tmp_path, monkeypatch):
    monkeypatch.delattr("budwood.jobs.prepared.build_index")
    late = world.reads(3000) | {"t3": world.piece(), "t7": world.piece()}
    message = refused("place", fasta(tmp_path / "q.fa", late), *world.parts())
    assert "q.fa" in message and "'t3', 't7'" in message


def test_aligned_query_named_like_a_tip_is_refused(world, refused, tmp_path):
    queries = fasta(tmp_path / "q.fa", {"t3": world.rows["t3"]})
    assert "'t3'" in refused("place", queries, "-r", world.folder, "--aligned")


def test_a_description_is_no_part_of_the_id(world, out, tmp_path):
    variants = fasta(tmp_path / "v.fa", {"asv1 soil plot 4": world.piece()})
    (tmp_path / "t.tsv").write_text("id\tsoil\nasv1\t5\n")
    command = ("profile", variants, "--table", "t.tsv", "--graft")
    assert budwood(*command, "-o", out, "-r", world.folder) == 0
    assert "asv1" in tips_of(out / "grafted.nwk")
    assert [row["#OTU ID"] for row in table(out / "filtered-table.tsv")] == ["asv1"]
    assert not any(b"plot 4" in content for content in contents(out).values())
    assert [row["id"] for row in table(out / "samples/soil/reads.tsv")] == ["asv1"]
    assert records(out / "samples/soil")[0]["nm"] == [["asv1", 5]]


def test_newick_punctuation_survives(tiny, place, out):
    name, label = "r:1(x),y'z", "97:g__Foo; s__bar"
    options, fragment = tiny(f"((A:0.1,B:0.2)'{label}':0.05,C:0.3,D:0.1);")
    assert place({name: fragment}, *options, "--graft")[0]["id"] == name
    assert records(out)[0]["n"] == [name]
    assert name in tips_of(out / "grafted.nwk")
    numbered = re.sub(r"\{\d+\}", "", strict_json(out / "placements.jplace")["tree"])
    for newick in (numbered, (out / "grafted.nwk").read_text()):
        assert label in [node.label for node in independently_read(newick).internal_nodes()]


def test_names_are_unchanged(world, place, out):
    names = ["a_b", "007", "7", "1.50", 'é"\\']
    rows = place(dict.fromkeys(names, world.piece()), "--graft", "--extended-alignment")
    assert [row["id"] for row in rows] == names == [record["n"][0] for record in records(out)]
    assert set(names) <= set(tips_of(out / "grafted.nwk"))
    assert re.findall(">(.*)", (out / "alignment.fasta").read_text())[-5:] == names


def test_names_are_unchanged_in_alignments_and_trees(world, tmp_path):
    names = ["a_b", "007", "7", "1.50"]
    genes = fasta(tmp_path / "g.fa", {n: world.piece(f"t{at}") for at, n in enumerate(names)})
    assert budwood("align", genes, "-o", "a.fasta") == 0
    assert re.findall(">(.*)", (tmp_path / "a.fasta").read_text()) == names
    assert budwood("tree", "infer", "a.fasta", "--method", "nj", "-o", "t.nwk") == 0
    assert sorted(tips_of(tmp_path / "t.nwk")) == sorted(names)


@pytest.mark.parametrize("command", ["build", "align", "tree infer"])
def test_a_repeated_name_is_refused_with_both_lines(world, refused, tmp_path, command):
    rows = zip(("s1", "s2", "s3", "s1"), world.rows.values(), strict=False)
    message = refused(*command.split(), fasta(tmp_path / "twice.fa", rows))
    assert "twice.fa" in message and "lines 1 and 7" in message and "'s1'" in message


def test_duplicate_ids_keep_their_rows_unless_names_must_differ(world, refused, place, tmp_path):
    queries = fasta(tmp_path / "q.fa", [("s1", world.piece("t0")), ("s1", world.piece("t1"))])
    assert "1 and 2" in refused("place", queries, "-r", world.folder, "--graft")
    (tmp_path / "t.tsv").write_text("id\tsoil\ns1\t5\n")
    assert "1 and 2" in refused("profile", queries, "--table", "t.tsv", "-r", world.folder)
    twice = fasta(tmp_path / "r.fa", [*world.rows.items(), ("t0", world.rows["t0"])])
    assert "and 97" in refused("place", queries, *world.parts(alignment=twice))
    assert [row["nearest_tip"] for row in place(queries)] == ["t0", "t1"]


def test_count_tables_as_users_save_them(world, refused, tmp_path, capsys):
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
    (tmp_path / "t.txt").write_text("id\tx\nk\t3\nl\t3\nm\t3\nn\t3\n")
    fasta(variants, dict.fromkeys("abcd", world.piece()))
    message = refused(*command)
    assert "'k', 'l', 'm' and 1 more" in message and "'a', 'b', 'c' and 1 more" in message


def test_both_strands_get_one_placement(world, place):
    forward, reverse = place({"f": world.piece(), "r": turn(world.piece())})
    assert (forward["strand"], reverse["strand"]) == ("+", "-")
    assert forward | {"id": "r", "strand": "-"} == reverse


def test_off_target_is_rejected_with_a_score(world, place, out):
    _, junk = place(
        {"real": world.piece(), "junk": bases(250, np.random.default_rng(0))}, "--graft"
    )
    assert (junk["status"], junk["lineage"], junk["edge"]) == ("off_target", "Unassigned", "")
    assert np.isfinite(float(junk["score"]))
    assert {"real", "junk"} & set(tips_of(out / "grafted.nwk")) == {"real"}


def test_rare_amino_acids_are_accepted_and_kept(proteins, place, out):
    query = proteins.piece("t0", 10, 60) + "MKJLUBZOXV" + proteins.piece("t0", 80, 60)
    assert place({"q": query}, *proteins.parts(), "--extended-alignment")[0]["status"] == "placed"
    row = (out / "alignment.fasta").read_text().split()[-1]
    assert re.sub("[-.]", "", row).upper() == query


def test_a_wrong_alphabet_is_refused_but_rna_is_placed(world, proteins, refused, place, tmp_path):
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


def test_gaps_count_only_in_aligned_queries(world, refused, place, tmp_path):
    plain = world.piece()
    queries = fasta(tmp_path / "q.fa", {"g": f"..{plain[:90]}--{plain[90:]}..", "p": plain})
    message = refused("place", queries, "-r", world.folder, "--aligned")
    assert "206" in message and "500" in message
    gapped, ungapped = place(queries)
    assert gapped | {"id": "p"} == ungapped


def test_hopeless_queries_are_listed_and_spare_the_rest(world, place, out, capsys):
    hopeless = {"gaps": "----", "unknown": "NNNN", "blank": ""}
    rows = place(hopeless | {"good": world.piece()})
    assert [row["status"] == "placed" for row in rows] == [False, False, False, True]
    reasons = strict_json(out / "run.json")["sequences"]["left_out"]
    assert reasons == Counter(row["status"] for row in rows[:3]) and all(reasons)
    for queries in (hopeless, {}):
        capsys.readouterr()
        assert len(place(queries, "--graft", "--extended-alignment", "-q")) == len(queries)
        assert capsys.readouterr().err.startswith("warning")
        assert records(out) == [] and budwood("report", out) == 0
        assert budwood("profile", "queries.fasta", "-r", world.folder, "-o", "p", "--force") == 0
        assert budwood("report", "p") == 0 and table(out.with_name("p") / "profile.tsv") == []


def test_fastq_and_joined_gzip_agree_and_a_cut_gzip_is_refused(world, place, refused, tmp_path):
    reads = world.reads(3000)
    lines = fastq_text(reads).encode().splitlines(keepends=True)
    joined = gzip.compress(b"".join(lines[:400])) + gzip.compress(b"".join(lines[400:]))
    files = {"a.fq": b"".join(lines), "b.fq.gz": joined, "cut.fq.gz": joined[:-20]}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for command in ("place", "profile"):
        assert "cut.fq.gz" in refused(command, "cut.fq.gz", "-r", world.folder)
    assert place(reads) == place("a.fq") == place("b.fq.gz")


def test_a_very_long_sequence_is_listed_and_changes_nothing(world, place):
    reads = world.reads(10)
    long, *others = place({"long": bases(150_000, np.random.default_rng(0))} | reads)
    assert long["status"] == "too_long"
    assert others == place(reads)


def test_polytomies_keep_their_distances(tiny, place, out):
    newick = "((A:1,B:1,C:1):1,D:1,E:1);"
    options, fragment = tiny(newick)
    assert place({"q": fragment}, *options, "--graft")[0]["nearest_tip"] == "A"
    assert_distances_kept(parse_newick(newick), out / "grafted.nwk")


def test_a_deep_ladder_is_placed_on_and_grafted(tiny, place, out):
    steps = "".join(f",t{tip}:0.1):0.001" for tip in range(19_999))
    options, fragment = tiny("(" * 19_999 + "A:0.1" + steps + ";")
    assert place({"q": fragment}, *options, "--graft")[0]["nearest_tip"] == "A"
    assert len(read_tree(out / "grafted.nwk").tips) == 20_001


_RATES, _SHARES = [0.7, 2.9, 1.6, 0.8, 3.7, 1], [0.21, 0.23, 0.31, 0.25]
LOGS = {
    "raxml": (
        "This is RAxML version 8.2.12\nDataType: DNA\nSubstitution Matrix: GTR\n"
        "Base frequencies: 0.21 0.23 0.31 0.25\n"
        "alpha[0]: 0.39 rates[0] ac ag at cg ct gt: 0.7 2.9 1.6 0.8 3.7 1.0\n",
        [*_RATES, *_SHARES, 0.39],
    ),
    "raxml-ng": (
        "GTR{0.7/2.9/1.6/0.8/3.7/1}+FU{0.21/0.23/0.31/0.25}+G4m{0.39}, noname = 1-500\n",
        [*_RATES, *_SHARES, 0.39],
    ),
    "iqtree": (
        "IQ-TREE 2.0.7\nSUBSTITUTION PROCESS\nModel of substitution: TIM3e+R4\n"
        "A-C: 1.5\nA-G: 3\nA-T: 1\nC-G: 1.5\nC-T: 4\nG-T: 1\n"
        "State frequencies: (equal frequencies)\n"
        "Model of rate heterogeneity: FreeRate with 4 categories\n"
        "Category Relative_rate Proportion\n1 0.2 0.1\n2 0.4 0.2\n3 1 0.3\n4 1.5 0.4\n",
        [1.5, 3, 1, 1.5, 4, 1, 0.2, 0.4, 1, 1.5, 0.1, 0.2, 0.3, 0.4],
    ),
    "fasttree": (
        "FastTree Version 2.1.11\nML Model: Le-Gascuel 2008, CAT approximation\n"
        "Gamma20LogLk\t-9.0\tApproximate\tAlpha\t0.39\tRescale\t1.2\n",
        [0.39],
    ),
}


@pytest.mark.parametrize("program", LOGS)
def test_the_model_of_a_log_is_echoed_and_recorded(
    world, proteins, place, out, tmp_path, capsys, program
):
    log, values = LOGS[program]
    (tmp_path / "log").write_text(log)
    own, matrix = (proteins, "LG+") if program == "fasttree" else (world, "GTR{")
    place({"q": own.piece(start=20)}, *own.parts(model="log"))
    model = strict_json(out / "run.json")["reference"]["model"]
    assert model.startswith(matrix) and model in capsys.readouterr().err
    numbers = [float(x) for part in re.findall(r"\{(.*?)\}", model) for x in part.split("/")]
    assert [number for number in numbers if number != 0.25 or 0.25 in values] == pytest.approx(
        values
    )


def test_an_unsupported_term_is_refused_by_name(world, refused, tmp_path):
    queries = fasta(tmp_path / "q.fa", {"q": world.piece()})
    assert "ASC_LEWIS" in refused("place", queries, *world.parts(model="GTR+G+ASC_LEWIS"))


def test_all_disagreements_are_listed_at_once(world, refused, tmp_path):
    rows = {name.replace("t11", "t11/1-90"): row for name, row in world.rows.items()}
    lineages = (world.folder / "taxonomy.tsv").read_text().replace("t20\t", "other\t")
    (tmp_path / "t.tsv").write_text(lineages)
    parts = world.parts(alignment=fasta(tmp_path / "r.fa", rows), taxonomy="t.tsv")
    message = refused("place", fasta(tmp_path / "q.fa", {"q": world.piece()}), *parts)
    built = refused("build", "r.fa", "--tree", world.folder / "ref.nwk", "--taxonomy", "t.tsv")
    for name in ("'t11'", "'t11/1-90'", "'t20'"):
        assert name in message and name in built


def test_a_placement_ignores_the_other_queries(world, place, out):
    read = {"read": world.piece("t5", 33, 120)}
    alone = place(read), records(out)
    junk = {"junk": bases(300, np.random.default_rng(0)), "n": "N" * 200}
    assert (place(world.reads(100) | junk | read)[-1:], records(out)[-1:]) == alone


def test_ties_are_both_reported_on_any_number_of_threads(place, out, tmp_path):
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


def test_every_input_has_one_row_and_totals_add_up(world, place, out):
    first, *_, last = world.rows
    between = world.piece(first, 100, 100) + world.piece(last, 200, 100)
    reads = world.reads(50) | {"between": between, "short": "ACGT", "empty": ""}
    rows = place(reads)
    assert [row["id"] for row in rows] == list(reads)
    counts = strict_json(out / "run.json")["sequences"]
    assert counts["input"] == 53 == counts["placed"] + sum(counts["left_out"].values())
    assert counts["placed"] == len(records(out)) == sum(row["status"] == "placed" for row in rows)


def test_jplace_is_strict_version_3(world, place, out):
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


@pytest.mark.parametrize("tags", ["{}", "[]"])
@pytest.mark.parametrize("names", [{"n": ["q"]}, {"n": "q"}, {"nm": [["q", 1]]}])
def test_jplace_of_any_dialect_comes_out_as_version_3(tmp_path, tags, names):
    row = {"pendant_length": 0.3, "like_weight_ratio": 1, "likelihood": float("nan")}
    row |= {"edge_num": 1, "distal_length": 0.1}
    document = {
        "placements": [names | {"p": [list(row.values())]}],
        "version": 3 if tags == "{}" else 1,
        "fields": list(row),
        "tree": "(A:1<0>,B:1<1>,C:1<2>);".translate(str.maketrans("<>", tags)),
    }
    (tmp_path / "in.json").write_text(json.dumps(document))
    assert budwood("placements", "merge", "in.json", "-o", "out.jplace") == 0
    written = strict_json(tmp_path / "out.jplace")
    assert (written["version"], written["tree"]) == (3, "(A:1.0{0},B:1.0{1},C:1.0{2});")
    (entry,) = written["placements"]
    assert entry["n"] == ["q"]
    assert dict(zip(written["fields"], *entry["p"], strict=True)) == row | {"likelihood": None}


def test_grafted_tree_and_filtered_table_agree(world, out, tmp_path):
    variants = world.reads(20) | {"junk": bases(250, np.random.default_rng(0))}
    counts = "".join(f"{name}\t3\t1\n" for name in (*variants, "lost"))
    (tmp_path / "t.tsv").write_text("id\tx\ty\n" + counts)
    command = ("profile", fasta(tmp_path / "v.fa", variants), "--table", "t.tsv", "--graft")
    assert budwood(*command, "-r", world.folder, "-o", out) == 0
    features = [row["#OTU ID"] for row in table(out / "filtered-table.tsv")]
    assert features == list(variants)[:-1]
    assert set(tips_of(out / "grafted.nwk")) == {*features, *world.rows}
    assert (read_tree(out / "grafted.nwk").length[:-1] >= 0).all()
    assert_distances_kept(world.tree, out / "grafted.nwk")
    left_out = strict_json(out / "run.json")["samples"]["x"]["left_out"]
    assert left_out == {"off_target": 3, "no_sequence": 3}


def test_more_threads_than_queries(world, place):
    assert place({"q": world.piece()}, "--threads", 64)[0]["status"] == "placed"


def test_paths_with_spaces_and_accents(world, tmp_path, monkeypatch):
    folder = tmp_path / "my data"
    monkeypatch.setenv("BUDWOOD_CACHE", str(folder / "cache é"))
    reads = fasta(folder / "é (1).fa", world.reads(3))
    (scratch := folder / "tmp é").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert (
        budwood("bin", reads, "--until", "counts", "--scratch", scratch, "-o", folder / "é 2") == 0
    )
    assert budwood("profile", reads, "-r", world.folder, "-o", folder / "é out") == 0
    assert len(table(folder / "é out/samples/é (1)/reads.tsv")) == 3

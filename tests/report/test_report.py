"""The tables beside the page, and `budwood report`."""

import base64
import json
import re
import shutil
import tracemalloc
import zlib
from itertools import pairwise

import numpy as np
import pytest
from skbio import DistanceMatrix, TreeNode
from skbio.diversity import alpha_diversity, beta_diversity
from support import codes, evolve, random_tree, text
from world import MODEL, budwood, contents, fasta, table

import budwood as library
from budwood.core.spill import Spill
from budwood.formats.newick import format_newick, parse_newick
from budwood.jobs import keepsakes, run_tables
from budwood.jobs.report import parts as cutting
from budwood.jobs.report import report_files, trees
from budwood.jobs.report.composition import Composition
from budwood.jobs.report.lengths import species_length
from budwood.jobs.report.placed import describe_placements
from budwood.jobs.report.study import Letters, Study
from budwood.placement.paths import Paths

READ = Letters("q", "ACGT")
JPLACE = {
    "version": 3,
    "tree": "((A:0.1{0},B:0.2{1}):0.05{2},C:0.3{3},D:0.1{4});",
    "fields": ["edge_num", "likelihood", "like_weight_ratio", "distal_length", "pendant_length"],
}


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


def page_data(page):
    packed = max(re.findall(rb">\s*([A-Za-z0-9+/=]{200,})\s*<", page), key=len)
    text = zlib.decompress(base64.b64decode(packed))
    return json.loads(text, parse_float=lambda number: round(float(number), 7))


def noisy(letters, rng, rate):
    row = codes(letters).copy()
    wrong = rng.random(len(row)) < rate
    row[wrong] = (row[wrong] + rng.integers(1, 4, wrong.sum())) % 4
    return text(row)


@pytest.fixture
def folder(world, tmp_path):
    """Three samples, whose reads repeat and are often far out, and one without reads."""
    rng = np.random.default_rng(0)
    variants = [noisy(read, rng, rng.choice([0, 0.06])) for read in world.reads(25).values()]
    samples = {name: [(f"{name}{at}", rng.choice(variants)) for at in range(40)] for name in "abc"}
    files = {name: fasta(tmp_path / f"{name}.fa", reads) for name, reads in samples.items()}
    files["none"] = fasta(tmp_path / "none.fa", {})
    library.profile(files, "run", reference=world.folder, compress=True)
    return tmp_path / "run"


def jplace(path, placements, **changed):
    entries = [
        {"p": [[e, -9, 1, distal, 0.2]], "nm": [[f"q{e}", n]]} for e, distal, n in placements
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(JPLACE | {"placements": entries} | changed))
    return path


def test_tables_equal_scikit_bio_on_the_grafted_tree(world, tmp_path):
    rng = np.random.default_rng(0)
    variants = {name: noisy(read, rng, 0.02) for name, read in world.reads(20).items()}
    variants["twin"] = next(iter(variants.values()))
    counts = rng.integers(5, size=(21, 3)) ** 2
    rows = ("\t".join(map(str, [name, *row])) for name, row in zip(variants, counts, strict=True))
    (tmp_path / "t.tsv").write_text("\n".join(["id\ta\tb\tc", *rows]))
    library.profile(variants, "out", table="t.tsv", reference=world.folder, graft=True)
    top = TreeNode.read("out/grafted.nwk", convert_underscores=False)
    top.length = 0
    on_tree = {"counts": counts.T, "taxa": list(variants), "tree": TreeNode(children=[top])}
    found = [float(row["faith_pd"]) for row in table(tmp_path / "out/diversity.tsv")]
    assert found == pytest.approx(alpha_diversity("faith_pd", **on_tree).tolist(), abs=1e-5)
    for metric in ("weighted_unifrac", "unweighted_unifrac"):
        found = DistanceMatrix.read(f"out/distances-{metric.replace('_', '-')}.tsv")
        assert found.ids == ("a", "b", "c")
        assert found.data == pytest.approx(beta_diversity(metric, **on_tree).data, abs=1e-5)


def test_a_missing_genus_heads_the_novel_lineages(world, tmp_path):
    rng = np.random.default_rng(0)
    genus = {tip: lineage.split("; ")[5] for tip, lineage in world.lineages.items()}
    for removed in sorted(set(genus.values()))[::5]:
        kept = {tip: row for tip, row in world.rows.items() if genus[tip] != removed}
        tree = world.tree.keep_tips(np.array([tip in kept for tip in world.rows]))[0]
        sources = [next(tip for tip in genus if tip not in kept)] * 30 + list(kept)[:3] * 200
        reads = {f"{tip}_{n}": noisy(world.piece(tip), rng, 0.01) for n, tip in enumerate(sources)}
        parts = {"alignment": kept, "tree": format_newick(tree), "model": MODEL}
        library.place(reads, "out", **parts, force=True)
        library.report("out")
        first = table(tmp_path / "out/novel-lineages.tsv")[0]
        lines = (tmp_path / "out/novel-lineages.fasta").read_text().splitlines()
        own = {h.split()[0][1:]: s for h, s in pairwise(lines) if " novel_1 " in h}
        assert {name.split("_")[0] for name in own} == {sources[0]} and int(first["reads"]) >= 25
        assert own == {name: reads[name] for name in own}


def test_a_remade_report_is_the_same_whatever_the_blocks_and_threads(folder, monkeypatch):
    before = contents(folder)
    assert set(report_files(4)) <= set(before)
    for name in report_files(4):
        (folder / name).write_text("stale")
    monkeypatch.setattr(run_tables, "_BLOCK", 700)
    assert budwood("report", folder, "--threads", 2) == 0 and contents(folder) == before


@pytest.mark.parametrize("size", [1, 9])
def test_the_report_is_the_same_when_the_placements_are_taken_in_parts(folder, monkeypatch, size):
    before = contents(folder)
    monkeypatch.setattr(run_tables, "_BLOCK", 700)
    monkeypatch.setattr(cutting, "_PART", size)
    library.report(folder)
    after = contents(folder)
    assert page_data(after.pop("report.html")) == page_data(before.pop("report.html"))
    assert after == before


def peak_of_a_report(tree, samples, blocks):
    """Each block has 500 distinct reads, on random edges."""
    paths, spill, rng, stored = Paths(tree), Spill(0), np.random.default_rng(0), []
    for block in range(blocks):
        records = np.zeros(500, cutting.VARIANT)
        records["key"] = records["record"] = np.arange(500) + 500 * block
        records["mass"], records["sample"] = 1, block * samples // blocks
        records["pendant"] = records["distance"] = rng.random(500) / 10
        records["edge"] = rng.integers(tree.root, size=500)
        stored.append(spill.keep(records))
    study = Study(
        "", paths, [], ["d__D"], False, spill, stored, lambda _, own: dict.fromkeys(own, READ)
    )
    tracemalloc.start()
    record = {"samples": {str(at): {} for at in range(samples)}}
    describe_placements(record, [study], Composition([], []), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert study.reads == 500 * blocks
    return peak


def test_memory_stays_level_at_ten_times_the_distinct_reads(monkeypatch):
    monkeypatch.setattr(cutting, "_PART", 500)
    peaks = [peak_of_a_report(parse_newick("(a:1,b:1);"), 2, blocks) for blocks in (2, 4, 40)]
    assert peaks[2] < 2 * peaks[1]


def test_an_outline_keeps_the_wanted_edges_and_finds_a_place_for_the_rest(monkeypatch):
    for name, value in {"MOST_TIPS": 50, "OUTLINE_TIPS": 30, "_SAMPLED": 8}.items():
        monkeypatch.setattr(trees, name, value)
    rng = np.random.default_rng(0)
    tree = random_tree(400, rng)
    wanted = rng.permutation(tree.root)[:40]
    view, node = trees.draw(tree, tree.tip_names, wanted)
    assert 20 < len(view["lineages"]) <= 30 and view["sizes"][-1] == 400
    assert view["numbers"][node[wanted[:5]]].tolist() == wanted[:5].tolist()
    lengths = view["length"][node[wanted[:5]]] * view["unit"]
    assert lengths == pytest.approx(tree.length[wanted[:5]], abs=view["unit"])
    (start, stop), drawn = tree.tip_span, np.isin(tree.tip_names, view["lineages"])
    for edge, shown in enumerate(view["numbers"][node]):
        while not drawn[start[edge] : stop[edge]].any():
            edge = tree.parent[edge]
        assert drawn[start[edge] : stop[edge]].sum() == drawn[start[shown] : stop[shown]].sum()
        assert start[edge] <= start[shown] and stop[shown] <= stop[edge]


def test_errors_in_raw_reads_do_not_set_samples_apart(world):
    rng = np.random.default_rng(0)
    reads = [(f"r{at}", noisy(world.piece(), rng, 0.02)) for at in range(200)]
    library.profile({"a": reads[:100], "b": reads[100:]}, "out", reference=world.folder)
    assert DistanceMatrix.read("out/distances-unweighted-unifrac.tsv")["a", "b"] < 0.3


def test_a_sample_without_reads_has_no_diversity_and_no_distances(folder):
    assert [bool(row["faith_pd"]) for row in table(folder / "diversity.tsv")] == [1, 1, 1, 0]
    assert DistanceMatrix.read(str(folder / "distances-kr.tsv")).ids == ("a", "b", "c")


def test_own_jplace_files_read_as_another_program_s_give_the_same_tables(folder, tmp_path):
    files = [folder / f"samples/{name}/placements.jplace.gz" for name in ("a", "b", "c", "none")]
    assert budwood("report", *files, "-o", "other") == 0
    for name in ("diversity.tsv", "distances-kr.tsv", "ordination.tsv", "edge-pca.tsv"):
        assert (tmp_path / "other" / name).read_text() == (folder / name).read_text()


def test_a_folder_from_before_sequences_were_kept_still_opens(folder):
    novel = table(folder / "novel-lineages.tsv")
    for path in [folder / keepsakes.TIPS, *folder.glob(f"samples/*/{keepsakes.SEQUENCES}*")]:
        path.unlink()
    record = json.loads((folder / "run.json").read_text())
    del record["placements"]
    (folder / "run.json").write_text(json.dumps(record))
    assert budwood("report", folder) == 0
    assert table(folder / "novel-lineages.tsv") == [row | {"nearest_lineage": ""} for row in novel]
    assert novel and not (folder / "novel-lineages.fasta").read_text()


def test_repeated_ids_keep_their_own_sequences(world, tmp_path, monkeypatch):
    monkeypatch.setattr(keepsakes, "_REMEMBERED", 1)
    far = noisy(world.piece("t5"), np.random.default_rng(0), 0.08)
    reads = [("q", letters) for letters in (world.piece(), "NNNN", far, world.piece(), far)]
    library.place(reads, "out", reference=world.folder)
    library.report("out")
    assert (tmp_path / "out/novel-lineages.fasta").read_text() == f">q novel_1 reads=2\n{far}\n"


def test_jplace_files_are_samples_whatever_the_order_of_their_trees(tmp_path):
    jplace(tmp_path / "in/=1+1.jplace", [(0, 0.04, 3), (3, 0.1, 1)])
    swapped = "(D:0.1{0},C:0.3{1},(B:0.2{2},A:0.1{3}):0.05{4});"
    jplace(tmp_path / 'in/b "2".jplace', [(3, 0.04, 1)], tree=swapped)
    (tmp_path / "lineages.tsv").write_text("".join(f"{t}\td__D; p__{t}\n" for t in "ABCD"))
    assert budwood("report", "in", "--taxonomy", "lineages.tsv") == 0
    header, first, _ = (tmp_path / "in/distances-kr.tsv").read_text().splitlines()
    assert header == '\t=1+1\tb "2"'
    assert float(first.split("\t")[2]) == pytest.approx((0.06 + 0.05 + 0.2) / 4)
    best = table(tmp_path / "in/novel-lineages.tsv")[0]
    assert (best["reads"], best["tip_distance"], best["nearest_lineage"]) == (
        "4",
        "0.24",
        "d__D; p__A",
    )


def test_every_program_s_jplace_gives_a_report(shared):
    files = sorted((shared / "formats/jplace").iterdir())
    assert len(files) >= 8
    for path in files:
        assert library.report(path, "out", force=True).stat().st_size > 500_000


def test_nothing_foreign_is_replaced_and_bad_input_is_refused(folder, tmp_path, capsys):
    one = jplace(tmp_path / "in/one.jplace", [(0, 0.04, 3)])
    other = jplace(tmp_path / "other.jplace", [(0, 0, 1)], tree="(A:1{0},B:1{1},E:1{2});")
    (tmp_path / "in/diversity.tsv").write_text("mine")
    (tmp_path / "sheet.tsv").write_text("sample\tsite\nx\tgut\n")
    shutil.copytree(folder, "cut")
    (tmp_path / "cut/samples/a/placements.jplace.gz").write_text("{}")
    (tmp_path / "db").mkdir()
    (tmp_path / "db/run.json").write_text('{"command": "family build"}')
    before = contents(tmp_path)
    for words, message in [
        (["in"], "which budwood did not write"),
        ([one, "-o", folder], "use --force"),
        ([one, other], "another tree"),
        ([folder, "--memory", "100M"], "a report of 4 samples on 48 tips would take"),
        (["nowhere"], "nowhere"),
        (["db"], "there is no report"),
        (["cut"], "not as budwood wrote them"),
        ([folder, "--samples", "sheet.tsv"], "names none of the samples"),
        ([folder, "--taxonomy", "sheet.tsv"], "has its own labels"),
    ]:
        assert budwood("report", *words) == 2 and message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_the_limit_of_a_species_allows_for_a_stretched_tree(tmp_path):
    rng = np.random.default_rng(0)
    tree = random_tree(200, rng)
    rows = evolve(tree, 300, rng, shape=1e6)
    stretched = format_newick(tree.with_lengths(tree.length / 0.4))
    alignment = dict(zip(tree.tip_names, map(text, rows), strict=True))
    # Every column takes the slow rate, which undoes the stretch.
    model = "JC+R2{0.4/1.6}{0.5/0.5}"
    queries = [("q", text(rows[0]))]
    library.place(queries, tmp_path, alignment=alignment, tree=stretched, model=model)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["reference"]["substitutions_per_length"] == pytest.approx(0.4, abs=0.01)
    assert species_length(record) == (0.075, True)
    del record["reference"]["substitutions_per_length"]
    assert species_length(record) == (0.03, False)

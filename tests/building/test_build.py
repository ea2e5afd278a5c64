import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import tip_distances
from world import MODEL, World, bases, contents, fasta, table, turn
from world import budwood as command

import budwood
from budwood.core.alphabet import PROTEIN
from budwood.formats.alignment import read_alignment
from budwood.formats.lineages import read_lineages
from budwood.formats.tree_files import read_tree
from budwood.jobs.build import assembling


def raw(rows):
    return {name: row.replace("-", "") for name, row in rows.items()}


def clades(tree):
    start, stop = tree.tip_span
    return {frozenset(tree.tip_names[a:b]) for a, b in zip(start, stop, strict=True)}


def splits(tree, names):
    sides = {clade & names for clade in clades(tree)}
    return {side if min(names) in side else names - side for side in sides}


def tree_of(result):
    return read_tree(Path(result) / "tree.nwk.gz")


def labels(world, reference):
    reads = {f"q{tip}": world.piece(tip, 50, 300) for tip in world.rows}
    return {read.id[1:]: read.lineage for read in budwood.place(reads, reference=reference).reads}


def share_with_right_genus(world, reference):
    found = labels(world, reference)
    return np.mean(
        [found[t].startswith(it.partition("; s__")[0]) for t, it in world.lineages.items()]
    )


def test_a_built_reference_labels_reads_at_once(world, built, cache, monkeypatch):
    monkeypatch.delattr("budwood.jobs.references.read_marker")
    assert share_with_right_genus(world, built) > 0.9
    assert not built.findings and not list(cache.glob("*/arrays.bin"))
    names = frozenset(world.rows)
    assert len(splits(tree_of(built), names) - splits(world.tree, names)) <= 2
    assert (built.folder / "report.html").is_file()


def test_the_expected_accuracy_is_stated_by_rank(built):
    short = {row.rank: row for row in built.accuracy if row.length == "short"}
    assert short["phylum"].right > 0.9 > short["genus"].wrong
    assert short["genus"].right + short["genus"].wrong + short["genus"].unlabelled == (
        pytest.approx(1, abs=1e-3)
    )
    assert short["species"].known_reads == 0 < short["species"].novel_reads
    assert len(table(built.folder / "accuracy.tsv")) == len(built.accuracy)


def test_order_and_threads_change_nothing(world, built, tmp_path):
    rows = dict(reversed(world.rows.items()))
    again = budwood.build(rows, tmp_path / "ref", taxonomy=world.lineages, threads=2)
    assert contents(again.folder) == contents(built.folder)


def test_given_parts_are_used_as_they_are(world):
    parts = ["--tree", world.folder / "ref.nwk", "--model", MODEL]
    assert command("build", world.folder / "ref.fasta", *parts, "-o", "ref") == 0
    names, rows = read_alignment("ref/alignment.fasta.xz")
    assert dict(zip(names, (row.tobytes().decode() for row in rows), strict=True)) == world.rows
    assert tip_distances(tree_of("ref")) == tip_distances(world.tree)
    assert "G4m{0.9}" in Path("ref/model.txt").read_text()


def test_unaligned_input_is_checked_and_turned(world, quickly):
    rng, given = np.random.default_rng(0), raw(world.rows)
    given |= {"t1": turn(given["t1"]), "z": given["t2"], "junk": bases(390, rng), "none": "NNN"}
    lineages = world.lineages | {"z": world.lineages["t2"], "junk": "d__Life", "none": ""}
    result = budwood.build(given, "ref", taxonomy=lineages, drop_outliers=True)
    assert {(each.id, each.check, each.action) for each in result.findings} == {
        ("t1", "reversed", "turned"),
        ("z", "duplicate", "kept"),
        ("junk", "unrelated", "dropped"),
        ("none", "empty", "dropped"),
    }
    names, rows = read_alignment("ref/alignment.fasta.xz")
    assert rows[names.index("t1")].tobytes().replace(b"-", b"").decode() == raw(world.rows)["t1"]
    assert (
        len(
            splits(tree_of(result), frozenset(world.rows))
            - splits(world.tree, frozenset(world.rows))
        )
        <= 3
    )


def test_a_reversed_row_of_an_alignment_is_reported(world):
    result = budwood.build(world.rows | {"t5": turn(world.rows["t5"])}, "ref", index=False)
    assert [each[1:4] for each in result.findings if each.check == "reversed"] == [
        ("t5", "reversed", "kept")
    ]


def test_the_refined_taxonomy_has_every_taxon_as_a_clade(world, quickly):
    first, last = world.tree.tip_names[0], world.tree.tip_names[-1]
    lineages = world.lineages | {first: world.lineages[last]}
    result = budwood.build(
        world.rows, "ref", taxonomy=lineages, tree_method="taxonomy", keep_labels=True, index=False
    )
    tree, names = tree_of(result), frozenset(lineages)
    for depth in range(1, 8):
        taxa = {name: text.split("; ")[:depth] for name, text in lineages.items()}
        for taxon in taxa.values():
            members = frozenset(name for name in names if taxa[name] == taxon)
            assert {members, names - members} & splits(tree, names)
    assert len(tree) == 2 * len(names) - 1


def test_the_root_parts_the_domains_unless_there_is_an_outgroup(world, quickly):
    other = min(clades(world.tree), key=lambda clade: (abs(len(clade) - 8), sorted(clade)))
    lineages = {name: "d__Other" if name in other else "d__Life" for name in world.rows}
    for options, side in (({}, other), ({"outgroup": "t7"}, {"t7"})):
        result = budwood.build(
            world.rows, "r", taxonomy=lineages, index=False, force=True, **options
        )
        tree = tree_of(result)
        cut = tree.tip_span[1][np.flatnonzero(tree.parent == tree.root)[0]]
        assert side in (set(tree.tip_names[:cut]), set(tree.tip_names[cut:]))


@pytest.mark.parametrize("count", [2, 3, 7])
def test_few_or_identical_sequences(world, count, quickly):
    given = {f"s{at}": world.piece("t0" if at else "t1", 0, 300 - (at == 0)) for at in range(count)}
    result = budwood.build(given, "ref", taxonomy=dict.fromkeys(given, "d__A; p__B"))
    assert result.tips == {"custom": count}
    assert budwood.place({"q": world.piece()}, reference=result).reads[0].status == "placed"


def test_every_disagreement_is_listed_before_the_work(refused, tmp_path, monkeypatch):
    monkeypatch.delattr("budwood.jobs.build.assembling.MarkerBuilder")
    rows = {"A/1-90": "ACGTACGT", "B": "ACGTACGA", "C": "ACGTAC!A", "D": "ACGTTCGA"}
    Path("t.nwk").write_text("((A:1,B:1):1,C:1,D:1,D:1);")
    Path("t.tsv").write_text("A/1-90\td__X\nB\td__X\nC\td__X\n")
    arguments = ("--tree", "t.nwk", "--taxonomy", "t.tsv", "--model", "LG")
    lines = refused("build", fasta(tmp_path / "a.fa", rows), *arguments).splitlines()[1:]
    assert sorted(line.rpartition(": ")[2] for line in lines) == sorted(
        ["'D'", "'A'", "'A/1-90'", "'C (!)'", "'D'", repr(str(tmp_path / "a.fa"))]
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--taxdump", "."], "--taxdump needs --taxonomy"),
        (["--tree-method", "taxonomy"], "needs lineages"),
        (["--outgroup", "t100"], "the outgroup 't100' is not in"),
        (["--genomes", "."], "holds no genome"),
        (["--add", "absent"], "no such reference"),
    ],
)
def test_wrong_usage(world, refused, words, message):
    assert message in refused("build", world.folder / "ref.fasta", *words)


def test_a_folder_without_sequences_is_refused(built, refused, tmp_path):
    for folder in (built.folder, tmp_path):
        assert "is a reference, or has no files of sequences" in refused("build", folder)


def test_a_finished_reference_is_not_replaced(world, built):
    with pytest.raises(budwood.InputError, match="--force"):
        budwood.build(world.rows, built)
    with pytest.raises(budwood.InputError, match="did not write"):
        budwood.build(world.rows, world.folder, force=True)


def test_add_keeps_what_was_there(world, quickly):
    new = ["t3", "t17", "t30"]
    old = {name: row for name, row in world.rows.items() if name not in new}
    before = tree_of(budwood.build(old, "ref", taxonomy=world.lineages))
    added = {name: turn(world.piece(name, 0, 400)) for name in new}
    result = budwood.build(added, "ref", add="ref", taxonomy=world.lineages, force=True)
    after, names = tree_of(result), frozenset(world.rows)
    assert splits(after, frozenset(old)) == splits(before, frozenset(old))
    assert len(splits(after, names) - splits(world.tree, names)) <= 3
    assert read_alignment("ref/alignment.fasta.xz")[1].shape[1] >= len(world.rows["t0"])
    assert read_lineages("ref/taxonomy.tsv.gz") == read_lineages(world.folder / "taxonomy.tsv")
    with pytest.raises(budwood.InputError, match=r"(?s)has already: 't3'.*without a lineage.*'x'"):
        budwood.build({"t3": "ACGT", "x": "ACGT"}, "other", add="ref")


@pytest.fixture
def markers(world, tmp_path):
    proteins = World.simulate(tmp_path / "p", tips=40, width=100, alphabet=PROTEIN, model="LG")
    some = dict(list(proteins.rows.items())[:30])
    return [fasta(tmp_path / "gene.fna", world.rows), fasta(tmp_path / "PF1.2.aln.faa", some)]


def test_many_markers_share_a_tree_and_each_stands_alone(world, markers, quickly, refused):
    known = ["--taxonomy", world.folder / "taxonomy.tsv", "--tree", world.folder / "ref.nwk"]
    assert command("build", markers[0].parent, *known, "-o", "ref", "--threads", 2) == 0
    found = budwood.describe_reference("ref")
    assert [(each.name, each.alphabet, each.tips, each.indexed) for each in found.markers] == [
        ("PF1.2", "protein", 30, True),
        ("gene", "nucleotide", 40, True),
    ]
    assert found.single_copy
    assert found.checksum == json.loads(Path("ref/run.json").read_text())["reference"]["checksum"]
    alone = shutil.move("ref/markers/gene", "alone")
    assert budwood.place({"q": world.piece()}, reference=alone).reads[0].marker == "gene"
    assert "markers/gene/reference.json is missing" in refused("place", markers[0], "-r", "ref")


def test_a_quick_build_of_many_markers_labels_as_well(world):
    copies = {f"m{at}": world.rows for at in range(4)}
    result = budwood.build(copies, "ref", taxonomy=world.lineages, index=False)
    assert json.loads(Path("ref/run.json").read_text())["options"]["quick"]
    assert share_with_right_genus(world, result.folder / "markers/m3") > 0.9


def test_a_stopped_build_resumes(markers, monkeypatch):
    started, stop_at, real = [], ["PF1.2"], assembling.MarkerBuilder

    def builder(gene, *others):
        started.append(gene.name)
        if gene.name in stop_at:
            raise KeyboardInterrupt
        return real(gene, *others)

    monkeypatch.setattr(assembling, "MarkerBuilder", builder)
    assert command("build", *markers, "-o", "ref", "--threads", 1) == 1
    assert not Path("ref/reference.json").exists()
    stop_at.clear()
    assert command("build", *markers, "-o", "ref", "--threads", 1) == 0
    assert started == ["gene", "PF1.2", "PF1.2"]
    assert len(budwood.load_reference("ref").markers) == 2


@pytest.mark.parametrize("stage", ["calibrate", "store_index"])
def test_one_marker_resumes_by_stage_unless_its_input_changed(world, quickly, monkeypatch, stage):
    def stop(*_, **__):
        raise KeyboardInterrupt

    def build(folder, rows):
        return budwood.build(raw(rows), folder, taxonomy=world.lineages, name="r", threads=1)

    rows = dict(list(world.rows.items())[:12])
    expected = contents(build("whole", rows).folder)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(assembling, stage, stop)
        build("ref", rows)
    shutil.copytree("ref", "changed")
    for name in ("screen", "align_all", "trees.search", "find_mislabels"):
        monkeypatch.setattr(f"budwood.jobs.build.marker.{name}", stop)
    assert contents(build("ref", rows).folder) == expected
    with pytest.raises(KeyboardInterrupt):
        build("changed", {name: row[1:] for name, row in rows.items()})


def test_a_large_alignment_is_screened_by_its_consensus(world, monkeypatch):
    monkeypatch.setattr("budwood.jobs.build.screening._SAMPLE", 12)
    odd = {"t5": turn(world.rows["t5"]), "t9": bases(400, np.random.default_rng(0))}
    parts = {"tree": world.folder / "ref.nwk", "model": MODEL, "index": False}
    found = budwood.build(world.rows | odd, "ref", **parts).findings
    assert {each[1:3] for each in found} == {("t5", "reversed"), ("t9", "unrelated")}


def test_too_little_memory_is_refused_before_the_work(world, refused, monkeypatch):
    monkeypatch.delattr("budwood.jobs.build.assembling.MarkerBuilder")
    monkeypatch.delattr("budwood.jobs.prepared.build_index")
    printed = refused("build", world.folder / "ref.fasta", "--memory", "210M")
    assert "40 sequences would take about" in printed and "give --memory" in printed
    with pytest.raises(budwood.InputError, match="indexing 40 tips would take about"):
        budwood.load_reference(world.folder, memory="210M")


def test_from_genomes(world, refused, tmp_path, quickly):
    rng, genes = np.random.default_rng(0), dict(list(raw(world.rows).items())[::5])
    numbers = {tip: f"GCF_00000000{at}.1" for at, tip in enumerate(genes)}
    for at, (tip, gene) in enumerate(genes.items()):
        contig = bases(3000, rng) + (turn(gene) if at % 2 else gene) + bases(3000, rng)
        fasta(tmp_path / "genomes" / f"{numbers[tip]}_ASM1_genomic.fna", {"contig": contig})
    rows = [f"RS_{number}\t{world.lineages[tip]}\n" for tip, number in numbers.items()]
    family = fasta(tmp_path / "gene.fa", {n: it for n, it in world.rows.items() if n not in genes})
    arguments = ("build", family, "--genomes", "genomes", "--taxonomy", "lineages.tsv")
    Path("lineages.tsv").write_text("".join(rows[1:]))
    assert "genomes without a lineage in lineages.tsv: 'GCF_000000000.1'" in refused(*arguments)
    Path("lineages.tsv").write_text("".join(rows))
    assert command(*arguments, "-o", "ref", "--no-index") == 0
    found = dict(zip(*read_alignment("ref/alignment.fasta.xz"), strict=True))
    for tip, number in numbers.items():
        letters = found[number].tobytes().replace(b"-", b"").decode()
        assert genes[tip][20:-20] in letters and len(letters) < len(genes[tip]) + 20

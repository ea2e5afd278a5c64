import json
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import skbio
from world import budwood as command
from world import fasta

import budwood
from budwood.formats import archive
from budwood.formats.files import read_text
from budwood.jobs.export import export_reference


@pytest.fixture
def package(built, tmp_path):
    return export_reference(built, tmp_path / "toy.refpkg")


@pytest.fixture
def queries(world, tmp_path):
    return fasta(tmp_path / "q.fa", world.reads(20))


def outcome(queries, reference, **options):
    reads = budwood.place(queries, reference=reference, labels="tipp", **options).reads
    return [(read.nearest_tip, read.lineage) for read in reads]


def edit_contents(package, **files):
    contents = json.loads((package / "CONTENTS.json").read_text())
    contents["files"] = {key: name for key, name in (contents["files"] | files).items() if name}
    (package / "CONTENTS.json").write_text(json.dumps(contents))


@pytest.mark.parametrize("name", ["toy.refpkg", "toy.zip", "toy.qza"])
def test_an_export_opens_again_and_is_indexed_once(
    world, built, queries, name, monkeypatch, quickly
):
    assert command("reference", "export", built.folder, "-o", name) == 0
    assert command("reference", "export", built.folder, "-o", name) == 2
    options = {"taxonomy": world.lineages} if name.endswith(".qza") else {}
    assert outcome(queries, name, **options) == outcome(queries, built)
    monkeypatch.delattr("budwood.jobs.references.read_marker")
    assert outcome(queries, name, **options) == outcome(queries, built)


def test_a_sepp_database_has_what_qiime_asks_for(built):
    with zipfile.ZipFile(export_reference(built, "db.qza")) as file:
        texts = {name.partition("/")[2]: file.read(name).decode() for name in file.namelist()}
        assert f"uuid: {file.namelist()[0].partition('/')[0]}\n" in texts["metadata.yaml"]
    for words in ("This is RAxML version", "Base frequencies", "Final GAMMA likelihood"):
        assert words in texts["data/raxml-info.txt"]
    tree = skbio.TreeNode.read([texts["data/tree.nwk"]])
    assert any(re.fullmatch(r"g__G\d+", node.name or "") for node in tree.non_tips())


def test_a_model_that_pplacer_lacks_is_fitted_anew(world, caplog):
    budwood.build(world.rows, "ref", tree=world.folder / "ref.nwk", model="HKY+I", index=False)
    model = json.loads((export_reference("ref", "out") / "phylo_model.json").read_text())
    assert "pplacer cannot take" in caplog.text and 0.5 < model["gamma"]["alpha"] < 2


def test_a_tipp3_package(built, package, queries, refused, quickly):
    version = Path("tipp3-refpkg/markers-v4")
    lines = ["blast:database = blast/absent.db", "taxonomy:taxonomy = taxonomy.table"]
    for gene in ("B", "A"):
        shutil.copytree(package, version / f"{gene}.refpkg")
        keys = {
            "alignment": "alignment.fasta",
            "placement-tree": "absent.tre",
            "additional-raxml-br-tree": "tree.nwk",
            "additional-raxml-model-file": "raxml-info.txt",
            "seq-to-taxid-map": "seq_info.csv",
        }
        lines += [f"{gene}:{key} = {gene}.refpkg/{name}" for key, name in keys.items()]
    shutil.copy(package / "taxonomy.csv", version / "all_taxon.taxonomy")
    (version / "file-map-for-tipp.txt").write_text("\r\n".join(lines))
    for path in (version, version.parent, shutil.make_archive("t", "zip", ".", version.parent)):
        about, markers = budwood.load_reference(path)
        assert about.single_copy and [each.about.marker for each in markers] == ["A", "B"]
    assert outcome(queries, markers[1]) == outcome(queries, built)
    (version / "A.refpkg/seq_info.csv").unlink()
    message = refused("place", queries, "-r", version)
    assert "marker A: the seq-to-taxid-map file" in message and "seq_info.csv" in message


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tree": None}, "CONTENTS.json: the tree is missing: no key 'tree'"),
        ({"aln_sto": None, "aln_fasta": "gone.fa"}, "the aln_fasta file .*gone.fa is missing"),
        ({"aln_sto": "../q.fa"}, "the key 'aln_sto' names '../q.fa', which lies outside"),
        ({"phylo_model": "CONTENTS.json"}, "CONTENTS.json: .*lacks the key 'subs_model'"),
        ({"taxonomy": "seq_info.csv"}, "seq_info.csv: the column 'parent_id' is missing"),
    ],
)
def test_a_faulty_package_names_file_and_key(package, queries, refused, files, message):
    edit_contents(package, **files)
    assert re.search(message, refused("place", queries, "-r", package))


def test_a_package_lists_all_its_disagreements(package, queries, refused):
    rows = (package / "seq_info.csv").read_text().splitlines()
    rows = [row for row in rows if not row.startswith(('"t1",', '"t2",'))]
    (package / "seq_info.csv").write_text("\n".join([*rows, "t2,404"]))
    message = refused("place", queries, "-r", package)
    assert "taxonomy.csv: 't2 (404)'" in message and "seq_info.csv: 't1'" in message


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a\\..\\..\\x", "C:/x"])
def test_a_member_that_points_outside_is_refused(built, queries, refused, name):
    with zipfile.ZipFile(export_reference(built, "db.qza"), "a") as file:
        file.writestr(name, "x")
    assert "points outside" in refused("place", queries, "-r", "db.qza")


def test_a_member_that_unpacks_too_far_is_refused(queries, refused, monkeypatch):
    monkeypatch.setattr("budwood.formats.limits.FREE_BYTES", 1000)
    archive.write_archive(Path("big.zip"), {"a/CONTENTS.json": bytes(1_000_000)})
    assert "unpacks to 1,000,000 bytes" in refused("place", queries, "-r", "big.zip")
    with pytest.raises(budwood.InputError, match="past the limit"):
        read_text("big.zip")


def test_other_artifacts_and_cut_archives_are_refused(queries, refused):
    files = {"u/VERSION": b"QIIME 2", "u/metadata.yaml": b"type: Phylogeny[Rooted]\n"}
    archive.write_archive(Path("a.qza"), files)
    assert "is a Phylogeny[Rooted], not" in refused("place", queries, "-r", "a.qza")
    Path("a.qza").write_bytes(Path("a.qza").read_bytes()[:-30])
    assert "a.qza: cannot be read: cut short" in refused("place", queries, "-r", "a.qza")


def test_real_packages_open_despite_a_stale_sum(shared, caplog, quickly):
    for name in (
        "shotgun/tipp-refpkg/refpkgs.tar.xz",
        "formats/refpkg/lactobacillus2.refpkg.tar.xz",
    ):
        with tarfile.open(shared / name) as file:
            file.extractall(filter="data")
    found = budwood.describe_reference("lactobacillus2.refpkg")
    assert found.markers[0].tips == 46 and not caplog.text
    reads = budwood.place(
        shared / "shotgun/tipp-refpkg/pyrg.even.fas.gz", reference="pyrg.refpkg"
    ).reads
    assert "species.mapping does not have the MD5 sum" in caplog.text
    assert sum("Methanobacteri" in read.lineage for read in reads) > 50


def test_an_export_never_takes_the_place_of_its_reference(built):
    with pytest.raises(budwood.InputError, match="the reference itself"):
        export_reference(built, built.folder, force=True)

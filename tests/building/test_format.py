import json
import shutil
from pathlib import Path

import pytest
from world import budwood as command
from world import fasta

import budwood


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built.folder, tmp_path / "moved")


@pytest.fixture
def queries(world, tmp_path):
    return fasta(tmp_path / "q.fa", world.reads(20))


def spoil(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", ["absent", "damaged", "other version"])
def test_an_index_is_made_again_from_the_parts(built, copy, queries, cache, monkeypatch, harm):
    expected = budwood.place(queries, reference=built).reads
    if harm == "absent":
        shutil.rmtree(copy / "index")
    elif harm == "damaged":
        spoil(copy / "index/arrays.bin")
    else:
        monkeypatch.setattr("budwood.jobs.prepared.INDEX_VERSION", -1)
    monkeypatch.delattr("budwood.reference.index.calibrate")
    assert budwood.place(queries, reference=copy).reads == expected
    assert list(cache.glob("*/arrays.bin"))


def test_a_calibration_of_another_version_is_made_again(world, copy, monkeypatch):
    shutil.rmtree(copy / "index")
    monkeypatch.setattr("budwood.jobs.indexes.CALIBRATION_VERSION", -1)
    monkeypatch.setattr("budwood.jobs.indexes.TERMS_SHAPE", (1,))
    (read,) = budwood.place({"q": world.piece()}, reference=copy).reads
    assert "g__" in read.lineage and world.lineages["t0"].startswith(read.lineage)


@pytest.mark.parametrize(
    "name",
    ["alignment.fasta.xz", "tree.nwk.gz", "model.txt", "taxonomy.tsv.gz", "calibration.json"],
)
def test_a_damaged_or_missing_part_is_refused(copy, queries, refused, name):
    spoil(copy / name)
    assert f"{name}: the reference is damaged" in refused("place", queries, "-r", copy)
    (copy / name).unlink()
    assert f"{name} is missing" in refused("place", queries, "-r", copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3, "files": 7}, "needs a later version"),
        ({"files": ["a"]}, "the key 'files'"),
        ({"files": {"alignment": "../q.fa", "tree": "tree.nwk.gz"}}, "outside the reference"),
        ({"markers": []}, "the key 'markers'"),
        ({"format": None}, "the key 'format'"),
    ],
)
def test_a_bad_listing_is_refused(copy, queries, refused, change, message):
    listing = copy / "reference.json"
    listing.write_text(json.dumps(json.loads(listing.read_text()) | change))
    printed = refused("place", queries, "-r", copy)
    assert message in printed and "reference.json" in printed
    listing.write_text(listing.read_text()[:50])
    assert "damaged" in refused("place", queries, "-r", copy)


def test_a_zip_of_a_reference_opens(built, queries):
    packed = shutil.make_archive("ref", "zip", built.folder.parent)
    assert budwood.place(queries, reference=packed).reads == (
        budwood.place(queries, reference=built).reads
    )


def test_describe(world, built, capsys):
    assert command("reference", "describe", built.folder) == 0
    printed = capsys.readouterr().out
    assert "40 tips, 400 nucleotide columns; indexed" in printed and "species 40" in printed
    assert command("reference", "describe", Path(world.folder), "--json") == 0
    (marker,) = json.loads(capsys.readouterr().out)["markers"]
    assert (marker["name"], marker["tips"], marker["indexed"]) == ("16S", 40, False)

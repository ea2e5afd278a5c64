from collections import Counter
from pathlib import Path

import pytest
from world import fasta, table

RANKS = ("superkingdom", "phylum", "class", "order", "family", "genus", "species")


@pytest.fixture(scope="module")
def taxids(world):
    paths = {tuple(text.split("; ")) for text in world.lineages.values()}
    taxa = sorted({path[:depth] for path in paths for depth in range(8)})
    return {taxon: number for number, taxon in enumerate(taxa, 1)}


@pytest.fixture(scope="module")
def package(world, taxids, tmp_path_factory):
    """TIPP3 leaves RpoB out by default; here its files would not do."""
    version = tmp_path_factory.mktemp("package") / "markers-v4"
    version.mkdir()
    taxa = ["tax_id,parent_id,rank,tax_name", "1,1,root,root"]
    taxa += [
        f"{n},{taxids[t[:-1]]},{RANKS[len(t) - 1]},{t[-1][3:]}" for t, n in taxids.items() if t
    ]
    tips = [f"{tip},{taxids[tuple(text.split('; '))]}" for tip, text in world.lineages.items()]
    files = {
        "alignment": (world.folder / "ref.fasta").read_text(),
        "placement-tree": (world.folder / "ref.nwk").read_text(),
        "placement-tree-stats": (world.folder / "model.txt").read_text(),
        "taxonomy": "\n".join(taxa),
        "seq-to-taxid-map": "\n".join(["seqname,tax_id", *tips]),
    }
    for key, content in files.items():
        (version / key).write_text(content)
    lines = [f"RplA:{key} = {key}\nRpoB_COG0085:{key} = taxonomy\n" for key in files]
    (version / "file-map-for-tipp.txt").write_text("".join(lines))
    return version.parent


@pytest.fixture
def words(world, package):
    reads = {f"{tip}_{at}": world.piece(tip, at) for tip in ("t0", "t0", "t9") for at in range(30)}
    reads |= {f"t0_{at}": world.piece("t0", at) for at in range(30, 90)}
    return "run_tipp3.py", "abundance", "-i", fasta(Path("reads.fa"), reads), "-r", package


def test_writes_tipp3s_tables(runs, words, world, taxids):
    messages = runs(*words, "--mode", "tipp3", "-t", 1)
    assert "ignoring --mode" in messages and "RpoB_COG0085" in messages
    genera = {tip: tuple(world.lineages[tip].split("; "))[:6] for tip in ("t0", "t9")}
    expected = [
        (g[-1][3:], str(taxids[g]), s)
        for g, s in zip(genera.values(), ("0.75", "0.25"), strict=True)
    ]
    assert [
        tuple(row.values()) for row in table(Path("tipp3_output/abundance.genus.tsv"))
    ] == expected
    assert table(Path("tipp3_output/abundance.superkingdom.tsv"))[0]["abundance"] == "1.0"
    rows = table(Path("tipp3_output/query_classifications.tsv"))
    assert list(rows[0]) == ["fragment", *reversed(RANKS)]
    found = Counter((row["fragment"].partition("_")[0], int(row["genus"])) for row in rows)
    assert found == {("t0", taxids[genera["t0"]]): 90, ("t9", taxids[genera["t9"]]): 30}


def test_a_support_value_brings_tipps_rule(runs, words, package):
    Path("c.ini").write_text(f"[basic]\nrefpkg_path = {package}\n[bscampp]\nsupport_value = 0.5\n")
    runs(words[0], *words[2:4], "-d", "out", "-c", "c.ini")
    assert '"placement_support": 0.5' in Path("out/budwood/run.json").read_text()


def test_refusals(refuses, words):
    assert "detection is not supported" in refuses(words[0], "detection", *words[2:])
    assert "--alignment-only is not supported" in refuses(*words, "--alignment-only")
    assert "markers-v9: no such reference" in refuses(*words, "--refpkg-version", "markers-v9")
    assert "-r" in refuses(*words[:4])

import logging
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from world import budwood, fasta

from budwood.core.errors import InputError
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.formats.lineages import format_lineages, read_lineages, split_header
from budwood.formats.taxids import read_taxid_map, resolve_taxids
from budwood.jobs.parts import taxonomy_of

PATH = "Bacteria;Proteobacteria;Gamma;Enterobacterales;Enterobacteriaceae;Escherichia-Shigella"
NODES = [
    (1, 1, "no rank", "root"),
    (2, 1, "domain", "Bacteria"),
    (3, 2, "kingdom", "Bacillati"),
    (4, 3, "clade", "Terra group"),
    (5, 4, "clade", "Inner group"),
    (6, 5, "phylum", "Bacillota"),
    (7, 6, "hyperfamily", "Invented"),
    (8, 7, "genus", "Bacillus"),
    (12, 8, "species", "Bacillus sp. A, B"),
    (13, 12, "strain", "Bacillus sp. A 168"),
]
BACILLUS = Lineage(
    ("Bacteria", "Bacillota", "", "", "", "Bacillus", "Bacillus sp. A, B"), (2, 6, 0, 0, 0, 8, 12)
)


@pytest.mark.parametrize(
    ("header", "name", "names"),
    [
        ("X1;size=2;tax=d:Bacteria,p:Aa,c:B b;", "X1", "Bacteria;Aa;B b"),
        ("Ab_cd|KF1|SH1.08FU|refs|k__Fungi;p__Asco", "Ab_cd|KF1|SH1.08FU|refs", "Fungi;Asco"),
        ("RS_1~NZ d__Archaea;p__H a [location=1..9] [ssu_len=9]", "RS_1~NZ", "Archaea;H a"),
        ("4 U55.1 Some isolate k__Archaea; p__Eury; c__", "4", "Archaea;Eury"),
        ("S0001\tRoot;Bacteria;Firmicutes", "S0001", "Bacteria;Firmicutes"),
        (f"A1.1.1500 {PATH};Escherichia coli K-12", "A1.1.1500", f"{PATH};Escherichia coli"),
        (f"A1.1.1500 {PATH};Homo sapiens", "A1.1.1500", PATH),
        ("A1.1.1500 Bacteria;Patesci;uncultured bacterium", "A1.1.1500", "Bacteria;Patesci"),
        ("A1.1.1800 Eukaryota;A;B;C;D;E;F;G;H;Zea mays", "A1.1.1800", "Eukaryota"),
    ],
)
def test_lineages_in_headers(header, name, names):
    assert split_header(header) == (name, Lineage(tuple(names.split(";"))))


@pytest.mark.parametrize("header", ["a", "a;size=3;", "N1 Zea mays 18S, partial; ITS1; and 5.8S"])
def test_other_headers(header):
    assert split_header(header) is None


@pytest.mark.parametrize("command", ["build", "place", "place -r"])
def test_a_taxon_in_two_spellings_is_refused(world, command, capsys):
    lineages = world.lineages | {"t7": world.lineages["t7"].replace("Life", "LIFE")}
    Path("taxa.tsv").write_text("".join(f"{tip}\t{text}\n" for tip, text in lineages.items()))
    queries = fasta(Path("q.fa"), world.reads(1))
    words = {
        "build": ["build", world.folder / "ref.fasta", "--taxonomy", "taxa.tsv"],
        "place": ["place", queries, *world.parts(taxonomy="taxa.tsv")],
        "place -r": ["place", queries, "-r", world.folder, "--taxonomy", "taxa.tsv"],
    }
    assert budwood(*words[command], "-o", "out") == 2 and not Path("out").exists()
    assert re.search(r"taxa\.tsv: .*(Life and LIFE|LIFE and Life)", capsys.readouterr().err)


@pytest.mark.parametrize(("rank", "stored"), [(6, False), (0, True)])
def test_strains_and_stored_references_keep_both_spellings(rank, stored, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("budwood"), "propagate", True)
    lineages = [Lineage(("x",) * rank + (name,)) for name in ("sp. a1", "sp. A1", "sp. b")]
    assert len(taxonomy_of(lineages, "taxa", stored=stored)) == rank + 3
    assert "'sp. a1 and sp. A1'; they count as two taxa" in caplog.text
    assert not Taxonomy.from_lineages([Lineage(("A", "c")), Lineage(("B", "C"))]).twins()


def test_build_reads_headers_and_lists_those_without(world, tmp_path, refused, quickly):
    rows = {f"{name} {world.lineages[name]}": row for name, row in world.rows.items()}
    arguments = ("--tree", world.folder / "ref.nwk", "--no-index")
    assert budwood("build", fasta(tmp_path / "a.fa", rows), "-o", "ref", *arguments) == 0
    assert read_lineages("ref/taxonomy.tsv.gz") == read_lineages(world.folder / "taxonomy.tsv")
    bare = fasta(tmp_path / "a.fa", rows | {"bare": world.rows["t0"]})
    assert "without a lineage in their header: 'bare'" in refused("build", bare)


def test_silva_table():
    header = "primaryAccession\tstart\tstop\tpath\torganism_name\ttaxid\n"
    Path("map.txt").write_text(f"{header}A1\t1\t9\t{PATH};\tShigella flexneri\t7\n")
    assert read_lineages("map.txt") == {"A1.1.9": Lineage((*PATH.split(";"), "Shigella flexneri"))}


@pytest.fixture
def dump(tmp_path):
    def write(name, rows):
        (folder / name).write_text("".join("\t|\t".join(map(str, r)) + "\t|\n" for r in rows))

    (folder := tmp_path / "dump").mkdir()
    write("nodes.dmp", [(*node[:3], "XX") for node in NODES])
    names = [(node[0], node[3], "", "scientific name") for node in NODES]
    write("names.dmp", [*names, (8, "Old name", "", "synonym")])
    write("merged.dmp", [(11, 12)])
    return folder


def test_new_ranks_and_merged_taxids(dump):
    for source in (dump, shutil.make_archive("taxdmp", "zip", dump)):
        found = resolve_taxids(source, ["11", "12", "13", "99"])
        assert found["11"] == found["12"] == found["13"] == BACILLUS and "99" not in found


def test_tipp3_table_has_no_quotes():
    rows = "".join(f"{','.join(map(str, node))},NA\n" for node in NODES)
    Path("taxa").write_text(f"tax_id,parent_id,rank,tax_name,phylum\n{rows}")
    assert resolve_taxids("taxa", ["13"])["13"] == BACILLUS
    Path("taxa").write_text("tax_id,parent_id,rank,tax_name\n1,2,genus,A\n2,1,family,B\n")
    with pytest.raises(InputError, match="taxa: taxid 1 is its own ancestor"):
        resolve_taxids("taxa", ["1"])


@pytest.mark.parametrize(
    "text",
    [
        "a.1\t11\nb\t5\n",
        '"tax_id","seqname"\r\n"11","a.1"\r\n',
        "accession\taccession.version\ttaxid\tgi\na\ta.1\t11\t0\n",
    ],
)
def test_taxid_maps(text):
    Path("map").write_text(text)
    assert read_taxid_map("map", {"a.1"}) == {"a.1": "11"}


def test_build_from_a_dump(world, dump, refused, quickly):
    arguments = (world.folder / "ref.fasta", "--taxonomy", "map.tsv", "--taxdump", dump)
    Path("map.tsv").write_text("".join(f"{name}\t11\n" for name in world.rows))
    assert budwood("build", *arguments, "-o", "ref", "--no-index") == 0
    assert set(read_lineages("ref/taxonomy.tsv.gz").values()) == {BACILLUS}
    Path("map.tsv").write_text("t0\t99\nt1\t11\n")
    message = refused("build", *arguments)
    assert "'t0 (99)'" in message and "without a lineage in map.tsv" in message


@given(
    st.lists(st.lists(st.sampled_from(["", "A", "B b", 'C "c" d', "D,e"]), max_size=7), min_size=1)
)
def test_written_lineages_come_back(tmp_path_factory, lineages):
    taxonomy, names = Taxonomy.from_lineages(map(Lineage, lineages)), range(len(lineages))
    path = tmp_path_factory.getbasetemp() / "lineages.tsv"
    path.write_text(format_lineages([f"#{name}" for name in names], taxonomy))
    again = Taxonomy.from_lineages(read_lineages(path).values())
    assert (again.names, again.of_tip.tolist()) == (taxonomy.names, taxonomy.of_tip.tolist())

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from world import bases, contents, fasta, fastq_text, strict_json, table, turn
from world import budwood as command

import budwood
from budwood.core.errors import InputError
from budwood.formats import packed
from budwood.jobs.placing import composition, shotgun

DEPTHS = {"t3": 30, "t12": 15, "t33": 5}


def profile(reads, reference, **options):
    return budwood.profile(reads, reference=reference, threads=1, **options)


def place(reads, reference, **options):
    return budwood.place(reads, reference=reference, threads=1, **options)


def with_indels(letters, rate, rng):
    kinds = rng.choice(3, len(letters), p=[1 - rate, rate / 2, rate / 2])
    return "".join((x, "", x + bases(1, rng))[k] for x, k in zip(letters, kinds, strict=True))


def test_known_species_get_their_share_of_cells(organisms, reference):
    result = profile(organisms.reads(DEPTHS), reference)
    found = result.abundances("sample", "species")
    for tip, depth in DEPTHS.items():
        assert found[organisms.species(tip)] == pytest.approx(depth / 50, abs=0.02)
    for rank in ("domain", "genus", "species"):
        rows = [row for row in result.rows if row.rank == rank]
        assert sum(row.abundance for row in rows) == pytest.approx(1)
        assert sum(row.reads for row in rows) == pytest.approx(result.counts.placed)


def test_a_novel_species_stays_unclassified(organisms, reference):
    found = profile(organisms.reads({"t7": 20, "t33": 20}), reference).abundances(
        "sample", "species"
    )
    assert found["unclassified"] == pytest.approx(0.5, abs=0.05)
    assert found[organisms.species("t33")] == pytest.approx(0.5, abs=0.03)


def test_species_with_the_same_markers_share_their_reads_evenly(organisms):
    tree = organisms.tree
    parents = tree.parent[tree.tips]
    first = np.flatnonzero(parents[1:] == parents[:-1])[0]
    one, twin = tree.tip_names[first : first + 2]
    length = tree.length.copy()
    length[tree.tips[first : first + 2]] = 1e-6
    genes = {marker: own | {twin: own[one]} for marker, own in organisms.genes.items()}
    twins = replace(organisms, tree=tree.with_lengths(length), genes=genes)
    result = profile(twins.reads({one: 20}), twins.write("twins", protein=False))
    found = result.abundances("sample", "species")
    assert [found[twins.species(tip)] for tip in (one, twin)] == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_species_that_only_one_marker_knows_is_not_undercounted(organisms, reference):
    found = profile(organisms.reads({"t21": 20, "t33": 20}), reference)
    assert found.abundances("sample", "species")[organisms.species("t21")] > 0.45


def test_a_chosen_label_rule_is_summed_as_it_is(organisms, reference):
    result = profile(organisms.reads(DEPTHS), reference, labels="tipp")
    labels = [read.lineage for read in result.samples["sample"].reads]
    for row in result.rows:
        if row.rank == "species" and row.taxon != "unclassified":
            assert row.reads == labels.count(row.lineage)


def test_every_read_has_its_row(organisms, reference):
    gene, rng = organisms.genes["long"]["t3"], np.random.default_rng(0)
    reads = {
        "junk": bases(150, rng),
        "forward": gene[101:251],
        "none": "NN--N",
        "reverse": turn(gene[101:251]).lower(),
        "tiny": "ACGTTGCA",
        "gapped": f"..{gene[101:170]}--{gene[170:251]}".replace("T", "U"),
        "tail": "G" * 150,
        "peptide": "MEEFLPQ" * 9,
    }
    found = {read.id: read for read in place(reads, reference).reads}
    assert list(found) == list(reads)
    assert [read.status for read in found.values() if read.status != "placed"] == [
        *("off_target", "empty", "too_short", "off_target", "wrong_alphabet")
    ]
    forward = found["forward"]
    assert (forward.marker, forward.strand, forward.nearest_tip) == ("long", "+", "t3")
    assert found["reverse"] == forward._replace(id="reverse", strand="-")
    assert found["gapped"] == forward._replace(id="gapped")
    assert forward.placements and place({"forward": gene[101:251]}, reference).reads == (forward,)


def test_a_contig_is_cut_to_its_markers(organisms, reference):
    contig = bases(120_000, np.random.default_rng(1)) + organisms.genome("t12")
    result = place({"contig": contig}, reference)
    [read] = result.reads
    assert read.lineage == organisms.lineages["t12"] and read.marker == "long"
    for hit in result.hits:
        gene = organisms.genes[hit.read.marker]["t12"]
        cut = contig[hit.start - 1 : hit.end]
        assert (turn(cut) if hit.read.strand == "-" else cut) == gene
        assert hit.read.placements[0].pendant_length < 0.001
    assert sorted(hit.read.marker for hit in result.hits) == ["long", "middle", "short"]


def test_two_copies_in_a_contig_are_two_tips(organisms, reference):
    result = place({"c": organisms.genome("t3", ["short"] * 2)}, reference, graft=True)
    tips = {tip.name for tip in result.to_skbio("short").tips()}
    assert {"c", "c/1131-1460"} <= tips and "c/1131-1460" in result.markers["short"].grafted_tree
    with pytest.raises(InputError, match="own tree"):
        _ = result.jplace


def test_long_reads_with_many_indels(organisms, reference):
    rng = np.random.default_rng(2)
    reads = {f"r{n}": with_indels(organisms.genome("t12"), 0.1, rng) for n in range(12)}
    result = profile(reads, reference)
    assert len(result.samples["sample"].hits) >= 30
    genus = organisms.lineages["t12"].split("; ")[5][3:]
    assert result.abundances("sample", "genus")[genus] > 0.9


def test_pairs_count_once(organisms, reference):
    gene, junk = organisms.genes["long"]["t3"], bases(150, np.random.default_rng(3))
    pairs = [
        ("apart", gene[:150], turn(gene[300:450])),
        ("overlapping", gene[:150], turn(gene[100:250])),
        ("second", junk, turn(gene[:150])),
        ("neither", junk, junk),
    ]
    result = place(pairs, reference)
    assert (result.counts.placed, result.counts.pairs, result.counts.merged) == (3, 4, 1)
    apart, overlapping, second, _ = result.reads
    assert apart.score > overlapping.score > second.score
    assert {read.strand for read in (apart, overlapping, second)} == {"+"}


def test_proteins_are_searched_as_they_are(organisms, references):
    queries = {marker: own["t3"] for marker, own in organisms.proteins.items()}
    reads = place(queries, references["protein"]).reads
    assert [(read.marker, read.nearest_tip) for read in reads] == [(m, "t3") for m in queries]
    with pytest.raises(InputError, match="protein"):
        place(queries, references["nucleotide"])


def test_one_protein_marker_takes_dna(organisms, references):
    result = place(
        {"q": turn(organisms.genes["short"]["t3"][4:200])}, references["protein"].markers[0]
    )
    assert result.reads[0].nearest_tip == "t3" and len(json.loads(result.jplace)["placements"]) == 1


def test_shotgun_reads_are_recognised(organisms, references):
    marker, rng = references["nucleotide"].markers[2], np.random.default_rng(4)
    gene = organisms.genes["long"]["t3"]
    ours = {f"m{at}": gene[at : at + 150] for at in range(600)}
    junk = {f"j{at}": bases(150, rng) for at in range(600)}
    amplicons = {name: "ACGTTGCAGGTCAGTCAT" + letters for name, letters in junk.items()}
    few = dict(list(ours.items())[::60])
    plain, searched = place(ours, marker), place(few | junk, marker)
    assert searched.shotgun and not plain.shotgun and not place(few | amplicons, marker).shotgun
    assert searched.reads[:10] == plain.reads[::60]
    assert place({"contig": gene + bases(150_000, rng)}, marker).reads[0].nearest_tip == "t3"


def test_files_do_not_depend_on_threads_blocks_or_order(organisms, folders, tmp_path, monkeypatch):
    reads = organisms.reads(DEPTHS | {"t7": 10})
    path = tmp_path / "s.fq.gz"

    def run(name, threads, records):
        path.write_bytes(gzip.compress(fastq_text(records).encode(), 1))
        words = ("-r", folders["protein"], "-o", tmp_path / name, "--threads", threads)
        assert command("profile", path, *words, "--extended-alignment") == 0
        return contents(tmp_path / name)

    whole = run("whole", 1, reads)
    monkeypatch.setattr(packed, "_BLOCK", 20_000)
    monkeypatch.setattr(shotgun, "_MOST_HOPEFUL", 100)
    monkeypatch.setattr(composition, "_HELD_STATES", 1000)
    assert run("parts", 3, reads) == whole
    assert run("turned", 2, dict(reversed(reads.items())))["profile.tsv"] == whole["profile.tsv"]
    sample, record = tmp_path / "whole/samples/s", strict_json(tmp_path / "whole/run.json")
    hits = table(sample / "hits.tsv")
    for marker, name in record["placements"].items():
        ids = [each["n"][0] for each in strict_json(sample / name)["placements"]]
        assert ids and ids == [hit["id"] for hit in hits if hit["marker"] == marker]
    direct = [
        int(line.split("\t")[2]) for line in (sample / "kraken.kreport").read_text().splitlines()
    ]
    assert sum(direct) == len(reads) == record["sequences"]["input"]


def test_a_shotgun_run_resumes(organisms, references, tmp_path, monkeypatch):
    files = [fasta(tmp_path / f"{tip}.fa", organisms.reads({tip: 5})) for tip in ("t3", "t12")]
    profile(files, references["nucleotide"], output=tmp_path / "whole")

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("budwood.jobs.placing.run.announce", interrupt)
        profile(files, references["nucleotide"], output=tmp_path / "resumed")
    profile(files, references["nucleotide"], output=tmp_path / "resumed")
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")


def test_samples_without_markers(reference):
    result = profile(
        {"junk": [("j", bases(200, np.random.default_rng(5)))], "blank": []}, reference
    )
    assert not result.rows and result.counts.left_out == {"off_target": 1}


def test_refusals(organisms, references, tmp_path):
    reference, gene = references["nucleotide"], organisms.genes["short"]["t3"]
    (tmp_path / "counts.tsv").write_text("id\ts\nq\t1\n")
    for match, call in {
        "--aligned needs one marker": lambda: place({"q": gene}, reference, aligned=True),
        "--table counts": lambda: profile({"q": gene}, reference, table=tmp_path / "counts.tsv"),
        "named like tips": lambda: place({"t3": gene}, reference),
        "distinct names": lambda: place([("q", gene)] * 2, reference, graft=True),
    }.items():
        with pytest.raises(InputError, match=match):
            call()


def test_results_in_a_notebook(organisms, references):
    reads = organisms.reads({"t3": 3}) | {"007": "ACGT", "<b>": organisms.genes["short"]["t3"]}
    result = profile(
        {"a": list(reads.items()), "b": [("<b>", reads["<b>"])]}, references["protein"]
    )
    sample, species = result.samples["a"], organisms.species("t3")
    assert list(sample.to_pandas()["id"]) == list(reads)
    assert len(sample.to_pandas("hits")) == len(sample.hits)
    assert len(result.to_pandas()) == len(result.rows)
    assert result.to_pandas("species").loc["a", species] == pytest.approx(1, abs=0.01)
    assert result.to_skbio("species").get_value_by_ids(species, "a") == pytest.approx(1, abs=0.01)
    assert "&lt;b&gt;" in result.samples["b"]._repr_html_() and "genus" in result._repr_html_()

import dataclasses

import dnaio
import pytest
from world import MODEL, fasta, table, turn

import budwood


@pytest.fixture(scope="module")
def reference(world):
    newick = (world.folder / "ref.nwk").read_text()
    return budwood.load_reference(
        alignment=world.rows, tree=newick, model=MODEL, taxonomy=world.lineages
    )


def test_records_in_and_typed_results_out(world, reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = budwood.place({"a b": world.piece("t4"), "n": "NNNN"}, reference=reference, graft=True)
    placed, blank = result.reads
    assert (placed.id, placed.nearest_tip, placed.strand) == ("a", "t4", "+")
    assert placed.placements[0].weight == max(row.weight for row in placed.placements)
    assert (blank.placements, blank.nearest_tip) == ((), None)
    assert (result.counts.input, result.counts.placed) == (2, 1) and "a:" in result.grafted_tree
    assert result.folder is None and not list(tmp_path.iterdir())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.model = ""


def test_every_kind_of_input_gives_one_result(world, reference, tmp_path):
    reads = world.reads(20)
    on_disk = budwood.place(fasta(tmp_path / "q.fa", reads), tmp_path / "out", reference=reference)
    assert [row["id"] for row in table(on_disk.folder / "reads.tsv")] == list(reads)
    records = [dnaio.SequenceRecord(*pair) for pair in reads.items()]
    pairs = [(name, read[:130], turn(read)[:130]) for name, read in reads.items()]
    for queries in (reads, iter(reads.items()), records, pairs):
        assert budwood.place(queries, reference=reference).reads == on_disk.reads


def test_profile_of_samples_in_memory(world, reference, tmp_path):
    reads = world.reads(20)
    path = fasta(tmp_path / "sample.fa", reads)
    result = budwood.profile({"x": reads, "y": path, "z": []}, reference=reference)
    assert result.counts.input == 40 and result.samples["x"].reads == result.samples["y"].reads
    assert sum(result.abundances("x", "family").values()) == pytest.approx(1)
    for same in (reads, iter(reads.items()), path, [str(path)], tmp_path.glob("*.fa")):
        assert budwood.profile(same, reference=reference).abundances("sample") == (
            result.abundances("x")
        )


@pytest.mark.parametrize("queries", [["ACGT"], [("", "ACGT")], [("t0", "ACGT")], {"a": None}])
def test_bad_records(reference, queries):
    with pytest.raises(budwood.InputError):
        budwood.place(queries, reference=reference)


def test_a_loaded_reference_takes_no_more_parts(reference):
    with pytest.raises(budwood.InputError, match="load_reference"):
        budwood.place({}, reference=reference, model="JC")


def test_sequences_with_gaps_or_line_breaks_are_not_taken_for_files(world, reference):
    plain = world.piece(length=300)
    expected = budwood.profile({"a": plain}, reference=reference).rows
    for inside in ("\n", "..", "~", " "):
        written = plain[:70] + inside + plain[70:]
        assert budwood.profile({"a": written}, reference=reference).rows == expected
    with pytest.raises(budwood.InputError, match="cannot be read"):
        budwood.profile({"a": "absent.fastq.gz"}, reference=reference)


@pytest.mark.parametrize("lineage", [None, float("nan"), ["Bacteria"]])
def test_a_lineage_is_text(world, lineage):
    with pytest.raises(budwood.InputError, match="'t3'"):
        budwood.place({}, reference=world.folder, taxonomy=world.lineages | {"t3": lineage})


def test_a_small_placement_subset_leaves_no_tip_out_of_reach(world, reference):
    reads = {f"of_{tip}": world.piece(tip, 0, 400) for tip in world.rows}
    result = budwood.place(reads, reference=reference, placement_subset_size=1)
    assert [read.nearest_tip for read in result.reads] == list(world.rows)


@pytest.mark.parametrize("labels", ["calibrated", "tipp"])
def test_a_pair_placed_by_its_second_read_shows_that_read(world, reference, labels):
    mate, options = turn(world.piece()), {"extended_alignment": True, "labels": labels}
    alone = budwood.place({"p": mate}, reference=reference, **options)
    for first in ("G" * 100, "N" * 100, "---"):
        pair = budwood.place([("p", first, mate)], reference=reference, **options)
        assert pair.extended_alignment == alone.extended_alignment


def test_tipp_with_no_support_asked_follows_the_best_placement(world, reference):
    query = {"q": world.piece("t4", 0, 400)}
    (read,) = budwood.place(query, reference=reference, labels="tipp", placement_support=0).reads
    assert read.lineage == world.lineages["t4"]

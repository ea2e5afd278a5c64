"""QIIME 2's artifacts as input to budwood's own commands."""

import gzip
from pathlib import Path

import pytest
from world import fastq_text, turn

import budwood
from budwood import InputError
from budwood.formats import archive
from budwood.formats.archive import write_archive
from budwood.formats.files import TextBlocks, read_text

PAIRED = "SampleData[PairedEndSequencesWithQuality]"


def artifact(path, kind, files):
    about = {
        "VERSION": b"QIIME 2\narchive: 5\n",
        "metadata.yaml": f"uuid: u\ntype: {kind}\n".encode(),
    }
    members = about | {f"data/{name}": content for name, content in files.items()}
    write_archive(Path(path), {f"u/{name}": content for name, content in members.items()})
    return path


@pytest.fixture
def files(world):
    """The names of the files are not those of the samples; one sample is empty."""
    made, manifest = {}, ["sample-id,filename,direction", "# a comment"]
    for at, (sample, count) in enumerate({"gut_1": 6, "007": 3, "blank": 0}.items()):
        reads = world.reads(count, at)
        sides = (
            {n: s[:130] for n, s in reads.items()},
            {n: turn(s[70:]) for n, s in reads.items()},
        )
        for side, direction in enumerate(("forward", "reverse")):
            name = f"x_{at}_L001_R{side + 1}_001.fastq.gz"
            made[name] = gzip.compress(fastq_text(sides[side]).encode())
            manifest.append(f"{sample},{name},{direction}")
    return made | {"MANIFEST": "\n".join(manifest).encode()}


def test_demultiplexed_pairs_give_what_their_files_do(files, world):
    packed = budwood.profile(artifact("demux.qza", PAIRED, files), "out", reference=world.folder)
    for name, content in files.items():
        Path(name).write_bytes(content)
    loose = budwood.profile(samples="MANIFEST", reference=world.folder)
    assert list(packed.samples) == ["007", "blank", "gut_1"]
    assert set(packed.rows) == set(loose.rows) and packed.counts == loose.counts
    assert packed.counts.merged == 9


def test_single_reads_under_a_type_with_properties(files, world):
    files["MANIFEST"] = b"sample-id,filename,direction\na,x_0_L001_R1_001.fastq.gz,forward\n"
    path = artifact("a.qza", "SampleData[SequencesWithQuality] % Properties('trimmed')", files)
    assert budwood.profile(path, reference=world.folder).samples["a"].counts.placed == 6


def test_faults_are_named(files, world):
    def refused(job, *inputs, **options):
        with pytest.raises(InputError) as caught:
            job(*inputs, reference=world.folder, **options)
        return str(caught.value)

    first, second = artifact("a.qza", PAIRED, files), artifact("b.qza", PAIRED, files)
    assert "a sample named 'gut_1'" in refused(budwood.profile, [first, second])
    assert "`budwood profile`" in refused(budwood.place, first)
    assert "not a FeatureTable" in refused(budwood.profile, world.reads(2), table=first)
    pooled = artifact("c.qza", "EMPSingleEndSequences", {"sequences.fastq.gz": b""})
    assert "demultiplex it first" in refused(budwood.profile, pooled)
    del files["x_1_L001_R2_001.fastq.gz"]
    assert "of sample '007' is missing" in refused(
        budwood.profile, artifact("d.qza", PAIRED, files)
    )


def test_run_sepp_names_an_artifact_of_another_type(refuses, parts, files):
    assert f"is a {PAIRED}" in refuses(
        "run_sepp.py", *parts, "-f", artifact("a.qza", PAIRED, files)
    )


def test_an_archive_is_listed_once_unless_it_changes(monkeypatch):
    checked = []
    monkeypatch.setattr(archive, "_check_member", checked.append)
    texts = {f"{at}.txt": f"{at}\n" * 200_000 for at in range(3)}
    write_archive(Path("a.zip"), {name: text.encode() for name, text in texts.items()})
    side_by_side = zip(*(TextBlocks(f"a.zip/{name}") for name in texts), strict=True)
    assert [*map("".join, zip(*side_by_side, strict=True))] == [*texts.values()]
    assert len(checked) == len(texts)
    write_archive(Path("a.zip"), {"1.txt": b"new"})
    assert read_text("a.zip/1.txt") == "new"
    with pytest.raises(InputError, match="no such member"):
        read_text("a.zip/0.txt")


def test_real_sequences_and_table(shared):
    from budwood.formats.counts import read_counts
    from budwood.jobs.sources import from_files

    folder = shared / "amplicon/moving-pictures"
    packed, plain = (
        [(c.ids, c.sequences) for c in from_files([(folder / name, None)]).chunks()]
        for name in ("rep-seqs.qza", "rep-seqs.fasta.gz")
    )
    ids = packed[0][0]
    assert packed == plain and len(ids) == 770
    packed, plain = (read_counts(folder / name, ids) for name in ("table.qza", "table.tsv.gz"))
    assert (packed.features, packed.samples) == (plain.features, plain.samples)
    assert (packed.counts != plain.counts).nnz == 0

import errno
import gzip
import os
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from support import text
from world import World, bases, budwood, contents, fasta, fastq_text, strict_json, table, turn

import budwood as package
from budwood.core.checkpoints import Checkpoints
from budwood.core.errors import InputError
from budwood.core.spill import Spill
from budwood.jobs import resuming
from budwood.jobs.bin import stages
from budwood.jobs.bin.lineages import consensus
from budwood.kmers.counting import WordCounter
from budwood.kmers.room import Room


def pairs(sources, depths, rng, length=60):
    """Return (id, read, mate) with 0.3% errors; an id starts with its source's number."""
    found = []
    for number, (source, depth) in enumerate(zip(sources, depths, strict=True)):
        reverse = turn(source)
        for start in rng.integers(len(source) - 199, size=int(depth * len(source) / length / 2)):
            back = len(source) - start - 200
            ends = [source[start : start + length], reverse[back : back + length]]
            if rng.random() < 0.006 * length:
                at = rng.integers(length)
                ends[0] = ends[0][:at] + "CGTA"["ACGT".index(ends[0][at])] + ends[0][at + 1 :]
            found.append((f"{number}_{len(found)}", *ends[:: rng.choice((1, -1))]))
    return found


def genomes(shares, rng):
    """Each is six stretches that no read joins, with a composition of its own."""
    chances = [[0.5 - gc, gc, gc, 0.5 - gc] for gc in shares]
    return [text(rng.choice(4, 2500, p=own)) for own in chances for _ in range(6)]


def quality(result, per_source=1):
    cells = Counter((int(r.id.split("_")[0]) // per_source, r.bin) for r in result.reads())
    best = [Counter(), Counter()]
    for key, count in cells.items():
        for side in (0, 1):
            best[side][key[side]] = max(best[side][key[side]], count * bool(key[1]))
    return best[1].total() / result.binned, best[0].total() / result.input


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    genes = [bases(700, rng) for _ in range(6)]
    return {f"s{number}": pairs(genes, rng.uniform(10, 60, 6), rng) for number in range(3)}


@pytest.fixture(scope="module")
def folder(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my reads é")
    for name, records in samples.items():
        for mate in (1, 2):
            reads = [(f"{record[0]}/{mate}", record[mate]) for record in records]
            (folder / f"{name}_R{mate}.fastq").write_text(fastq_text(reads))
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def refused(out, capsys):
    def run(*words, status=2):
        assert budwood("bin", *words, "-o", out, "--quiet") == status
        assert not out.exists()
        return capsys.readouterr().err

    return run


def test_every_pair_is_accounted_for_in_every_output(samples, folder, out):
    assert budwood("bin", folder, "-o", out, "--fastq", "--quiet") == 0
    reads, record = table(out / "reads.tsv"), strict_json(out / "run.json")
    expected = [(own[0], name) for name, records in samples.items() for own in records]
    assert [(row["id"], row["sample"]) for row in reads] == expected
    assert record["bins"] == len({(row["id"][0], row["bin"]) for row in reads}) == 6
    assert record["molecules"] == "transcripts" and record["sequences"]["binned"] == len(reads)
    sizes = Counter((row["bin"], row["sample"]) for row in reads)
    for row in table(out / "bin_counts.tsv"):
        assert all(int(row[name]) == sizes[row["bin"], name] for name in samples)
    for name, records in samples.items():
        total = sum(int(row[name]) for row in table(out / "counts.tsv"))
        assert total == pytest.approx(2 * len(records), rel=0.01)
    inputs = [own for records in samples.values() for own in records]
    own = [
        (f"{r['id']} sample={r['sample']}", p[2])
        for r, p in zip(reads, inputs, strict=True)
        if r["bin"] == "bin2"
    ]
    assert (out / "bins/bin2_R2.fastq").read_text() == fastq_text(own)
    segments = [line.split("\t")[1] for line in (out / "graph.gfa").open() if line[0] == "S"]
    assert segments == [row["id"] for row in table(out / "bins.tsv")]
    assert (out / "report.html").is_file()
    assert budwood("bin", folder, "-o", out, "--quiet") == 2
    assert budwood("bin", folder, "-o", out, "--quiet", "--force") == 0
    assert not (out / "bins").exists()


def test_threads_spilling_and_order_change_nothing(samples, folder, tmp_path, monkeypatch):
    plain = package.bin(folder, tmp_path / "a", threads=1)
    monkeypatch.setattr(Room, "spill", lambda room, _: Spill(0, room.folder))
    package.bin(folder, tmp_path / "b", threads=3)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    backward = package.bin({name: records[::-1] for name, records in samples.items()})
    assert backward.pseudo_exons == plain.pseudo_exons and backward.bins == plain.bins
    assert set(backward.reads()) == set(plain.reads())
    assert backward.to_pandas()["reads"].sum() == plain.binned
    assert "bin1" in backward._repr_html_()


def test_a_run_that_stops_early_shows_no_bins(samples):
    result = package.bin(samples, until="pseudo-exons", k=np.int64(21), min_count=np.int32(2))
    assert "Pseudo-exons" in result._repr_html_() and "bins" not in result._repr_html_().lower()
    with pytest.raises(InputError, match="stopped before"):
        result.to_pandas("bins")
    with pytest.raises(InputError, match="must be one of"):
        result.to_pandas("summary")


@pytest.mark.parametrize("option", [{"min_count": None}, {"dominance": "0.9"}, {"k": 30.5}])
def test_options_of_the_wrong_type_are_refused(samples, option):
    with pytest.raises(InputError, match="must"):
        package.bin(samples, **option)


def test_genomes_of_equal_depth_are_parted_by_their_profiles():
    rng = np.random.default_rng(1)
    sources = [bases(2500, rng) for _ in range(18)]
    depths = np.repeat([[1, 8, 3], [8, 1, 3], [2, 5, 9], [5, 2, 1]], 6, axis=1)
    reads = {f"s{number}": pairs(sources, own, rng) for number, own in enumerate(depths)}
    result = package.bin(reads)
    assert len(result.bins) == 3 and min(quality(result, 6)) > 0.98
    assert [len(package.bin(reads, bins=count).bins) for count in (2, 5)] == [2, 5]


def test_one_sample_is_binned_by_depth_and_composition():
    rng = np.random.default_rng(2)
    reads = pairs(genomes([0.2, 0.3, 0.3], rng), np.repeat([12, 12, 30], 6), rng)
    result = package.bin(reads, molecules="genomes")
    assert min(quality(result, 6)) > 0.95
    assert package.bin({"full": reads, "empty": []}, molecules="genomes").bins == result.bins


@pytest.mark.parametrize("strand", ["forward", "reverse"])
def test_stranded_pairs_give_the_transcripts_own_strand(strand):
    gene = bases(300, np.random.default_rng(3))
    ends = [(gene[at : at + 60], turn(gene[at + 90 : at + 150])) for at in range(151)]
    reads = [(f"r{n}", *own[:: 1 if strand == "forward" else -1]) for n, own in enumerate(ends)]
    assert list(package.bin(reads, stranded=strand).pseudo_exons.values()) == [gene]


def test_a_bin_with_a_marker_gets_its_lineage(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "cache"))
    world, rng = World.simulate(tmp_path / "ref"), np.random.default_rng(4)
    sources = [bases(900, rng) + world.piece("t0", 0, 500) + bases(900, rng), bases(1000, rng)]
    first, second = package.bin(pairs(sources, [40, 40], rng), reference=world.folder).bins
    assert first.lineage.count(";") >= 3 and world.lineages["t0"].startswith(first.lineage)
    assert (first.marker_hits, second.lineage, second.marker_hits) == (1, "", 0)


def test_a_lineage_stops_where_markers_disagree():
    assert consensus([("d__A; p__B", 5), ("d__A; p__C", 4), ("Unassigned", 50)]) == "d__A"
    assert consensus([("d__A; p__B", 9), ("d__A; p__C", 1), ("d__A", 5)]) == "d__A; p__B"


def test_counts_pass_an_empty_read_and_do_not_saturate(tmp_path, out):
    word = "ACGGTCAATGCCTAGAGTCCA"
    path = tmp_path / "many.fastq"
    path.write_text(fastq_text([("empty", ""), *((f"r{n}", word) for n in range(70_000))]))
    assert budwood("bin", path, "-o", out, "-k", 21, "--kmers", "tsv", "--until", "counts") == 0
    assert table(out / "kmers_21.tsv") == [{"kmer": word, "many": "70000"}]
    package.bin(path, out, k=20, until="counts", force=True)
    with (out / "kmers_20.npy").open("rb") as file:
        assert [np.load(file).tolist() for _ in range(8)][3::4] == [[70_000]] * 2
        assert not file.read()


@pytest.mark.parametrize("reads", [[], [("a", "")], [("a", "ACGT" * 5)], [("a", "N" * 80)]])
def test_reads_without_kmers_get_no_bin(tmp_path, out, reads):
    result = package.bin(fasta(tmp_path / "few.fasta", reads), out, bins=2, fastq=True)
    assert [read.bin for read in result.reads()] == [None] * len(reads) and not result.bins


def test_formats_give_one_result_and_a_cut_gzip_is_refused(samples, tmp_path, refused):
    reads = [record[:2] for record in samples["s0"]]
    plain = package.bin(fasta(tmp_path / "s.fasta", [(n, s.lower()) for n, s in reads]))
    joined = b"".join(gzip.compress(fastq_text(part).encode()) for part in (reads[:99], reads[99:]))
    (path := tmp_path / "s.fastq.gz").write_bytes(joined)
    assert list(package.bin(path).reads()) == list(plain.reads())
    path.write_bytes(joined[:-20])
    assert "s.fastq.gz: cannot be read" in refused(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-k", 14), "from 15 to 31"),
        (("-k", 32), "from 15 to 31"),
        (("--min-count", "1e13"), "not a whole number"),
        (("--memory", "1e13"), "such as 8G"),
        (("--memory", "8"), "such as 8G"),
        (("--dominance", 0.2), "between 0.5 and 1"),
        (("--bins", 0), "1 or more"),
        (("--until", "counts", "--fastq"), "need bins"),
    ],
)
def test_bad_options_are_refused(folder, refused, options, message):
    assert message in refused(folder, *options)


def test_bad_reads_are_refused(samples, tmp_path, refused):
    reads = [record[:2] for record in samples["s0"]]
    (tmp_path / "a_R1.fastq").write_text(fastq_text(reads))
    (tmp_path / "a_R2.fastq").write_text(fastq_text(reads[:-1]))
    assert "mates differ in number" in refused(*tmp_path.glob("a_*"))
    assert "not nucleotides" in refused(fasta(tmp_path / "p.fasta", {"p": "MKLVEFIPQW" * 9}))


def test_a_graph_beyond_the_memory_is_refused(folder, refused, monkeypatch):
    monkeypatch.setattr("budwood.binning.assembly.BYTES_AN_EDGE", 1 << 20)
    assert "edges would take about" in refused(folder, "--memory", "1G")
    assert "even the smallest graph would take" in refused(folder, "--memory", "200M")


def test_the_least_memory_gives_the_same_compressed_bytes(folder, out, tmp_path, monkeypatch):
    package.bin(folder, tmp_path / "roomy", fastq=True, compress=True)
    monkeypatch.setattr("budwood.binning.assembly.BYTES_AN_EDGE", 1)
    monkeypatch.setattr("budwood.jobs.bin.space._LEAST", 0)
    package.bin(folder, out, fastq=True, compress=True, memory="256.2M")
    assert contents(out) == contents(tmp_path / "roomy")


def test_a_full_disk_fails_the_run_and_leaves_no_result(folder, out, monkeypatch, capsys):
    write, calls = os.pwrite, []

    def fill(file, data, at):
        calls.append(at)
        if len(calls) > 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, data[:100], at)

    monkeypatch.setattr(Room, "spill", lambda room, _: Spill(0, room.folder))
    monkeypatch.setattr(os, "pwrite", fill)
    assert budwood("bin", folder, "-o", out, "--quiet") == 1
    assert "No space left on device in" in capsys.readouterr().err
    assert not [path for path in out.rglob("*") if path.is_file() and path.stat().st_size]


KILLED = """
import os, signal, sys
from budwood.jobs import resuming
from budwood.jobs.bin import job, stages
resuming.GRACE_SECONDS = 0
stages.make_bins = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
job.bin(sys.argv[1], sys.argv[2], kmers="tsv", threads=1)
"""


def test_a_killed_run_counts_and_traces_nothing_again(folder, out, tmp_path, monkeypatch):
    package.bin(folder, tmp_path / "whole", kmers="tsv")
    assert subprocess.run([sys.executable, "-c", KILLED, folder, out]).returncode == -9
    monkeypatch.setattr("budwood.kmers.counting._deal", lambda *_: pytest.fail("done twice"))
    monkeypatch.setattr("budwood.binning.bins._locate", lambda *_: pytest.fail("done twice"))
    package.bin(folder, out, kmers="tsv")
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("last", ["survey", "assembly", "from-1", "bins"])
def test_a_run_goes_on_from_any_stage(folder, out, tmp_path, monkeypatch, last):
    package.bin(folder, tmp_path / "whole")
    save, saved = Checkpoints.save, []

    def save_and_stop(self, name, value):
        save(self, name, value)
        saved.append(name)
        if name == last:
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "GRACE_SECONDS", 0)
    monkeypatch.setattr(Checkpoints, "save", save_and_stop)
    assert budwood("bin", folder, "-o", out, "--quiet") == 1
    package.bin(folder, out)
    assert len(saved) == len(set(saved)) and contents(out) == contents(tmp_path / "whole")


def test_other_reads_or_options_start_afresh(samples, out, tmp_path, monkeypatch):
    path = fasta(tmp_path / "s.fasta", [record[:2] for record in samples["s0"]])
    monkeypatch.setattr(resuming, "GRACE_SECONDS", 0)
    for name, options in [("s0", {"k": 21}), ("s1", {})]:
        with monkeypatch.context() as patch, pytest.raises(TypeError):
            patch.setattr(stages.Stages, "seal", None)
            package.bin(path, out, force=True)
        if name != "s0":
            fasta(path, [record[:2] for record in samples[name]])
        found = package.bin(path, out, force=True, **options)
        assert list(found.reads()) == list(package.bin(path, **options).reads())


def test_a_quick_run_saves_nothing(folder, out, monkeypatch):
    monkeypatch.setattr(resuming, "GRACE_SECONDS", 1e9)
    monkeypatch.setattr(Checkpoints, "save", None)
    assert package.bin(folder, out).bins


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(
    samples, folder, out, tmp_path, monkeypatch
):
    clusters = pytest.importorskip("clusters", exc_type=ImportError)
    options = {"kmers": "npy", "fastq": True}
    whole = package.bin(folder, tmp_path / "whole", **options)
    with clusters.local_cluster() as cluster, cluster.get_client() as client:
        monkeypatch.chdir(folder)  # The workers are elsewhere.
        victims, count = [*client.run(os.getpid).values()][:1], WordCounter.count

        def count_and_kill(*arguments):
            for part in count(*arguments):
                while victims:
                    os.kill(victims.pop(), signal.SIGKILL)
                yield part

        with monkeypatch.context() as patch:
            patch.setattr(WordCounter, "count", count_and_kill)
            for name in ("kmers.counting._scatter", "binning.bins.trace", "jobs.bin.library._copy"):
                patch.setattr(f"budwood.{name}", lambda *_: pytest.fail("the client did it"))
            package.bin(".", out, **options, scheduler=cluster.scheduler_address)
        assert package.bin(samples, scheduler=client).bins == whole.bins
    found, expected = contents(out), contents(tmp_path / "whole")
    for name in ("run.json", "report.html"):  # These name the inputs.
        del found[name], expected[name]
    assert found == expected and not victims

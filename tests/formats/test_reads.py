import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.errors import InputError
from budwood.formats import files
from budwood.formats.reads import read_reads

RECORDS = [("a", b"ACGT"), ("007", b""), ("é:1", b"acgu")]
FASTA = ">a soil plot 4\nAC\nGT\n>007\n>é:1\tx\nacgu\n".encode()
FASTQ = "@a soil\nACGT\n+\n@+II\n@007\n\n+007\n\n@é:1\nacgu\n+\nIIII\n".encode()


def write(folder, data, name="reads"):
    (folder / name).write_bytes(data)
    return folder / name


def fastq(*ids):
    return "".join(f"@{name}\n{'ACGT'[i % 4]}\n+\nI\n" for i, name in enumerate(ids)).encode()


def records(*paths, **options):
    chunks = read_reads(*paths, **options)
    return [pair for reads in chunks for pair in zip(reads.ids, reads.sequences, strict=True)]


@pytest.mark.parametrize("data", [FASTA, FASTQ], ids=["fasta", "fastq"])
@pytest.mark.parametrize(
    "save",
    [
        lambda data: data,
        lambda data: data.rstrip(),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n# note\n" + data.replace(b"\n", b" \n\n"),
        lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
        bz2.compress,
        lzma.compress,
    ],
)
def test_any_saved_form_gives_the_same_reads(tmp_path, data, save):
    assert records(write(tmp_path, save(data), "my reads é.fa.gz")) == RECORDS


def test_qiime_artifact(tmp_path):
    with zipfile.ZipFile(tmp_path / "seqs.qza", "w") as archive:
        archive.writestr("uuid/VERSION", "QIIME 2")
        archive.writestr("uuid/data/dna-sequences.fasta", FASTA)
    assert records(tmp_path / "seqs.qza") == RECORDS


def test_standard_input():
    code = "from budwood.formats.reads import read_reads; print(next(read_reads('-')).sequences)"
    output = subprocess.check_output([sys.executable, "-c", code], input=gzip.compress(FASTQ))
    assert output.strip() == b"[b'ACGT', b'', b'acgu']"


@given(
    st.lists(st.text("ACGT", max_size=9), max_size=9),
    st.sampled_from([1, 3, 80]),
    st.sampled_from("@+I"),
    st.integers(1, 60),
    st.integers(1, 5),
)
def test_blocks_and_wrapping_do_not_matter(tmp_path_factory, sequences, wrap, quality, block, size):
    def lines(text):
        return "\n".join(text[at : at + wrap] for at in range(0, len(text), wrap))

    as_fasta = "".join(f">r{i}\n{lines(s)}\n" for i, s in enumerate(sequences))
    as_fastq = "".join(
        f"@r{i}\n{lines(s)}\n+\n{lines(quality * len(s))}\n" for i, s in enumerate(sequences)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_BLOCK", block)
        for text in (as_fasta, as_fastq):
            path = write(tmp_path_factory.getbasetemp(), text.encode())
            assert records(path, size=size) == [
                (f"r{i}", s.encode()) for i, s in enumerate(sequences)
            ]
            assert all(1 <= len(reads) <= size for reads in read_reads(path, size=size))


def test_records_longer_than_a_block_still_stream(tmp_path):
    data = b"".join(b">r%d\n%b\n" % (number, b"A" * 300_000) for number in range(10))
    assert (
        next(read_reads(write(tmp_path, data), write(tmp_path, data, "2"), size=1)).share_read < 0.5
    )


def test_long_reads_come_in_small_chunks_with_progress(tmp_path):
    data = b"".join(b">r%d\n%b\n" % (number, b"A" * 50_000) for number in range(200))
    chunks = list(read_reads(write(tmp_path, data)))
    assert sum(map(len, chunks)) == 200
    assert max(map(len, chunks)) < 110
    assert 0.1 < chunks[0].share_read < 0.6
    assert chunks[-1].share_read == 1


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("damage", [lambda d: d[:-20], lambda d: d[:-4], lambda d: d[:30] + d[40:]])
def test_damaged_compression_is_refused(tmp_path, compress, damage):
    with pytest.raises(InputError, match="reads: "):
        records(write(tmp_path, damage(compress(fastq(*range(500))))))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ACGT\n", "not FASTA or FASTQ"),
        (b">a\nAC\n>\nAC\n", "record 2 has no name"),
        (b">a\nAC>b\nAC\n", r"record 1 \('a'\) has '>'"),
        (">a\nAC\n".encode("utf-16"), "UTF-8"),
        (fastq("a") + b"@b\nACGT\n+\nII", r"record 2 \('@b'\) is cut short"),
        (b"@a\nACGT\n+\nII\n" + fastq("bcd"), "record 1 .* one quality for each"),
        (fastq("a") + b"b\nA\n+\nI\n", "record 2 .* start with '@'"),
        (b"@HD\tVN:1.6\n@SQ\tSN:x\n", r"no '\+' line"),
    ],
)
def test_refusals(tmp_path, data, message):
    with pytest.raises(InputError, match=f"reads: .*{message}"):
        records(write(tmp_path, data))


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="nothing: cannot be read: No such file"):
        records(tmp_path / "nothing")


def test_pairs(tmp_path):
    first = write(tmp_path, fastq("a/1", "SRR9.1 1:N", "SRR9.2.1"), "1")
    second = write(tmp_path, b">a/2\nTT\n>SRR9.1 2:N\n>SRR9.2.2\nG\n", "2")
    one, two = read_reads(first, second, size=2)
    assert one.ids + two.ids == ["a", "SRR9.1", "SRR9.2"]
    assert (one.sequences, one.qualities, one.mates) == ([b"A", b"C"], [b"I", b"I"], [b"TT", b""])


@pytest.mark.parametrize("size", [1, 2, 9])
@pytest.mark.parametrize(
    ("mates", "message"),
    [
        ("a", "second reads end after pair 1"),
        ("abc", "first reads end after pair 2"),
        ("ac", "pair 2 is 'b' and 'c'"),
    ],
)
def test_mates_that_disagree(tmp_path, size, mates, message):
    paths = write(tmp_path, fastq(*"ab"), "R1"), write(tmp_path, fastq(*mates), "R2")
    with pytest.raises(InputError, match=f"R1 and .*R2: .*{message}"):
        records(*paths, size=size)


@pytest.mark.parametrize("ids", [["a/1", "a/2", "b/1", "b/2"], "aabb"])
def test_interleaved_pairs(tmp_path, ids):
    (reads,) = read_reads(write(tmp_path, fastq(*ids)))
    assert (reads.ids, reads.sequences, reads.mates) == (["a", "b"], [b"A", b"G"], [b"C", b"T"])
    with pytest.raises(InputError, match="after pair 2"):
        records(write(tmp_path, fastq(*ids, "c")))


@pytest.mark.parametrize(
    "data", [fastq("SRR9.1", "SRR9.2"), fastq(*"aaaa"), b">a.1\nA\n>a.2\nA\n>b.1\nA\n>b.2\nA\n"]
)
def test_like_names_are_not_pairs(tmp_path, data):
    assert next(read_reads(write(tmp_path, data))).mates is None


def test_rows_of_an_alignment(tmp_path):
    path = write(tmp_path, b"# STOCKHOLM 1.0\na AC-t\nb A-G.\n//\n")
    assert records(path) == [("a", b"AC-t"), ("b", b"A-G.")]

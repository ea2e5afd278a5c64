"""Whatever is done to a valid file, it is read or refused by name."""

import gzip
import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_files import FILES, counts, reads, records

from budwood.core.errors import InputError
from budwood.formats.packed import read_packed
from budwood.formats.samples import group_samples
from budwood.likelihood.spec import parse_model

ODD = [
    *(bytes([mark]) for mark in b"\n\r \t\0'\"()[]{},;:#>@+-.0=|\xff"),
    *(word.encode() for word in ("", "-1", "1e999", "NaN", "null", "9" * 5000, "²", "\x85", "//")),
]
edits = st.lists(
    st.tuples(st.integers(0, 999), st.sampled_from([0, 1, 4, 30]), st.sampled_from(ODD)),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


def edited(data, changes):
    for place, length, new in changes:
        at = place % (len(data) + 1)
        data = data[:at] + new + data[at + length :]
    return data


def outcome(reader, path):
    try:
        return reader(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        return str(error)


def packed(path):
    return records(each.unpack() for each in read_packed(path))


@settings(max_examples=30)
@given(edits)
def test_an_edited_file_is_read_or_refused(path, changes):
    for reader, text in FILES.values():
        path.write_bytes(edited(text.encode(), changes))
        result = outcome(reader, path)
        if reader is reads:
            assert outcome(packed, path) == result


def artifact(kind, files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"VERSION": "2", "metadata.yaml": f"type: {kind}", **files}.items():
            archive.writestr(zipfile.ZipInfo(f"u/{name}"), text, zipfile.ZIP_DEFLATED)
    return data.getvalue()


DEMULTIPLEXED = {"data/MANIFEST": "sample-id,filename,direction\na,a.fq,forward\n", "data/a.fq": ""}
ARCHIVES = [
    (counts, artifact("FeatureTable[Frequency]", {"data/table": FILES["counts"][1]})),
    (
        lambda path: group_samples([path]),
        artifact("SampleData[SequencesWithQuality]", DEMULTIPLEXED),
    ),
    (reads, gzip.compress(FILES["fasta"][1].encode(), mtime=0)),
]


@given(st.integers(0, 999), st.binary(min_size=1, max_size=2))
def test_a_damaged_archive_is_read_or_refused(path, place, new):
    for reader, data in ARCHIVES:
        path.write_bytes(edited(data, [(place, len(new), new)]))
        outcome(reader, path)


@given(st.lists(st.sampled_from([*"+{}/,.=-0149FGRIUBe", "GTR", "LG", "+G", "+R2", "{1/2}", "²"])))
def test_any_model_string_is_read_or_refused(pieces):
    with suppress(InputError):
        model = parse_model("HKY" + "".join(pieces)).model
        assert parse_model(str(model)).model.alphabet is model.alphabet


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("stockholm", "//\n", "\x85", "cut short"),
        ("iqtree", "\n 2 1.8", "\n \n", "cut short"),
        ("fastq", "@+II", "@+éI", "not ASCII"),
        ("nexus matrix", "nchar=4", "nchar=" + "9" * 5000, "NCHAR"),
        ("nexus trees", "(1:1,2:1)[&posterior=0.9]", "(1:1,2:1)[&prob=0.9.1](", "not Newick"),
        ("sheet of files", "gut\tfile", "gut\t" + "x" * 300, "there is no file"),
        ("jplace", '"r",2', '"r",-2', "placement 2 gives 'r' the mass -2"),
        ("jplace", '"r",2', '"r",' + "9" * 400, "not a jplace file"),
        ("jplace", '"q"', '"\\ud800"', "not a character"),
        ("jplace", '"a":1', '"a":1e999', '"a": null'),
        ("streamed jplace", FILES["jplace"][1], "null", "expected an object"),
    ],
    ids=range(11),
)
def test_edits_that_once_raised_another_error(path, kind, old, new, message):
    reader, text = FILES[kind]
    path.write_bytes(text.replace(old, new).encode())
    assert message in outcome(reader, path)

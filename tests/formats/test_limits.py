"""Input that is far too large, or claims to be, is refused within a cap on memory and time."""

import gzip
import json
import lzma
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from biom import Table
from small_files import FILES

from budwood.core.errors import InputError
from budwood.formats import limits, newick
from budwood.formats.archive import artifact_in
from budwood.formats.packed import read_packed

CAPPED = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from small_files import FILES
from budwood.core.errors import InputError
messages = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        FILES[path.stem][0](path)
        messages[path.name] = "read"
    except InputError as error:
        messages[path.name] = str(error)[:400]
print(json.dumps(messages))
"""
MANY = 300_000
NAMES = [f"n{number}" for number in range(50_000)]
BOMB = gzip.compress(b"A" * (1 << 24)) * 600  # 10 GB.
HOSTILE = {  # The kind of file, then any suffix.
    "fasta.gz": (gzip.compress(b">a\n") + BOMB, "unpacks to"),
    "counts.gz": (BOMB, "unpacks to"),
    "phylip.size": ("999999999999 999999999999\na ACGT\n", "declares 999999999999 rows"),
    "nexus matrix.size": (FILES["interleaved nexus"][1].replace("=3", "=999999999999"), "NCHAR is"),
    "phylip matrix.size": ("999999999\na 0\n", "cannot hold them"),
    "matrix.size": ("\t".join(["", *NAMES]) + "".join(f"\n{n}\t0" for n in NAMES), "50,000 names"),
    "biom.size": (
        FILES["biom"][1].replace("[\n0,\n0,", "[\n999999999999,\n0,"),
        "not a valid BIOM",
    ),
    "jplace.deep": ('{"placements":' + "[" * MANY, "not a jplace file"),
    "biom.deep": ('{"rows":' + "[" * MANY, "not a valid BIOM"),
    "newick.deep": ("(" * 10 * MANY, "parentheses"),
    "nexus trees.deep": ("#NEXUS" + "[" * MANY, "never closed"),
    "best model.long": ("GTR" + "," * MANY, "not a model file"),
    "iqtree.long": (FILES["iqtree"][1].replace("LG+G2", "LG+G2" + "\n" * MANY), "read"),
    "headers.long": ("a" + ";" * MANY + "\nb d__B" + " " * MANY + "x", "read"),
    "counts.long": ("id,x\na," + "1" * MANY, "overlong cell"),
    "newick.long": ("(a" + " " * MANY + ":" + "[" * MANY, "not Newick"),
    "fastq.long": ("@a\n" + "A\n" * MANY + "+\n" + "I\n" * MANY, "read"),
}


def hdf5_table(path, change):
    with h5py.File(path, "w") as file:
        Table(np.ones((1, 2)), ["a"], ["x", "y"]).to_hdf5(file, "test")
        change(file["sample/matrix"])


def test_hostile_files_end_within_the_caps(tmp_path):
    for name, (content, _) in HOSTILE.items():
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    hdf5_table(
        tmp_path / "biom.big",
        lambda group: group.create_dataset("x", (1 << 40,), "f8", chunks=True),
    )
    hdf5_table(tmp_path / "biom.index", lambda group: group["indices"].__setitem__(0, 1 << 30))
    expected = {name: message for name, (_, message) in HOSTILE.items()}
    expected |= {"biom.big": "unpacks to", "biom.index": "not a valid BIOM"}
    settings = {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, tmp_path]
    messages = json.loads(subprocess.check_output(command, env=os.environ | settings))
    assert {name: text for name, text in messages.items() if expected[name] not in text} == {}


@pytest.fixture
def cramped(monkeypatch):
    """Leave room for 1 MB in one piece."""
    monkeypatch.setattr(limits, "FREE_BYTES", 100_000)
    monkeypatch.setattr("budwood.formats.packed._LONGEST", 0)
    monkeypatch.setattr("budwood.formats.packed._BLOCK", 1000)
    monkeypatch.setattr(limits, "memory_budget", lambda: 3_000_000)


@pytest.mark.parametrize(
    ("kind", "text", "what"),
    [
        ("fasta", ">a\n" + "A" * 2_000_000, "a line"),
        ("fasta", ">a\nA\n>b\n" + ("A" * 99 + "\n") * 20_000, "record 2"),
        ("fastq", "@a\n" + ("A" * 99 + "\n") * 20_000, "record 1"),
        ("newick", "(a,b);\n" * 200_000, "the file"),
        ("families", "# STOCKHOLM 1.0\n" + "#=GF CC note\n" * 100_000, "one alignment"),
        (
            "a2m",
            "".join(f">{n}\n{'A' * n}{'c' * (200 + n)}{'A' * (99 - n)}\n" for n in range(99)),
            "the alignment, with",
        ),
    ],
    ids=range(6),
)
def test_what_memory_cannot_hold_is_refused(cramped, tmp_path, kind, text, what):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=f"file: {what}.* is over"):
        FILES[kind][0](tmp_path / "file")
    if kind.startswith("fast"):
        with pytest.raises(InputError, match=f"file: {what}.* is over"):
            list(read_packed(tmp_path / "file"))


def test_streamed_records_may_together_pass_memory(cramped, tmp_path):
    (tmp_path / "file").write_text((">a\n" + ("ACGT" * 25 + "\n") * 5000) * 8)
    assert len(FILES["fasta"][0](tmp_path / "file")) == 8


def test_a_long_window_may_pack_tighter_than_gzip(cramped, tmp_path):
    text = "".join(f">{row}\nA{'-' * 50_000}\n" for row in range(100))
    (tmp_path / "file").write_bytes(lzma.compress(text.encode(), preset=1))
    assert len(text) > limits.FREE_BYTES + 500 * (tmp_path / "file").stat().st_size
    assert len(FILES["aligned fasta"][0](tmp_path / "file")) == 100


def test_a_tree_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(newick, "_MOST_NODES", 2)
    with pytest.raises(InputError, match="the limit is 2 tips"):
        newick.parse_newick("(a,b,c,d);")


def test_an_artifacts_type_may_be_folded(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.qza", "w") as archive:
        archive.writestr("VERSION", "")
        archive.writestr("metadata.yaml", "type: A[B] % Properties('c',\n  'd')\nformat: E\n")
        assert artifact_in(zipfile.Path(archive)).type == "A[B] % Properties('c', 'd')"

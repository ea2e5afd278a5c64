"""Files from other programs, against the counts that independent readers found."""

import csv

import numpy as np
import pytest

from budwood.formats.alignment import read_alignment
from budwood.formats.biom import parse_biom
from budwood.formats.counts import read_counts
from budwood.formats.jplace import read_jplace
from budwood.formats.lineages import read_lineages
from budwood.formats.reads import read_reads
from budwood.formats.samples import group_samples
from budwood.formats.tree_files import parse_trees


def sequences(path):
    if "aligned" in path.name or path.suffix == ".a2m":
        return alignment(path)
    lengths = [len(sequence) for reads in read_reads(path) for sequence in reads.sequences]
    return len(lengths), sum(lengths)


def alignment(path):
    return read_alignment(path)[1].shape


def trees(path):
    found = parse_trees(path.read_text())
    return len(found), len(found[0].tips)


def placements(path):
    jplace = read_jplace(path)
    return len(jplace.names), len(jplace.tree.tips)


READERS = {
    "fasta": sequences,
    "fastq": sequences,
    "phylip": alignment,
    "stockholm": alignment,
    "clustal": alignment,
    "newick": trees,
    "nexus": lambda path: alignment(path) if "matrix" in path.read_text().lower() else trees(path),
    "jplace": placements,
    "biom": lambda path: parse_biom(path.read_bytes())[2].shape,
}


@pytest.mark.parametrize("kind", READERS)
def test_counts_and_sizes(shared, kind):
    rows = csv.DictReader((shared / "formats/files.tsv").read_text().splitlines(), delimiter="\t")
    expected = {
        row["file"]: (int(row["count"]), int(row["size"]))
        for row in rows
        if row["file"].startswith(f"{kind}/")
    }
    assert expected
    assert {name: READERS[kind](shared / "formats" / name) for name in expected} == expected


def test_one_table_in_three_formats(shared):
    folder = shared / "amplicon/mockrobiota/mock-16"
    ids = next(read_reads(folder / "rep-seqs.qza")).ids
    text, *others = (read_counts(folder / f"table.{kind}", ids) for kind in ("tsv", "biom", "qza"))
    for other in others:
        order = [other.features.index(feature) for feature in text.features]
        np.testing.assert_array_equal(other.counts.toarray()[order], text.counts.toarray())


def test_qiime_taxonomy(shared):
    lineages = read_lineages(shared / "amplicon/moving-pictures/taxonomy.qza")
    assert {lineage.names[:1] for lineage in lineages.values()} <= {("Bacteria",), ("Archaea",), ()}
    assert len(lineages) > 700


def test_miseq_run(shared):
    samples = group_samples((shared / "amplicon/miseq-sop").glob("*.fastq.gz"))
    assert len(samples) == 7
    (mock,) = [sample for sample in samples if sample.name == "Mock"]
    assert sum(len(reads.mates) for reads in read_reads(*mock.files[0])) == 4779

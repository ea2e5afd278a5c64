import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.sequences import Batch
from budwood.formats.fasta import format_fasta
from budwood.placement.extend import (
    extend_queries,
    extend_reference,
    insertion_widths,
    mask_queries,
)


def lines(rows):
    return [row.tobytes().decode() for row in rows]


def test_worked_example():
    reads = Batch.join([b"MKJLUBZOXV", b"aacug"])  # RNA on the reverse strand.
    columns = np.array([-1, -1, 0, 1, -1, -1, 2, 3, 4, -1, 4, 3, -1, 1, -1], np.int32)
    strand = np.array([1, -1], np.int8)
    insertions = insertion_widths(reads.offsets, columns, strand, 5)
    assert lines(extend_queries(reads, columns, strand, insertions)) == ["mkJLubZOXv", ".c-Ag.-UU."]
    assert lines(mask_queries(reads, columns, strand, 5)) == ["JLZOX", "-A-UU"]
    reference = extend_reference(np.frombuffer(b"ac.GT", np.uint8)[None], insertions)
    assert format_fasta(["é"], reference) == ">é\n..AC..-GT.\n".encode()


@given(st.lists(st.tuples(st.text("MID", max_size=9), st.booleans()), max_size=5))
def test_every_residue_keeps_its_column(paths):
    rng = np.random.default_rng(0)
    given_reads, columns, forward_reads, masks = [], [], [], []
    for path, reverse in paths:
        read, own, mask = "", [], ""
        for step in path:
            letter = "-" if step == "D" else rng.choice(list("ACGT"))
            if step != "D":
                read += letter
                own.append(len(mask) if step == "M" else -1)
            if step != "I":
                mask += letter
        forward_reads.append(read)
        masks.append(mask.ljust(9, "-"))
        given_reads.append(read[::-1].translate(str.maketrans("ACGT", "TGCA")) if reverse else read)
        columns += own[::-1] if reverse else own
    reads = Batch.join([read.encode() for read in given_reads])
    columns = np.array(columns, np.int32)
    strand = np.array([-1 if reverse else 1 for _, reverse in paths], np.int8)
    rows = extend_queries(
        reads, columns, strand, insertion_widths(reads.offsets, columns, strand, 9)
    )
    assert [row.replace(".", "").replace("-", "").upper() for row in lines(rows)] == forward_reads
    assert lines(rows[:, np.isin(rows, list(b"ACGT-")).all(axis=0)]) == masks
    assert not paths or (rows != ord(".")).any(axis=0).all()

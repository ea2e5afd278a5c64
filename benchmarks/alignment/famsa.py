"""Align a FASTA file with FAMSA's defaults on one thread. It runs in a Python that has pyfamsa."""

import sys
from pathlib import Path

if __name__ == "__main__":
    from pyfamsa import Aligner, Sequence

    lines = Path(sys.argv[1]).read_bytes().split()
    sequences = [Sequence(name[1:], row) for name, row in zip(lines[::2], lines[1::2])]  # noqa: B905
    for row in Aligner(threads=1).align(sequences):
        sys.stdout.buffer.write(b">%b\n%b\n" % (row.id, row.sequence))

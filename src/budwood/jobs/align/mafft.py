"""MAFFT's L-INS-i as the aligner of subsets, for those who ask for it."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.formats.alignment import parse_alignment
from budwood.msa.alignment import Msa

_OPTIONS = ("--localpair", "--maxiterate", "1000", "--anysymbol", "--quiet")


def mafft_aligner(alphabet: Alphabet) -> Callable[[Batch], Msa]:
    program = shutil.which("mafft")
    if program is None:
        raise InputError("--aligner mafft needs the program mafft, which is not on PATH")

    def align(sequences: Batch) -> Msa:
        if len(sequences) == 1:
            return Msa.of_rows(sequences.data[None])
        texts = (alphabet.decode(sequences[row]).tobytes() for row in range(len(sequences)))
        with TemporaryDirectory() as folder:
            path = Path(folder, "subset.fasta")
            path.write_bytes(b"".join(b">%d\n%b\n" % record for record in enumerate(texts)))
            command = [program, *_OPTIONS, "--nuc" if alphabet is DNA else "--amino", path.name]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode or not done.stdout:
            raise OSError(f"mafft failed with status {done.returncode}: {done.stderr.strip()}")
        rows = parse_alignment(done.stdout)[1]
        return Msa.of_rows(np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1), ord("-"))

    return align

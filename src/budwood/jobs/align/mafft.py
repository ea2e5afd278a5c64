"""MAFFT's L-INS-i as the aligner of subsets, for those who ask for it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from functools import partial

import numpy as np

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.cleanup import on_abort, scratch_folder
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.formats.alignment import parse_alignment
from budwood.formats.fasta import format_records
from budwood.msa.alignment import Msa

_COMMAND = ("mafft", "--localpair", "--maxiterate", "1000", "--anysymbol", "--quiet")


def mafft_aligner(alphabet: Alphabet) -> Callable[[Batch], Msa]:
    if shutil.which("mafft") is None:
        raise InputError("--aligner mafft needs the program mafft, which is not on PATH")
    return partial(_align, alphabet)


def _align(alphabet: Alphabet, sequences: Batch) -> Msa:
    rows = (alphabet.decode(sequences[row]).tobytes() for row in range(len(sequences)))
    with scratch_folder() as folder:
        (folder / "subset").write_bytes(
            format_records((b"%d" % at, it) for at, it in enumerate(rows))
        )
        process = subprocess.Popen(
            [*_COMMAND, "--nuc" if alphabet is DNA else "--amino", "subset"],
            cwd=folder,
            env=os.environ | {"MAFFT_TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,  # It is a script, whose children must end with it.
        )
        stop = partial(os.killpg, process.pid, signal.SIGKILL)
        with process, on_abort(stop):
            try:
                text, complaint = process.communicate()
            finally:
                if process.poll() is None:
                    stop()
    if process.returncode or not text:
        raise OSError(f"mafft failed with status {process.returncode}: {complaint.strip()}")
    letters = np.frombuffer(b"".join(parse_alignment(text)[1]), np.uint8)
    return Msa.of_rows(letters.reshape(len(sequences), -1), ord("-"))

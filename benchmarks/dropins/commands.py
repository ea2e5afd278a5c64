"""Run budwood's stand-ins, whichever program of the same name is on PATH."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers import JPLACE
from benchmarks.process import Cost, run


def stand_in(folder: Path, program: str, *arguments: object) -> Cost:
    """Start with no index stored."""
    with TemporaryDirectory() as empty:
        words = ("-m", "budwood.dropin", program, *arguments)
        return run(folder, sys.executable, *words, BUDWOOD_CACHE=empty)


def run_sepp(folder: Path, alignment: Path, tree: Path, model: Path, reads: Path) -> Cost:
    inputs = ("-a", alignment, "-t", tree, "-r", model, "-f", reads)
    cost = stand_in(folder, "run_sepp.py", *inputs, "-x", 1)
    (folder / "output_placement.json").rename(folder / JPLACE)
    return cost

"""budwood's side of a benchmark: through its command, or as arrays for a call in this process."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, emptied, run
from benchmarks.trees.classic_peers import TREE
from benchmarks.trees.search_data import ALIGNMENT, empirical
from budwood.core.alphabet import Alphabet, guess_alphabet
from budwood.core.tree import Tree
from budwood.formats.alignment import read_alignment
from budwood.inference.packing import Codes

Value = TypeVar("Value")


def infer(bench: Bench, data: Path, *options: str) -> Result:
    """Time the whole job, from the start of Python to the written tree, with kernels compiled."""

    def action(folder: Path) -> Cost:
        small = empirical(bench, "protein-21" if data.name.startswith("protein") else "primates-12")
        _compile_kernels(bench.work / "warm-up", small, options)
        return _infer(folder, data, options)

    return bench.once(f"classic/{data.name}-budwood{''.join(options)}", action, peer=False)


def _infer(folder: Path, data: Path, options: tuple[str, ...]) -> Cost:
    arguments = (data / ALIGNMENT, "-o", TREE, "--threads", 1, *options)
    return run(folder, "budwood", "tree", "infer", *arguments)


@cache
def _compile_kernels(folder: Path, data: Path, options: tuple[str, ...]) -> None:
    _infer(emptied(folder), data, options)


def arrays(data: Path) -> tuple[list[str], Codes, Alphabet]:
    names, text = read_alignment(data / ALIGNMENT)
    alphabet = guess_alphabet(text)
    return names, alphabet.encode(text), alphabet


def rows_for(tree: Tree, names: list[str], codes: Codes) -> Codes:
    row = {name: at for at, name in enumerate(names)}
    return codes[[row[name] for name in tree.tip_names]]


def timed(function: Callable[..., Value], *arguments: object) -> tuple[Value, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start

"""Simulate sequences on a given or a random tree."""

import json
import logging
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from budwood import __version__
from budwood.core.errors import InputError, some
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget, require_memory
from budwood.core.output import SEAL, check_output, drafting
from budwood.core.tree import Tree
from budwood.formats.fasta import format_records
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.inference.simulation import Indels, evolve, with_typical_values, yule_tree
from budwood.jobs import display
from budwood.jobs.options import check_count, own_threads
from budwood.jobs.tree.inputs import TreeSource, check_lengths, load_tree
from budwood.jobs.tree.models import read_model

FILES = ("alignment.fasta", "sequences.fasta", "tree.nwk")
_BRANCH_LENGTH = 0.05
_INDEL_LENGTH = 3.0
_CELL_BYTES, _COLUMN_BYTES, _TIP_BYTES = 6, 300, 1200
_MOST_TIPS = 1_000_000
_MOST_INDELS = 1e7
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SimulateResult:
    model: str
    tree: Tree = field(repr=False)
    alignment: dict[str, str] = field(repr=False)  # The true one.

    @property
    def sequences(self) -> dict[str, str]:
        return {name: row.replace("-", "") for name, row in self.alignment.items()}

    @property
    def newick(self) -> str:
        return f"{format_newick(self.tree)}\n"

    @property
    def fasta(self) -> str:
        """The true alignment."""
        return _fasta(self.alignment)

    def _repr_html_(self) -> str:
        rows = display.table_html(("id", "row"), self.alignment.items(), len(self.alignment))
        facts = {"model": self.model}
        return display.summary_html("Simulation", facts, rows, display.tree_html(self.tree))


def simulate(
    output: FilePath | None = None,
    *,
    tree: TreeSource | None = None,
    tips: int | None = None,
    branch_length: float | None = None,
    clock: bool = False,
    length: int = 1000,
    model: FilePath = "GTR+G",
    indel_rate: float = 0.0,
    indel_length: float | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> SimulateResult:
    """Evolve a root sequence of `length` along `tree`, or along a random tree of `tips`.

    `output` is a folder for the true alignment, the unaligned sequences and the tree.
    """
    check_count("--tips", tips)
    check_count("--length", length)
    check_count("--seed", seed, least=0)
    _check_number("--branch-length", branch_length, 0)
    _check_number("--indel-rate", indel_rate, 0)
    _check_number("--indel-length", indel_length, 1)
    if (tree is None) == (tips is None):
        raise InputError("give either --tree, or --tips for a random one")
    if tree is not None and (clock or branch_length is not None):
        raise InputError("--branch-length and --clock shape a random tree, so not with --tree")
    if indel_length is not None and not indel_rate:
        raise InputError("--indel-length needs an --indel-rate above 0")
    if tips and tips > _MOST_TIPS:
        raise InputError(f"--tips can be at most {_MOST_TIPS:,}")
    if output is not None:
        check_output(Path(output), FILES, force=force)
    complete = with_typical_values(read_model(model))
    indels = Indels(indel_rate, indel_length or _INDEL_LENGTH)
    rng = np.random.default_rng(seed)
    mean = _BRANCH_LENGTH if branch_length is None else branch_length
    truth = yule_tree(tips or 1, mean, rng, clock=clock) if tree is None else _given_tree(tree)
    changes = truth.length[:-1].sum() * complete.scale
    _check_size(len(truth.tips), changes, length, indels, memory_budget(memory))
    log.info("Model: %s", complete)
    with own_threads(1):
        rows = complete.alphabet.decode(evolve(truth, complete, length, indels, rng))
    log.info("Simulated %s sequences in %s columns", *(f"{size:,}" for size in rows.shape))
    aligned = dict(zip(truth.tip_names, (row.tobytes().decode() for row in rows), strict=True))
    result = SimulateResult(str(complete), truth, aligned)
    if output is not None:
        record = {"command": "tree simulate", "version": __version__, "model": result.model}
        numbers = {"tips": len(rows), "length": length, "columns": rows.shape[1], "seed": seed}
        _write(Path(output), result, record | numbers | {"indels": indels._asdict()}, force)
    return result


def _check_number(option: str, value: float | None, least: float) -> None:
    if value is not None and not least <= value < math.inf:
        raise InputError(f"{option} must be a number of {least} or more, not {value!r}")


def _given_tree(source: TreeSource) -> Tree:
    named = load_tree(source, "--tree")
    check_lengths(named, "a simulation")
    if spaced := [name for name in named.tree.tip_names if name.split() != [name]]:
        raise InputError(f"{named.name}: a name in FASTA ends at a space; rename {some(spaced)}")
    return named.tree


def _check_size(tips: int, tree_length: float, length: int, indels: Indels, budget: int) -> None:
    insertions = (length + indels.mean_length) * indels.rate * tree_length
    columns = length + insertions * indels.mean_length
    what = f"an alignment of {tips:,} rows and about {columns:,.0f} columns"
    advice = "use fewer tips, a smaller --length or --indel-rate, or shorter branches"
    if insertions > _MOST_INDELS:
        raise InputError(f"{what} has too many indels; {advice}")
    need = columns * (_CELL_BYTES * tips + _COLUMN_BYTES) + _TIP_BYTES * tips
    require_memory(PROCESS_BYTES + need, budget, what, advice)


def _fasta(records: dict[str, str]) -> str:
    return format_records((name.encode(), row.encode()) for name, row in records.items()).decode()


def _write(folder: Path, result: SimulateResult, record: dict[str, object], force: bool) -> None:
    texts = (result.fasta, _fasta(result.sequences), result.newick, json.dumps(record) + "\n")
    with drafting(folder, FILES, force=force) as draft:
        for name, text in zip((*FILES, SEAL), texts, strict=True):
            (draft / name).write_bytes(text.encode())

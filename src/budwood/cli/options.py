"""Options that several commands share. Their names are the functions' keywords."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, Token


def _whole_number(_: type, tokens: Sequence[Token]) -> int:
    """Refuse `1.6`, which cyclopts would round."""
    try:
        return int(tokens[0].value)
    except ValueError:
        raise ValueError(f"{tokens[0].value!r} is not a whole number.") from None


INPUT = Group("Input and output", sort_key=0)
EXTRAS = Group("More output", sort_key=3)
RUNNING = Group("Running", sort_key=4)
Output = Annotated[Path, Parameter(name=["--output", "-o"], group=INPUT)]
Switch = Annotated[bool, Parameter(show_default=False)]
Count = Annotated[int | None, Parameter(converter=_whole_number)]
ReferenceModel = Annotated[
    str | None,
    Parameter(
        help="A name (GTR+G), a RAxML-NG string, a RAxML, IQ-TREE or FastTree file, a partition "
        "file or a PAML matrix. Fitted if not given."
    ),
]


@Parameter(name="*", group=Group("Reference (default: the embedded 16S reference)", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ReferenceOptions:
    reference: Annotated[Path | None, Parameter(name=["--reference", "-r"])] = None
    "A budwood reference, a pplacer or TIPP package, or a QIIME 2 SEPP database."
    alignment: Path | None = None
    "Your own reference alignment; needs --tree."
    tree: Path | None = None
    "Its tree, in Newick."
    model: ReferenceModel = None
    taxonomy: Path | None = None
    "A table of tip names and their lineages."


@Parameter(name="*", group=Group("Method", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    labels: Literal["calibrated", "tipp"] = "calibrated"
    "Label down to the last rank with enough calibrated confidence, or by TIPP's rule."
    confidence: float | None = None
    "Name a rank at this confidence (0 to 1). The default rule also guards against novel taxa."
    alignment_support: float = 0.95
    "With --labels tipp: keep alignments until they have this much support."
    placement_support: float = 0.95
    "With --labels tipp: keep placements until they have this much support."
    alignment_subset_size: Count = None
    "The most tips for one profile HMM (SEPP's -A)."
    placement_subset_size: Count = None
    "Search only a subtree of this many tips (SEPP's -P), not the whole tree."


@Parameter(name="*", group=EXTRAS)
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    extended_alignment: Switch = False
    "Write alignment.fasta: the reference with the placed queries aligned to it."
    graft: Switch = False
    "Write grafted.nwk: the tree with each placed query as a tip (and filter --table to it)."
    compress: Switch = False
    "Gzip the files that hold a record for each read."


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    threads: Count = None
    "By default, the cores that this process may use. Results do not depend on it."
    seed: Annotated[int, Parameter(converter=_whole_number)] = 0
    "Seed for random choices."
    force: Switch = False
    "Replace a finished result."
    quiet: Annotated[Switch, Parameter(name=["--quiet", "-q"])] = False
    "Print only warnings and errors."


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class HeavyOptions(RunOptions):
    memory: str | None = None
    "The most to use, such as 8G. By default 80% of what the machine or the job allows."


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class ClusterOptions(HeavyOptions):
    scheduler: str | None = None
    "Run on a Dask cluster: its scheduler's address (tcp://host:8786) or scheduler file."

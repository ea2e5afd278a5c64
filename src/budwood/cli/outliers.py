"""The `outliers` command."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import EXTRAS, INPUT, Count, HeavyOptions
from budwood.cli.terminal import call_or_print
from budwood.cli.tree import Outgroup, Output
from budwood.core.choices import AlphabetName, OutlierMethod


@Parameter(name="*", group=Group("Method", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    method: OutlierMethod | None = None
    "By default majority, which grows a model of the family; branches for trees."
    tree: Path | None = None
    "The sequences' tree, to judge them by its long branches."
    outgroup: Outgroup = ()
    "Never flag these names. Separate them by commas, or repeat the option."
    threshold: float | None = None
    "A fixed score at which to draw the line, in the method's own unit."
    deviations: float | None = None
    "For edit and gaps: standard deviations above the mean distance; by default 2."
    sample_share: float | None = None
    "For ensemble and hmm (by default 0.1), and for edit (0.05)."
    subset_size: Count = None
    "For ensemble: the most sequences in its smallest models; by default 10."
    trials: Count = None
    "For ensemble and hmm: the number of samples; by default 3."
    alphabet: AlphabetName | None = None
    "Recognised if not given."


@Parameter(name="*", group=EXTRAS)
@dataclass(frozen=True, kw_only=True)
class MoreOutput:
    cleaned: str | None = None  # A `Path` would lose the slash that marks a folder.
    "The input without its outliers: a file, or a folder for several inputs."
    report: Path | None = None
    "A web page with the scores."


_METHOD, _MORE, _RUN = MethodOptions(), MoreOutput(), HeavyOptions()


def outliers(
    sequences: Annotated[list[Path], Parameter(group=INPUT)],
    /,
    *,
    output: Output = None,
    method: MethodOptions = _METHOD,
    more: MoreOutput = _MORE,
    run: HeavyOptions = _RUN,
) -> None:
    """Find the sequences that are not homologous to the majority.

    Example: budwood outliers family.fasta -o outliers.tsv --cleaned clean.fasta

    Parameters
    ----------
    sequences
        Files or folders of sequences, aligned or not, or of trees; - is standard input.
    output
        File for the table. By default, standard output.
    """
    options = asdict(method) | asdict(more)
    options |= {"threads": run.threads, "memory": run.memory, "seed": run.seed}
    call_or_print(budwood.outliers, lambda it: [it.tsv], output, run, data=sequences, **options)


COMMANDS: tuple[Callable[..., None], ...] = (outliers,)

"""The commands `budwood align` and `budwood alignment compare`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import EXTRAS, INPUT, ClusterOptions, Count, HeavyOptions, Switch
from budwood.cli.terminal import call_or_print
from budwood.cli.tree import Input, Output
from budwood.core.choices import (
    Aligner,
    AlignmentFormat,
    AlphabetName,
    Decomposition,
    Merger,
    TreeMethod,
)

_METHOD = Group("Method (the defaults need no tuning)", sort_key=2)
_Scoring = Parameter(group=Group("Scoring", sort_key=1))


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    add_to: Path | None = None
    "An alignment to add the sequences to. Its rows come first, and its columns stay as they are."
    format: AlignmentFormat | None = None
    "By default from the extension (.phy, .sto, .clw, .a2m), and else fasta."
    tree_out: Path | None = None
    "File for the tree of all the sequences, in Newick."


@Parameter(name="*", group=Group("Sequences", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class SequenceOptions:
    drop_outliers: Switch = False
    "Leave out the sequences that are unrelated to the rest. By default they are kept and named."
    keep_strands: Switch = False
    "Do not turn reversed nucleotide sequences round."
    min_length: Count = None
    "Shorter sequences are fragments, and are added to the alignment of the full-length ones."
    max_length: Count = None
    "Longer sequences are added in the same way. By default both go by the typical length."
    backbone_size: Count = None
    "The most sequences to align from scratch; the others are added. By default it goes by length."
    alphabet: AlphabetName | None = None
    "Only for sequences whose letters mislead; by default it is recognised."


@Parameter(name="*", group=_METHOD)
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    decomposition: Decomposition | None = None
    "Cut the tree into subsets by clades (the default), at centroid edges or at the longest ones."
    subset_size: Count = None
    "The most sequences in a subset."
    aligner: Aligner | None = None
    "For subsets; by default budwood. mafft runs L-INS-i, and must be on PATH."
    merger: Merger | None = None
    "Merge subsets along the tree (progressive, the default), or in pairs and by transitivity."
    tree_method: TreeMethod | None = None
    "Maximum likelihood or balanced minimum evolution. By default the final tree is ml."
    model: str | None = None
    "For trees: a name, a RAxML-NG string or a model file. By default GTR+G or LG+G."
    iterations: Count = None
    "Rounds of a new tree and a new alignment. By default they go on while they help."
    time_limit: float | None = None
    "Seconds that no new round may run past. The result then depends on the machine's speed."
    start_tree: Path | None = None
    "A tree to start from, with a tip for every sequence; with --add-to, that alignment's tree."


@Parameter(name="*", group=EXTRAS)
@dataclass(frozen=True, kw_only=True)
class MoreOutput:
    masked_out: Path | None = None
    "The alignment without its gappiest columns; with --add-to, in the given columns alone."
    table_out: Path | None = None
    "A table of what became of each sequence: fragment, reversed, unrelated and so on."
    report: Path | None = None
    "A page of HTML that shows the alignment and its tree."


_FILES, _SEQUENCES, _HOW = FileOptions(), SequenceOptions(), MethodOptions()
_MORE, _ON_A_CLUSTER, _RUN = MoreOutput(), ClusterOptions(), HeavyOptions()


def align(
    sequences: Input,
    /,
    *,
    output: Output = None,
    files: FileOptions = _FILES,
    which: SequenceOptions = _SEQUENCES,
    method: MethodOptions = _HOW,
    more: MoreOutput = _MORE,
    run: ClusterOptions = _ON_A_CLUSTER,
) -> None:
    """Align DNA, RNA or protein sequences, whole or fragmentary, and estimate their tree.

    With -o, an interrupted run resumes when the command is given again.

    Example: budwood align genes.fasta -o aligned.fasta --tree-out genes.nwk

    Parameters
    ----------
    sequences
        FASTA or FASTQ, or an alignment to redo; - is standard input.
    output
        File for the alignment, in the order of the input. By default, standard output.
    """
    options = asdict(files) | asdict(which) | asdict(method) | asdict(more)
    options |= {"sequences": sequences, "threads": run.threads, "seed": run.seed}
    options |= {"memory": run.memory, "scheduler": run.scheduler}
    call_or_print(budwood.align, lambda it: it.lines(), output, run, **options)


def compare(
    reference: Input,
    test: Input,
    /,
    *,
    output: Output = None,
    upper_only: Annotated[Switch, _Scoring] = False,
    shared_rows: Annotated[Switch, _Scoring] = False,
    run: HeavyOptions = _RUN,
) -> None:
    """Give the missed and the false pairs of residues, and the identical columns.

    Example: budwood alignment compare true.fasta aligned.fasta

    Parameters
    ----------
    reference
        The true or trusted alignment.
    test
        Another alignment of the same sequences, in any order.
    output
        File for the table. By default, standard output.
    upper_only
        Score only the residues that the reference has in upper case, as BAliBASE marks its cores.
    shared_rows
        Leave out the rows that only one alignment has.
    """
    options: dict[str, Any] = {"reference": reference, "test": test}
    options |= {"upper_only": upper_only, "shared_rows": shared_rows, "memory": run.memory}
    call_or_print(budwood.compare_alignments, lambda it: [it.table], output, run, **options)


COMMANDS: tuple[Callable[..., None], ...] = (align,)
ALIGNMENT_COMMANDS: tuple[Callable[..., None], ...] = (compare,)

"""The commands under `budwood placements`: each calls its function, and prints what has no file."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import EXTRAS, INPUT, Count, HeavyOptions, Switch
from budwood.cli.terminal import call_or_print
from budwood.cli.tree import Input, Output

Names = Annotated[tuple[str, ...], Parameter(show_default=False, json_list=False)]
_Input, _Extra = Parameter(group=INPUT), Parameter(group=EXTRAS)
_Method = Parameter(group=Group("Method", sort_key=1))


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    sample: Names = ()
    "Take only these samples. Separate them by commas, or repeat the option."
    marker: str | None = None
    "Of a run on many markers, each of which has its own tree: the one to take."
    prefix: Switch = False
    "Put SAMPLE/ before each name, for samples that use the same names."


@Parameter(name="*", group=Group("Lineages (default: the embedded 16S reference's)", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class LineageOptions:
    reference: Annotated[Path | None, Parameter(name=["--reference", "-r"])] = None
    "The reference on which the sequences were placed."
    taxonomy: Path | None = None
    "A table of tip names and their lineages."


@Parameter(name="*", group=Group("Limits, on a sequence's best placement", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Limits:
    min_weight: float | None = None
    "The least likelihood weight, from 0 to 1."
    min_pendant: float | None = None
    "The shortest pendant length; this picks sequences far from any reference."
    max_pendant: float | None = None
    "The longest pendant length."
    max_placements: Count = None
    "Keep this many placements of each sequence."


@Parameter(name="*", group=Group("Clade (name it in one way)", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class CladeOptions:
    taxon: str | None = None
    "A name such as Bacillus, or a lineage. Of budwood's own runs, the reads that have this label."
    tips: Names = ()
    "The clade of the common ancestor of these tips, separated by commas."
    node: str | None = None
    "The clade below the node with this label."
    edge: Count = None
    "The clade below the edge with this number in the first input."
    without_stem: Switch = False
    "Do not count the branch that leads to the clade."
    support: float | None = None
    "The share of a sequence's placement weight that must lie in the clade; by default 0.95."


_SAMPLES, _LINEAGES, _LIMITS = SampleOptions(), LineageOptions(), Limits()
_CLADE, _RUN = CladeOptions(), HeavyOptions()


def merge(
    *inputs: Input,
    output: Output = None,
    samples: SampleOptions = _SAMPLES,
    run: HeavyOptions = _RUN,
) -> None:
    """Join placements on the same tree into one jplace file.

    Example: budwood placements merge run1 run2 epa_result.jplace -o all.jplace

    Parameters
    ----------
    inputs
        jplace files, folders of them, or folders from place or profile; - is standard input.
    output
        File for the placements. By default, standard output.
    """
    options = asdict(samples) | {"inputs": inputs}
    call_or_print(
        budwood.placements.merge, lambda it: it.lines(), output, run, memory=run.memory, **options
    )


def filter(
    *inputs: Input,
    output: Output = None,
    by_sample: Annotated[Switch, _Input] = False,
    samples: SampleOptions = _SAMPLES,
    limits: Limits = _LIMITS,
    run: HeavyOptions = _RUN,
) -> None:
    """Keep sequences by their placement weight or pendant length.

    Example: budwood placements filter results --min-weight 0.8 --max-pendant 0.2 -o sure.jplace

    Parameters
    ----------
    inputs
        jplace files, folders of them, or folders from place or profile; - is standard input.
    output
        File for the placements. By default, standard output.
    by_sample
        Make OUTPUT a folder, with a jplace file for each sample.
    """
    options = asdict(samples) | asdict(limits) | {"inputs": inputs, "by_sample": by_sample}
    call_or_print(
        budwood.placements.filter, lambda it: it.lines(), output, run, memory=run.memory, **options
    )


def extract(
    *inputs: Input,
    output: Output = None,
    by_sample: Annotated[Switch, _Input] = False,
    samples: SampleOptions = _SAMPLES,
    clade: CladeOptions = _CLADE,
    lineages: LineageOptions = _LINEAGES,
    reads: Annotated[
        tuple[Path, ...], _Extra, Parameter(consume_multiple=True, show_default=False)
    ] = (),
    reads_out: Annotated[Path | None, _Extra] = None,
    run: HeavyOptions = _RUN,
) -> None:
    """Keep the sequences that were placed in a clade.

    Example: budwood placements extract results --taxon Bacteroides -o bacteroides.jplace

    Parameters
    ----------
    inputs
        jplace files, folders of them, or folders from place or profile; - is standard input.
    output
        File for the placements. By default, standard output.
    by_sample
        Make OUTPUT a folder, with a jplace file for each sample.
    reads
        The FASTA or FASTQ files that were placed, or folders of them.
    reads_out
        File for the clade's sequences, taken from --reads.
    """
    options = asdict(samples) | asdict(clade) | asdict(lineages)
    options |= {"inputs": inputs, "by_sample": by_sample, "reads": reads, "reads_out": reads_out}
    call_or_print(
        budwood.placements.extract, lambda it: it.lines(), output, run, memory=run.memory, **options
    )


def graft(
    *inputs: Input,
    output: Output = None,
    samples: SampleOptions = _SAMPLES,
    table: Annotated[Path | None, _Extra] = None,
    table_out: Annotated[Path | None, _Extra] = None,
    run: HeavyOptions = _RUN,
) -> None:
    """Write the tree with each sequence as a tip at its best placement.

    Example: budwood placements graft results -o grafted.nwk --table-out counts.tsv

    Parameters
    ----------
    inputs
        jplace files, folders of them, or folders from place or profile; - is standard input.
    output
        File for the tree, in Newick. By default, standard output.
    table
        Counts of the sequences by sample, as TSV or BIOM, to be cut down to the tips.
    table_out
        File for the counts of the tips by sample, from --table or else from the placements.
    """
    options = asdict(samples) | {"inputs": inputs, "table": table, "table_out": table_out}
    call_or_print(
        budwood.placements.graft, lambda it: [it.newick], output, run, memory=run.memory, **options
    )


def label(
    *inputs: Input,
    output: Output = None,
    samples: SampleOptions = _SAMPLES,
    support: Annotated[float, _Method] = 0.95,
    any_distance: Annotated[Switch, _Method] = False,
    lineages: LineageOptions = _LINEAGES,
    run: HeavyOptions = _RUN,
) -> None:
    """Give lineages to placements, such as another program's.

    Example: budwood placements label epa_result.jplace --taxonomy taxonomy.tsv -o labels.tsv

    Parameters
    ----------
    inputs
        jplace files, folders of them, or folders from place or profile; - is standard input.
    output
        File for the table. By default, standard output.
    support
        Name the taxon that holds the best placements, up to this much weight.
    any_distance
        Name a rank however far the sequence lies from the reference, as TIPP does.
    """
    options = asdict(samples) | asdict(lineages)
    options |= {"inputs": inputs, "support": support, "any_distance": any_distance}
    call_or_print(
        budwood.placements.label, lambda it: it.lines(), output, run, memory=run.memory, **options
    )


COMMANDS: tuple[Callable[..., None], ...] = (merge, filter, extract, graft, label)

"""The `bin` command."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import budwood
from budwood.cli.commands import call_job
from budwood.cli.options import EXTRAS, INPUT, Count, Output, RunOptions, Switch

_Input = Parameter(group=INPUT)


@Parameter(name="*", group=Group("Method", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class BinningOptions:
    k: Annotated[Count, Parameter(name=["-k", "--k"])] = 30
    "The length of k-mers, from 15 to 31."
    stranded: Literal["forward", "reverse"] | None = None
    "For strand-specific libraries: the strand of the first read (reverse for dUTP)."
    min_count: Count = 1
    "Leave out (k+1)-mers seen fewer times than this, over all samples."
    keep_errors: Switch = False
    "Neither correct reads nor remove tips and bubbles."
    dominance: float = 0.97
    "At a branch, keep the edge that has more than this share of the counts; 1 cuts all."
    bins: Count = None
    "The number of bins. By default it is estimated."
    molecules: Literal["transcripts", "genomes"] | None = None
    "What the bins stand for. By default it is recognised."


@Parameter(name="*", group=EXTRAS)
@dataclass(frozen=True, kw_only=True)
class BinOutput:
    reference: Annotated[Path | None, Parameter(name=["--reference", "-r"])] = None
    "Give a lineage to the bins that hold a marker of this reference."
    taxonomy: Path | None = None
    "Lineages for a reference that has none."
    fastq: Switch = False
    "Write the reads of each bin to bins/."
    kmers: Literal["tsv", "npy"] | None = None
    "Write the counts of all k-mers and (k+1)-mers by sample, as tables or as NumPy arrays."
    until: Literal["counts", "pseudo-exons", "bins"] = "bins"
    "Stop after this stage."
    compress: Switch = False
    "Gzip the files that hold a record for each read or k-mer."


@Parameter(name="*", group=Group("Space", sort_key=3.5))
@dataclass(frozen=True, kw_only=True)
class SpaceOptions:
    memory: str | None = None
    "Such as 8G; by default half of the machine's. The rest goes to disk."
    scratch: Path | None = None
    "Folder for what does not fit in memory. By default the output folder."


_METHOD, _EXTRAS, _SPACE, _RUN = BinningOptions(), BinOutput(), SpaceOptions(), RunOptions()


def bin(
    *reads: Annotated[Path, _Input],
    output: Output,
    samples: Annotated[Path | None, _Input] = None,
    method: BinningOptions = _METHOD,
    extras: BinOutput = _EXTRAS,
    space: SpaceOptions = _SPACE,
    run: RunOptions = _RUN,
) -> None:
    """Bin reads by transcript or genome, across samples and without a reference.

    Writes pseudo_exons.fasta, graph.gfa, counts.tsv, bins.tsv, reads.tsv and report.html.

    Example: budwood bin reads/*.fastq.gz -o bins

    Parameters
    ----------
    reads
        FASTA or FASTQ files, compressed or not, or folders of them. Mates are paired by name.
    output
        Folder for the results.
    samples
        A sample sheet or QIIME 2 manifest; it overrides the pairing by name.
    """
    call_job(budwood.bin, [method, extras, space, run], reads=reads, output=output, samples=samples)


COMMANDS: tuple[Callable[..., None], ...] = (bin,)

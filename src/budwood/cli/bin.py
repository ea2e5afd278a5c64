"""The `bin` command."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import budwood
from budwood.cli.commands import call_job
from budwood.cli.options import EXTRAS, INPUT, ClusterOptions, Count, Output, Switch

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


_METHOD, _EXTRAS, _RUN = BinningOptions(), BinOutput(), ClusterOptions()


def bin(
    *reads: Annotated[Path, _Input],
    output: Output,
    samples: Annotated[Path | None, _Input] = None,
    scratch: Annotated[Path | None, _Input] = None,
    method: BinningOptions = _METHOD,
    extras: BinOutput = _EXTRAS,
    run: ClusterOptions = _RUN,
) -> None:
    """Bin reads by transcript or genome, across samples and without a reference.

    Writes pseudo_exons.fasta, graph.gfa, counts.tsv, bins.tsv, reads.tsv and report.html.

    An interrupted run resumes when the command is given again.

    Example: budwood bin reads/*.fastq.gz -o bins

    Parameters
    ----------
    reads
        FASTA or FASTQ files, compressed or not, or folders of them. Mates are paired by name.
    output
        Folder for the results.
    samples
        A sample sheet or QIIME 2 manifest; it overrides the pairing by name.
    scratch
        Folder for what does not fit in memory; workers must see it. By default the output folder.
    """
    paths = {"reads": reads, "output": output, "samples": samples, "scratch": scratch}
    call_job(budwood.bin, [method, extras, run], **paths)


COMMANDS: tuple[Callable[..., None], ...] = (bin,)

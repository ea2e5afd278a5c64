"""The commands: each parses, calls the function of its name, and shows the result."""

import logging
import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

import budwood
from budwood.cli.options import (
    INPUT,
    ClusterOptions,
    MethodOptions,
    Output,
    OutputOptions,
    ReferenceOptions,
    RunOptions,
    Switch,
)
from budwood.cli.terminal import reporting

Result = TypeVar("Result")
_Input = Parameter(group=INPUT)
_REFERENCE, _METHOD = ReferenceOptions(), MethodOptions()
_EXTRAS, _RUN, _CLUSTER = OutputOptions(), RunOptions(), ClusterOptions()
_DEMO_FOLDER = Path("budwood-demo")
log = logging.getLogger(__name__)


def demo(*, output: Output = _DEMO_FOLDER, run: RunOptions = _RUN) -> None:
    """Profile a small simulated community, and print estimate beside truth.

    Parameters
    ----------
    output
        Folder for the simulated reads and their profile.
    """
    from budwood.jobs.demo import holds_demo

    force = run.force or (output == _DEMO_FOLDER and holds_demo(output))
    result = call_job(budwood.demo, [run], output=output, force=force)
    counts = result.profile.counts
    print(f"A simulated gut community: {counts.input:,} read pairs of the 16S V4 region, with")
    print("errors and primers. Its species are in the reference, so this is an easy case.\n")
    print(f"{'Genus':<24}{'Truth':>8}{'Estimate':>10}")
    for genus, truth, estimate in result.genera:
        print(f"{genus:<24}{truth:>8.1%}{estimate:>10.1%}")
    print(f"\nOff-target pairs: {result.off_target} simulated, ", end="")
    print(f"{counts.left_out.get('off_target', 0)} rejected.")
    print(f"Open {output / 'report.html'} in a browser.")


def profile(
    *reads: Annotated[Path, _Input],
    output: Output,
    samples: Annotated[Path | None, _Input] = None,
    table: Annotated[Path | None, _Input] = None,
    keep_primers: Annotated[Switch, _Input] = False,
    reference: ReferenceOptions = _REFERENCE,
    method: MethodOptions = _METHOD,
    extras: OutputOptions = _EXTRAS,
    run: ClusterOptions = _CLUSTER,
) -> None:
    """Estimate the composition of samples from their amplicon or shotgun reads.

    Writes profile.tsv, report.html, BIOM, CAMI and Kraken exports, and each sample's placements.

    An interrupted run resumes when the command is given again.

    Example: budwood profile reads/*.fastq.gz -o results

    Parameters
    ----------
    reads
        FASTA or FASTQ files, compressed or not, or folders of them. Mates are paired by name.
    output
        Folder for the results.
    samples
        A sample sheet or QIIME 2 manifest: metadata by sample, the samples' files, or both.
    table
        Counts of the sequences in READS (ASVs or OTUs) by sample, as TSV or BIOM.
    keep_primers
        Do not cut the common 16S primers from the ends of reads.
    """
    inputs = {"reads": reads, "samples": samples, "table": table, "keep_primers": keep_primers}
    hint = f"Open {output / 'report.html'}; abundances are in profile.tsv"
    call_job(budwood.profile, [reference, method, extras, run], hint, output=output, **inputs)


def place(
    queries: Annotated[Path, _Input],
    mates: Annotated[Path | None, _Input] = None,
    /,
    *,
    output: Output,
    aligned: Annotated[Switch, _Input] = False,
    reference: ReferenceOptions = _REFERENCE,
    method: MethodOptions = _METHOD,
    extras: OutputOptions = _EXTRAS,
    run: ClusterOptions = _CLUSTER,
) -> None:
    """Place sequences on a reference tree, and label them.

    Writes placements.jplace, reads.tsv (a row for every query) and run.json.

    An interrupted run resumes when the command is given again.

    Example: budwood place reads.fasta -o results --alignment ref.fasta --tree ref.nwk

    Parameters
    ----------
    queries
        A FASTA or FASTQ file, compressed or not; - is standard input.
    mates
        The second reads, if the queries are pairs.
    output
        Folder for the results.
    aligned
        The queries are aligned to the reference already. Their file may hold the reference too.
    """
    inputs = {"queries": queries, "mates": mates, "aligned": aligned}
    hint = f"To see them: budwood report {shlex.quote(str(output))}"
    call_job(budwood.place, [reference, method, extras, run], hint, output=output, **inputs)


COMMANDS: tuple[Callable[..., None], ...] = (demo, profile, place)


def call_job(
    job: Callable[..., Result], groups: list[Any], hint: str = "", /, **arguments: Any
) -> Result:
    options = {name: value for group in groups for name, value in asdict(group).items()}
    with reporting(options.pop("quiet")) as progress:
        result = job(**options | arguments, progress=progress)
        log.info("Results are in %s", arguments["output"])
        if hint:
            log.info("%s", hint)
    return result

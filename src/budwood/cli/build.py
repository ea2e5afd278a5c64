"""The commands that build, describe and export references."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import INPUT, HeavyOptions, Output, ReferenceModel, RunOptions, Switch
from budwood.cli.terminal import reporting
from budwood.cli.tree.arguments import Outgroup

_Input = Parameter(group=INPUT)
log = logging.getLogger(__name__)


@Parameter(name="*", group=Group("What is known already", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class KnownOptions:
    taxonomy: Path | None = None
    "A table of ids and lineages (or taxids). Without it, lineages are read from the headers."
    taxdump: Path | None = None
    "NCBI's taxonomy dump, as a folder or zip; --taxonomy then gives taxids."
    tree: Path | None = None
    "A tree of the sequences, in Newick; it is used as it is."
    model: ReferenceModel = None
    add: Annotated[Path | None, Parameter(name=["--add", "--add-to"])] = None
    "Start from this reference, and add the sequences to it."


@Parameter(name="*", group=Group("Method", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    realign: Switch = False
    "Align the sequences even if they are of one length."
    tree_method: Literal["free", "taxonomy"] = "free"
    "Search freely, or resolve the taxonomy to a binary tree as TIPP does."
    outgroup: Outgroup = ()
    "Root on these sequences (commas between), not between domains or by minimum variance."
    drop_outliers: Switch = False
    "Leave out sequences that are unrelated to the others."
    keep_labels: Switch = False
    "Report lineages that disagree with the tree, but do not change them."
    thorough: Switch = False
    "With four markers or more, give each the full tree search and calibration all the same."


@Parameter(name="*", group=Group("The reference", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class TitleOptions:
    name: str | None = None
    "By default, the folder's."
    description: str | None = None
    "A line on what it holds."
    single_copy: Annotated[bool | None, Parameter(negative="--multi-copy")] = None
    "Whether a cell has each marker once. By default, several markers count as single-copy."
    index: Annotated[Switch, Parameter(negative="--no-index")] = True
    "Without its index a reference is small, and its first use makes one in the cache."


_KNOWN, _METHOD, _TITLE = KnownOptions(), BuildOptions(), TitleOptions()
_RUN, _HEAVY = RunOptions(), HeavyOptions()


def build(
    *sequences: Annotated[Path, _Input],
    output: Output,
    genomes: Annotated[Path | None, _Input] = None,
    known: KnownOptions = _KNOWN,
    method: BuildOptions = _METHOD,
    title: TitleOptions = _TITLE,
    run: HeavyOptions = _HEAVY,
) -> None:
    """Build a reference for place and profile: align, infer the tree, check and calibrate labels.

    Example: budwood build 16s.fasta --taxonomy lineages.tsv -o my-16s

    Parameters
    ----------
    sequences
        One file for each marker: nucleotide or protein, aligned or not.
    output
        Folder for the reference.
    genomes
        A folder of genomes. SEQUENCES are then families to look for in them, or a reference.
    """
    options = asdict(known) | asdict(method) | asdict(title) | asdict(run)
    with reporting(options.pop("quiet")):
        budwood.build(sequences, output, genomes=genomes, **options)
        log.info("Read %s, then use the reference with -r %s", output / "report.html", output)


def describe(
    reference: Path | None = None,
    /,
    *,
    as_json: Annotated[Switch, Parameter(name="--json")] = False,
) -> None:
    """Check a reference, and print its markers, taxa and expected accuracy.

    Parameters
    ----------
    reference
        Anything that -r takes; by default, the embedded 16S reference.
    as_json
        Print JSON.
    """
    with reporting(quiet=False):
        found = budwood.describe_reference(reference)
    print(json.dumps(found.as_json(), indent=2) if as_json else found)


def export(
    reference: Path | None = None,
    /,
    *,
    output: Output,
    to: Literal["pplacer", "sepp"] | None = None,
    run: RunOptions = _RUN,
) -> None:
    """Write a marker as a pplacer package, or as a SEPP database for QIIME 2.

    Example: budwood reference export my-16s -o my-16s.refpkg

    Parameters
    ----------
    reference
        Anything of one marker that -r takes; by default, the embedded 16S reference.
    output
        A folder or .zip for pplacer, or a .qza for SEPP.
    to
        By default, sepp for a name that ends in .qza, and otherwise pplacer.
    """
    from budwood.jobs.export import export_reference

    with reporting(run.quiet):
        export_reference(reference, output, to=to, threads=run.threads, force=run.force)
        log.info("Wrote %s", output)


COMMANDS: tuple[Callable[..., None], ...] = (build,)
REFERENCE_COMMANDS: tuple[Callable[..., None], ...] = (describe, export)

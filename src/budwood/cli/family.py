"""The commands under `budwood family`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import INPUT, Count, HeavyOptions, Output
from budwood.cli.terminal import call_or_print, reporting
from budwood.cli.tree import Input
from budwood.cli.tree import Output as OptionalOutput
from budwood.core.choices import AlphabetName

_METHOD = Group("Method", sort_key=1)


@Parameter(name="*", group=Group("Splitting (while all three hold)", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class SplittingOptions:
    subset_size: Count = 10
    "Split a subset that has more sequences than this."
    subset_share: float = 0.1
    "Split a subset that has more than this share of its family, from 0 to 1."
    identity: float = 0.4
    "Split a subset whose mean pairwise identity is below this, from 0 to 1."


_SPLITTING, _RUN = SplittingOptions(), HeavyOptions()


def build(
    *families: Input,
    output: Output,
    drop_outliers: Annotated[bool, Parameter(group=INPUT)] = False,
    splitting: SplittingOptions = _SPLITTING,
    run: HeavyOptions = _RUN,
) -> None:
    """Build a database with a nested ensemble of profile HMMs for each protein family.

    Example: budwood family build Pfam-A.seed.gz -o pfam

    Parameters
    ----------
    families
        A file for each family, aligned or not; folders of such files; or Stockholm files of many.
    output
        Folder for the database.
    drop_outliers
        Leave out the sequences that are not homologous to the majority of their family.
    """
    with reporting(run.quiet):
        budwood.family.build(
            families,
            output,
            drop_outliers=drop_outliers,
            threads=run.threads,
            memory=run.memory,
            seed=run.seed,
            force=run.force,
            **asdict(splitting),
        )


def classify(
    database: Input,
    queries: Input,
    /,
    *,
    output: OptionalOutput = None,
    evalue: Annotated[float, Parameter(group=_METHOD)] = 0.02,
    alphabet: Annotated[AlphabetName | None, Parameter(group=_METHOD)] = None,
    run: HeavyOptions = _RUN,
) -> None:
    """Give each sequence its best family, or none.

    Example: budwood family classify pfam proteins.fasta -o families.tsv

    Parameters
    ----------
    database
        A folder from `budwood family build`.
    queries
        FASTA or FASTQ, whole or fragments; nucleotides are translated. - is standard input.
    output
        File for the table. By default, standard output.
    evalue
        The largest E-value at which a family is given. It is for one query against the database.
    alphabet
        Of every query. By default each is judged by its own letters.
    """
    options = {"evalue": evalue, "alphabet": alphabet, "threads": run.threads, "seed": run.seed}
    given = {"database": database, "queries": queries, "memory": run.memory}
    call_or_print(budwood.family.classify, lambda it: it.lines(), output, run, **given, **options)


COMMANDS: tuple[Callable[..., None], ...] = (build, classify)

"""The plugin's actions. QIIME 2 reads their annotations, which name the views that they take.

The engine is imported when an action runs, as QIIME 2 loads every plugin for every command.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import biom
import pandas as pd
from q2_types.feature_data import DNAFASTAFormat
from q2_types.tree import NewickFormat

import budwood
from budwood.cli.terminal import reporting
from budwood.core.errors import InputError
from budwood.core.limits import available_cores
from budwood.dropin.qiime.types import PlacementsFormat, SeppReferenceDirFmt
from budwood.formats.packages import SEPP_FILES

if TYPE_CHECKING:
    from budwood.jobs.results import PlaceResult


def place(
    representative_sequences: DNAFASTAFormat,
    reference_database: SeppReferenceDirFmt = None,
    threads: int = 1,
) -> (NewickFormat, PlacementsFormat):  # type: ignore[syntax]
    return _outputs(_run(representative_sequences, reference_database, threads))


def insert(
    representative_sequences: DNAFASTAFormat,
    table: biom.Table,
    reference_database: SeppReferenceDirFmt = None,
    threads: int = 1,
) -> (NewickFormat, PlacementsFormat, biom.Table, biom.Table):  # type: ignore[syntax]
    result = _run(representative_sequences, reference_database, threads)
    placed = {read.id for read in result.reads if read.status == "placed"}
    kept = placed.intersection(table.ids("observation"))
    if not kept:
        raise InputError(f"no feature of the table is among the placed sequences ({result.counts})")
    tables = (table.filter(kept, "observation", invert, inplace=False) for invert in (False, True))
    return *_outputs(result), *tables


def classify(
    representative_sequences: DNAFASTAFormat,
    reference_database: SeppReferenceDirFmt = None,
    reference_taxonomy: pd.DataFrame = None,
    confidence: float = None,  # type: ignore[assignment]  # noqa: RUF013
    threads: int = 1,
) -> pd.DataFrame:
    if reference_database is not None and reference_taxonomy is None:
        raise InputError("a SEPP database has no table of lineages; give reference_taxonomy too")
    taxonomy = None
    if reference_taxonomy is not None:
        taxonomy = reference_taxonomy["Taxon"].fillna("").rename(str).to_dict()
    result = _run(
        representative_sequences, reference_database, threads, taxonomy, confidence=confidence
    )
    rows = [(read.id, read.lineage, read.confidence, read.status) for read in result.reads]
    columns = ["Feature ID", "Taxon", "Confidence", "Status"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[0])


def _run(
    sequences: DNAFASTAFormat,
    database: SeppReferenceDirFmt | None,
    threads: int,
    taxonomy: dict[str, str] | None = None,
    **options: Any,
) -> "PlaceResult":
    from budwood.dropin.references import open_parts

    threads = threads or available_cores()
    with reporting(quiet=False):
        if database is None:
            options["taxonomy"] = taxonomy
        else:
            alignment, tree, model = (Path(str(database), name) for name in SEPP_FILES.values())
            options["reference"] = open_parts(
                alignment, tree, model, taxonomy=taxonomy, threads=threads
            )
        return budwood.place(str(sequences), presume_homology=True, threads=threads, **options)


def _outputs(result: "PlaceResult") -> tuple[NewickFormat, PlacementsFormat]:
    from budwood.formats.jplace import parse_jplace
    from budwood.formats.newick import format_newick
    from budwood.jobs.insertion import insertion_tree

    tree, placements = NewickFormat(), PlacementsFormat()
    grafted = insertion_tree(parse_jplace(result.jplace))
    Path(str(tree)).write_text(format_newick(grafted, strict=True) + "\n", "utf-8")
    Path(str(placements)).write_text(result.jplace, "utf-8")
    return tree, placements

"""Make report.html from the tables in a result's folder."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from budwood.core.errors import InputError
from budwood.core.output import SEAL, adopt, replacing
from budwood.core.taxonomy import RANKS, UNASSIGNED
from budwood.formats.files import FilePath, TextBlocks, naming
from budwood.jobs.page import Composition, Taxon, format_page
from budwood.jobs.results import PROFILE, READS, REPORT, parse_profile
from budwood.jobs.store import Store


def report(folder: FilePath) -> Path:
    """Write `report.html` for the output of `place`, `profile` or `demo`, and return its path."""
    folder = Path(folder)
    if not (folder / SEAL).is_file():
        raise InputError(f"{folder} is not a finished result of budwood: it has no {SEAL}")
    try:
        page = make_report(Store(folder))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder}: the files are not as budwood wrote them ({error!r})"
        ) from error
    with replacing(folder / REPORT) as aside:
        aside.write_bytes(page.encode(errors="replace"))
    adopt(folder, REPORT)
    return folder / REPORT


def make_report(store: Store) -> str:
    record = json.loads(store.read(SEAL))
    composition: Composition = {rank: defaultdict(lambda: defaultdict(float)) for rank in RANKS}
    if "samples" in record:
        for row in parse_profile(store.read(PROFILE).decode()):
            taxon = None if row.lineage == UNASSIGNED else Taxon(row.taxon, row.lineage)
            composition[row.rank][row.sample][taxon] += row.reads
        return format_page(record, record["samples"], composition)
    name = Path(record["inputs"][0]).name if record["inputs"] else "queries"
    for lineage, reads in _lineage_counts(store, record).items():
        steps = [] if lineage == UNASSIGNED else lineage.split("; ")
        for depth, rank in enumerate(RANKS):
            own = steps[depth][len("d__") :] if depth < len(steps) else ""
            taxon = Taxon(own, "; ".join(steps[: depth + 1])) if own else None
            composition[rank][name][taxon] += reads
    return format_page(record, {name: record["sequences"]}, composition)


def _lineage_counts(store: Store, record: dict[str, Any]) -> dict[str, float]:
    """Count the placed reads of reads.tsv by their lineage, a line at a time."""
    counts: dict[str, float] = defaultdict(float)
    path = str(store.path(READS + ".gz" * record["options"]["compress"]))
    with naming(path):
        lines = (line for block in TextBlocks(path) for line in block.split("\n") if line)
        rows = (line.split("\t") for line in lines)
        weighted = next(rows, [""])[-1] == "count"
        for _, lineage, _, status, *rest in rows:
            if status == "placed":
                counts[lineage] += float(rest[-1]) if weighted else 1
    return counts

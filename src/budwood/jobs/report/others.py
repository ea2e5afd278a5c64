"""The page's data for the commands that place no reads."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from budwood.core.tree import Tree
from budwood.formats.alignment import parse_alignment
from budwood.formats.newick import parse_newicks
from budwood.jobs.report.trees import MOST_TIPS, draw, tips_drawn, tree_view
from budwood.jobs.run_tables import Columns, find, lines, read_columns, read_text
from budwood.jobs.store import Store

Record = Mapping[str, Any]
_TREE = "tree.nwk"
_LARGEST_IMAGE = 16_000  # Pixels a side; browsers refuse much more.
_MOST_CELLS = 8_000_000
_MOST_ROWS = 50_000
_MOST_BINS, _MOST_COUNTS = 20_000, 500_000


def _align(store: Store, record: Record) -> dict[str, Any]:
    names, texts = parse_alignment(read_text(store, "alignment.fasta"))
    step = 1 + (len(names) - 1) // min(
        _LARGEST_IMAGE, _MOST_CELLS // min(len(texts[0]), _LARGEST_IMAGE)
    )
    rows = dict(zip(names[::step], texts[::step], strict=True))
    tree = _tree(store)
    beside = None
    if tree and len(rows) > 1 and rows.keys() <= set(tree.tip_names):
        beside = tree.keep_tips(np.array([tip in rows for tip in tree.tip_names]))[0]
        rows = {tip: rows[tip] for tip in beside.tip_names}
    cells = np.frombuffer(b"".join(rows.values()).upper(), np.uint8).reshape(len(rows), -1)
    filled = np.count_nonzero(cells != ord("-"), axis=0)
    shown = np.sort(np.argsort(-filled, kind="stable")[:_LARGEST_IMAGE])
    fates = _table(store, "sequences.tsv")
    return {
        "names": list(rows),
        "rows": [row.tobytes().decode("latin-1") for row in cells[:, shown]],
        "columns": shown,
        "width": cells.shape[1],
        "beside": beside and tree_view(beside),
        "tree": tree and draw(tree).view,
        "roles": Counter(fates["role"]),
        "lengths": Counter(fates["length"]),
        "sequences": _capped(fates, np.array(fates["note"]) != ""),
    }


def _infer(store: Store, record: Record) -> dict[str, Any]:
    return {"tree": tree_view(next(parse_newicks(read_text(store, _TREE))))}


def _outliers(store: Store, record: Record) -> dict[str, Any]:
    table = _table(store, "outliers.tsv")
    return {"sequences": _capped(table, np.array(table["outlier"]) == "true")}


def _build(store: Store, record: Record) -> dict[str, Any]:
    trees, room = {}, MOST_TIPS
    for marker in record["markers"]:
        own = store.within(marker["folder"] and f"{marker['folder']}/")
        if tips_drawn(marker["tips"]) <= room and (tree := _tree(own)):
            room -= tips_drawn(marker["tips"])
            taxa = _table(own, "taxonomy.tsv") if find(own, "taxonomy.tsv") else {}
            lineages = dict(zip(taxa.get("id", ()), taxa.get("lineage", ()), strict=True))
            by_tip = [lineages.get(tip, "") for tip in tree.tip_names] if lineages else []
            trees[marker["name"]] = draw(tree, by_tip).view
    checks = _table(store, "checks.tsv")
    return {
        "trees": list(trees.items()),
        "checks": _capped(checks, np.array(checks["check"]) != "duplicate"),
        "accuracy": _table(store, "accuracy.tsv"),
    }


def _bin(store: Store, record: Record) -> dict[str, Any]:
    bins, samples = read_columns(store, "bin_summary.tsv"), list(record["samples"])
    listed = bins["bin"][: min(_MOST_BINS, _MOST_COUNTS // len(samples))]
    rows = islice(lines(store, "bin_counts.tsv"), 1, 1 + len(listed))
    reads = [row.split("\t")[1:] for row in rows]
    return {
        "bins": {heading: cells[: len(listed)] for heading, cells in bins.items()},
        "samples": samples,
        "reads": np.array(reads, float),
        "cleaning": read_columns(store, "cleaning.tsv"),
    }


def _tree(store: Store) -> Tree | None:
    return next(parse_newicks(read_text(store, _TREE))) if find(store, _TREE) else None


def _table(store: Store, name: str) -> Columns:
    header, *rows = csv.reader(io.StringIO(read_text(store, name)), delimiter="\t")
    return {heading: [row[at] for row in rows] for at, heading in enumerate(header)}


def _capped(table: Columns, notable: np.ndarray) -> Columns:
    """Keep the notable rows, first, and an even sample of the others."""
    first, rest = np.flatnonzero(notable)[:_MOST_ROWS], np.flatnonzero(np.logical_not(notable))
    kept = np.append(first, rest[:: 1 + len(rest) // _MOST_ROWS]).tolist()
    return {heading: [cells[row] for row in kept] for heading, cells in table.items()}


VIEWS: dict[str, Callable[[Store, Record], dict[str, Any]]] = {
    "align": _align,
    "tree": _infer,
    "outliers": _outliers,
    "build": _build,
    "bin": _bin,
}

"""What a build finds wrong with its sequences, and what accuracy it expects."""

import csv
import hashlib
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.taxonomy import RANKS, Taxonomy
from budwood.formats.files import FilePath, read_text
from budwood.labels.calibration import Accuracy
from budwood.labels.mislabels import Mislabel

Check = Literal["empty", "reversed", "duplicate", "unrelated", "mislabelled"]


class Finding(NamedTuple):
    """A row of checks.tsv."""

    marker: str
    id: str
    check: Check
    action: Literal["kept", "turned", "dropped", "relabelled"]
    rank: str = ""  # The highest at which the lineage is wrong.
    lineage: str = ""  # As it was given.
    suggested: str = ""
    detail: str = ""


class Expectation(NamedTuple):
    """A row of accuracy.tsv. A share is None if there were no such reads."""

    marker: str
    length: Literal["short", "long"]
    rank: str
    known_reads: int
    right: float | None
    wrong: float | None
    unlabelled: float | None
    novel_reads: int
    novel_wrong: float | None


def duplicates(marker: str, names: Sequence[str], rows: NDArray[np.uint8]) -> Iterator[Finding]:
    first: dict[bytes, str] = {}
    for name, row in zip(names, rows, strict=True):
        letters = hashlib.sha256(row.tobytes().replace(bytes([GAP]), b"")).digest()
        if (twin := first.setdefault(letters, name)) != name:
            yield Finding(marker, name, "duplicate", "kept", detail=f"the same as {twin}")


def mislabelled(
    marker: str, names: Sequence[str], taxonomy: Taxonomy, found: Mislabel, *, kept: bool
) -> Finding:
    rank, own = RANKS[found.rank], taxonomy.of_tip[found.tip]
    kin = f"the nearest tip of its {rank} is {found.to_kin:.3g} away"
    detail = f"{found.to_neighbour:.3g} from {names[found.neighbour]}; "
    detail += kin if math.isfinite(found.to_kin) else f"its {rank} has no other tip"
    lineages = taxonomy.lineages[own.max()], taxonomy.lineages[found.taxon]
    action: Literal["kept", "relabelled"] = "kept" if kept else "relabelled"
    return Finding(marker, names[found.tip], "mislabelled", action, rank, *lineages, detail)


def expectations(marker: str, accuracy: Accuracy) -> Iterator[Expectation]:
    def share(part: int, whole: int) -> float | None:
        return round(part / whole, 4) if whole else None

    lengths: tuple[Literal["short", "long"], ...] = ("short", "long")
    for at, length in enumerate(lengths):
        for rank, name in enumerate(RANKS):
            known, right, wrong, novel, novel_wrong = (int(each[at, rank]) for each in accuracy)
            if known or novel:
                shares = [share(part, known) for part in (right, wrong, known - right - wrong)]
                row = known, shares[0], shares[1], shares[2], novel, share(novel_wrong, novel)
                yield Expectation(marker, length, name, *row)


def count_findings(findings: Iterable[Finding]) -> dict[str, int]:
    return dict(Counter(each.check for each in findings))


def read_findings(path: FilePath | None) -> list[Finding]:
    return [Finding._make(cells) for cells in _cells(path)]


def read_expectations(path: FilePath | None) -> list[Expectation]:
    def value(cell: str) -> float | None:
        return int(cell) if cell.isdigit() else float(cell) if cell else None

    return [Expectation._make([*cells[:3], *map(value, cells[3:])]) for cells in _cells(path)]


def _cells(path: FilePath | None) -> list[list[str]]:
    return list(csv.reader(io.StringIO(read_text(path)), delimiter="\t"))[1:] if path else []


def accuracy_lines(rows: Sequence[Expectation]) -> Iterator[str]:
    """Lay out the expected accuracy for a terminal, pooled over the markers."""

    def percent(parts: list[tuple[float | None, int]]) -> str:
        reads = sum(count for _, count in parts)
        return f"{100 * sum((s or 0) * count for s, count in parts) / reads:.1f}" if reads else "-"

    layout = "{:<9}" + "{:>9}{:>7}{:>8}" * 2
    if rows:
        yield "Expected % of labels: right and wrong in known taxa; wrongly given in novel ones"
        yield f"{'':<9}{'short reads':>24}{'long reads':>24}"
        yield layout.format("", *("right", "wrong", "novel") * 2)
    for rank in RANKS:
        cells = []
        for length in ("short", "long"):
            own = [row for row in rows if (row.rank, row.length) == (rank, length)]
            cells += [
                percent([(row.right, row.known_reads) for row in own]),
                percent([(row.wrong, row.known_reads) for row in own]),
                percent([(row.novel_wrong, row.novel_reads) for row in own]),
            ]
        if set(cells) != {"-"}:
            yield layout.format(rank, *cells)
            if cells[0] == cells[3] == "-":
                yield f"No {rank} had a second sequence by which to know a hidden one"

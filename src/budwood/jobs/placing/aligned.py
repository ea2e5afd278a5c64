"""Queries that are aligned already: to the reference's columns, or together with its rows."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.core.weaving import as_names, weave
from budwood.formats.packed import PackedReads
from budwood.jobs.references import LoadedReference
from budwood.jobs.sources import Source

log = logging.getLogger(__name__)


class Columns(NamedTuple):
    """Of a file that holds the queries and the whole reference, perhaps with more columns."""

    of_reference: NDArray[np.int64]  # The file's column for each of the reference's, or -1.
    width: int


def of_width(packs: Iterable[PackedReads], width: int, source: Source) -> Iterator[PackedReads]:
    for reads in packs:
        if reads.mates is not None:
            raise InputError(f"{source.name}: pairs cannot be placed with --aligned")
        if len(wrong := np.flatnonzero(reads.sequences.lengths != width)[:1]):
            [name], [length] = as_names(reads.ids.take(wrong)), reads.sequences.lengths[wrong]
            raise _wrong_width(name, length, width, source)
        yield reads


def _wrong_width(name: str, length: int, width: int, source: Source) -> InputError:
    return InputError(
        f"{source.name}: {name!r} has {length} columns but the reference has {width}; "
        "drop --aligned to have it aligned"
    )


def combined_columns(
    packs: Iterable[PackedReads], reference: LoadedReference, source: Source
) -> Columns | None:
    """Return None unless the file has a row for every tip."""
    rows: dict[str, bytes] = {}
    strays = dict.fromkeys(reference.spare_rows)
    for reads in packs:
        for name, row in zip(as_names(reads.ids), reads.sequences.texts(), strict=True):
            strays.pop(name, None)
            if name in reference.tip_rows and rows.setdefault(name, row) != row:
                raise InputError(f"{source.name}: two rows are named like the tip {name!r}")
    if strays:
        raise InputError(
            f"{reference.about.name}: rows are neither tips nor queries: {some(strays)}"
        )
    if len(rows) < len(reference.tip_rows):
        return None
    width = len(next(iter(rows.values())))
    for name, row in rows.items():
        if len(row) != width:
            raise _wrong_width(name, len(row), width, source)
    text = np.frombuffer(b"".join(rows[name] for name in reference.tip_rows), np.uint8)
    theirs = reference.alphabet.encode(text.reshape(-1, width))
    ours = reference.alphabet.encode(reference.rows())
    their_columns, our_columns = (np.flatnonzero((x != GAP).any(axis=0)) for x in (theirs, ours))
    if not np.array_equal(theirs[:, their_columns], ours[:, our_columns]):
        raise InputError(
            f"{source.name}: the rows named like the reference's tips are not aligned as in the "
            "reference; give this file as --alignment too, or drop those rows and --aligned"
        )
    log.info("%s holds the %d reference rows too; they are not placed", source.name, len(rows))
    columns = np.full(reference.width, -1)
    columns[our_columns] = their_columns
    return Columns(columns, width)


def without_reference(
    packs: Iterable[PackedReads], reference: LoadedReference, columns: Columns, source: Source
) -> Iterator[PackedReads]:
    for reads in of_width(packs, columns.width, source):
        kept = np.flatnonzero([name not in reference.tip_rows for name in as_names(reads.ids)])
        rows = weave(reads.sequences.take(kept), b"-").data.reshape(-1, columns.width + 1)
        sequences = Batch.from_rows(rows.take(columns.of_reference, axis=1)).spans
        yield PackedReads(reads.ids.take(kept), sequences, share_read=reads.share_read)

"""Refuse queries that do not go with the reference, before the costly work where possible."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, PROTEIN, Alphabet
from budwood.core.errors import InputError, some
from budwood.formats.reads import Reads
from budwood.jobs.markers import Panel
from budwood.jobs.options import Options
from budwood.jobs.recognition import count_alphabets, is_shotgun, may_be_shotgun
from budwood.jobs.references import LoadedReference
from budwood.jobs.sources import Source

log = logging.getLogger(__name__)

_HELD_CHUNKS = 16  # So a small input is read once, and a pipe's start can be checked.
_SAMPLED = 50
_FOREIGN_SHARE = 0.9  # Below this, sequences of the other alphabet only get a status.


def vet(source: Source, panel: Panel, options: Options, chunks_ahead: int | None = None) -> Source:
    """Decide whether the markers must be searched for in the reads, and check these."""
    chunks = source.chunks()
    start = list(islice(chunks, 1))
    if not source.repeatable:
        source = replace(source, chunks=lambda: chain(start, chunks))
    sequences, marker = start[0].sequences if start else [], panel.markers[0]
    whole = options.aligned or options.presume_homology
    if whole and not panel.is_single:
        option = "--aligned" if options.aligned else "presume_homology"
        raise InputError(
            f"{option} needs one marker, but {panel.about.name} has {len(panel.names)}"
        )
    if not panel.is_single or (marker.alphabet is PROTEIN and not whole):
        found = count_alphabets(sequences)
        if not panel.is_single:
            alphabet = PROTEIN if found[PROTEIN] > found[DNA] else DNA
            if alphabet is PROTEIN and all(each.alphabet is DNA for each in panel.markers):
                raise _mismatch(source, PROTEIN, DNA)
            return replace(source, searched_as=alphabet)
        if _prevailing(found) is DNA:
            return replace(source, searched_as=DNA)
    elif not whole and may_be_shotgun(sequences):
        start += islice(chunks, (chunks_ahead or _HELD_CHUNKS) - 1)
        deque(_unlike_tips(start, marker, source), maxlen=0)  # Before the reference is indexed.
        if is_shotgun(sequences, marker, options):
            return replace(source, searched_as=DNA)
    return vet_for_marker(
        source,
        marker,
        aligned=options.aligned,
        unique_for=options.needs_distinct_ids,
        chunks_ahead=chunks_ahead,
    )


def vet_for_marker(
    source: Source,
    reference: LoadedReference,
    *,
    aligned: bool = False,
    unique_for: str | None = None,
    chunks_ahead: int | None = None,
) -> Source:
    """Check some chunks now (by default all that can be read twice), and every chunk when read.

    `unique_for` names what needs distinct ids, if anything does.
    """
    rest = source.chunks()
    holds = not source.repeatable or chunks_ahead is None  # Many samples would fill the memory.
    held = list(islice(rest, chunks_ahead or _HELD_CHUNKS)) if holds else []
    reread = source.repeatable and (not holds or len(held) == _HELD_CHUNKS)

    def ahead() -> Iterator[Reads]:
        return islice(source.chunks() if reread else held, chunks_ahead)

    def checked(chunks: Iterable[Reads]) -> Iterator[Reads]:
        if columns is not None:
            chunks = _without_reference(chunks, reference, *columns, source)
        if aligned:
            chunks = _of_width(chunks, reference.width, source)
        if unique_for:
            chunks = _distinct(chunks, unique_for, source)
        return _unlike_tips(chunks, reference, source)

    columns = _combined_columns(ahead(), reference, source) if reference.spare_rows else None
    try:
        _check_alphabet(checked(ahead()), reference, source)
    except InputError:  # Names and widths that are wrong for queries alone may be right together.
        if not aligned or (columns := _combined_columns(ahead(), reference, source)) is None:
            raise
        _check_alphabet(checked(ahead()), reference, source)
    return replace(source, chunks=lambda: checked(chain(held, rest)), repeatable=False)


class PlacedNames:
    """Checks the names of shotgun reads once they are placed; those of the others do no harm."""

    def __init__(self, source: Source, marker: LoadedReference, unique_for: str | None) -> None:
        self._source, self._marker, self._unique_for = source, marker, unique_for
        self._seen: set[str] = set()

    def add(self, names: list[str]) -> None:
        deque(_unlike_tips([Reads(names, [])], self._marker, self._source), maxlen=0)
        for name in names if self._unique_for else ():
            if name in self._seen:
                raise InputError(
                    f"{self._source.name}: two sequences are named {name!r}, "
                    f"but {self._unique_for} needs distinct names"
                )
            self._seen.add(name)


def _check_alphabet(chunks: Iterable[Reads], reference: LoadedReference, source: Source) -> None:
    """Read all chunks, and judge by a sample of the first sequences."""
    sequences: list[bytes] = []
    for reads in chunks:
        if len(sequences) < _SAMPLED:
            sequences += reads.sequences[:: 1 + len(reads) // (2 * _SAMPLED)]
    if (found := _prevailing(count_alphabets(sequences))) and found is not reference.alphabet:
        raise _mismatch(source, found, reference.alphabet)


def _prevailing(found: Counter[Alphabet]) -> Alphabet | None:
    return next((each for each in found if found[each] > _FOREIGN_SHARE * found.total()), None)


def _mismatch(source: Source, theirs: Alphabet, ours: Alphabet) -> InputError:
    spoken = {PROTEIN: "protein (amino acids)", DNA: "nucleotide (DNA or RNA)"}
    return InputError(
        f"{source.name}: the sequences are {spoken[theirs]}, but the reference is {spoken[ours]}"
    )


def _unlike_tips(
    chunks: Iterable[Reads], reference: LoadedReference, source: Source
) -> Iterator[Reads]:
    chunks, tips = iter(chunks), reference.tip_rows.keys()
    for reads in chunks:
        if not tips.isdisjoint(reads.ids):
            names = chain(reads.ids, chain.from_iterable(later.ids for later in chunks))
            shared = dict.fromkeys(name for name in names if name in tips)
            raise InputError(
                f"{source.name}: queries are named like tips of the reference: {some(shared, 20)}; "
                "rename them" + (", or use --aligned" if len(shared) == len(tips) else "")
            )
        yield reads


def _distinct(chunks: Iterable[Reads], need: str, source: Source) -> Iterator[Reads]:
    seen: dict[str, int] = {}
    for reads in chunks:
        for number, name in enumerate(reads.ids, len(seen) + 1):
            if seen.setdefault(name, number) != number:
                raise InputError(
                    f"{source.name}: sequences {seen[name]} and {number} are both named {name!r}, "
                    f"but {need} needs distinct names"
                )
        yield reads


def _of_width(chunks: Iterable[Reads], width: int, source: Source) -> Iterator[Reads]:
    for reads in chunks:
        if reads.mates is not None:
            raise InputError(f"{source.name}: pairs cannot be placed with --aligned")
        _check_widths(reads.ids, reads.sequences, width, source)
        yield reads


def _check_widths(names: Iterable[str], rows: Iterable[bytes], width: int, source: Source) -> None:
    for name, row in zip(names, rows, strict=True):
        if len(row) != width:
            raise InputError(
                f"{source.name}: {name!r} has {len(row)} columns but the reference has {width}; "
                "drop --aligned to have it aligned"
            )


def _combined_columns(
    chunks: Iterable[Reads], reference: LoadedReference, source: Source
) -> tuple[NDArray[np.int64], int] | None:
    """Recognise queries aligned together with the whole reference, perhaps with more columns.

    Return the file's column for each of the reference's (-1 if it has none), and its width.
    """
    rows: dict[str, bytes] = {}
    strays = dict.fromkeys(reference.spare_rows)
    for reads in chunks:
        for name, row in zip(reads.ids, reads.sequences, strict=True):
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
    _check_widths(rows, rows.values(), width, source)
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
    return columns, width


def _without_reference(
    chunks: Iterable[Reads],
    reference: LoadedReference,
    columns: NDArray[np.int64],
    width: int,
    source: Source,
) -> Iterator[Reads]:
    for reads in chunks:
        _check_widths(reads.ids, reads.sequences, width, source)
        kept = [i for i, name in enumerate(reads.ids) if name not in reference.tip_rows]
        rows = [np.frombuffer(reads.sequences[i] + b"-", np.uint8)[columns].tobytes() for i in kept]
        yield Reads([reads.ids[i] for i in kept], rows, share_read=reads.share_read)

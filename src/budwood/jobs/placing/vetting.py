"""Refuse queries that do not go with the reference, before the costly work where possible."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from budwood.core.alphabet import DNA, PROTEIN, Alphabet
from budwood.core.errors import InputError, some
from budwood.core.weaving import as_names
from budwood.formats.packed import PackedReads
from budwood.jobs.options import Options
from budwood.jobs.placing.aligned import Columns, combined_columns, of_width, without_reference
from budwood.jobs.placing.panel import Panel
from budwood.jobs.placing.recognition import count_alphabets, is_shotgun, may_be_shotgun
from budwood.jobs.references import LoadedReference
from budwood.jobs.sources import Source

_AHEAD = 16  # Packs that are checked before the work.
_DECIDING = 1000  # Reads, at a sample's start.
_SAMPLED = 50
_FOREIGN_SHARE = 0.9  # Below this, sequences of the other alphabet only get a status.


@dataclass(frozen=True)
class Queries:
    """A source, with what is known of it and what is checked as it is read."""

    source: Source
    unique_for: str | None = None  # What needs distinct ids, if anything does.
    aligned: bool = False
    searched_as: Alphabet | None = None  # Of shotgun reads, in which markers must be found.
    columns: Columns | None = None  # If the file holds the reference too.
    longest: int = 0  # Letters of a read or pair, among those that were looked at.
    reads: int = 0  # These two are of the whole, as far as those tell.
    letters: int = 0
    _held: list[PackedReads] = field(default_factory=list)  # The start of a pipe, and the rest.
    _rest: Iterator[PackedReads] | None = None

    @property
    def shotgun(self) -> bool:
        return self.searched_as is not None

    def packs(self, panel: Panel) -> Iterator[PackedReads]:
        packs = self.source.packs() if self._rest is None else chain(self._held, self._rest)
        return packs if self.shotgun else self._checked(packs, panel.markers[0])

    def _ahead(self, count: int | None) -> Iterator[PackedReads]:
        return islice(self.source.packs() if self._rest is None else self._held, count)

    def _checked(
        self, packs: Iterable[PackedReads], reference: LoadedReference
    ) -> Iterator[PackedReads]:
        if self.columns is not None:
            packs = without_reference(packs, reference, self.columns, self.source)
        if self.aligned:
            packs = of_width(packs, reference.width, self.source)
        if self.unique_for:
            packs = _distinct(packs, self.unique_for, self.source)
        return _unlike_tips(packs, reference, self.source)


def vet(source: Source, panel: Panel, options: Options, ahead: int = _AHEAD) -> Queries:
    """Decide whether the markers must be searched for in the reads, and check `ahead` packs."""
    whole = options.aligned or options.presume_homology
    if whole and not panel.is_single:
        option = "--aligned" if options.aligned else "presume_homology"
        raise InputError(
            f"{option} needs one marker, but {panel.about.name} has {len(panel.names)}"
        )
    queries, packs = Queries(source, options.needs_distinct_ids, options.aligned), source.packs()
    start, marker = list(islice(packs, 1 if source.repeatable else ahead)), panel.markers[0]
    if not source.repeatable:
        queries = replace(queries, _held=start, _rest=packs)
    sequences = start[0].sequences.take(slice(_DECIDING)).texts() if start else []
    queries = _sized(queries, start)
    if not panel.is_single:
        found = count_alphabets(sequences)
        alphabet = PROTEIN if found[PROTEIN] > found[DNA] else DNA
        if alphabet is PROTEIN and all(each.alphabet is DNA for each in panel.markers):
            raise _mismatch(source, PROTEIN, DNA)
        return replace(queries, searched_as=alphabet)
    if marker.alphabet is PROTEIN and not whole:
        if _prevailing(count_alphabets(sequences)) is DNA:
            return replace(queries, searched_as=DNA)
    elif not whole and may_be_shotgun(sequences):
        deque(_unlike_tips(start, marker, source), maxlen=0)  # Before the reference is indexed.
        if is_shotgun(sequences, marker, options):
            return replace(queries, searched_as=DNA)
    if options.aligned or marker.spare_rows:  # The reference's rows may be anywhere in the file.
        return vet_for_marker(queries, panel)
    later = islice(packs, ahead - 1) if source.repeatable else ()
    _check_alphabet(queries._checked(chain(start, later), marker), marker, source)
    return queries


def vet_for_marker(queries: Queries, panel: Panel) -> Queries:
    """Check all that can be read twice, and see whether it holds the reference too."""
    reference, source = panel.markers[0], queries.source

    def combined() -> Queries:
        return replace(queries, columns=combined_columns(queries._ahead(None), reference, source))

    def check() -> None:
        _check_alphabet(queries._checked(queries._ahead(None), reference), reference, source)

    queries = combined() if reference.spare_rows else _sized(queries, list(queries._ahead(1)))
    try:
        check()
    except InputError:  # Names and widths that are wrong for queries alone may be right together.
        if not queries.aligned or (queries := combined()).columns is None:
            raise
        check()
    return queries


class PlacedNames:
    """Checks the names of shotgun reads once they are placed; those of the others do no harm."""

    def __init__(self, queries: Queries, marker: LoadedReference) -> None:
        self._source, self._marker, self._unique_for = queries.source, marker, queries.unique_for
        self._seen: set[str] = set()

    def add(self, names: list[str]) -> None:
        if not self._marker.tip_rows.keys().isdisjoint(names):
            raise _named_like_tips(names, self._marker, self._source)
        for name in names if self._unique_for else ():
            if name in self._seen:
                raise InputError(
                    f"{self._source.name}: two sequences are named {name!r}, "
                    f"but {self._unique_for} needs distinct names"
                )
            self._seen.add(name)


def _sized(queries: Queries, start: list[PackedReads]) -> Queries:
    if not start:
        return queries
    sides = [[side.lengths for side in (pack.sequences, pack.mates) if side] for pack in start]
    lengths = np.concatenate([np.sum(own, axis=0) for own in sides])
    share, longest = start[-1].share_read or 1, int(lengths.max(initial=0))
    reads, letters = int(len(lengths) / share), int(lengths.sum() / share)
    return replace(queries, longest=longest, reads=reads, letters=letters)


def _check_alphabet(
    packs: Iterable[PackedReads], reference: LoadedReference, source: Source
) -> None:
    """Read all packs, and judge by a sample of the first sequences."""
    sequences: list[bytes] = []
    for reads in packs:
        if len(sequences) < _SAMPLED:
            step = 1 + len(reads.ids.start) // (2 * _SAMPLED)
            sequences += reads.sequences.take(slice(None, None, step)).texts()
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
    packs: Iterable[PackedReads], reference: LoadedReference, source: Source
) -> Iterator[PackedReads]:
    packs, tips = iter(packs), reference.tip_rows.keys()
    for reads in packs:
        if not tips.isdisjoint(as_names(reads.ids)):
            names = (name for later in chain([reads], packs) for name in as_names(later.ids))
            raise _named_like_tips(names, reference, source)
        yield reads


def _named_like_tips(
    names: Iterable[str], reference: LoadedReference, source: Source
) -> InputError:
    shared = dict.fromkeys(name for name in names if name in reference.tip_rows)
    return InputError(
        f"{source.name}: queries are named like tips of the reference: {some(shared, 20)}; "
        "rename them" + (", or use --aligned" if len(shared) == len(reference.tip_rows) else "")
    )


def _distinct(packs: Iterable[PackedReads], need: str, source: Source) -> Iterator[PackedReads]:
    seen: dict[str, int] = {}
    for reads in packs:
        for number, name in enumerate(as_names(reads.ids), len(seen) + 1):
            if seen.setdefault(name, number) != number:
                raise InputError(
                    f"{source.name}: sequences {seen[name]} and {number} are both named {name!r}, "
                    f"but {need} needs distinct names"
                )
        yield reads

"""The families to build from: files, folders of files, or records in memory."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, PROTEIN, UNKNOWN
from budwood.core.checkpoints import stamp
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.families.peptides import are_nucleotides
from budwood.formats.alignment import Parsed
from budwood.formats.families import Family, each_file, read_families
from budwood.formats.files import FilePath, describe, naming
from budwood.jobs.sequences import Sequences, SequenceSource, load_sequences, sequences_of
from budwood.jobs.sources import is_path
from budwood.reference.status import LONGEST_QUERY, SHORT

Families = FilePath | Iterable[FilePath] | Mapping[str, SequenceSource]
log = logging.getLogger(__name__)


class Members(NamedTuple):
    """One family, checked."""

    about: Family  # Without its ids and rows.
    source: str
    names: list[str]
    codes: Batch  # Without gaps; each has a known residue.
    alignment: NDArray[np.uint8] | None


def each_family(families: Families) -> Iterator[Members]:
    sources: dict[str, str] = {}
    for about, sequences in _read(families):
        if about.family in sources:
            raise InputError(
                f"two families are named {about.family!r}: in {sources[about.family]} "
                f"and in {sequences.source}"
            )
        sources[about.family] = sequences.source
        yield _check(about, sequences)
    if not sources:
        raise InputError("there is no family; give a file for each, or a Stockholm file of many")


def stamps_of(families: Families) -> list[tuple[str, list[int]]] | None:
    """Return what changes when the input does, if it is all in regular files."""
    paths = [families] if is_path(families) else families
    if isinstance(paths, Mapping) or not isinstance(paths, Collection):
        return None
    files = list(each_file(paths)) if all(map(is_path, paths)) else []
    return (
        [(str(it), stamp(it)) for it in files] if all(Path(it).is_file() for it in files) else None
    )


def _read(families: Families) -> Iterator[tuple[Family, Sequences]]:
    if isinstance(families, Mapping):
        for name, source in families.items():
            if not str(name).strip():
                raise InputError("a family has no name")
            yield Family(str(name), [], []), load_sequences(source, "the records")
        return
    paths = [families] if is_path(families) else list(families)
    if not all(map(is_path, paths)):
        raise InputError("give paths, or a mapping from each family's name to its sequences")
    for path in each_file(paths):
        yield from load_families(path)


def load_families(path: FilePath) -> Iterator[tuple[Family, Sequences]]:
    for found in read_families(path):
        with naming(path):
            parsed = Parsed(found.ids, found.rows, [""] * len(found.ids))
            sequences = sequences_of(parsed, describe(path))
        yield found._replace(ids=[], rows=[]), sequences


def _check(about: Family, given: Sequences) -> Members:
    """Rows of equal length are aligned. A `*` is a stop, and no residue."""
    where = f"{given.source}: family {about.family!r}"
    aligned = given.is_aligned
    rows = [row.replace(b"*", b"-" if aligned else b"") for row in given.rows]
    sequences = Sequences(where, given.names, rows, given.descriptions)
    bare = sequences.ungapped()
    codes = bare.encoded(PROTEIN.name)[0]
    known = codes.count(codes.data < UNKNOWN) > 0
    if not known.any():
        raise InputError(f"{where} holds nothing but gaps and unknown letters")
    if long := sequences.named(codes.lengths > LONGEST_QUERY):
        raise InputError(f"{where}: {some(long)} exceed {LONGEST_QUERY:,} residues")
    genes = are_nucleotides(Batch.join(bare.rows)) & known
    if not (known & ~genes).any() or (genes & (codes.lengths >= SHORT[DNA.name])).any():
        raise InputError(
            f"{where} must be protein, but has nucleotide sequences: "
            f"{some(sequences.named(genes))}; translate them"
        )
    if not known.all():
        log.warning("%s: left out, as they have no residue: %s", where, some(bare.named(~known)))
    alignment = None
    if aligned:
        alignment = PROTEIN.encode(Batch.join(rows).data).reshape(len(rows), -1)[known]
    elif bare.rows != rows:
        log.warning("%s: the rows have gaps but differ in length, so they are aligned anew", where)
    return Members(
        about, given.source, given.named(known), codes.take(np.flatnonzero(known)), alignment
    )

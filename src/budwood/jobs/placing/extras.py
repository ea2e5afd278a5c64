"""The grafted tree and the extended alignment, which need all of a sample's placed reads."""

from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch
from budwood.core.weaving import as_names
from budwood.formats.fasta import format_fasta
from budwood.formats.newick import format_newick
from budwood.jobs.insertion import binary_graft
from budwood.jobs.placing.outcomes import FACTS, RESIDUE
from budwood.jobs.placing.spools import PLACED_SPOOL, frames
from budwood.jobs.references import LoadedReference
from budwood.jobs.store import Store
from budwood.placement.extend import extend_queries, extend_reference, insertion_widths

_CELLS_AT_ONCE = 4 << 20


def write_graft(stream: IO[bytes], store: Store, reference: LoadedReference) -> None:
    names: list[str] = []
    parts = [np.empty(0, FACTS)]
    for ids, facts, _, _ in _placed(store):
        names += ids
        parts.append(facts)
    facts = np.concatenate(parts)
    distal, pendant = (facts[name].astype(np.float64) for name in ("distal", "pendant"))
    tree = binary_graft(reference.prepare().tree, names, facts["edge"], distal, pendant)
    stream.write(format_newick(tree).rstrip().encode() + b"\n")


def write_alignment(stream: IO[bytes], store: Store, reference: LoadedReference) -> None:
    """A first pass finds the widest insertion at every column."""
    insertions = np.zeros(reference.width + 1, np.int64)
    for _, facts, reads, columns in _placed(store):
        widths = insertion_widths(reads.offsets, columns, facts["strand"], reference.width)
        np.maximum(insertions, widths, out=insertions)
    step = max(1, _CELLS_AT_ONCE // int(reference.width + insertions.sum()))
    names, rows = reference.tip_names, reference.rows()
    for start in range(0, len(names), step):
        part = slice(start, start + step)
        stream.write(format_fasta(names[part], extend_reference(rows[part], insertions)))
    for ids, facts, reads, columns in _placed(store):
        for start in range(0, len(ids), step):
            part, offsets = slice(start, start + step), reads.offsets[start : start + step + 1]
            own = slice(offsets[0], offsets[-1])
            some = Batch(reads.data[own], offsets - offsets[0])
            extended = extend_queries(some, columns[own], facts["strand"][part], insertions)
            stream.write(format_fasta(ids[part], extended))


def _placed(store: Store) -> Iterator[tuple[list[str], NDArray[np.void], Batch, NDArray[np.int32]]]:
    """Yield ids and facts, with letters and their columns."""
    for names, name_offsets, facts, aligned, offsets in frames(store, PLACED_SPOOL, 5):
        residues = aligned.view(RESIDUE)
        reads = Batch(residues["letter"].copy(), offsets // RESIDUE.itemsize)
        yield as_names(Batch(names, name_offsets).spans), facts, reads, residues["column"].copy()


def placed_names(store: Store) -> list[str]:
    return [name for ids, _, _, _ in _placed(store) for name in ids]

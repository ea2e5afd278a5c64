"""Write one set of placed reads: the table, the jplace file, and what else was asked for."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.sequences import Batch
from budwood.formats.fasta import format_fasta
from budwood.formats.jplace import JplaceWriter
from budwood.formats.newick import format_newick
from budwood.jobs.insertion import binary_graft
from budwood.jobs.keepsakes import SEQUENCES, SequenceLog
from budwood.jobs.options import Options
from budwood.jobs.outcomes import COLUMNS, PLACED, STATUSES
from budwood.jobs.references import LoadedReference
from budwood.jobs.results import ALIGNMENT, HITS, JPLACE, READS, TREE, Counts, number
from budwood.jobs.store import Store
from budwood.placement.extend import extend_queries, extend_reference, insertion_widths

_ROWS_AT_ONCE = 512


@dataclass
class Tally:
    """Reads by status, and placed reads by the taxon at which their label ends."""

    statuses: NDArray[np.float64]
    taxa: NDArray[np.float64]  # The last is for no taxon.
    handling: Counter[str] = field(default_factory=Counter)
    depth: NDArray[np.float64] | None = None  # Of a shotgun sample's taxa, in any unit.

    @classmethod
    def empty(cls, reference: LoadedReference) -> "Tally":
        return cls(np.zeros(len(STATUSES)), np.zeros(len(reference.taxonomy or ()) + 1))

    def add(self, outcomes: NDArray[np.void], weights: NDArray[np.float64]) -> None:
        placed = outcomes["status"] == PLACED
        np.add.at(self.statuses, outcomes["status"], weights)
        np.add.at(self.taxa, outcomes["taxon"][placed], weights[placed])

    def counts(self) -> Counts:
        left_out = dict(zip(STATUSES, map(number, self.statuses), strict=True))
        placed = left_out.pop("placed")
        reasons = {reason: count for reason, count in left_out.items() if count}
        return Counts(number(self.statuses.sum()), placed, reasons, **self.handling)


def rounded(counts: NDArray[np.float64], decimals: int) -> NDArray[np.float64]:
    """Round so that the sum stays."""
    return np.diff(np.rint(np.cumsum(counts) * 10**decimals), prepend=0) / 10**decimals


def header(columns: Sequence[str]) -> bytes:
    return "\t".join(columns).encode() + b"\n"


def placement_files(
    options: Options, folders: Sequence[str] = ("",), *, shotgun: bool = False
) -> list[str]:
    """Name a sample's files, given the folder of each marker."""
    extras = [ALIGNMENT] * options.extended_alignment + [TREE] * options.graft
    of_trees = [folder + name for folder in folders for name in (JPLACE, SEQUENCES, *extras)]
    return [name + options.suffix for name in (READS, *[HITS] * shotgun, *of_trees)]


class TreeWriter:
    """Takes outcomes on one tree in input order; see `writing_tree_files`."""

    def __init__(
        self,
        jplace: JplaceWriter,
        sequences: SequenceLog,
        extras: Sequence["_Grafts | _ExtendedAlignment"],
    ) -> None:
        self._jplace, self._sequences, self._extras = jplace, sequences, extras

    def write(
        self, ids: list[str], outcomes: NDArray[np.void], masses: NDArray[np.float64] | None = None
    ) -> None:
        texts = outcomes["placement"].tolist()
        self._jplace.write(ids, texts, None if masses is None else masses.tolist())
        placed = outcomes["status"] == PLACED
        if names := list(compress(ids, placed.tolist())):
            self._sequences.add(names, outcomes["key"][placed].tolist())
            for extra in self._extras:
                extra.add(names, outcomes[placed])


@contextmanager
def writing_tree_files(
    store: Store, reference: LoadedReference, options: Options
) -> Iterator[TreeWriter]:
    prepared = reference.prepare()
    metadata = {
        "invocation": f"budwood {__version__}",
        "reference": reference.about.checksum,
        "model": prepared.model,
    }
    with ExitStack() as stack:

        def opened(name: str) -> IO[bytes]:
            return stack.enter_context(store.open(name + options.suffix))

        jplace = JplaceWriter(opened(JPLACE), prepared.numbered_tree, metadata)
        extras: list[_Grafts | _ExtendedAlignment] = []
        if options.graft:
            extras.append(_Grafts(opened(TREE), reference))
        if options.extended_alignment:
            spool = stack.enter_context(tempfile.TemporaryFile(dir=store.folder))
            extras.append(_ExtendedAlignment(opened(ALIGNMENT), spool, reference))
        yield TreeWriter(jplace, SequenceLog(opened(SEQUENCES)), extras)
        jplace.finish()
        for extra in extras:
            extra.finish()


class PlacementWriter:
    """Takes outcomes in input order; see `writing_placements`."""

    def __init__(self, table: IO[bytes], tree: TreeWriter, tally: Tally) -> None:
        self._table, self._tree, self.tally = table, tree, tally

    def write(
        self, ids: list[str], outcomes: NDArray[np.void], masses: NDArray[np.float64] | None = None
    ) -> None:
        if not ids:
            return
        pieces = [b"\n"] * (3 * len(ids))
        pieces[0::3] = "\n".join(ids).encode().split(b"\n")
        pieces[1::3] = outcomes["row"].tolist()
        if masses is not None:
            pieces[2::3] = [f"\t{number(mass)}\n".encode() for mass in masses.tolist()]
        self._table.write(b"".join(pieces))
        self._tree.write(ids, outcomes, masses)
        self.tally.add(outcomes, np.ones(len(ids)) if masses is None else masses)


@contextmanager
def writing_placements(
    store: Store, reference: LoadedReference, options: Options, *, weighted: bool = False
) -> Iterator[PlacementWriter]:
    """Write the files of `placement_files`; a weighted table has a last column, `count`."""
    with (
        store.open(READS + options.suffix) as table,
        writing_tree_files(store, reference, options) as tree,
    ):
        table.write(header([*COLUMNS, *["count"] * weighted]))
        yield PlacementWriter(table, tree, Tally.empty(reference))


class _Grafts:
    def __init__(self, stream: IO[bytes], reference: LoadedReference) -> None:
        self._stream, self._tree = stream, reference.prepare().tree
        self._names: list[str] = []
        self._columns: dict[str, list[Any]] = {"edge": [], "distal": [], "pendant": []}

    def add(self, ids: list[str], outcomes: NDArray[np.void]) -> None:
        self._names += ids
        for name, column in self._columns.items():
            column += outcomes[name].tolist()

    def finish(self) -> None:
        edge, distal, pendant = self._columns.values()
        tree = binary_graft(
            self._tree, self._names, np.array(edge, np.int32), np.array(distal), np.array(pendant)
        )
        self._stream.write(format_newick(tree).rstrip().encode() + b"\n")


class _ExtendedAlignment:
    """Reads wait on disk until the widest insertion at every column is known."""

    def __init__(self, stream: IO[bytes], spool: IO[bytes], reference: LoadedReference) -> None:
        self._stream, self._spool, self._reference = stream, spool, reference
        self._insertions = np.zeros(reference.width + 1, np.int64)
        self._chunks = 0

    def add(self, ids: list[str], outcomes: NDArray[np.void]) -> None:
        letters, columns, strands = zip(*outcomes["aligned"], strict=True)
        reads, joined = Batch.join(letters), np.concatenate(columns)
        strand = np.array(strands, np.int8)
        widths = insertion_widths(reads.offsets, joined, strand, self._reference.width)
        np.maximum(self._insertions, widths, out=self._insertions)
        names = np.frombuffer("\n".join(ids).encode(), np.uint8)
        for array in (names, reads.data, reads.offsets, joined, strand):
            np.save(self._spool, array)
        self._chunks += 1

    def finish(self) -> None:
        names, rows = self._reference.tip_names, self._reference.rows()
        for start in range(0, len(names), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            extended = extend_reference(rows[part], self._insertions)
            self._stream.write(format_fasta(names[part], extended))
        self._spool.seek(0)
        for _ in range(self._chunks):
            ids, data, offsets, columns, strand = (np.load(self._spool) for _ in range(5))
            extended = extend_queries(Batch(data, offsets), columns, strand, self._insertions)
            self._stream.write(format_fasta(ids.tobytes().decode().split("\n"), extended))

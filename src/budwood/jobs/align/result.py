"""An alignment, held without its gaps and laid out when it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import ALPHABETS
from budwood.core.choices import AlignmentFormat
from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.formats.alignment_writers import Table, format_alignment
from budwood.formats.newick import format_newick
from budwood.jobs import display
from budwood.jobs.outputs import format_table
from budwood.jobs.sequences import Sequences
from budwood.msa.alignment import Msa
from budwood.msa.pasta import Round

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import TabularMSA

_CELLS = 1 << 22  # Laid out at a time.
_FATES = ("id", "length", "role", "note")


@dataclass(frozen=True, eq=False)
class Layout:
    """Sequence i of `sequences` is row `rows[i]` of `msa`."""

    sequences: Sequences
    rows: NDArray[np.int64]
    msa: Msa
    mask: NDArray[np.bool_]
    match: NDArray[np.bool_]

    def table(self, *, masked: bool = False, step: int = 1) -> Table:
        chosen, match = self.sequences, self.match[self.mask] if masked else self.match
        blocks = (it.compress(self.mask, axis=1) if masked else it for it in self._blocks(step))
        return Table(chosen.names[::step], chosen.descriptions[::step], blocks, match)

    def _blocks(self, step: int) -> Iterator[NDArray[np.uint8]]:
        rows, texts = self.rows[::step], self.sequences.rows[::step]
        size = 1 + _CELLS // self.msa.width
        for start in range(0, len(rows), size):
            letters = Batch.join(texts[start : start + size]).data
            yield self.msa.take(rows[start : start + size]).rows(letters, ord("-"))


@dataclass(frozen=True, eq=False, repr=False)
class AlignResult:
    """Iterating gives (name, row) in the order of the input, so it serves as aligned records."""

    alphabet: str
    format: AlignmentFormat
    fates: list[tuple[str, int, str, str]]  # Id, length, role and note of every input sequence.
    reversed: list[str]  # Turned round.
    unrelated: list[str]  # Outliers, and added sequences that show no homology.
    dropped: list[str]
    tree: Tree | None
    model: str | None
    rounds: Sequence[Round]
    layout: Layout = field(repr=False)

    def __repr__(self) -> str:
        return f"<AlignResult: {len(self):,} {self.alphabet} sequences, {self.width:,} columns>"

    def __len__(self) -> int:
        return len(self.layout.sequences)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return self.layout.table().records()

    @property
    def names(self) -> list[str]:
        return self.layout.sequences.names

    @property
    def width(self) -> int:
        return self.layout.msa.width

    @property
    def alignment(self) -> dict[str, str]:
        return dict(iter(self))

    @property
    def masked(self) -> dict[str, str]:
        """The alignment without its gappiest columns."""
        return dict(self.layout.table(masked=True).records())

    @property
    def newick(self) -> str | None:
        return None if self.tree is None else f"{format_newick(self.tree)}\n"

    @property
    def table(self) -> str:
        """What became of each sequence."""
        return format_table(_FATES, self.fates)

    def lines(self, format: AlignmentFormat | None = None) -> Iterator[str]:
        """Yield what the command writes."""
        return format_alignment(self.layout.table(), format or self.format)

    def to_pandas(self) -> "DataFrame":
        return display.frame(_FATES, self.fates)

    def to_skbio(self) -> "TabularMSA":
        rows = (row for _, row in self)
        return display.skbio_alignment(self.names, rows, ALPHABETS[self.alphabet])

    def _repr_html_(self) -> str:
        facts = {"sequences": len(self), "columns": self.width, "alphabet": self.alphabet}
        facts |= {name: len(getattr(self, name)) for name in ("reversed", "unrelated", "dropped")}
        rows = display.table_html(("id", "row"), iter(self), len(self))
        tree = "" if self.tree is None else display.tree_html(self.tree)
        return display.summary_html("Alignment", facts, rows, tree)

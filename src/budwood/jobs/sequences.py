"""A whole set of named sequences, aligned or not, from a file or from memory."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import (
    ALPHABETS,
    COMPLEMENT_LETTERS,
    DNA,
    GAP,
    GAP_LETTERS,
    INVALID,
    PROTEIN,
    UNKNOWN,
    Alphabet,
    guess_alphabet,
)
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch, offsets_of
from budwood.formats.alignment import Parsed, first_repeat, parse_sequences
from budwood.formats.files import FilePath, describe, naming, read_text
from budwood.jobs.sources import Records, each_record, is_path
from budwood.msa.alignment import Msa

SequenceSource = FilePath | Records

_GAPS = GAP_LETTERS.encode()
_BASES = b"ACGTUNacgtun"
_TELLING = 20  # Residues from which a run of A, C, G and T is no peptide.
_TO_DNA = COMPLEMENT_LETTERS.tobytes()
_TO_RNA = _TO_DNA.replace(b"T", b"U").replace(b"t", b"u")
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sequences:
    source: str  # For messages.
    names: list[str]
    rows: list[bytes]  # The user's letters, with gaps until `ungapped`.
    descriptions: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, later: "Sequences") -> "Sequences":
        return Sequences(
            f"{self.source} and {later.source}",
            *(self.names + later.names, self.rows + later.rows),
            self.descriptions + later.descriptions,
        )

    @property
    def is_aligned(self) -> bool:
        return len(set(map(len, self.rows))) == 1

    @property
    def by_name(self) -> list[int]:
        return sorted(range(len(self)), key=self.names.__getitem__)

    def take(self, rows: Sequence[int]) -> "Sequences":
        return Sequences(
            self.source,
            [self.names[row] for row in rows],
            [self.rows[row] for row in rows],
            [self.descriptions[row] for row in rows],
        )

    def named(self, wanted: NDArray[np.bool_]) -> list[str]:
        return [self.names[row] for row in np.flatnonzero(wanted)]

    def ungapped(self) -> "Sequences":
        return replace(self, rows=[row.translate(None, _GAPS) for row in self.rows])

    def turned(self, wanted: NDArray[np.bool_]) -> "Sequences":
        """Put reverse complements in place of some rows; case stays, and RNA stays RNA."""
        rows = list(self.rows)
        for at in np.flatnonzero(wanted).tolist():
            spelt = (row for row in (rows[at], *rows[:100]) if re.search(b"[TUtu]", row))
            is_rna = b"U" in next(spelt, b"").upper()
            rows[at] = rows[at].translate(_TO_RNA if is_rna else _TO_DNA)[::-1]
        return replace(self, rows=rows)

    def msa(self) -> Msa:
        """Refuse rows that are not aligned."""
        widths = [len(row) for row in self.rows]
        if not self.is_aligned:
            odd = next(row for row, width in enumerate(widths) if width != widths[0])
            raise InputError(
                f"{self.source}: the rows are not aligned: {self.names[odd]!r} has {widths[odd]} "
                f"columns, but {self.names[0]!r} has {widths[0]}"
            )
        filled = DNA.codes != GAP
        texts = (np.frombuffer(row, np.uint8) for row in self.rows)
        columns = [np.flatnonzero(filled[text]).astype(np.int32) for text in texts]
        return Msa(np.concatenate(columns), offsets_of(np.array([*map(len, columns)])), widths[0])

    def encoded(self, name: str | None = None) -> tuple[Batch, Alphabet]:
        """Return the codes of ungapped rows. Refuse a mix of alphabets, and what is no letter."""
        text = Batch.join(self.rows)
        alphabet = ALPHABETS[name] if name else guess_alphabet(text.data)
        codes = text.encode(alphabet)
        if codes.data.max(initial=0) == INVALID:
            raise InputError(f"{self.source}: {self._foreign_letters(codes, alphabet)}")
        if alphabet is PROTEIN and not name:
            self.refuse_genes()
        return codes, alphabet

    def refuse_genes(self) -> None:
        """Every nucleotide is an amino acid too, so a gene among proteins needs looking for."""
        if genes := self.named(np.array([*map(_is_gene, self.rows)])):
            raise InputError(
                f"{self.source}: nucleotide sequences where protein is expected: {some(genes)}; "
                "separate them, or give --alphabet protein"
            )

    def _foreign_letters(self, codes: Batch, alphabet: Alphabet) -> str:
        faulty = np.flatnonzero(codes.count(codes.data == INVALID)).tolist()
        texts = {row: np.frombuffer(self.rows[row], np.uint8) for row in faulty}
        proteins = [
            self.names[row]
            for row, text in texts.items()
            if guess_alphabet(text) is PROTEIN and PROTEIN.encode(text).max() != INVALID
        ]
        if proteins:
            return f"protein where nucleotide sequences are expected: {some(proteins)}"
        row, at = faulty[0], int(codes[faulty[0]].argmax())
        letter = self.rows[row][at : at + 4].decode(errors="replace")[0]
        return (
            f"{self.names[row]!r} has {letter!r} as residue {at + 1}, "
            f"which is not a {alphabet.name} letter"
        )


def _is_gene(row: bytes) -> bool:
    """Collagen and silk are rich in G and A, but do not have all four."""
    if len(row) < _TELLING or 20 * len(row.translate(None, _BASES)) > len(row):
        return False
    return {*b"ACGT"} <= {*row.upper().replace(b"U", b"T")}


def load_sequences(source: SequenceSource, title: str = "the sequences") -> Sequences:
    """Keep the order, letters and gaps. There is at least one record, and no name comes twice."""
    if is_path(source):
        text, title = read_text(source), describe(source)
        with naming(source):
            return sequences_of(parse_sequences(text), title)
    records = list(each_record(source))
    if paired := [name for name, _, mate in records if mate]:
        raise InputError(f"{some(paired)} have mates, which cannot be aligned as one sequence")
    if not records:
        raise InputError(f"{title}: there is no record")
    names, rows, _ = map(list, zip(*records, strict=True))
    return sequences_of(Parsed(names, rows, [""] * len(names)), title)


def sequences_of(parsed: Parsed, source: str) -> Sequences:
    names = ["_".join(name.split()) for name in parsed.names]  # NEXUS and PHYLIP allow spaces.
    if repeat := first_repeat(names):
        first, second = repeat
        raise InputError(f"records {first + 1} and {second + 1} are both named {names[first]!r}")
    if names != parsed.names:
        log.info("Writing _ for the spaces in names")
    found = Sequences(source, names, parsed.rows, parsed.descriptions)
    if found.is_aligned and b"." in found.rows[-1] and b"." not in found.rows[0]:
        text = np.frombuffer(b"".join(found.rows), np.uint8).reshape(len(found), -1)
        return replace(found, rows=[row.tobytes() for row in expand_dots(text)])
    return found


def expand_dots(text: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """PAML and MEGA write a dot for the first row's letter, which no other row then repeats."""
    first, others = text[0], text[1:]
    if ord(".") in first or not (dots := others == ord(".")).any():
        return text
    telling = (DNA.encode(first) < UNKNOWN) | (DNA.encode(first) == INVALID)
    if 4 * np.count_nonzero(dots[:, telling]) < dots.size or ((others == first) & telling).any():
        return text
    log.info("Taking each dot as the letter that the first row has in its column")
    return np.where(text == ord("."), first, text)

"""Cut the loci of one marker out of their queries, in the marker's alphabet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, UNKNOWN
from budwood.core.sequences import Batch, gather, offsets_of, owners
from budwood.ensemble.viterbi import Profiles
from budwood.reference.frameshifts import translate_along
from budwood.reference.prefilter import Loci

_LEAST_BITS = 22.0


class Pieces(NamedTuple):
    """One for each locus; empty if it does not fit the marker after all."""

    letters: Batch  # As the query has them, or the codes of a translation.
    position: NDArray[np.int64]  # Parallel to their data: where a residue starts in the query.
    step: int  # Letters of the query for each residue.

    def take(self, pieces: NDArray[np.int64]) -> "Pieces":
        at, offsets = gather(self.letters.offsets, pieces)
        return Pieces(Batch(self.letters.data[at], offsets), self.position[at], self.step)

    def extent(self, columns: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return where in the query each piece's aligned residues start and stop; or 0 and 0."""
        aligned = np.flatnonzero(columns >= 0)
        bounds = np.searchsorted(aligned, self.letters.offsets)
        position = np.append(self.position[aligned], 0)
        first, last, has_any = position[bounds[:-1]], position[bounds[1:] - 1], np.diff(bounds) > 0
        return has_any * np.minimum(first, last), has_any * (np.maximum(first, last) + self.step)


def cut(queries: Batch, loci: Loci) -> Pieces:
    """Take queries without gaps; the pieces keep their strand."""
    offsets = offsets_of(loci.stop - loci.start)
    locus = owners(offsets)
    position = np.arange(offsets[-1]) + (loci.start - offsets[:-1])[locus]
    letters = queries.data[queries.offsets[loci.query][locus] + position]
    return Pieces(Batch(letters, offsets), position, 1)


def cut_and_translate(
    queries: Batch, loci: Loci, profiles: Profiles, models: NDArray[np.int32]
) -> Pieces:
    """Take text, and translate each locus on its coding strand, along its model."""
    dna = cut(queries, loci).letters.encode(DNA)
    locus, codes = owners(dna.offsets), np.minimum(dna.data, UNKNOWN)
    mirrored = (dna.offsets[:-1] + dna.offsets[1:] - 1)[locus] - np.arange(len(locus))
    coding = Batch(np.where(loci.reverse[locus], COMPLEMENT[codes[mirrored]], codes), dna.offsets)
    peptides, position, score = translate_along(profiles, models, coding)
    locus = owners(peptides.offsets)
    position = np.where(
        loci.reverse[locus],
        np.maximum(loci.stop[locus] - 3 - position, 0),
        loci.start[locus] + position,
    )
    fits = (score >= _LEAST_BITS)[locus]
    return Pieces(peptides.keep(fits), position[fits], 3)

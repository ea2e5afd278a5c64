"""Grow a family from one sequence: align its members, rebuild its model, and search again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.ensemble.profiles import Model
from budwood.families.outliers.model import align_to, estimate, model_of
from budwood.families.outliers.scoring import score_strands
from budwood.families.outliers.words import shared_words
from budwood.msa.strands import turn

THRESHOLD = 5.0  # Bits: odds of 32 to 1 for homology.
SURE = 60.0  # Bits from which growth no longer looks at a sequence.
WHOLE = 0.75  # Of the usual length; anything shorter may be a fragment.
_ADMISSION = 8.0  # Bits to join the model, above log2 of the number of sequences that try.
_STRICTNESS = 40.0  # Bits of the usual member for each further bit to join.
_HINT = 1.0  # Bits that few unrelated sequences reach.
_BRANCH = 0.07  # A share of the sequences that is too large for all to reach them by chance.
_ROUNDS = 12
_SETTLING = 2  # Rounds before the model is good enough to expel a member.
_FOLDS = 4
_ROWS = 32, 160  # The model is built from so many sequences: fewer if they are long.
_RESIDUES = 50_000
_SAMPLE = 3  # Times as many as the rows take part in the first rounds.
_GLANCE = 160  # Residues.
_CHUNK = 4096
_RELATIVES = 48  # Members tried for a sequence that the model misses; k-mers rank them poorly.
_SEARCHED = 1000  # Members among which they are sought.
_KINSHIP = 9.0  # Bits that a match to one member pays for having been picked from many.
_NUCLEOTIDE_WORDS = 4.0  # Standard deviations of shared k-mers that make a pair worth scoring.


class Models(NamedTuple):
    """The model of all rows, then one without each fold, so that no row is judged by itself."""

    models: list[Model]
    rows: NDArray[np.int64]
    unseen: NDArray[np.int64]  # By sequence: a model that was built without it.


@dataclass(eq=False)
class Family:
    """The state of growth. Sequences are distinct and in random order."""

    sequences: Batch  # Each on its best strand so far.
    alphabet: Alphabet
    threads: int
    built: Models
    member: NDArray[np.bool_]
    fit: NDArray[np.float64]  # Bits under the family's model.
    kinship: NDArray[np.float64]  # Bits of the best match to one member, if that was sought.
    reversed: NDArray[np.bool_]

    @property
    def score(self) -> NDArray[np.float64]:
        return np.maximum(self.fit, self.kinship)

    def rescore(self, rows: NDArray[np.int64]) -> None:
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            self.fit[chunk], opposite = self._score(chunk, self.sequences.take(chunk))
            self.flip(chunk[opposite & (self.fit[chunk] > self.kinship[chunk])])

    def glance(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Estimate the scores of long sequences whose middle proves homology; return the rest."""
        lengths = self.sequences.lengths
        long = rows[lengths[rows] > 2 * _GLANCE]
        starts = self.sequences.offsets[long] + (lengths[long] - _GLANCE) // 2
        middles = np.array([self.sequences.data[at : at + _GLANCE] for at in starts], np.uint8)
        bits, opposite = self._score(long, Batch.from_rows(middles.reshape(-1, _GLANCE)))
        sure = bits >= SURE
        self.fit[long[sure]] = (bits * lengths[long] / _GLANCE)[sure]
        self.flip(long[sure & opposite])
        return np.setdiff1d(rows, long[sure])

    def flip(self, rows: NDArray[np.int64]) -> None:
        turn(self.sequences, rows)
        self.reversed[rows] ^= True

    def _score(
        self, rows: NDArray[np.int64], batch: Batch
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        models, _, unseen = self.built
        return score_strands(models, unseen[rows], batch, self.alphabet, self.threads)


def grow(sequences: Batch, alphabet: Alphabet, first: int, exact: bool, threads: int) -> Family:
    """Return the family of sequence `first`, with a score for every sequence."""
    count, everyone = len(sequences), np.arange(len(sequences))
    alone = Models([model_of(sequences[first], alphabet)], everyone[[first]], 0 * everyone)
    fit, kinship = np.full((2, count), -np.inf)
    own = Batch(sequences.data.copy(), sequences.offsets)
    family = Family(own, alphabet, threads, alone, everyone == first, fit, kinship, fit > 0)
    size = int(np.clip(_RESIDUES / np.median(sequences.lengths), *_ROWS))
    sample = everyone[: _SAMPLE * size]
    family.rescore(sample)
    _expand(family, sample, size, _SETTLING)
    family.rescore(sample)
    rest = everyone[len(sample) :]
    family.rescore(rest if exact else family.glance(rest))
    if len(sample) < count:
        family.member |= family.fit >= SURE
        if not family.member.all():
            _expand(family, everyone, size, 0)
    return family


def _expand(family: Family, pool: NDArray[np.int64], size: int, settling: int) -> None:
    """Admit the pool's sequences to the model until no more will come."""
    for step in range(_ROUNDS):
        before = family.member.copy()
        outside = pool[~before[pool]]
        needed = _ADMISSION + np.log2(max(len(outside), 1))
        if family.alphabet is DNA:  # A conserved gene can ask more, and shut out a lucky stranger.
            needed += np.clip(np.median(family.fit[before]) / _STRICTNESS, 0, _ADMISSION)
        if not (family.score[outside] >= needed).any():
            _seek_relatives(family, outside)
        family.member[outside] = family.score[outside] >= needed
        if step > settling or not family.member[outside].any():
            family.member[_distant_branch(family, outside, len(pool))] = True
        if step >= settling:
            staying = family.member & (~before | (family.score >= THRESHOLD))
            if not staying.any() or (staying == before).all():
                return
            family.member = staying
        family.built = _rebuild(family, size)
        family.rescore(pool[family.fit[pool] < SURE])
        if step == settling - 1:  # Scores from a model that held the sequence itself are stale.
            family.rescore(family.built.rows)


def _distant_branch(family: Family, strays: NDArray[np.int64], pool: int) -> NDArray[np.int64]:
    """If too many whole sequences match faintly for that to be chance, return the better half."""
    lengths, bits = family.sequences.lengths, family.score
    whole = lengths[strays] >= WHOLE * np.median(lengths[family.built.rows])
    hinted = strays[whole & (bits[strays] >= _HINT)]
    if len(hinted) < max(_BRANCH * pool, _FOLDS):
        return hinted[:0]
    return hinted[bits[hinted] >= np.median(bits[hinted])]


def _rebuild(family: Family, size: int) -> Models:
    """Give the weakest members up to half of the rows: they have most to teach the model."""
    members = np.flatnonzero(family.member)
    weakest = members[np.argsort(family.fit[members], kind="stable")[: size // 2]]
    weakest = weakest[family.fit[weakest] < SURE]
    rows = np.sort(np.append(weakest, np.setdiff1d(members, weakest))[:size])
    aligned, weight = align_to(family.built.models[0], family.sequences.take(rows), family.alphabet)
    fold, unseen = np.arange(len(rows)) % _FOLDS + 1, np.zeros(len(family.member), np.int64)
    folds = min(len(rows), _FOLDS) if len(rows) > 1 else 0
    unseen[rows] = np.minimum(fold, folds)
    models = [estimate(aligned, weight * (fold != left)) for left in range(folds + 1)]
    return Models(models, rows, unseen)


def _seek_relatives(family: Family, strays: NDArray[np.int64]) -> None:
    """Score each stray against single members: a family's model may miss a rare branch."""
    if not len(strays):
        return
    members, alphabet = np.flatnonzero(family.member), family.alphabet
    members = members[np.argsort(family.fit[members], kind="stable")[:_SEARCHED]]
    candidates = family.sequences.take(members)
    for chunk in np.array_split(strays, -(-len(strays) // _SEARCHED)):
        likeness = shared_words(family.sequences.take(chunk), candidates, alphabet)
        turned = []
        for stray, words in zip(chunk.tolist(), likeness, strict=True):
            nearest = np.argsort(-words, kind="stable")[:_RELATIVES]
            if alphabet is DNA:
                nearest = nearest[words[nearest] > _NUCLEOTIDE_WORDS]
            if not len(nearest):
                continue
            model = model_of(family.sequences[stray], alphabet)
            bits, opposite = score_strands([model], 0 * nearest, candidates.take(nearest), alphabet)
            if bits.max() - _KINSHIP > max(family.kinship[stray], family.fit[stray], 0):
                family.kinship[stray] = bits.max() - _KINSHIP
                turned += [stray] * int(opposite[bits.argmax()])
        family.flip(np.array(turned, np.int64))

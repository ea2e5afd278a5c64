"""Build profiles under a substitution model, and turn them into sides of the pair HMM."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.likelihood.fit import count_frequencies
from budwood.likelihood.model import FreeRates, Model
from budwood.msa.band import Words, index_words
from budwood.msa.long_gaps import match_sides
from budwood.msa.pair_hmm import Side, posteriors, stripe
from budwood.msa.parameters import LOOP_TENDENCY, PARAMETERS
from budwood.msa.profile import FILLED, FIRST, LAST, LINKED, Profile, gap_weights, merge_columns
from budwood.msa.sparse import Floats, Indices, Sparse

_STEP = 1.1  # Lengths are rounded to its powers, so that few matrices are needed.
_LOOP_WINDOW = np.array([1, 2, 3, 3, 2, 1], np.float32) / 12

Unit = NDArray[np.uint8] | Profile  # A sequence's codes take far less room than its profile.


class _Change(NamedTuple):
    """The chances of change over one length."""

    by_rate: Floats  # (rate and state below, rate and state above)
    mixed: Floats  # (from, to), over all rates.


def default_model(sequences: Batch, alphabet: Alphabet) -> Model:
    rates = PARAMETERS[alphabet].rates
    variation = FreeRates(rates, (1.0,) * len(rates))
    if alphabet is not DNA:
        return Model("BLOSUM62", variation=variation)
    counted = count_frequencies(sequences.data[None, :1_000_000], alphabet)
    return Model("HKY", (1.0, 2.5), tuple(share + 0.02 for share in counted), variation=variation)


class Scoring:
    """`indels` is how common indels are, with 1 for a typical real family."""

    def __init__(self, model: Model, indels: float = 1.0) -> None:
        alphabet = model.alphabet
        self.model, self.indels, self.parameters = model, indels, PARAMETERS[alphabet]
        self._background = model.frequencies.astype(np.float32)
        self._prior = np.outer(model.weights, model.frequencies).astype(np.float32).ravel()
        states = np.eye(alphabet.size, dtype=np.float32)
        self._over_rates = self._prior[:, None] * np.tile(states, (len(model.rates), 1))
        odds = alphabet.allowed / (alphabet.allowed @ self._background)[:, None]
        self._tip_likelihoods = np.tile(odds, len(model.rates))
        self._tip_shares = np.pad(odds * self._background, ((0, 0), (0, -FILLED)))
        self._tip_shares[:, [FILLED, LINKED]] = 1
        self._loops = None
        if alphabet is not DNA:
            self._loops = np.array([LOOP_TENDENCY[it] for it in alphabet.states], np.float32)
        self._changes: dict[int, _Change] = {}

    def __reduce__(self) -> tuple[type["Scoring"], tuple[Model, float]]:
        return Scoring, (self.model, self.indels)

    def tip(self, codes: NDArray[np.uint8]) -> Profile:
        shares = self._tip_shares.take(codes, axis=0)
        shares[0, FIRST] = shares[-1, LAST] = 1
        shares[-1, LINKED] = 0
        return Profile(self._tip_likelihoods.take(codes, axis=0), shares, 0.0)

    def profile_of(self, unit: Unit) -> Profile:
        return unit if isinstance(unit, Profile) else self.tip(unit)

    def raised(self, profile: Profile, length: float) -> Profile:
        """Return the profile at the top of its edge."""
        change = self._change(length * self.parameters.stretch + self.parameters.margin / 8)
        return Profile(
            profile.likelihoods @ change.by_rate, profile.shares, profile.spread + length
        )

    def merge(self, first: Profile, second: Profile, sources: Indices) -> Profile:
        """Join two profiles at one node; `sources[k, i]` is a column of profile k, or -1."""
        evenness = self.parameters.evenness
        weight = (second.spread + evenness) / (first.spread + second.spread + 2 * evenness)
        likelihoods, shares = merge_columns(first[:2], second[:2], sources, weight, self._prior)
        return Profile(
            likelihoods, shares, weight**2 * first.spread + (1 - weight) ** 2 * second.spread
        )

    def match(
        self, first: Profile, second: Profile, band: Indices | None = None
    ) -> tuple[Sparse, float]:
        """Return the posteriors of two profiles at one node, and the log odds of homology."""
        parameters, apart = self.parameters, first.spread + second.spread
        if self.model.alphabet is DNA:
            # With so few states, a column's rate says much about which column it matches.
            rows = first.likelihoods * self._prior
            columns = second.likelihoods @ self._change(parameters.margin).by_rate
        else:
            rows, columns = (self._expected(it, apart) for it in (first, second))
            columns /= self._background
        indels = parameters.indels_at_zero + parameters.indels_per_change * min(apart, 2.5)
        down, across = (
            Side(rows, self._gaps(first, indels)),
            Side(columns, self._gaps(second, indels)),
        )
        if band is not None:
            return posteriors(down, stripe(across), band)
        return match_sides(down, across, stripe(across), (self.words(first), self.words(second)))

    def as_rows(self, profile: Profile) -> Side:
        """Return a side that needs no distance: it meets every anchor alike."""
        return Side(profile.frequencies, self._gaps(profile, self.parameters.anchor_indels))

    def as_anchor(self, rows: Side, distance: float) -> Side:
        odds = self._change(distance).mixed / self._background
        return Side(rows.states @ (odds * np.float32(self.parameters.anchor_discount)), rows.gaps)

    def words(self, profile: Profile) -> Words | None:
        """Index the consensus of a profile that is long enough to gain from a band."""
        if profile.width < self.parameters.banded_from:
            return None
        shares = profile.shares
        usual = shares[:, FILLED] > 0.4 * np.cumsum(shares[:, FIRST] - shares[:, LAST])
        letters = np.where(usual, shares[:, :FILLED].argmax(1), -1)
        return index_words(letters, len(self._background))

    def _expected(self, profile: Profile, apart: float) -> Floats:
        """Average the ancestor's amino acids with the column's, whose taste the model forgets."""
        margin = self.parameters.margin
        ancestor = profile.likelihoods @ (self._change(margin / 2).by_rate @ self._over_rates)
        column = profile.frequencies @ self._change((min(apart, 2.0) + margin) / 2).mixed
        return (ancestor + column) * np.float32(0.5)

    def _gaps(self, profile: Profile, indels: float) -> Floats:
        looseness = np.ones(profile.width, np.float32)
        if self._loops is not None:
            smooth = np.convolve(profile.frequencies @ self._loops, _LOOP_WINDOW)
            looseness = np.exp(smooth[3 : 3 + profile.width])
        chances = self.parameters.gaps
        chances = chances._replace(novelty=chances.novelty * self.indels)
        return gap_weights(profile.shares, looseness, chances, indels * self.indels)

    def _change(self, length: float) -> _Change:
        power = round(math.log(length, _STEP))
        if power not in self._changes:
            self._changes[power] = self._compute_change(power)
        return self._changes[power]

    def _compute_change(self, power: int) -> _Change:
        model, length = self.model, _STEP**power
        chances = model.transitions(length * model.rates)
        kept = np.exp(-self.parameters.rate_switch * length)
        switches = kept * np.eye(len(chances)) + (1 - kept) * model.weights
        both = (chances[:, None] + chances[None]) / 2
        by_rate = np.einsum("rs,rsab->sbra", switches, both).reshape(len(self._prior), -1)
        mixed = np.einsum("r,rab->ab", model.weights, chances)
        return _Change(by_rate.astype(np.float32), mixed.astype(np.float32))

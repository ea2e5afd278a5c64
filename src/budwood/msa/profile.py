"""What a group of aligned sequences says about its ancestor, column by column."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, PROTEIN, Alphabet
from budwood.core.jit import kernel
from budwood.likelihood.model import FreeRates, Model
from budwood.msa.pair_hmm import CLOSE, GAP_PLANES, HEAD, LONG, OPEN, SKIP, STAY, TAIL, Side
from budwood.msa.sparse import Floats, Indices

# After a share for each state come the shares of rows that have a residue here, that have one here
# and in the next column, and whose first or last residue this is.
FILLED, LINKED, FIRST, LAST = range(-4, 0)


class P:
    pass


def _params(**values):
    p = P()
    p.__dict__.update(values)
    return p


PARAMS = {
    PROTEIN: _params(
        matrix="VT", alpha=1.5, switch=0.05, lam=0.5, tlin=1.0, t0=0.2, tmul=1.0, tanchor=1.4,
        o1=0.012, e1=0.4, o2=0.008, e2=0.9, g0=0.3, g1=0.4, c2=0.05, topen=0.02, text=0.95,
        tfloor=1e-7, v0=0.3, hot=0.0, hyd=0.0, shift=1.0, mu=3.0, K=24, U=64, toll=0.0, rounds2=0,
        zip=1, beta=1.0, ga=1.0, obs=1.0, full=0, refine=0, sop=0.5, aanchor=1.0, tanchor1=0.0, hot0=0.0,
    ),
    DNA: _params(
        matrix="K80", alpha=0.8, switch=0.02, lam=0.2, tlin=0.3, t0=0.05, tmul=1.0, tanchor=0.5,
        o1=0.015, e1=0.4, o2=0.005, e2=0.9, g0=0.3, g1=1.5, c2=0.05, topen=0.02, text=0.97,
        tfloor=1e-7, v0=0.05, hot=0.0, hyd=0.0, shift=1.0, mu=1.0, K=0, U=64, toll=0.0, rounds2=0,
        zip=1, beta=1.0, ga=1.0, obs=1.0, full=1, refine=0, sop=0.5, aanchor=1.0, tanchor1=0.0, hot0=0.0,
    ),
}  # fmt: skip
# Tendency to lie in a loop, for ARNDCQEGHILKMFPSTWYV.
_LOOP = np.array([-.3, .1, .7, .8, -.7, .2, .4, .9, .1, -1, -.9, .4, -.7, -.8, 1.1, .6, .2, -.7, -.6, -.9], np.float32)


class Profile(NamedTuple):
    likelihoods: Floats  # (column, rate and state), over their mean under the model.
    shares: Floats  # (column, state and more), of the rows, weighted.
    spread: float  # How far the rows' weighted mean may lie from the ancestor.


def default_model(alphabet: Alphabet) -> Model:
    from budwood.likelihood.model import Gamma
    p = PARAMS[alphabet]
    return Model(p.matrix, (1.0, 2.5) if alphabet is DNA else (), variation=Gamma(4, p.alpha))


class Scoring:
    """Builds profiles under one model, and turns them into sides of the pair HMM."""

    def __init__(self, model: Model) -> None:
        self.model, self.alphabet = model, model.alphabet
        self.p = PARAMS[self.alphabet]
        self._prior = np.outer(model.weights, model.frequencies).astype(np.float32).ravel()
        self._background = model.frequencies.astype(np.float32)
        allowed = self.alphabet.allowed
        odds = allowed / (allowed @ self._background)[:, None]
        self._tip_likelihoods = np.tile(odds, len(model.rates))
        self._tip_shares = np.hstack([odds * self._background, np.tile(np.float32([1, 1, 0, 0]), (len(odds), 1))])
        self._steps = cache(self._step)
        self._sum_rates = np.tile(np.eye(self.alphabet.size, dtype=np.float32), (len(model.rates), 1))
        self._marginal = self._prior[:, None] * self._sum_rates

    def tip(self, codes: NDArray[np.uint8]) -> Profile:
        shares = self._tip_shares[codes]
        shares[0, FIRST] = shares[-1, LAST] = 1
        shares[-1, LINKED] = 0
        return Profile(self._tip_likelihoods[codes], shares, 0.0)

    def _step(self, level: int) -> tuple[Floats, Floats]:
        model, length = self.model, 1.1**level
        chances = model.transitions(length * model.rates)
        keep = np.exp(-self.p.switch * length)
        switches = keep * np.eye(len(chances)) + (1 - keep) * model.weights
        both = (chances[:, None] + chances[None]) / 2
        full = np.einsum("rs,rsab->sbra", switches, both).reshape(len(self._prior), -1)
        mixed = np.einsum("r,rab->ab", model.weights, chances)
        return full.astype(np.float32), mixed.astype(np.float32)

    def _matrices(self, length: float) -> tuple[Floats, Floats]:
        return self._steps(round(np.log(max(length, 1e-3)) / np.log(1.1)))

    def raised(self, profile: Profile, length: float) -> Profile:
        """Return the profile at the far end of an edge."""
        p = self.p
        likelihoods = profile.likelihoods @ self._matrices(length * p.tmul + p.t0 / 8)[0]
        return Profile(likelihoods, profile.shares, profile.spread + length)

    def weights(self, first: Profile, second: Profile) -> tuple[float, float]:
        a, b = first.spread + self.p.v0, second.spread + self.p.v0
        return b / (a + b), a / (a + b)

    def merge(self, first: Profile, second: Profile, sources: Indices) -> Profile:
        """Join two profiles at one node; `sources[k, i]` is a column of profile k, or -1."""
        weights = self.weights(first, second)
        likelihoods = np.empty((sources.shape[1], len(self._prior)), np.float32)
        shares = np.zeros((sources.shape[1], first.shares.shape[1]), np.float32)
        _merge(*first[:2], *second[:2], sources, weights[0], self._prior, likelihoods, shares)
        spread = weights[0] ** 2 * first.spread + weights[1] ** 2 * second.spread
        return Profile(likelihoods, shares, spread)

    def sides(self, first: Profile, second: Profile) -> tuple[Side, Side]:
        """For two profiles at one node."""
        p = self.p
        g = p.g0 + p.g1 * min(first.spread + second.spread, 2.5)
        full, _ = self._matrices(p.t0)
        mixed = self._matrices(p.tlin * (p.tanchor1 + min(first.spread + second.spread, 2.0)) + p.t0)[1]
        fa, fb = self._frequencies(first), self._frequencies(second)
        lam = np.float32(p.lam)
        if p.full:
            rows = first.likelihoods * (self._prior * (1 - lam))
            columns = second.likelihoods @ full
            if lam:
                rows = np.hstack([rows, fa * lam])
                columns = np.hstack([columns, fb @ mixed / self._background])
        else:
            half = self._matrices(p.t0 / 2)[0] @ self._marginal
            mixed = self._matrices((p.tlin * (p.tanchor1 + min(first.spread + second.spread, 2.0)) + p.t0) / 2)[1]
            rows = first.likelihoods @ half * (1 - lam) + fa @ mixed * lam
            columns = (second.likelihoods @ half * (1 - lam) + fb @ mixed * lam) / self._background
        return Side(rows * np.float32(p.shift), self.gaps(first, g, fa)), Side(columns, self.gaps(second, g, fb))

    def as_rows(self, profile: Profile) -> Side:
        f = self._frequencies(profile)
        return Side(f, self.gaps(profile, self.p.ga, f))

    def as_columns(self, profile: Profile, rows: Side) -> Side:
        mixed = self._matrices(self.p.tanchor)[1]
        return Side((rows.states @ mixed / self._background) ** np.float32(self.p.beta) * np.float32(self.p.aanchor), rows.gaps)

    def _frequencies(self, profile: Profile) -> Floats:
        return profile.shares[:, :FILLED] / profile.shares[:, FILLED, None]

    def gaps(self, profile: Profile, g: float, f) -> Floats:
        p = self.p
        gaps = np.empty((len(profile.shares), GAP_PLANES), np.float32)
        if p.hyd:
            loop = np.exp(np.float32(p.hyd) * np.convolve(f @ _LOOP, np.float32([1, 2, 3, 3, 2, 1]) / 12)[3:3 + len(f)])
        else:
            loop = np.ones(len(f), np.float32)
        _gaps(profile.shares, loop, p.o1 * g, p.e1, p.o2 * g, p.e2, p.c2, p.topen, p.text, p.tfloor, p.hot, p.obs, gaps)
        return gaps


@kernel
def _merge(
    likelihoods: Floats, shares: Floats, other_likelihoods: Floats, other_shares: Floats,
    sources: Indices, weight: float, prior: Floats, new_likelihoods: Floats, new_shares: Floats,
) -> None:  # fmt: skip
    width, size = new_likelihoods.shape
    for column in range(width):
        for state in range(size):
            new_likelihoods[column, state] = 1
        for side in range(2):
            source = sources[side, column]
            if source < 0:
                continue
            own = other_likelihoods if side else likelihoods
            own_shares = other_shares if side else shares
            own_weight = np.float32(1 - weight if side else weight)
            for state in range(size):
                new_likelihoods[column, state] *= own[source, state]
            linked = new_shares[column, LINKED]
            for state in range(shares.shape[1]):
                new_shares[column, state] += own_weight * own_shares[source, state]
            if column + 1 == width or sources[side, column + 1] < 0:
                new_shares[column, LINKED] = linked
        if new_shares[column, FILLED] < 1e-12:  # A deep ladder would wear a rare column down to 0.
            for state in range(shares.shape[1]):
                new_shares[column, state] *= np.float32(1e6)
        if min(sources[0, column], sources[1, column]) >= 0:
            mean = np.float32(0)
            for state in range(size):
                mean += prior[state] * new_likelihoods[column, state]
            for state in range(size):
                new_likelihoods[column, state] *= np.float32(1) / mean


@kernel
def _gaps(shares, loop, o1, e1, o2, e2, c2, topen, text, tfloor, hot, obs, gaps):
    width = len(shares)
    inside = 0.0
    tiny = 1e-9
    for column in range(width):
        filled = shares[column, FILLED]
        inside += shares[column, FIRST]
        present = min(filled / max(inside, filled), 1.0)
        gaps[column, SKIP + LONG] = 1 - (1 - e2) * present
        gaps[column, HEAD] = gaps[column, TAIL] = 1 - (1 - text) * filled
        inside -= shares[column, LAST]
        if column == 0:
            gaps[0, OPEN] = gaps[0, OPEN + LONG] = 0
            gaps[0, SKIP] = e1
        if column + 1 == width:
            gaps[column, STAY] = gaps[column, CLOSE] = gaps[column, CLOSE + LONG] = 0
            break
        mm = np.float64(shares[column, LINKED])
        md = max(filled - shares[column, LAST] - mm, 0.0)
        dm = max(shares[column + 1, FILLED] - shares[column + 1, FIRST] - mm, 0.0)
        dd = max(inside - mm - md - dm, 0.0)
        ragged = shares[column, LAST] + shares[column + 1, FIRST]
        leave = md / (mm + md + ragged + tiny)
        boost = loop[column] * (1 + hot * min(1.0, 10 * (md + dm) / (inside + tiny)))
        new1, new2 = min(o1 * boost, 0.2), min(o2 * boost, 0.1)
        extend = (dd + (c2 * mm + tiny) * e1) / (dd + dm + c2 * mm + tiny)
        extend = min(max(extend, 0.02), 0.999)
        gaps[column, STAY] = max(1 - leave, 1e-4) * (1 - new1 - new2)
        gaps[column + 1, SKIP] = extend
        gaps[column + 1, OPEN] = (obs * leave + new1) / extend
        gaps[column, CLOSE] = (1 - extend) * loop[column]
        gaps[column + 1, OPEN + LONG] = new2
        gaps[column, CLOSE + LONG] = (1 - e2) * loop[column]
    for turned in range(2):
        run, plane, ends = topen, HEAD + turned, FIRST + turned
        for step in range(width):
            column = width - 1 - step if turned else step
            skip = gaps[column, plane]
            gaps[column, plane] = shares[column, ends] + run + tfloor
            run = run * skip + shares[column, ends] * topen * (step > 0) + 1e-30

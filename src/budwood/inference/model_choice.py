"""Choose a model by BIC on a given tree.

The search is greedy: the matrix under gamma rates, then the rates under that matrix. Matrices are
first ranked without a fit of their own, and a large input is judged on a sample of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from budwood.core.alphabet import DNA, PROTEIN, UNKNOWN, Alphabet
from budwood.core.tree import Tree
from budwood.inference.packing import Codes
from budwood.inference.parsimony import parsimony_score, with_parsimony_lengths
from budwood.likelihood.fit import Fitted, count_frequencies, refit, starting_model
from budwood.likelihood.matrices import Matrix, find_matrix, matrix_names
from budwood.likelihood.model import MIN_FREQUENCY, FreeRates, Gamma, Model
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.pruning import column_log_likelihoods
from budwood.likelihood.spec import Part, parse_model

_CELLS = {DNA: 120_000, PROTEIN: 16_000}  # Rows times columns of a sample.
_MIN_ROWS = 30
_SHORTLIST = 3
_MARGIN = 10.0  # Of BIC. A matrix whose estimate is further behind the best is not fitted.
_MAX_CATEGORIES = 6
_SLACK = 0.3  # Log-likelihood that a fit may leave ungained.


class Candidate(NamedTuple):
    name: str  # As `parse_model` reads it.
    model: Model
    log_likelihood: float
    parameters: int  # Of the model; BIC counts the tree's lengths too.
    bic: float


def choose_model(
    tree: Tree, alignment: Codes, alphabet: Alphabet, threads: int = 1
) -> list[Candidate]:
    """Return the models that were fitted, best first. The tree's lengths are not used."""
    tree, alignment = _sample(tree, alignment, _CELLS[alphabet])
    if len(alignment) < 2 or not alignment.size:
        name = "JC" if alphabet is DNA else "LG"
        return [Candidate(name, Model(name), 0.0, 0, 0.0)]
    trials = _Trials(tree, alignment, alphabet, threads)
    first = trials.fit("GTR+F" if alphabet is DNA else "LG", "+G4")
    estimates = _nested(trials, first) if alphabet is DNA else _published(trials, first)
    ranked = sorted(estimates, key=estimates.__getitem__)[:_SHORTLIST]
    close = [name for name in ranked if estimates[name] <= estimates[ranked[0]] + _MARGIN]
    for name in close:
        trials.fit(name, "+G4")
    if alphabet is DNA:
        for name in close[:1] if trials.skew() > 4 * _MARGIN else close:
            trials.fit(_with_equal_frequencies(name), "+G4")
    matrix = trials.best_matrix()
    gamma, both = trials.fit(matrix, "+G4"), trials.fit(matrix, "+I+G4")
    trials.fit(matrix, "+I")
    trials.fit(matrix, "")
    last, more = trials.fit(matrix, "+R3"), 4
    if last.bic < min(gamma.bic, both.bic) + 2 * trials.penalty:
        trials.fit(matrix, "+R2")
    while more <= _MAX_CATEGORIES and (richer := trials.fit(matrix, f"+R{more}")).bic < last.bic:
        last, more = richer, more + 1
    return sorted(trials.candidates.values(), key=lambda candidate: candidate.bic)


def _sample(tree: Tree, alignment: Codes, cells: int) -> tuple[Tree, Codes]:
    """Keep tips spread evenly through the tree, then random columns among those not empty."""
    filled = alignment.min(axis=0) < UNKNOWN
    count = min(max(cells // max(int(filled.sum()), 1), _MIN_ROWS), len(alignment))
    wanted = np.zeros(len(alignment), np.bool_)
    wanted[np.arange(count) * len(alignment) // count] = True
    rows = alignment[wanted]
    columns = np.flatnonzero(rows.min(axis=0) < UNKNOWN)
    columns = np.random.default_rng(0).permutation(columns)[: 2 * cells // count]
    return tree.keep_tips(wanted)[0], rows.take(np.sort(columns), axis=1)


class _Trials:
    """Fits models, each starting from the best so far."""

    def __init__(self, tree: Tree, alignment: Codes, alphabet: Alphabet, threads: int) -> None:
        self.alignment, self.alphabet, self._threads = alignment, alphabet, threads
        self.patterns = find_patterns(alignment)
        self.penalty = float(np.log(max(alignment.shape[1], 2)))
        self.changes = parsimony_score(tree, alignment, alphabet)
        tree = with_parsimony_lengths(tree, alignment, alphabet)
        self.tree = tree.with_lengths(np.maximum(tree.length, 0.3 / alignment.shape[1]))
        self.candidates: dict[tuple[str, str], Candidate] = {}
        self.counted = count_frequencies(alignment, alphabet)
        self._best: Candidate | None = None
        self._gamma = Gamma()

    def best_matrix(self) -> str:
        return min(self.candidates, key=lambda key: self.candidates[key].bic)[0]

    def skew(self) -> float:
        """Return roughly what equal frequencies would add to BIC."""
        shares = np.maximum(self.counted, MIN_FREQUENCY)
        return 2 * self.alignment.shape[1] * float(shares @ np.log(shares * len(shares)))

    def fit(self, matrix: str, rates: str) -> Candidate:
        if (matrix, rates) not in self.candidates:
            model, free = starting_model(self.alignment, self.alphabet, parse_model(matrix + rates))
            scale = -self._best.log_likelihood if self._best else self.changes * 5
            tolerance = _SLACK / max(scale, 100)
            found = refit(
                self.tree,
                self.patterns,
                self._warmed(model),
                free,
                tolerance=tolerance,
                threads=self._threads,
            )
            self._record(matrix, rates, found, free)
        return self.candidates[matrix, rates]

    def _record(self, matrix: str, rates: str, found: Fitted, free: Part) -> None:
        model = found.model
        parameters = max(model.matrix.parameter_count - 1, 0)
        parameters += (self.alphabet.size - 1) * matrix.endswith("+F") + (Part.INVARIANT in free)
        if isinstance(model.variation, FreeRates):
            parameters += 2 * len(model.variation.rates) - 2
        parameters += isinstance(model.variation, Gamma)
        edges = 2 * len(self.alignment) - 3
        bic = (parameters + edges) * self.penalty - 2 * found.log_likelihood
        candidate = Candidate(matrix + rates, model, found.log_likelihood, parameters, bic)
        self.candidates[matrix, rates] = candidate
        if self._best is None or bic < self._best.bic:
            self._best, self.tree = candidate, found.tree
            if rates == "+G4" and isinstance(model.variation, Gamma):
                self._gamma = model.variation

    def _warmed(self, model: Model) -> Model:
        if self._best and (groups := model.matrix.groups) is not None:
            rates = np.bincount(groups, _pair_rates(self._best.model)) / np.bincount(groups)
            model = replace(model, exchange=tuple((rates / rates.mean()).tolist()))
        if isinstance(model.variation, FreeRates):
            rates, weights = Gamma(len(model.variation.rates), self._gamma.shape).categories()
            return replace(model, variation=FreeRates(tuple(rates + 0.01), tuple(weights)))
        if model.variation and not model.invariant:
            return replace(model, variation=self._gamma)
        return model


def _matrices(alphabet: Alphabet) -> list[Matrix]:
    found = (find_matrix(name) for name in matrix_names())
    return [matrix for matrix in found if matrix and matrix.alphabet is alphabet]


def _pair_rates(model: Model) -> np.ndarray:
    return (model.generator / model.frequencies)[np.triu_indices(model.alphabet.size, 1)]


def _nested(trials: _Trials, general: Candidate) -> dict[str, float]:
    """Estimate each special case of GTR's BIC, less a constant, as if changes were seen."""
    shares = general.model.frequencies
    chances = np.outer(shares, shares)[np.triu_indices(4, 1)]
    counts = 2 * trials.changes * chances * _pair_rates(general.model)
    estimates = {}
    for matrix in _matrices(DNA):
        if matrix.frequencies is None:
            groups = np.zeros(6, np.int64) if matrix.groups is None else matrix.groups
            pooled = np.bincount(groups, counts)
            gain = pooled @ np.log((pooled + 1e-9) / np.bincount(groups, chances))
            # Halved, since hidden changes say less than seen ones.
            estimates[f"{matrix.name}+F"] = float(len(pooled) * trials.penalty - gain)
    return estimates


def _with_equal_frequencies(name: str) -> str:
    """The matrices are listed in pairs, with equal frequencies first."""
    names = matrix_names()
    return names[names.index(name.removesuffix("+F")) - 1]


def _published(trials: _Trials, fitted: Candidate) -> dict[str, float]:
    """Score the protein matrices on another's lengths and rates, and the better ones with +F."""

    def estimate(name: str, composition: tuple[float, ...]) -> float:
        model = replace(fitted.model, name=name, composition=composition)
        columns = column_log_likelihoods(trials.tree, trials.patterns.codes, model)
        bic = max(len(composition) - 1, 0) * trials.penalty - 2 * columns @ trials.patterns.counts
        return float(bic) / 4  # Discounted, since the lengths favour the matrix they were made for.

    names = [matrix.name for matrix in _matrices(PROTEIN) if matrix.groups is None]
    counted = {name: estimate(name, trials.counted) for name in names}
    better = sorted(names, key=counted.__getitem__)[: len(names) // 3]
    return {f"{name}+F": counted[name] for name in better} | {
        name: estimate(name, ()) for name in better
    }

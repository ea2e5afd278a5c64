"""The ensembles of many families, laid out for search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, offsets_of
from budwood.ensemble.profiles import Model, join
from budwood.ensemble.ungapped import Screen, build_screen, scan
from budwood.ensemble.viterbi import Profiles

PROBES, PROBE_LENGTH = 200, 64  # Random sequences that show what chance scores in the screen.
SIZE_POWER = 1.5  # Small pieces fit their own members too well to count in proportion.


class Nest(NamedTuple):
    """One family's models."""

    models: list[Model]  # That of the whole first; each before those of its parts.
    sizes: list[int]  # Distinct rows behind each.

    @property
    def nbytes(self) -> int:
        return sum(it.scores.nbytes + it.deleted.nbytes + it.columns.nbytes for it in self.models)


class Library(NamedTuple):
    profiles: Profiles
    first_model: NDArray[np.int64]  # By family, and one more; a family's first is of the whole.
    prior: NDArray[np.float32]  # By model: its share of its family, in bits.
    screen: Screen  # Of each family's first model.
    chance: NDArray[np.int16]  # By family: the mean score of a probe in the screen.
    background: NDArray[np.float32]

    @property
    def nbytes(self) -> int:
        return sum(getattr(part, "nbytes", 0) for part in (*self.profiles, *self.screen))


def build_library(nests: Sequence[Nest], background: NDArray[np.float32]) -> Library:
    profiles = join([model for nest in nests for model in nest.models])
    first_model = offsets_of(np.array([len(nest.models) for nest in nests]))
    weights = [np.array(nest.sizes) ** SIZE_POWER for nest in nests]
    prior = np.concatenate([np.log2(each / each.sum()) for each in weights]).astype(np.float32)
    screen = build_screen(profiles, first_model[:-1])
    draws = np.random.default_rng(0).random((PROBES, PROBE_LENGTH))
    probes = np.searchsorted(np.cumsum(background)[:-1], draws).astype(np.uint8)
    chance = np.rint(scan(screen, Batch.from_rows(probes)).mean(0)).astype(np.int16)
    return Library(profiles, first_model, prior, screen, chance, background)

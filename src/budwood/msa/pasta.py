"""Estimate an alignment and its tree in turns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec, parse_model
from budwood.msa import guide
from budwood.msa.alignment import Msa, informative_columns
from budwood.msa.progressive import align_subset


@dataclass(frozen=True)
class Settings:
    decomposition: Literal["clades", "centroid", "longest"] = "clades"
    subset_size: int | None = None
    aligner: Callable[[Batch], Msa] | None = None
    merger: Literal["progressive", "transitivity"] = "progressive"
    tree_method: Literal["ml", "bme"] | None = None
    model: ModelSpec | None = None
    iterations: int | None = None
    time_limit: float | None = None


class Round(NamedTuple):
    score: float
    log_likelihood: float | None
    width: int
    kept: bool


class Estimate(NamedTuple):
    msa: Msa
    tree: Tree | None
    model: Model | None
    rounds: list[Round]


def co_estimate(
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings = Settings(),
    *,
    start: Tree | None = None,
    wants_tree: bool = True,
    seed: int = 0,
    threads: int = 1,
    stage: Callable[[str], object] = lambda text: None,
) -> Estimate:
    msa = align_subset(sequences, alphabet, threads=threads)
    if not wants_tree:
        return Estimate(msa, None, None, [Round(0.0, None, msa.width, True)])
    from budwood.inference.ml import infer_ml

    rows = np.ascontiguousarray(msa.rows(sequences.data)[:, informative_columns(msa)])
    spec = settings.model or parse_model("GTR+G" if alphabet.size == 4 else "LG+G")
    found = infer_ml(guide.row_names(len(rows)), rows, alphabet, spec, supports=False, threads=threads)
    return Estimate(msa, found.tree, found.model, [Round(0.0, found.log_likelihood, msa.width, True)])

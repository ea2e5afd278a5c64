"""Align a set of sequences without a search for its tree."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch
from budwood.msa.alignment import Msa, informative_columns
from budwood.msa.guide import MOST_COMPARED, tree_from_rows, tree_from_sequences
from budwood.msa.indels import fitted_scoring
from budwood.msa.progressive import align_along
from budwood.msa.scoring import Scoring, default_model


def align_subset(
    sequences: Batch,
    alphabet: Alphabet,
    *,
    effort: Literal["quick", "accurate"] = "accurate",
    threads: int = 1,
) -> Msa:
    """Take codes without gaps, on one strand, and none empty."""
    tree = tree_from_sequences(sequences, alphabet, threads)
    model = default_model(sequences, alphabet)
    if effort == "quick":
        return align_along(sequences, tree, Scoring(model), consistent=False, threads=threads).msa
    scoring = fitted_scoring(sequences, tree, model)
    if 1 < len(sequences) <= MOST_COMPARED:
        draft = align_along(sequences, tree, scoring, consistent=False, threads=threads).msa
        tree = tree_from_rows(masked_rows(sequences, draft), alphabet, threads)
    return align_along(sequences, tree, scoring, consistent=True, threads=threads).msa


def masked_rows(sequences: Batch, msa: Msa) -> NDArray[np.uint8]:
    return msa.rows(sequences.data).compress(informative_columns(msa), axis=1)

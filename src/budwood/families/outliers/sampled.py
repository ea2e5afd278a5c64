"""Yu's method (2018): an outlier matches no model built from a random sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.families.models import Splitting, nested_models
from budwood.families.outliers.scoring import flipped, score_strands
from budwood.families.outliers.verdict import MIN_SEQUENCES
from budwood.msa.quick import align_quickly
from budwood.msa.strands import find_reversed

THRESHOLD = 0.0  # Bits; a small sample misses many members at any higher one.
_LARGEST_SAMPLE = 300  # Keeps the time linear.


class Sampling(NamedTuple):
    share: float = 0.1
    trials: int = 3
    subset_size: int | None = 10  # None for a single model.


def score_by_samples(
    sequences: Batch, alphabet: Alphabet, sampling: Sampling, threads: int
) -> NDArray[np.float64]:
    """Return each sequence's best score in its worst trial. The order must be random.

    An outlier that is sampled matches itself, but hardly in every trial.
    """
    count = len(sequences)
    size = min(max(round(sampling.share * count), MIN_SEQUENCES), _LARGEST_SAMPLE, count)
    splitting = Splitting(sampling.subset_size or size, share=0, identity=1)
    first, worst = np.zeros(count, np.int64), np.full(count, np.inf)
    for trial in range(sampling.trials):
        sample = sequences.take((trial * size + np.arange(size)) % count)
        models = nested_models(aligned_rows(sample, alphabet, threads), splitting, alphabet).models
        bits = [score_strands([model], first, sequences, alphabet, threads)[0] for model in models]
        worst = np.minimum(worst, np.max(bits, axis=0) - np.log2(len(models)))
    return worst


def aligned_rows(sequences: Batch, alphabet: Alphabet, threads: int) -> NDArray[np.uint8]:
    """Return the aligned rows of distinct sequences, all on one strand."""
    if alphabet is DNA:
        opposed = find_reversed(sequences, np.ones(len(sequences), np.int64))
        sequences = flipped(sequences, np.flatnonzero(opposed))
    return align_quickly(sequences, alphabet, threads=threads).rows(sequences.data)

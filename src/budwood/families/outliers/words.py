"""Likeness by shared k-mers, which picks a first sequence and finds near relatives."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.families.outliers.scoring import flipped
from budwood.msa.sketches import count_shared, sketch

_SPARSENESS = 16  # Bits for each k-mer of a long sequence.
_BITS = 13, 19  # The fewest and the most, as powers of two.


def shared_words(queries: Batch, targets: Batch, alphabet: Alphabet) -> NDArray[np.float64]:
    """Return, by (query, target), the standard deviations by which shared k-mers exceed chance.

    Nucleotides count on either strand.
    """
    words = np.quantile(np.append(queries.lengths, targets.lengths), 0.9) * (1 + (alphabet is DNA))
    bits = 1 << int(np.clip(np.ceil(np.log2(_SPARSENESS * words)), *_BITS))
    k = int(np.ceil(np.log(bits / 2) / np.log(alphabet.size))) + (alphabet is DNA)
    ours, theirs = (sketch(batch, alphabet.size, k, bits) for batch in (queries, targets))
    if alphabet is DNA:
        ours |= sketch(flipped(queries, np.arange(len(queries))), DNA.size, k, bits)
    shared = np.array([count_shared(one, theirs) for one in ours])
    sizes = (np.bitwise_count(side.view(np.uint64)).sum(1, np.int64) for side in (ours, theirs))
    chance = np.outer(*sizes) / bits
    return (shared - chance) / np.sqrt(chance + 1)

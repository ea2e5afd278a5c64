"""Put sequences in an order of their own, so that no verdict depends on the input's."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch, scatter


class Distinct(NamedTuple):
    sequences: Batch  # Each has a known residue. Any run of them is a random sample.
    copies: NDArray[np.int64]
    row: NDArray[np.int64]  # Of each given sequence; -1 if it has no known residue.


def shuffle_distinct(sequences: Batch, alphabet: Alphabet, seed: int) -> Distinct:
    known = known_lengths(sequences, alphabet) > 0
    rows, salt = np.flatnonzero(known), str(seed).encode()
    texts = (salt + sequences[row].tobytes() for row in rows.tolist())
    digests = [blake2b(text, digest_size=16).digest() for text in texts]
    _, first, inverse, copies = np.unique(
        np.array(digests, "S16"), return_index=True, return_inverse=True, return_counts=True
    )
    # `take` would need 16 bytes for each residue.
    kept = Batch.join([sequences[row].tobytes() for row in rows[first].tolist()])
    return Distinct(kept, copies, scatter(inverse, known, -1))


def known_lengths(sequences: Batch, alphabet: Alphabet) -> NDArray[np.int64]:
    return sequences.lengths - sequences.count(sequences.data >= alphabet.size)

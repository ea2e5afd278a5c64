"""A rough alignment in one pass, for callers that need many."""

from budwood.core.alphabet import Alphabet
from budwood.core.sequences import Batch
from budwood.core.workers import Workers
from budwood.msa.alignment import Msa
from budwood.msa.guide import tree_from_sequences
from budwood.msa.means import Means
from budwood.msa.progressive import align_along
from budwood.msa.scoring import Scoring, default_model


def align_quickly(sequences: Batch, alphabet: Alphabet, threads: int = 1) -> Msa:
    """Take codes without gaps, on one strand, and none empty."""
    tree = tree_from_sequences(sequences, alphabet, threads)
    scoring = Scoring(default_model(sequences, alphabet))
    means = Means(Workers(threads))
    return align_along(sequences, tree, scoring, consistent=False, means=means).msa

"""Put nucleotide sequences on one strand, without a reference.

Related sequences are linked into groups, and each group takes the strand of most of its members.
Shared k-mers propose the links. Only an alignment can prove that two sequences are opposed, since
skewed composition fakes that in k-mers. A sequence that is like no other stays as it is.
"""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT, DNA, UNKNOWN
from budwood.core.sequences import Batch
from budwood.ensemble.profiles import join, pack
from budwood.ensemble.viterbi import BIT, fill, new_matrix
from budwood.msa.sketches import count_shared, sketch

MOST_COMPARED, _LEADERS = 5000, 1000  # Sequences in a block; those that all blocks share.
_SURE = 9.0  # Standard deviations by which the k-mers favour the same strand.
_ALIGNMENTS, _MOST_TRIES = 1000, 8  # Shared among all sequences; for one link.
_STRETCH = 2000  # Residues of a sequence that are aligned.
_CHANGE = 0.4  # The chance that a base was drawn anew.
_MOVES = np.array([[0.96, 0.02, 0.02], [0.4, 0.6, 1e-9], [0.4, 1e-9, 0.6]], np.float32)
_SURPRISE = 12.0  # Bits above the number of cells.


def find_reversed(sequences: Batch, copies: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Take distinct sequences, and how often each occurs. In a tie the first keeps its strand.

    Of too many to compare each with each, a sample sets the strand, and the rest follow in blocks.
    """
    blocks = -(-len(sequences) // MOST_COMPARED)
    if blocks == 1:
        return _against_majority(sequences, copies)
    found, every = np.zeros(len(sequences), np.bool_), np.arange(len(sequences))
    first = every[::blocks]
    found[first] = _against_majority(sequences.take(first), copies[first])
    leaders = first[:: MOST_COMPARED // _LEADERS]
    for rows in (every[block::blocks] for block in range(1, blocks)):
        both = sequences.take(np.concatenate([leaders, rows]))
        turn(both, np.flatnonzero(found[leaders]))
        votes = np.concatenate([np.full(len(leaders), copies.sum()), copies[rows]])
        found[rows] = _against_majority(both, votes)[len(leaders) :]
    return found


def _against_majority(sequences: Batch, copies: NDArray[np.int64]) -> NDArray[np.bool_]:
    group, opposed = link_relatives(sequences)
    balance = np.bincount(group, np.where(opposed, copies, -copies))[group]
    names, first = np.unique(group, return_index=True)
    return opposed ^ np.where(balance, balance > 0, opposed[first][np.searchsorted(names, group)])


def link_relatives(sequences: Batch) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return each sequence's group, and which of the group's two strands it is on."""
    lean = _lean(sequences)
    group, opposed = np.arange(len(sequences)), np.zeros(len(sequences), np.bool_)
    waiting = dict.fromkeys(range(len(sequences)))  # Groups that have grown since they last tried.
    while waiting:
        del waiting[name := next(iter(waiting))]
        members = np.flatnonzero(group == name)
        if link := _best_link(sequences, lean, members):
            member, other, opposite = link
            opposed[members] ^= opposed[member] ^ opposed[other] ^ opposite
            group[members] = group[other]
            waiting.pop(int(group[other]), None)
            waiting[int(group[other])] = None
    return group, opposed


def turn(sequences: Batch, rows: NDArray[np.int64]) -> None:
    """Put the reverse complement in place of some sequences of codes."""
    for row in rows.tolist():
        sequences[row][:] = COMPLEMENT[sequences[row][::-1]]


def _lean(sequences: Batch) -> NDArray[np.float32]:
    """Return, by pair, how many more k-mers are shared as given than with one turned round."""
    k = int(np.clip(round(np.log2(16 * np.median(sequences.lengths) + 1) / 2), 5, 10))
    mirrored = Batch(
        COMPLEMENT[sequences.data[::-1]], sequences.offsets[-1] - sequences.offsets[::-1]
    )
    forward = sketch(sequences, DNA.size, k, 4**k)
    backward = sketch(mirrored, DNA.size, k, 4**k)[::-1]
    lean = np.zeros((len(sequences),) * 2, np.float32)
    for row in range(1, len(sequences)):
        same, opposite = (count_shared(side[row], forward[:row]) for side in (forward, backward))
        lean[row, :row] = lean[:row, row] = (same - opposite) / np.sqrt(same + opposite + 1)
    return lean


def _best_link(
    sequences: Batch, lean: NDArray[np.float32], members: NDArray[np.int64]
) -> tuple[int, int, bool] | None:
    """Find a member, its relative outside, and whether they are opposed; strike out failures."""
    strength = np.abs(lean[members])
    strength[:, members] = 0
    nearest, strength = strength.argmax(axis=0), strength.max(axis=0)
    tries = min(1 + _ALIGNMENTS // (len(lean) + 1), _MOST_TRIES)
    for other in np.argsort(-strength, kind="stable")[:tries].tolist():
        member = int(members[nearest[other]])
        if not strength[other]:
            break
        if lean[member, other] >= _SURE:
            return member, other, False
        if (opposite := _are_opposed(sequences[member], sequences[other])) is not None:
            return member, other, opposite
        lean[member, other] = lean[other, member] = 0
    return None


def _are_opposed(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool | None:
    """Align on both strands; None if neither beats chance."""
    query, target = sorted((first, second), key=len)
    if len(query) > _STRETCH:  # The middle of a genome may be a run of N.
        query = query[query != UNKNOWN]
    query, target = query[max(len(query) - _STRETCH, 0) // 2 :][:_STRETCH], DNA.allowed[target].T
    target /= target.sum(axis=0)
    odds = _CHANGE + (1 - _CHANGE) * target / (0.9 * target.mean(axis=1, keepdims=True) + 0.025)
    states = np.arange(odds.shape[1], dtype=np.int32)
    profiles = join([pack(odds, np.repeat(_MOVES[..., None], len(states), axis=2), states)])
    matrix = new_matrix(len(query), len(states))
    same, opposite = (
        fill(profiles, 0, np.minimum(strand, DNA.size), matrix, False)[0] / BIT
        for strand in (query, COMPLEMENT[query[::-1]])
    )
    needed = max(np.log2(len(query) * len(states)), min(same, opposite)) + _SURPRISE
    return opposite > same if max(same, opposite) > needed else None

"""Tell from a sample's first reads whether the markers must be searched for in it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from budwood.core.alphabet import DNA, PROTEIN, UNKNOWN, Alphabet, guess_alphabet
from budwood.core.sequences import Batch
from budwood.jobs.options import Options
from budwood.jobs.placing.chunks import Molecules
from budwood.jobs.placing.outcomes import PLACED, Examiner
from budwood.jobs.placing.panel import usual_length
from budwood.jobs.references import LoadedReference
from budwood.reference.status import LONGEST_QUERY

_SAMPLED = 100
_FEWEST_READS = 500  # Fewer are quickly aligned one by one, and say little.
_LONG_READ = 1000
_LONG = 4  # Times the marker: more than an amplicon of its whole operon.
_START = 16  # Letters; an amplicon's primer makes these alike.
_DISTINCT_STARTS, _ON_TARGET = 0.8, 0.1


def count_alphabets(sequences: Sequence[bytes]) -> Counter[Alphabet]:
    """Judge a sample of the sequences; those of nothing but N, X and gaps do not count."""
    found: Counter[Alphabet] = Counter()
    for sequence in _some(sequences):
        text = np.frombuffer(sequence, np.uint8)[:LONGEST_QUERY]
        codes = PROTEIN.encode(text)
        if np.any((codes < UNKNOWN) & (codes != PROTEIN.codes[ord("N")])):
            found[guess_alphabet(text)] += 1
    return found


def may_be_shotgun(sequences: Sequence[bytes]) -> bool:
    """A quick look, which amplicons do not pass."""
    if not (_are_scattered(sequences) or _usual_length(sequences) > _LONG * _LONG_READ):
        return False
    found = count_alphabets(sequences)
    return found[DNA] >= found[PROTEIN]


def is_shotgun(sequences: Sequence[bytes], marker: LoadedReference, options: Options) -> bool:
    """Contigs and long reads are far longer than the marker; short reads seldom belong to it."""
    if _usual_length(sequences) > _LONG * max(usual_length(marker), _LONG_READ):
        return True
    if not _are_scattered(sequences):
        return False
    examine, tried = Examiner(marker, options), _some(sequences)
    for sample, enough_placed in ((tried[:10], 5), (tried, _ON_TARGET * len(tried))):
        status = examine(Molecules.single(Batch.join(sample))).facts["status"]
        if np.count_nonzero(status == PLACED) >= enough_placed:
            return False
    return True


def _some(sequences: Sequence[bytes]) -> Sequence[bytes]:
    return sequences[:: 1 + len(sequences) // (_SAMPLED + 1)]


def _usual_length(sequences: Sequence[bytes]) -> int:
    lengths = sorted(len(each) - each.count(b"-") - each.count(b".") for each in _some(sequences))
    return lengths[(len(lengths) - 1) // 2] if lengths else 0


def _are_scattered(sequences: Sequence[bytes]) -> bool:
    """Tell if there are enough to judge by, and if they start in many different places."""
    worth = len(sequences) * max(1, _usual_length(sequences) / _LONG_READ)
    starts = {each[:_START] for each in sequences}
    return worth >= _FEWEST_READS and len(starts) >= _DISTINCT_STARTS * len(sequences)

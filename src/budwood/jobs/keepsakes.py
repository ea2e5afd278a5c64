"""What a run keeps beside its placements, so that its report needs neither reads nor reference."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from budwood.core.hashing import hash_texts
from budwood.core.sequences import Spans
from budwood.core.weaving import weave
from budwood.formats.numbers import cell_spans
from budwood.jobs.store import Store

if TYPE_CHECKING:
    from budwood.jobs.references import LoadedReference

SEQUENCES = "sequences.tsv"
TIPS = "tips.tsv.gz"
_REMEMBERED = 200_000  # Sequences; past that, one that was seen long ago is listed again.


class SequenceLog:
    """Lists each placed sequence once, with the number of its first record in the jplace file."""

    HEADER = b"record\tid\tsequence\tmate\n"

    def __init__(self) -> None:
        self._seen = np.empty(0, np.int64)  # Sorted hashes, as long reads would fill the memory.

    def rows(self, before: int, ids: Spans, keys: Spans) -> bytes:
        """Take the placed records that follow `before` others; a key is the last two cells."""
        new = self.note(keys)
        numbers = cell_spans([before + 1 + new], [0])
        return weave(numbers, b"\t", ids.take(new), b"\t", keys.take(new), b"\n").data.tobytes()

    def note(self, keys: Spans) -> NDArray[np.int64]:
        """Return where the keys are that are not remembered, as if they came one by one."""
        hashes, found, done = hash_texts(keys), [], 0
        while True:
            distinct, first = np.unique(hashes[done:], return_index=True)
            at = np.searchsorted(self._seen, distinct)
            unknown = at == np.searchsorted(self._seen, distinct, "right")
            new, room = done + np.sort(first[unknown]), _REMEMBERED - len(self._seen)
            found.append(new[:room])
            if len(new) <= room:
                self._seen = np.insert(self._seen, at[unknown], distinct[unknown])
                return np.concatenate(found)
            self._seen, done = self._seen[:0], new[room]


def write_tips(store: Store, references: Iterable["LoadedReference"]) -> None:
    """List the lineage of every tip; a reference without a taxonomy has no rows."""
    lines = ["marker\ttip\tlineage\n"]
    for reference in references:
        if (taxonomy := reference.taxonomy) is not None:
            marker, lineages = " ".join(reference.about.marker.split()), taxonomy.lineages
            taxa = taxonomy.of_tip.max(axis=1).tolist()  # Children have the higher numbers.
            pairs = zip(reference.tip_names, taxa, strict=True)
            lines += [f"{marker}\t{tip}\t{lineages[taxon]}\n" for tip, taxon in pairs]
    store.write(TIPS, "".join(lines))

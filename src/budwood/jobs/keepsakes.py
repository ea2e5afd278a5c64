"""What a run keeps beside its placements, so that its report needs neither reads nor reference."""

from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING

from budwood.jobs.store import Store

if TYPE_CHECKING:
    from budwood.jobs.references import LoadedReference

SEQUENCES = "sequences.tsv"
TIPS = "tips.tsv.gz"
_REMEMBERED = 200_000  # Sequences; past that, one that was seen long ago is listed again.


class SequenceLog:
    """Lists each placed sequence once, with the number of its first record in the jplace file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._seen: set[int] = set()  # Hashes, as long reads would fill the memory.
        self._records = 0
        stream.write(b"record\tid\tsequence\tmate\n")

    def add(self, ids: Sequence[str], keys: Sequence[bytes | tuple[bytes, bytes]]) -> None:
        """Take the next placed records; a key is a sequence, or mates that did not merge."""
        lines = []
        for name, key in zip(ids, keys, strict=True):
            self._records += 1
            if hash(key) not in self._seen:
                if len(self._seen) == _REMEMBERED:
                    self._seen.clear()
                self._seen.add(hash(key))
                letters = key if isinstance(key, tuple) else (key, b"")
                lines.append(b"%d\t%b\t%b\t%b\n" % (self._records, name.encode(), *letters))
        self._stream.write(b"".join(lines))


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

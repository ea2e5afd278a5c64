"""What a run keeps beside its placements, so that its report needs neither reads nor reference."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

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
        self._seen: set[int] = set()  # Hashes, as long reads would fill the memory.

    def rows(self, before: int, ids: Sequence[bytes], keys: Sequence[bytes]) -> bytes:
        """Take the placed records that follow `before` others; a key is the last two cells."""
        new = self._new(keys)
        return b"".join([b"%d\t%b\t%b\n" % (before + 1 + at, ids[at], keys[at]) for at in new])

    def recall(self, lines: Iterator[str]) -> None:
        """Take the file so far, to go on as its writer would have."""
        next(lines)
        for line in lines:
            self._new([line.split("\t", 2)[2].encode()])

    def _new(self, keys: Iterable[bytes]) -> list[int]:
        seen, new = self._seen, []
        for at, digest in enumerate(map(hash, keys)):
            if digest not in seen:
                if len(seen) == _REMEMBERED:
                    seen.clear()
                seen.add(digest)
                new.append(at)
        return new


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

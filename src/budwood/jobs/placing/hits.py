"""Cut reads to the markers that they hold, place each piece, and label the reads."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, PROTEIN, Alphabet
from budwood.core.sequences import Batch, offsets_of
from budwood.core.taxonomy import NO_TAXON
from budwood.core.weaving import weave
from budwood.jobs.placing.chunks import Molecules
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import PLACED, Examiner, Outcomes, relabelled
from budwood.reference.cutting import Pieces, cut, cut_and_translate
from budwood.reference.mixture import Catalogue, Observations, states_of
from budwood.reference.origins import Origins
from budwood.reference.prefilter import Loci, find_loci

# Among millions of reads, some pass the aligner's own threshold by chance.
_LEAST_BITS = {DNA: 42.0, PROTEIN: 38.0}
HIT = np.dtype(
    [
        ("read", np.int64),
        ("marker", np.int64),
        ("start", np.int64),  # In the read.
        ("stop", np.int64),
        ("score", np.float32),
        ("confidence", np.float32),
        ("bases", np.float64),  # Aligned ones.
        ("taxon", np.int32),
        ("outcome", object),  # As a record.
        ("key", object),
    ]
)


class Hits(NamedTuple):
    """The placed pieces of some reads: by read, and the best of each first."""

    pieces: NDArray[np.void]
    read_rows: dict[int, bytes]  # Of reads.tsv after the id, for the reads that have a piece.
    observations: Observations | None


class HitSeeker:
    """A pure, thread-safe function from reads to their hits."""

    def __init__(self, job: Job, alphabet: Alphabet) -> None:
        panel = job.panel
        self.alphabet, self.prefilters = alphabet, panel.finder.prefilters(alphabet)
        self.catalogue = panel.finder.catalogue
        self._markers, self.observes = panel.markers, job.is_profile
        self._examiner = partial(Examiner, options=job.options, weighs_origins=job.shares_out)

    def __call__(self, molecules: Molecules) -> Hits:
        lengths = np.stack([side.lengths for side in molecules], axis=1).ravel()
        text = Batch(weave(*(side.spans for side in molecules)).data, offsets_of(lengths))
        text = text.keep(self.alphabet.encode(text.data) != GAP)
        found = [self._place(marker, text, loci) for marker, loci in self._loci(text)]
        pieces = np.concatenate([np.empty(0, HIT), *(own for own, _ in found)])
        observations = None
        if self.observes and self.catalogue and len(pieces):
            share = 1 / np.maximum(np.bincount(pieces["read"]), 1)
            parts = [_observe(self.catalogue, *each, share) for each in found if len(each[0])]
            observations = Observations.join(parts)
        pieces = pieces[np.lexsort((pieces["marker"], -pieces["score"], pieces["read"]))]
        return Hits(pieces, dict(self._read_rows(pieces)), observations)

    def _loci(self, text: Batch) -> Iterator[tuple[int, Loci]]:
        for prefilter in self.prefilters:
            loci = find_loci(prefilter, text.spans, self.alphabet)
            for marker in np.unique(loci.marker).tolist():
                yield marker, loci.take(loci.marker == marker)

    def _place(self, marker: int, text: Batch, loci: Loci) -> tuple[NDArray[np.void], Origins]:
        """Mates that both hold the marker are placed together."""
        pieces, letters = self._cut(marker, text, loci)
        usable = np.flatnonzero(letters.lengths)
        query = loci.query[usable]
        follows = np.append(False, (np.diff(query) == 1) & (query[1:] % 2 == 1))[: len(query)]
        first = usable[~follows]
        if not len(first):
            return np.empty(0, HIT), Origins.certain(np.empty(0, np.int32))
        has_mate = np.append(follows[1:], False)[~follows]
        mates = letters.spans.take(usable[np.flatnonzero(~follows) + has_mate]).only(has_mate)
        molecules = Molecules(weave(letters.spans.take(first)), weave(mates))
        turned = (loci.reverse[first] & (pieces.step > 1)) ^ (loci.query[first] % 2 == 1)
        outcomes, found = self._examiner(self._markers[marker]).examine(molecules, turned)
        assert found.alignments is not None and found.sites is not None
        hits = np.empty(len(first), HIT)
        hits["read"], hits["marker"], hits["taxon"] = loci.query[first] // 2, marker, found.taxon
        hits["outcome"] = np.array(outcomes.records(), object)
        hits["key"] = np.array(molecules.keys().texts(), object)
        hits["start"], hits["stop"] = pieces.take(first).extent(found.alignments.columns)
        hits["score"], hits["confidence"] = found.score, np.nan_to_num(found.confidence)
        hits["bases"] = found.sites * (1 if self._markers[marker].alphabet is DNA else 3)
        placed = found.status == PLACED
        hits, origins = hits[placed], found.origins or Origins.certain(found.taxon[placed])
        real = hits["score"] >= _LEAST_BITS[self._markers[marker].alphabet]
        return hits[real], origins.take(np.flatnonzero(real))

    def _cut(self, marker: int, text: Batch, loci: Loci) -> tuple[Pieces, Batch]:
        """Return the pieces, and their text."""
        if self._markers[marker].alphabet is self.alphabet:
            pieces = cut(text, loci)
            return pieces, pieces.letters
        prepared = self._markers[marker].prepare()
        ensemble = prepared.index.ensemble
        assert ensemble is not None
        models = ensemble.piece[prepared.tree.tips[loci.row]]
        pieces = cut_and_translate(text, loci, ensemble.profiles, models)
        return pieces, Batch(PROTEIN.decode(pieces.letters.data), pieces.letters.offsets)

    def _read_rows(self, pieces: NDArray[np.void]) -> Iterator[tuple[int, bytes]]:
        """A read has the row of its best piece, with the label on which its pieces agree."""
        reads, first, count = np.unique(pieces["read"], return_index=True, return_counts=True)
        rows = Outcomes.of(pieces["outcome"][first].tolist()).rows.texts()
        if self.catalogue:
            taxonomy = self.catalogue.taxonomy
            for at in np.flatnonzero(count > 1).tolist():
                own = pieces[first[at] : first[at] + count[at]]
                rows[at] = relabelled(rows[at], taxonomy, *_agreed(self.catalogue, own))
        return zip(reads.tolist(), rows, strict=True)


def _observe(
    catalogue: Catalogue, pieces: NDArray[np.void], origins: Origins, share: NDArray[np.float64]
) -> Observations:
    states = states_of(catalogue, pieces["marker"][0], origins)
    sizes = share[pieces["read"]], pieces["bases"].copy()
    return Observations(origins.offsets, states, origins.likelihood, *sizes, origins.novel)


def _agreed(catalogue: Catalogue, pieces: NDArray[np.void]) -> tuple[int, float]:
    """Go down while a taxon has most of the aligned bases, in the markers that know of it."""
    markers, bases = pieces["marker"], pieces["bases"]
    labels = zip(markers.tolist(), pieces["taxon"].tolist(), strict=True)
    paths = [catalogue.taxonomy.path(int(catalogue.pooled[at][taxon])) for at, taxon in labels]
    agreed, confidence, within = NO_TAXON, 0.0, list(range(len(paths)))
    for rank in range(max(map(len, paths))):
        votes: Counter[int] = Counter()
        for piece in (within := [at for at in within if len(paths[at]) > rank]):
            votes[paths[piece][rank]] += bases[piece]
        taxon, support = max(votes.items(), key=lambda vote: vote[1], default=(NO_TAXON, 0))
        rivals = votes.total() - support
        if 2 * support <= bases[catalogue.holds[markers, taxon]].sum() or 2 * rivals > support:
            break
        within = [at for at in within if paths[at][rank] == taxon]
        if catalogue.taxonomy.names[taxon]:
            agreed = taxon
            confidence = float(np.average(pieces["confidence"][within], weights=bases[within]))
    return agreed, confidence

"""From reads to pseudo-exons.

A first graph, of the (k+1)-mers seen twice, is cleaned and then corrects the reads. The second
graph has every (k+1)-mer of the corrected reads, so the counts of errors are back on the true
paths, and what was seen only once is still there.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from budwood.binning.changes import change_points
from budwood.binning.cleaning import SHAPES, Cleaner, Removed, islands
from budwood.binning.pseudo_exons import PseudoExons, cut
from budwood.core.sequences import Batch
from budwood.kmers.counting import Chunk, count_words
from budwood.kmers.graph import MOST_EDGES, Graph, build_graph
from budwood.kmers.spectrum import GraphTooLarge, Spectrum, collect
from budwood.kmers.spill import Room, Spill
from budwood.kmers.tracing import Index, build_index, trace

BYTES_AN_EDGE = 88  # At the peak, with the shares of memory that spills take.
STEPS = ("counted", "read_correction", "min_count", *SHAPES, "near_copies", "ends", "kept")
_NEGLIGIBLE = 5e-5  # With fewer errors, correction would change more true variants than errors.


@dataclass(frozen=True)
class Settings:
    k: int = 30
    stranded: bool = False
    min_count: int = 1
    clean: bool = True
    dominance: float = 0.97


class Assembly(NamedTuple):
    pseudo_exons: PseudoExons
    error_rate: float
    removed: dict[str, Removed]  # By step; the first and the last are totals.


@dataclass
class Assembler:
    samples: int
    span: float  # The mean number of (k+1)-mers in a read.
    settings: Settings
    room: Room
    stage: Callable[[str], None] = lambda _: None
    trusted: int = field(
        init=False, default=0
    )  # The least count in the graph that corrected reads.

    def assemble(self, chunks: Sequence[Chunk]) -> Assembly:
        settings = self.settings
        self.stage("Counting k-mers")
        corrections: list[int] = []
        if settings.clean:
            counted, error_rate, index = self._survey(chunks)
            if index is not None:
                chunks = [partial(_corrected, c, index, error_rate, corrections) for c in chunks]
            del index
            self.stage("Correcting reads, and counting again")
        with closing(self.room.spill(1 / 32)) as spill:
            spectrum = self._count(chunks, settings.min_count, spill)
            del chunks
            if not settings.clean:
                counted, error_rate = _totals(spectrum), self._error_rate(spectrum)
            self.stage("Building the graph")
            graph, cleaner = self._graph(spectrum), Cleaner(spectrum, self.samples, error_rate)
            removed = cleaner.removed
            left_out = spectrum.occurrences - int(spectrum.depth.sum(dtype=np.float64))
            removed["min_count"] = Removed(0, spectrum.distinct - len(spectrum.words), left_out)
            if settings.clean:
                graph = cleaner.prune(graph)
            if settings.clean and error_rate >= _NEGLIGIBLE:
                graph = cleaner.trim_ends(cleaner.drop_near_copies(graph, settings.stranded))
            changes = change_points(graph, spectrum, self.samples, self.span)
        reads = sum(corrections)
        removed["counted"] = counted
        removed["read_correction"] = Removed(0, counted.kmers - spectrum.distinct, 0, reads)
        removed["kept"] = Removed(len(graph), len(graph.steps), int(graph.occurrences().sum()))
        pieces = cut(graph, settings.dominance, changes)
        return Assembly(pieces, error_rate, {step: removed[step] for step in STEPS})

    def _survey(self, chunks: Sequence[Chunk]) -> tuple[Removed, float, Index | None]:
        """Return the raw reads' totals and error rate, and the paths to correct them by."""
        with closing(self.room.spill(1 / 32)) as spill:
            spectrum = self._count_trusted(chunks, spill)
            totals, error_rate = _totals(spectrum), self._error_rate(spectrum)
            if error_rate < _NEGLIGIBLE:
                return totals, error_rate, None
            cleaner = Cleaner(spectrum, self.samples, error_rate)
            graph = cleaner.prune(self._graph(spectrum))
            graph = cleaner.drop_near_copies(graph.keep(~islands(graph)), self.settings.stranded)
        graph = graph.keep(~islands(graph))
        sequences, links = graph.sequences(), graph.links()
        del graph, spectrum, cleaner
        index = build_index(sequences, links, self.settings.k + 1, self.settings.stranded)
        return totals, error_rate, index

    def _count_trusted(self, chunks: Sequence[Chunk], spill: Spill) -> Spectrum:
        """In deep reads most edges seen twice are errors, which the second graph will not have."""
        self.trusted = max(2, self.settings.min_count)
        try:
            return self._count(chunks, self.trusted, spill)
        except GraphTooLarge:
            self.trusted *= 2
        return self._count(chunks, self.trusted, spill)

    def _count(self, chunks: Sequence[Chunk], least: int, spill: Spill) -> Spectrum:
        length, most = self.settings.k + 1, min(self.room.memory // BYTES_AN_EDGE, MOST_EDGES)
        partitions = count_words(chunks, length, self.samples, self.settings.stranded, self.room)
        return collect(partitions, least, most, spill)

    def _graph(self, spectrum: Spectrum) -> Graph:
        return build_graph(spectrum.words, spectrum.depth, self.settings.k, self.settings.stranded)

    def _error_rate(self, spectrum: Spectrum) -> float:
        return spectrum.error_rate(self.settings.k + 1, self.settings.stranded)


def _totals(spectrum: Spectrum) -> Removed:
    return Removed(0, spectrum.distinct, spectrum.occurrences)


def _corrected(
    chunk: Chunk, index: Index, error_rate: float, tally: list[int]
) -> tuple[int, Batch]:
    sample, reads = chunk()
    traces = trace(index, reads, error_rate)
    tally.append(int(np.count_nonzero(traces.changes)))
    return sample, Batch(traces.corrected, reads.offsets)

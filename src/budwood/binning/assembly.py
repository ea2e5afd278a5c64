"""From reads to pseudo-exons.

A first graph, of the (k+1)-mers seen twice, is cleaned and then corrects the reads. The second
graph has every (k+1)-mer of the corrected reads, so the counts of errors are back on the true
paths, and what was seen only once is still there.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np

from budwood.binning.changes import change_points
from budwood.binning.cleaning import SHAPES, Cleaner, Removed, islands
from budwood.binning.pseudo_exons import PseudoExons, cut
from budwood.core.checkpoints import Checkpoints
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.kmers.counting import Chunk, Corrector, WordCounter
from budwood.kmers.graph import MOST_EDGES, Graph, Links, build_graph
from budwood.kmers.room import Room
from budwood.kmers.spectrum import Spectrum, TooManyWordsError, collect
from budwood.kmers.tracing import Index, build_index, trace

BYTES_AN_EDGE = 115  # At the peak, with the shares of memory that spills take.
STEPS = ("counted", "read_correction", "min_count", *SHAPES, "near_copies", "ends", "kept")
_MARGIN = 1.2  # So that the memory which a refusal names also holds the second graph.
_NEGLIGIBLE = 5e-5  # With fewer errors, correction would change more true variants than errors.


@dataclass(frozen=True)
class Settings:
    k: int = 30
    stranded: bool = False
    min_count: int = 1
    clean: bool = True
    dominance: float = 0.97

    @property
    def least_trusted(self) -> int:
        """The count from which an edge is in the first graph, if memory allows."""
        return max(2, self.min_count)


class Assembly(NamedTuple):
    pseudo_exons: PseudoExons
    error_rate: float
    removed: dict[str, Removed]  # By step; the first and the last are totals.
    trusted: int  # The least count in the graph that corrected the reads.


class Survey(NamedTuple):
    """What the raw reads show."""

    totals: Removed
    error_rate: float
    trusted: int
    paths: tuple[Batch, Links] | None  # To correct the reads by, if they need it.


_Kept = TypeVar("_Kept", Assembly, Survey)


@dataclass
class Assembler:
    samples: int
    span: float  # The mean number of (k+1)-mers in a read.
    settings: Settings
    room: Room
    stage: Callable[[str], None] = lambda _: None
    checkpoints: Checkpoints = field(default_factory=partial(Checkpoints, None, ""))

    def assemble(self, chunks: Sequence[Chunk]) -> Assembly:
        return self._once("assembly", partial(self._assemble, chunks))

    def _once(self, name: str, compute: Callable[[], _Kept]) -> _Kept:
        """What was made from a graph thinned to fit serves only a run with the same memory."""
        thinned = f"{name}-{self._most_edges}"
        found: _Kept | None = self.checkpoints.load(name) or self.checkpoints.load(thinned)
        if found is None:
            found = compute()
            is_thinned = found.trusted > self.settings.least_trusted
            self.checkpoints.save(thinned if is_thinned else name, found)
        return found

    def _assemble(self, chunks: Sequence[Chunk]) -> Assembly:
        settings = self.settings
        spectrum, (counted, error_rate, trusted, _), corrected = self._count_corrected(chunks)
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
        removed["counted"] = counted
        removed["read_correction"] = Removed(0, counted.kmers - spectrum.distinct, 0, corrected)
        removed["kept"] = Removed(len(graph), len(graph.steps), int(graph.occurrences().sum()))
        del spectrum, cleaner
        pieces = cut(graph, settings.dominance, changes)
        return Assembly(pieces, error_rate, {step: removed[step] for step in STEPS}, trusted)

    def _count_corrected(self, chunks: Sequence[Chunk]) -> tuple[Spectrum, Survey, int]:
        """Also return how many reads were corrected."""
        settings, correct = self.settings, None
        if not settings.clean:
            self.stage("Counting k-mers")
            spectrum = self._count(self._counter(), chunks, settings.min_count)
            return spectrum, Survey(_totals(spectrum), self._error_rate(spectrum), 0, None), 0
        survey = self._once("survey", partial(self._survey, chunks))
        self.stage("Correcting reads, and counting again")
        if survey.paths:
            index = build_index(*survey.paths, settings.k + 1, settings.stranded)
            correct = partial(_corrected, index, survey.error_rate)
        counter, survey = self._counter(correct), survey._replace(paths=None)
        return self._count(counter, chunks, settings.min_count), survey, counter.corrected

    def _survey(self, chunks: Sequence[Chunk]) -> Survey:
        self.stage("Counting k-mers")
        spectrum, trusted = self._count_trusted(chunks)
        totals, error_rate = _totals(spectrum), self._error_rate(spectrum)
        if error_rate < _NEGLIGIBLE:
            return Survey(totals, error_rate, trusted, None)
        cleaner = Cleaner(spectrum, self.samples, error_rate)
        graph = cleaner.prune(self._graph(spectrum))
        graph = cleaner.drop_near_copies(graph.keep(~islands(graph)), self.settings.stranded)
        graph = graph.keep(~islands(graph))
        return Survey(totals, error_rate, trusted, (graph.sequences(), graph.links()))

    def _count_trusted(self, chunks: Sequence[Chunk]) -> tuple[Spectrum, int]:
        """In deep reads most edges seen twice are errors, which the second graph will not have."""
        least = self.settings.least_trusted
        try:
            return collect(self._counter(), chunks, least, self._most_edges), least
        except TooManyWordsError as error:
            edges = error.estimate
        with suppress(TooManyWordsError):
            return collect(self._counter(), chunks, 2 * least, self._most_edges), 2 * least
        self._refuse(edges)

    def _counter(self, correct: Corrector | None = None) -> WordCounter:
        settings = self.settings
        return WordCounter(settings.k + 1, self.samples, settings.stranded, self.room, correct)

    @property
    def _most_edges(self) -> int:
        return min(self.room.memory // BYTES_AN_EDGE, MOST_EDGES)

    def _count(self, counter: WordCounter, chunks: Sequence[Chunk], least: int) -> Spectrum:
        try:
            return collect(counter, chunks, least, self._most_edges)
        except TooManyWordsError as error:
            self._refuse(error.estimate)

    def _refuse(self, edges: int) -> NoReturn:
        purpose = f"a graph of some {edges:,} edges"
        advice = "leave out rare k-mers with a higher --min-count"
        if edges <= MOST_EDGES:
            self.room.require(_MARGIN * edges * BYTES_AN_EDGE, purpose, advice)
        raise InputError(f"{purpose} is past the limit of {MOST_EDGES:,}; {advice}")

    def _graph(self, spectrum: Spectrum) -> Graph:
        return build_graph(spectrum.words, spectrum.depth, self.settings.k, self.settings.stranded)

    def _error_rate(self, spectrum: Spectrum) -> float:
        return spectrum.error_rate(self.settings.k + 1, self.settings.stranded)


def _totals(spectrum: Spectrum) -> Removed:
    return Removed(0, spectrum.distinct, spectrum.occurrences)


def _corrected(index: Index, error_rate: float, reads: Batch) -> tuple[Batch, int]:
    traces = trace(index, reads, error_rate)
    return Batch(traces.corrected, reads.offsets), int(np.count_nonzero(traces.changes))

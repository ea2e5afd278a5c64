"""Remove what sequencing errors added to a graph, by its shape and its counts.

A short path is suspect where a deeper one, its rival, leaves the same port. It goes if errors in
the rival's reads explain its counts, so a rare transcript that stands alone is never touched.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.binning.chance import disagreement, within_chance
from budwood.core.jit import kernel, routine, subkernel
from budwood.kmers.graph import Edges, Graph, Junctions, beyond, last_base
from budwood.kmers.spectrum import Profiles, Spectrum
from budwood.kmers.tracing import build_index, trace

SHAPES = ("tips", "sample_tips", "bubbles", "weak_links")
_TIP, _SAMPLE_TIP, _BUBBLE, _WEAK_LINK, _UNLIKE, _SOUND = range(6)
_TIPS_ONLY, _PLAIN, _TANGLED = range(3)  # Ever more paths are suspect.
_ROUNDS = 12
_LEVEL = 1e-4  # About the chance that a true variant starts at a given base.
_MARGIN = 2  # A given substitution has a third of the error rate; allow six times that.
_SYSTEMATIC, _TELLING = 0.2, 8  # A side this much rarer, with this count, is judged by profile.
_DIFFERENT = 3.7  # The normal deviate of `_LEVEL`.
_SLIP = 3  # The sides of a bubble may differ in length by this much.
_WEAK = 0.1
_COPIED = 0.8  # Of a near copy's bases.


@dataclass
class Removed:
    pieces: int = 0
    kmers: int = 0
    occurrences: int = 0
    reads: int = 0


@dataclass
class Cleaner:
    """Each step returns a cleaner graph, and adds to `removed`."""

    spectrum: Spectrum
    samples: int
    error_rate: float
    removed: dict[str, Removed] = field(default_factory=lambda: defaultdict(Removed))

    def prune(self, graph: Graph) -> Graph:
        """Remove tips, bubbles and weak links until none is left."""
        for stage, rounds in ((_TIPS_ONLY, 1), (_PLAIN, _ROUNDS), (_TANGLED, _ROUNDS)):
            for _ in range(rounds):
                shapes = self._judge(graph, stage)
                if (shapes == _SOUND).all():
                    break
                lengths, occurrences = graph.lengths, graph.occurrences()
                for shape, name in enumerate(SHAPES):
                    self._note(name, lengths[shapes == shape], occurrences[shapes == shape])
                graph = graph.keep(shapes == _SOUND)
        return graph

    def drop_near_copies(self, graph: Graph, stranded: bool) -> Graph:
        """Remove errors that are not attached to the true path, by aligning them to it.

        An error in the middle of a short read leaves none of its k-mers true, and pruning cuts
        tangles of such errors off from a deep transcript.
        """
        lengths, occurrences = graph.lengths, graph.occurrences()
        depth = occurrences / lengths
        if not (adrift := _adrift(graph, depth)).any():
            return graph
        rest, suspects = graph.keep(~adrift), np.flatnonzero(adrift)
        index = build_index(rest.sequences(), rest.links(), graph.edges.k + 1, stranded)
        sequences = graph.sequences().take(suspects)
        traces = trace(index, sequences, _MARGIN * self.error_rate, thorough=True)
        rival = np.append(rest.occurrences() / rest.lengths, 0)[traces.homes]
        del index, rest
        mean = _MARGIN * self.error_rate * rival
        most = np.minimum(rival, 2 + mean + _DIFFERENT * np.sqrt(mean))
        copies = suspects[
            (traces.covered >= _COPIED * sequences.lengths) & (depth[suspects] <= most)
        ]
        self._note("near_copies", lengths[copies], occurrences[copies])
        kept = np.ones(len(graph), np.bool_)
        kept[copies] = False
        return self.prune(graph.keep(kept)) if len(copies) else graph

    def trim_ends(self, graph: Graph) -> Graph:
        """Nothing checks the bases of a single read at a loose end.

        They go where the path is long enough that otherwise its likeliest error would lie there.
        """
        lengths, depths = np.repeat(graph.lengths, 2), graph.step_depths()
        confirmed = np.concatenate([[-1], np.flatnonzero(depths > 1), [len(depths)]])
        starts, stops = graph.offsets[:-1], graph.offsets[1:]
        heads = confirmed[np.searchsorted(confirmed, starts)] - starts
        tails = stops - 1 - confirmed[np.searchsorted(confirmed, stops) - 1]
        loose = np.stack([heads, tails], axis=1).ravel()
        worth = (lengths * self.error_rate >= 0.5) & (4 * loose <= lengths)
        ends = np.flatnonzero(graph.dead_ends() & (loose > 0) & worth)
        self._note("ends", loose[ends], loose[ends])
        first = np.where(ends & 1, stops[ends >> 1] - loose[ends], starts[ends >> 1])
        marks = np.zeros(len(depths) + 1, np.int8)
        marks[first] += 1
        marks[first + loose[ends]] -= 1
        return graph.keep_steps(np.cumsum(marks[:-1], dtype=np.int8) == 0)

    def _judge(self, graph: Graph, stage: int) -> NDArray[np.uint8]:
        """Give each path the shape for which it goes, or `_SOUND`."""
        shapes, rivals = np.empty(len(graph), np.uint8), np.empty((len(graph), 2), np.int32)
        ceiling = _MARGIN * self.error_rate
        arrays = graph.edges, graph.steps, graph.offsets, graph.junctions
        _find_suspects(*arrays, ceiling, stage, shapes, rivals)
        doubtful = np.flatnonzero((rivals >= 0).any(axis=1))
        own, theirs = graph.junctions.steps.reshape(-1, 2)[doubtful] >> 1, rivals[doubtful]
        wanted = np.zeros(len(graph.edges.words), np.bool_)
        wanted[own] = wanted[theirs[theirs >= 0]] = True
        rows = np.cumsum(wanted, dtype=np.int32) - 1
        profiles = self.spectrum.profiles(np.flatnonzero(wanted))
        rival_rows = np.where(theirs >= 0, rows[theirs], np.int32(-1))
        _weigh(profiles, self.samples, ceiling, doubtful, rows[own], rival_rows, shapes)
        return shapes

    def _note(self, step: str, lengths: NDArray[np.int64], occurrences: NDArray[np.number]) -> None:
        removed = self.removed[step]
        removed.pieces += len(lengths)
        removed.kmers += int(lengths.sum())
        removed.occurrences += int(occurrences.sum())


def islands(graph: Graph) -> NDArray[np.bool_]:
    """Mark the short paths that lead nowhere."""
    return graph.dead_ends().reshape(-1, 2).all(axis=1) & (graph.lengths <= 2 * graph.edges.k)


def _adrift(graph: Graph, depth: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the short, shallow paths with no long or much deeper neighbour to judge them by."""
    source, target, _ = graph.links()
    source, target = source >> 1, target >> 1
    long = graph.lengths > 2 * graph.edges.k
    held = long | (depth > _WEAK * depth.max(initial=0))
    held[source[long[target] | (depth[source] < _WEAK * depth[target])]] = True
    return ~held


class _Paths(NamedTuple):
    edges: Edges
    steps: NDArray[np.int32]
    offsets: NDArray[np.int64]
    junctions: Junctions


@subkernel
def _length(paths: _Paths, end: int) -> int:
    return paths.offsets[(end >> 1) + 1] - paths.offsets[end >> 1]


@subkernel
def _depth(paths: _Paths, end: int) -> float:
    return paths.edges.depth[paths.junctions.steps[end] >> 1]


@subkernel
def _step(paths: _Paths, end: int, taken: int) -> int:
    if end & 1:
        return paths.steps[paths.offsets[(end >> 1) + 1] - 1 - taken] ^ 1
    return paths.steps[paths.offsets[end >> 1] + taken]


@routine
def _deepest(paths: _Paths, port: int) -> int:
    """Return the end at a port with the deepest first edge, or -1; then length decides."""
    best = end = np.int64(paths.junctions.first[port])
    while end >= 0:
        gain = _depth(paths, end) - _depth(paths, best)
        if gain > 0 or (gain == 0 and _length(paths, end) > _length(paths, best)):
            best = end
        end = np.int64(paths.junctions.following[end])
    return best  # type: ignore[return-value]


@routine
def _shape(paths: _Paths, end: int, rival: int) -> int:
    """Walk beside a path from its rival on, always by the deepest way, and compare the two."""
    edges, length = paths.edges, _length(paths, end)
    far = edges.ports[paths.junctions.steps[end ^ 1]]
    weak = _depth(paths, end) <= _WEAK * _depth(paths, rival)
    mismatches = along = 0
    for taken in range(length + _SLIP):
        step = _step(paths, rival, np.int64(along))
        if taken < length:
            mismatches += last_base(edges, step) != last_base(edges, _step(paths, end, taken))
        if edges.ports[step ^ 1] == far and taken + 1 >= length - _SLIP:
            return _BUBBLE if taken + 1 != length or mismatches <= 2 + length // 15 else _UNLIKE
        along += 1
        if along == _length(paths, rival):
            rival, along = _deepest(paths, beyond(edges, edges.ports[step ^ 1])), 0
            if rival < 0:
                mismatches += max(length - taken - 1, 0) // 4
                break
    return _WEAK_LINK if weak and mismatches <= 2 + length // 15 else _UNLIKE


@kernel
def _find_suspects(
    edges: Edges,
    steps: NDArray[np.int32],
    offsets: NDArray[np.int64],
    junctions: Junctions,
    ceiling: float,
    stage: int,
    shapes: NDArray[np.uint8],
    rivals: NDArray[np.int32],
) -> None:
    """Give suspects their shape; where profiles must decide, note the rivals' first edges.

    Errors in the copies of a repeat run into each other, and none beats another where they meet.
    So in the last stage one end is enough to convict a weak link.
    """
    paths, beaten = _Paths(edges, steps, offsets, junctions), np.empty(2, np.int64)
    for path in range(len(shapes)):
        shapes[path], rivals[path, 0], rivals[path, 1] = _SOUND, -1, -1
        if _length(paths, 2 * path) > 2 * edges.k:
            continue
        beaten[0] = beaten[1] = -1
        is_tip, is_clear, is_spared = False, True, False
        for end in range(2 * path, 2 * path + 2):
            port = np.int64(edges.ports[junctions.steps[end]])
            if edges.palindromes[port >> 1]:
                continue
            if junctions.following[junctions.first[port]] < 0:
                is_tip |= junctions.first[port ^ 1] < 0
                continue
            rival = _deepest(paths, port)
            own, theirs = _depth(paths, end), _depth(paths, rival)
            chance = within_chance(np.float64(own), ceiling * theirs, _LEVEL)
            if rival >> 1 == path or not (chance or _TELLING <= own < _SYSTEMATIC * theirs):
                is_spared = True
                continue
            beaten[end & 1] = rival
            is_clear &= chance and own == 1
            rivals[path, end & 1] = junctions.steps[rival] >> 1
        least = _TANGLED if is_spared else _TIPS_ONLY if is_tip else _PLAIN
        for side in range(2):  # An error that leads into another copy resembles only one rival.
            if beaten[side] >= 0 and stage >= least and shapes[path] >= _UNLIKE:
                shape = _TIP if is_tip else _shape(paths, 2 * path + side, beaten[side])
                shapes[path] = shape if shape == _WEAK_LINK or not is_spared else _SOUND
        if shapes[path] == _SOUND or (is_clear and shapes[path] != _UNLIKE):
            rivals[path, 0] = rivals[path, 1] = -1


@routine
def _expand(profiles: Profiles, row: int, counts: NDArray[np.float64]) -> float:
    total = 0.0
    for sample in range(len(counts)):
        counts[sample] = 0
    for entry in range(profiles.offsets[row], profiles.offsets[row + 1]):
        counts[profiles.samples[entry]] = profiles.counts[entry]
        total += profiles.counts[entry]
    return total


@kernel
def _weigh(
    profiles: Profiles,
    samples: int,
    ceiling: float,
    paths: NDArray[np.int64],
    own_rows: NDArray[np.int32],
    rival_rows: NDArray[np.int32],
    shapes: NDArray[np.uint8],
) -> None:
    """Acquit the suspects whose counts by sample errors cannot explain."""
    own, other = np.empty(samples), np.empty(samples)
    for at in range(len(paths)):
        shape, guilty = shapes[paths[at]], True
        if shape == _UNLIKE:  # It is a tip in every sample if none holds both its ends.
            _expand(profiles, own_rows[at, 0], own)
            _expand(profiles, own_rows[at, 1], other)
            for sample in range(samples):
                guilty &= own[sample] == 0 or other[sample] == 0
            shape = _SAMPLE_TIP
        for side in range(2):
            if guilty and rival_rows[at, side] >= 0:
                count = _expand(profiles, own_rows[at, side], own)
                rival = _expand(profiles, rival_rows[at, side], other)
                guilty = within_chance(count, ceiling * rival, _LEVEL)
                for sample in range(samples):
                    mean = ceiling * (other[sample] + 1)
                    guilty &= count == 1 or within_chance(own[sample], mean, _LEVEL / samples)
                if not guilty and (shape == _TIP or shape == _BUBBLE):  # noqa: SIM109
                    rare = _TELLING <= count < _SYSTEMATIC * rival
                    guilty = rare and disagreement(own, other, 1.0) < _DIFFERENT
        shapes[paths[at]] = shape if guilty else _SOUND

"""The de Bruijn graph: k-mers are vertices, (k+1)-mers are edges, and chains of edges are paths.

A vertex v has two ports, 2v and 2v + 1; a walk that arrives at one leaves by the other. A
palindrome has only the first. Edge e is walked forward as step 2e and backward as 2e + 1. Likewise
path p is entered at its end 2p or 2p + 1, and left at the other.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch, offsets_of
from budwood.core.simd import prefetch
from budwood.kmers.words import ALL, THREE, TWO, mask_of, reverse_complement, slot_of

MOST_EDGES = 500_000_000  # Ports are numbered in 31 bits.
_AHEAD = 8


class Edges(NamedTuple):
    k: int
    words: NDArray[np.uint64]
    depth: NDArray[np.float32]
    ports: NDArray[np.int32]  # By step: where it starts.
    palindromes: NDArray[np.bool_]  # By vertex.


class Junctions(NamedTuple):
    """The ends of paths at each port, as linked lists that stop at -1."""

    steps: NDArray[np.int32]  # By end: the first step from it.
    first: NDArray[np.int32]  # By port.
    following: NDArray[np.int32]  # By end.


class Links(NamedTuple):
    """A walk through the sequence entered at the end `source` may go on into the end `target`."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    depth: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Graph:
    """Path p takes `steps[offsets[p]:offsets[p + 1]]`. With one strand, all steps are forward."""

    edges: Edges
    steps: NDArray[np.int32]
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @cached_property
    def junctions(self) -> Junctions:
        return _junctions(self.edges, self.steps, self.offsets, np.ones(len(self), np.bool_))

    def step_depths(self) -> NDArray[np.float32]:
        return self.edges.depth[self.steps >> 1]

    def occurrences(self) -> NDArray[np.float64]:
        """Sum the counts along each path."""
        return np.add.reduceat(self.step_depths(), self.offsets[:-1], dtype=np.float64)

    def dead_ends(self) -> NDArray[np.bool_]:
        """Tell, for each end, whether no walk goes on beyond it."""
        ports = self.edges.ports[self.junctions.steps]
        return (self.junctions.first[ports ^ 1] < 0) & ~self.edges.palindromes[ports >> 1]

    def keep(self, paths: NDArray[np.bool_]) -> "Graph":
        """Drop the other paths, and join those that no branch parts any more."""
        junctions = _junctions(self.edges, self.steps, self.offsets, paths)
        steps, offsets = _chains(self.edges, self.steps, self.offsets, paths, junctions)
        return Graph(self.edges, steps, offsets.copy())

    def keep_steps(self, wanted: NDArray[np.bool_]) -> "Graph":
        starts = np.ones(len(wanted), np.bool_)
        starts[1:] = ~wanted[:-1]
        starts[self.offsets[:-1]] = True
        steps = self.steps[wanted]
        cut = Graph(self.edges, steps, np.append(np.flatnonzero(starts[wanted]), len(steps)))
        return cut.keep(np.ones(len(cut), np.bool_))

    def sequences(self) -> Batch:
        offsets = offsets_of(self.lengths + self.edges.k)
        return Batch(_spell(self.edges, self.steps, self.offsets), offsets)

    def links(self) -> Links:
        """Return every way on from one path into another, in both directions."""
        return Links(*_links(self.edges, self.junctions))


def build_graph(
    words: NDArray[np.uint64], depth: NDArray[np.float32], k: int, stranded: bool
) -> Graph:
    """Make the graph of distinct (k+1)-mers; its paths end at every branch."""
    table = np.full(2 * len(words) + len(words) // 8 + 1, ALL)
    ports = np.empty(2 * len(words), np.int32)
    palindromes = _number_ports(words, k, stranded, table, ports)
    del table
    edges = Edges(k, words, depth, ports, palindromes)
    singles = Graph(edges, np.arange(0, len(ports), 2, dtype=np.int32), np.arange(len(words) + 1))
    return singles.keep(np.ones(len(words), np.bool_))


@subkernel
def last_base(edges: Edges, step: int) -> int:
    word = edges.words[step >> 1]
    return np.int64((~word >> np.uint64(2 * edges.k) if step & 1 else word) & THREE)  # type: ignore[return-value]


@subkernel
def beyond(edges: Edges, port: int) -> int:
    """Return the port by which a walk leaves the vertex that it reached at `port`."""
    return port ^ np.int64(not edges.palindromes[port >> 1])  # type: ignore[return-value]


@subkernel
def _vertex(words: NDArray[np.uint64], step: int, k: int, stranded: bool) -> tuple[np.uint64, int]:
    """Return the k-mer at which a step starts, and its port there; 2 for a palindrome."""
    word = words[step >> 1] & mask_of(k) if step & 1 else words[step >> 1] >> TWO
    other = ALL if stranded else reverse_complement(word, k)
    return min(word, other), 2 if word == other else (word < other) ^ (step & 1)


@kernel
def _number_ports(
    words: NDArray[np.uint64],
    k: int,
    stranded: bool,
    table: NDArray[np.uint64],
    ports: NDArray[np.int32],
) -> NDArray[np.bool_]:
    """Number the vertices by their order in a hash table, and return which are palindromes."""
    for step in range(len(ports)):
        later, _ = _vertex(words, min(step + 2 * _AHEAD, len(ports) - 1), k, stranded)
        prefetch(table, slot_of(later, len(table)))
        vertex, side = _vertex(words, step, k, stranded)
        slot = slot_of(vertex, len(table))
        while table[slot] != vertex and table[slot] != ALL:
            slot = slot + 1 if slot + 1 < len(table) else 0
        table[slot] = vertex
        ports[step] = -1 - slot if side == 2 else 2 * slot + side
    vertices = 0
    for slot in range(len(table)):
        taken = table[slot] != ALL
        table[slot] = vertices
        vertices += taken
    palindromes = np.zeros(vertices, np.bool_)
    for step in range(len(ports)):
        if ports[step] < 0:
            palindromes[table[-1 - ports[step]]] = True
            ports[step] = 2 * (-1 - ports[step])
        ports[step] = 2 * np.int64(table[ports[step] >> 1]) + (ports[step] & 1)
    return palindromes


def _junctions(
    edges: Edges, steps: NDArray[np.int32], offsets: NDArray[np.int64], kept: NDArray[np.bool_]
) -> Junctions:
    starts, following = np.empty(2 * len(kept), np.int32), np.empty(2 * len(kept), np.int32)
    junctions = Junctions(starts, np.full(2 * len(edges.palindromes), -1, np.int32), following)
    _list_ends(edges, steps, offsets, kept, junctions)
    return junctions


@kernel
def _list_ends(
    edges: Edges,
    steps: NDArray[np.int32],
    offsets: NDArray[np.int64],
    kept: NDArray[np.bool_],
    junctions: Junctions,
) -> None:
    for end in range(2 * len(kept)):
        path = end >> 1
        if kept[path]:
            step = steps[offsets[path + 1] - 1] ^ 1 if end & 1 else steps[offsets[path]]
            junctions.steps[end] = step
            junctions.following[end] = junctions.first[edges.ports[step]]
            junctions.first[edges.ports[step]] = end


@kernel
def _chains(
    edges: Edges,
    steps: NDArray[np.int32],
    offsets: NDArray[np.int64],
    kept: NDArray[np.bool_],
    junctions: Junctions,
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    partners = np.empty(2 * len(kept), np.int32)
    size = 0
    for end in range(len(partners)):
        partners[end] = -1
        if kept[end >> 1]:
            size += (end & 1) * (offsets[(end >> 1) + 1] - offsets[end >> 1])
            port = edges.ports[junctions.steps[end]]
            other = junctions.first[port ^ 1]
            alone = junctions.first[port] == end and junctions.following[end] < 0
            if alone and other >= 0 and junctions.following[other] < 0:
                partners[end] = other
    joined, bounds = np.empty(size, np.int32), np.empty(len(kept) + 1, np.int64)
    taken = np.zeros(len(kept), np.bool_)
    size = chains = bounds[0] = 0
    for sweep in range(3):  # From free first ends, from free last ends, and round cycles.
        for start in range(len(kept)):
            end = 2 * start + (sweep & 1)
            if not kept[start] or taken[start] or (sweep < 2 and partners[end] >= 0):
                continue
            while end >= 0 and not taken[end >> 1]:
                taken[end >> 1] = True
                low, high = offsets[end >> 1], offsets[(end >> 1) + 1]
                for at in range(high - low):
                    joined[size + at] = steps[high - 1 - at] ^ 1 if end & 1 else steps[low + at]
                size += high - low
                end = partners[end ^ 1]
            chains += 1
            bounds[chains] = size
    return joined, bounds[: chains + 1]


@kernel
def _spell(edges: Edges, steps: NDArray[np.int32], offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    k = edges.k
    codes = np.empty(len(steps) + k * (len(offsets) - 1), np.uint8)
    for path in range(len(offsets) - 1):
        first = steps[offsets[path]]
        word = edges.words[first >> 1]
        word = reverse_complement(word, k + 1) if first & 1 else word
        for at in range(k):
            codes[offsets[path] + k * path + at] = word >> np.uint64(2 * (k - at)) & THREE
        for at in range(offsets[path], offsets[path + 1]):
            codes[at + k * (path + 1)] = last_base(edges, steps[at])
    return codes


@kernel
def _links(
    edges: Edges, junctions: Junctions
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
    most = 8 * len(junctions.steps)  # A palindromic edge has both its ends at one port.
    source, target = np.empty(most, np.int32), np.empty(most, np.int32)
    depth, count = np.empty(most, np.float32), 0
    for end in range(len(junctions.steps)):
        other = junctions.first[beyond(edges, edges.ports[junctions.steps[end ^ 1]])]
        while other >= 0:
            source[count], target[count] = end, other
            depth[count] = edges.depth[junctions.steps[other] >> 1]
            count += 1
            other = junctions.following[other]
    return source[:count], target[:count], depth[:count]

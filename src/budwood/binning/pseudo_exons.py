"""Cut a graph into pseudo-exons: chains of k-mers, with every k-mer in exactly one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.sequences import Batch, offsets_of
from budwood.kmers.graph import Edges, Graph, Links
from budwood.kmers.words import spell_words


class PseudoExons(NamedTuple):
    sequences: Batch  # Codes, longest first.
    depth: NDArray[np.float64]  # The mean count of the edges within, over all samples.
    links: Links  # Each cut edge that joins two ends, once. They overlap by k - 1.


def cut(graph: Graph, dominance: float, changes: NDArray[np.int64]) -> PseudoExons:
    """Cut the edges at `changes`, and those at a branch with no more than `dominance` of it."""
    edges = graph.edges
    joined = _uncontested(graph, dominance)
    joined[changes] = False
    chains = _opened(graph.keep_steps(joined))
    inside = np.zeros(len(edges.words), np.bool_)
    inside[chains.steps >> 1] = True
    cuts = np.flatnonzero(np.bincount(graph.steps >> 1, minlength=len(inside)) > inside)
    steps, single_depth = _single_vertices(chains, cuts)
    spelled = chains.sequences()
    lengths = np.concatenate([spelled.lengths, np.full(len(steps), edges.k)])
    codes = np.concatenate([spelled.data, _vertex_codes(edges, steps).ravel()])
    depth = np.concatenate([chains.occurrences() / chains.lengths, single_depth])
    order = np.argsort(-lengths, kind="stable")

    inner = edges.ports[chains.junctions.steps]
    single = edges.ports[steps][:, None] ^ (steps[:, None] & 1) ^ np.array([1, 0])
    outer = np.concatenate([inner ^ ~edges.palindromes[inner >> 1], single.ravel()])
    end_at = np.full(2 * len(edges.palindromes), -1, np.int32)
    end_at[outer] = (2 * np.argsort(order)[:, None] + np.arange(2)).ravel()
    source, target = end_at[edges.ports[2 * cuts]], end_at[edges.ports[2 * cuts + 1]]
    whole = (source >= 0) & (target >= 0)
    links = Links(source[whole] ^ 1, target[whole], edges.depth[cuts[whole]])
    return PseudoExons(Batch(codes, offsets_of(lengths)).take(order), depth[order], links)


def _uncontested(graph: Graph, dominance: float) -> NDArray[np.bool_]:
    """Mark the steps that no branch cuts."""
    edges, firsts = graph.edges, graph.junctions.steps
    ports, depth = edges.ports[firsts], edges.depth[firsts >> 1]
    branch = graph.junctions.first[ports]
    total = np.bincount(branch, depth)[branch]
    loses = (depth < total) & (depth <= dominance * total)
    loses |= ports >> 1 == edges.ports[firsts ^ 1] >> 1  # From a k-mer to itself.
    joined = np.ones(len(graph.steps), np.bool_)
    joined[graph.offsets[:-1][loses[::2]]] = joined[graph.offsets[1:][loses[1::2]] - 1] = False
    return joined


def _opened(chains: Graph) -> Graph:
    """Cut the last edge of each cycle, which would repeat its first k-mer."""
    vertices = chains.edges.ports[chains.junctions.steps] >> 1
    closing = chains.offsets[1:][vertices[::2] == vertices[1::2]] - 1
    wanted = np.ones(len(chains.steps), np.bool_)
    wanted[closing] = False
    return chains.keep_steps(wanted) if len(closing) else chains


def _single_vertices(
    chains: Graph, cuts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return a step from each vertex that only cut edges touch, and the vertex's depth."""
    edges = chains.edges
    used = np.zeros(len(edges.palindromes), np.bool_)
    used[edges.ports[chains.steps] >> 1] = used[edges.ports[chains.steps ^ 1] >> 1] = True
    steps = (2 * cuts[:, None] + np.arange(2)).ravel()
    steps = steps[~used[edges.ports[steps] >> 1]]
    ports = edges.ports[steps]
    _, firsts, vertex = np.unique(ports >> 1, return_index=True, return_inverse=True)
    flow = np.bincount(2 * vertex + (ports & 1), edges.depth[steps >> 1], 2 * len(firsts))
    return steps[firsts], flow.reshape(-1, 2).max(axis=1)


def _vertex_codes(edges: Edges, steps: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Spell the vertex where each step starts, on its edge's forward strand."""
    words = edges.words[steps >> 1] >> (2 - 2 * (steps & 1)).astype(np.uint64)
    return spell_words(words, edges.k)

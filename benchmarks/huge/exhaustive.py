"""Placement with no search, to measure what the search loses."""

import numpy as np

from budwood.core.sequences import offsets_of
from budwood.placement.optimise import Optima, optimise
from budwood.placement.place import Placements, rank_edges
from budwood.placement.screen import screen
from budwood.placement.sites import Sites
from budwood.placement.tables import Placer

_WEIGHTLESS = 15.0  # Log units behind the best edge.


def place_on_every_edge(placer: Placer, sites: Sites) -> Placements:
    """Optimise each query's place and pendant length on every edge of the tree."""
    everywhere = np.arange(len(placer.segments.edge) - 1, dtype=np.int32)
    kept = []
    for query in range(len(sites.lengths)):
        own = sites.take(np.array([query]))
        shortlist = screen(placer, own)._replace(
            segments=everywhere, offsets=np.array([0, len(everywhere)])
        )
        optima = optimise(placer, own, shortlist)
        near = optima.likelihood > optima.likelihood.max() - _WEIGHTLESS
        kept.append([field[near] for field in optima[1:]])
    offsets = offsets_of(np.array([len(fields[0]) for fields in kept]))
    return rank_edges(placer, Optima(offsets, *map(np.concatenate, zip(*kept, strict=True))))

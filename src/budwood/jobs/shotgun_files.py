"""Write a shotgun sample: its tables, each marker's placements, and its estimated composition."""

import resource
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import IO

import numpy as np
from numpy.typing import NDArray

from budwood.jobs.hits import Hits, HitSeeker
from budwood.jobs.markers import Panel
from budwood.jobs.options import Options
from budwood.jobs.outcomes import COLUMNS, STATUSES
from budwood.jobs.results import HITS, READS
from budwood.jobs.shotgun import Stretch
from budwood.jobs.sources import Source
from budwood.jobs.store import Store
from budwood.jobs.vetting import PlacedNames
from budwood.jobs.writers import Tally, header, rounded, writing_tree_files
from budwood.reference.mixture import Observations, estimate

_HELD_STATES = 500_000  # Observations beyond this wait on disk.
_FILES_FOR_EACH_MARKER = 5
_DEPTH_UNITS = 1e9  # A sample's depths are whole numbers of this part, so that sums are exact.


def write_shotgun(
    store: Store,
    panel: Panel,
    options: Options,
    source: Source,
    seeker: HitSeeker,
    stretches: Iterable[Stretch],
) -> Tally:
    tally = Tally(np.zeros(len(STATUSES)), np.zeros(0))
    _allow_open_files(64 + _FILES_FOR_EACH_MARKER * len(panel.markers))
    with ExitStack() as stack:
        reads, table = (stack.enter_context(store.open(n + options.suffix)) for n in (READS, HITS))
        trees = [
            stack.enter_context(writing_tree_files(store.within(folder), marker, options))
            for folder, marker in zip(panel.folders, panel.markers, strict=True)
        ]
        checks = [PlacedNames(source, each, options.needs_distinct_ids) for each in panel.markers]
        spool = _Spool(stack.enter_context(tempfile.TemporaryFile(dir=store.folder)))
        reads.write(header(COLUMNS))
        table.write(header([*COLUMNS, "start", "end"]))
        for stretch in stretches:
            reads.write(b"".join(stretch.rows))
            tally.statuses += stretch.statuses
            tally.handling.update(stretch.handling)
            pieces = stretch.hits.pieces
            table.write(_hit_rows(stretch.hits))
            for marker in np.unique(pieces["marker"]).tolist():
                own = pieces[pieces["marker"] == marker]
                names = _names(stretch.hits.ids, own)
                checks[marker].add(names)
                trees[marker].write(names, own["outcome"])
            if stretch.hits.observations:
                spool.add(stretch.hits.observations)
        if seeker.observes and seeker.catalogue:
            protein = panel.finder.protein is not None
            found = estimate(
                seeker.catalogue, spool.blocks, shares_out=seeker.shares_out, by_protein=protein
            )
            tally.taxa = rounded(found.reads, 3)
            depth = found.depth * (tally.taxa > 0)
            tally.depth = np.ceil(depth * _DEPTH_UNITS / (depth.sum() or 1))
    return tally


def _allow_open_files(count: int) -> None:
    """macOS starts with a limit of 256, and GTDB has 120 markers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


def _hit_rows(hits: Hits) -> bytes:
    pieces = hits.pieces
    cells = (pieces["read"], pieces["outcome"]["row"], pieces["start"], pieces["stop"])
    return b"".join(
        b"%b%b\t%d\t%d\n" % (hits.ids[read].encode(), row, start + (stop > 0), stop)
        for read, row, start, stop in zip(*(column.tolist() for column in cells), strict=True)
    )


def _names(ids: list[str], pieces: NDArray[np.void]) -> list[str]:
    """A further copy of the marker in one read is named with its place."""
    further = np.diff(pieces["read"], prepend=-1) == 0
    cells = (pieces["read"], further, pieces["start"], pieces["stop"])
    return [
        f"{ids[read]}/{start + 1}-{stop}" if is_further else ids[read]
        for read, is_further, start, stop in zip(*(c.tolist() for c in cells), strict=True)
    ]


class _Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._saved = file, 0
        self._held: list[Observations] = []

    def add(self, observations: Observations) -> None:
        self._held = [Observations.join([*self._held, observations])]
        if len(self._held[0].state) > _HELD_STATES:
            for array in self._held.pop():
                np.save(self._file, array)
            self._saved += 1

    def blocks(self) -> Iterator[Observations]:
        self._file.seek(0)
        for _ in range(self._saved):
            yield Observations(*(np.load(self._file) for _ in Observations._fields))
        yield from self._held

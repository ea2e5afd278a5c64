"""Merge the placements of several runs."""

import logging
from collections.abc import Iterator

from budwood.core.errors import some
from budwood.core.memory import Memory, memory_budget
from budwood.formats.files import FilePath
from budwood.formats.jplace import Jplace
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.placements.inputs import Inputs, Names, find_sources
from budwood.jobs.placements.loading import Stream, open_stream
from budwood.jobs.placements.pool import PlacementsResult

_REMEMBERED = 100_000  # Names, over all samples.
log = logging.getLogger(__name__)


def merge(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> PlacementsResult:
    """Put every record of the inputs on the tree of the first, in order.

    An input is a jplace file, a folder of them, or the folder or result of a run. The trees may
    differ in the order of children, in their root and in their edge numbers, but not in a split.
    """
    check_files(output, force=force)
    stream = open_stream(find_sources(inputs, sample, marker), prefix, memory_budget(memory))
    result = PlacementsResult.collect(stream.samples, _noting_shared_names(stream))
    write_files({output: result.lines()})
    log.info("Merged %s sequences of %d samples", f"{len(result):,}", len(result.samples))
    return result


def _noting_shared_names(stream: Stream) -> Iterator[tuple[int, Jplace]]:
    """Look for each sample's first names in the later ones; all names might not fit in memory."""
    owner: dict[str, int] = {}
    shared: dict[str, None] = {}
    for sample, block in stream.blocks:
        names = [name for own in block.names for name, _ in own]
        shared |= dict.fromkeys(name for name in names if owner.get(name, sample) != sample)
        room = _REMEMBERED * (sample + 1) // len(stream.samples) - len(owner)
        owner |= dict.fromkeys([name for name in names if name not in owner][:room], sample)
        yield sample, block
    if shared:
        log.warning(
            "more than one sample has names such as %s; each keeps its record, and --prefix "
            "tells them apart",
            some([*shared][:3]),
        )

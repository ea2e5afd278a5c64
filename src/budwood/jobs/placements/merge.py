"""Merge the placements of several runs."""

import logging

from budwood.core.errors import some
from budwood.formats.files import FilePath
from budwood.formats.jplace import format_jplace
from budwood.jobs.placements.inputs import Inputs, Names, load
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.tree.outputs import check_files, write_files

log = logging.getLogger(__name__)


def merge(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    force: bool = False,
) -> PlacementsResult:
    """Put every record of the inputs on the tree of the first, in order.

    An input is a jplace file, a folder of them, or the folder or result of a run. The trees may
    differ in the order of children, in their root and in their edge numbers, but not in a split.
    """
    check_files(output, force=force)
    result = load(inputs, sample=sample, marker=marker, prefix=prefix)
    seen: dict[str, str] = {}
    shared = {name: 1 for _, name, own, _ in result.each() if seen.setdefault(name, own) != own}
    if shared:
        log.warning(
            "more than one sample has %s; each keeps its record, and --prefix tells them apart",
            some(shared),
        )
    write_files({output: format_jplace(result.placements)})
    log.info("Merged %s sequences of %d samples", f"{len(result):,}", len(result.samples))
    return result

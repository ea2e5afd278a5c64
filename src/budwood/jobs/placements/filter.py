"""Keep sequences by the weight and the pendant length of their best placement."""

import logging
from collections import Counter

import numpy as np

from budwood.core.errors import InputError
from budwood.core.memory import Memory, memory_budget
from budwood.formats.files import FilePath
from budwood.formats.jplace import Jplace
from budwood.jobs.options import check_count, check_share
from budwood.jobs.outputs import write_files
from budwood.jobs.placements.inputs import Inputs, Names, find_sources
from budwood.jobs.placements.loading import open_stream
from budwood.jobs.placements.pool import PlacementsResult, check_destination, jplace_files

log = logging.getLogger(__name__)


def filter(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    min_weight: float | None = None,
    min_pendant: float | None = None,
    max_pendant: float | None = None,
    max_placements: int | None = None,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    by_sample: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> PlacementsResult:
    """Keep the sequences whose best placement is within the limits, which are inclusive.

    A sequence stays or goes as a whole, so a poorer placement never becomes its best.
    `max_placements` cuts each to its best few. Weights are left as they were.
    """
    check_share("--min-weight", min_weight)
    check_count("--max-placements", max_placements)
    for option, length in {"--min-pendant": min_pendant, "--max-pendant": max_pendant}.items():
        if length is not None and not length >= 0:
            raise InputError(f"{option} must be 0 or more, not {length!r}")
    if {min_weight, min_pendant, max_pendant, max_placements} == {None}:
        raise InputError("give --min-weight, --min-pendant, --max-pendant or --max-placements")
    least = -np.inf if min_pendant is None else min_pendant
    most = np.inf if max_pendant is None else max_pendant
    if least > most:
        raise InputError("--min-pendant is above --max-pendant, so nothing could be kept")
    check_destination(output, by_sample, force)
    stream = open_stream(find_sources(inputs, sample, marker), prefix, memory_budget(memory))
    failed = Counter[str]()

    def within_limits(block: Jplace) -> Jplace:
        best = block.offsets[:-1]
        failures = {
            "--min-weight": block.weight[best] < (min_weight or 0),
            "--min-pendant": block.pendant[best] < least,
            "--max-pendant": block.pendant[best] > most,
        }
        sizes, kept = np.fromiter(map(len, block.names), np.int64), np.ones(len(best), np.bool_)
        for option, fails in failures.items():
            failed[option] += int(sizes[kept & fails].sum())
            kept &= ~fails
        return block.take(np.flatnonzero(kept), max_placements)

    blocks = ((at, within_limits(block)) for at, block in stream.blocks)
    result = PlacementsResult.collect(stream.samples, blocks)
    write_files(jplace_files(result, output, by_sample, force))
    reasons = "".join(f"; {count:,} fail {option}" for option, count in failed.items() if count)
    totals = f"{len(result):,} of {len(result) + failed.total():,}"
    log.log(logging.INFO if result else logging.WARNING, "Kept %s sequences%s", totals, reasons)
    return result

"""Keep sequences by the weight and the pendant length of their best placement."""

import logging

import numpy as np

from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.jobs.options import check_count, check_share
from budwood.jobs.placements.inputs import Inputs, Names, load
from budwood.jobs.placements.pool import PlacementsResult, check_destination, jplace_files
from budwood.jobs.tree.outputs import write_files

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
    pool = load(inputs, sample=sample, marker=marker, prefix=prefix)
    best = pool.placements.offsets[:-1]
    weight, pendant = pool.placements.weight[best], pool.placements.pendant[best]
    failures = {
        "--min-weight": weight < (min_weight or 0),
        "--min-pendant": pendant < least,
        "--max-pendant": pendant > most,
    }
    sizes = np.fromiter(map(len, pool.placements.names), np.int64)
    kept, reasons = np.ones(len(best), np.bool_), ""
    for option, fails in failures.items():
        if count := sizes[kept & fails].sum():
            reasons += f"; {count:,} fail {option}"
        kept &= ~fails
    result = pool.keep(kept, max_placements)
    write_files(jplace_files(result, output, by_sample, force))
    level = logging.INFO if kept.any() else logging.WARNING
    log.log(level, "Kept %s of %s sequences%s", f"{len(result):,}", f"{len(pool):,}", reasons)
    return result

"""Keep a job within its memory, by fewer threads or by refusing it."""

import logging
from collections.abc import Iterable
from pathlib import Path

from budwood.core.memory import PROCESS_BYTES, require_memory, threads_within
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.inference.footprints import Footprint, Shape, on_one_thread
from budwood.jobs.sources import is_path
from budwood.jobs.tree.inputs import Alignment
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.spec import ModelSpec

_TEXT_BYTES = 5  # For each letter of a text, while it is read or written.
_CHOSEN_RATES = 5
log = logging.getLogger(__name__)


def check_sizes(budget: int, *sources: object) -> None:
    """Refuse files that are too large even to be read."""
    files = [Path(source) for source in sources if is_path(source) and Path(source).is_file()]
    if size := sum(file.stat().st_size for file in files):
        names = " and ".join(map(str, files))
        require_memory(PROCESS_BYTES + _TEXT_BYTES * size, budget, f"reading {names}")


def check_matrix(rows: int, columns: int, budget: int, purpose: str) -> None:
    """Refuse to lay a new alignment out whole; its width could not be known before."""
    what = f"{purpose} {rows:,} rows of {columns:,} columns"
    require_memory(PROCESS_BYTES + _TEXT_BYTES * rows * columns, budget, what)


def fit_threads(
    stages: Iterable[Footprint],
    held: float,
    budget: int,
    threads: int,
    purpose: str,
    advice: str = "",
) -> int:
    """Return as many of the threads as every stage has room for, beside `held` bytes of input."""
    stages, held = list(stages), PROCESS_BYTES + held
    require_memory(held + on_one_thread(stages), budget, purpose, advice)
    most = min(threads_within(budget, held + it.shared, it.each, threads, purpose) for it in stages)
    if most < threads:
        log.info("Memory allows %d of %d threads", most, threads)
    return most


def held_by(data: Alignment | DistanceMatrix) -> int:
    """Count the input, and what reading it may have left with the process."""
    if isinstance(data, DistanceMatrix):
        return 2 * data.values.nbytes
    return len(data.names) * (3 * data.full_width + 500)


def shape_of(data: Alignment, spec: ModelSpec | None) -> Shape:
    """Without a `spec`, the model is yet to be chosen."""
    rates = _CHOSEN_RATES if spec is None else len(spec.model.rates)
    patterns = len(find_patterns(data.codes).counts)
    return Shape(len(data.names), data.codes.shape[1], max(patterns, 1), data.alphabet, rates)

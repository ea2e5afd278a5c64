"""Keep a job within its memory, by fewer threads or by refusing it."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from budwood.core.alphabet import Alphabet
from budwood.core.memory import PROCESS_BYTES, require_memory, threads_within
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.inference.footprints import Footprint, Shape, of_search, on_one_thread, rate_count
from budwood.inference.packing import Codes
from budwood.jobs.sources import is_path
from budwood.jobs.tree.inputs import Alignment
from budwood.likelihood.patterns import find_patterns
from budwood.likelihood.spec import ModelSpec

_MATRIX_BYTES = 5  # For each cell of an alignment, while it is laid out.
_RECORD_BYTES, _BLOCK_BYTES = 3.5, 6.5  # For each byte of a file: FASTA or FASTQ, or any other.
_CHOSEN_RATES = 5
log = logging.getLogger(__name__)


def check_sizes(budget: int, *sources: object) -> None:
    """Refuse files that are too large even to be read."""
    files = [Path(source) for source in sources if is_path(source) and Path(source).is_file()]
    if need := sum(map(_to_read, files)):
        require_memory(PROCESS_BYTES + need, budget, f"reading {' and '.join(map(str, files))}")


def _to_read(path: Path) -> float:
    with suppress(OSError), path.open("rb") as file:  # The reader will name the fault.
        by_record = file.read(1) in (b">", b"@")
        return path.stat().st_size * (_RECORD_BYTES if by_record else _BLOCK_BYTES)
    return 0


def check_matrix(rows: int, columns: int, budget: int, purpose: str) -> None:
    """Refuse to lay a new alignment out whole; its width could not be known before."""
    what = f"{purpose} {rows:,} rows of {columns:,} columns"
    require_memory(PROCESS_BYTES + _MATRIX_BYTES * rows * columns, budget, what)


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


def shape_of(rows: Codes, alphabet: Alphabet, spec: ModelSpec | None) -> Shape:
    """Without a `spec`, the model is yet to be chosen."""
    rates = _CHOSEN_RATES if spec is None else rate_count(spec)
    patterns = len(find_patterns(rows).counts)
    return Shape(len(rows), rows.shape[1], max(patterns, 1), alphabet, rates)


def search_stages(
    rows: Codes,
    alphabet: Alphabet,
    spec: ModelSpec | None,
    room: float,
    threads: int,
    *,
    supports: bool,
    thorough: bool = False,
) -> list[Footprint]:
    """The plain bound is far too high for most data. Past `room`, take a moment for a close one."""
    from budwood.inference.ml.foresight import share_of_rates

    shape = shape_of(rows, alphabet, spec)
    if PROCESS_BYTES + threads * on_one_thread(of_search(shape, supports)) > room:
        shape = shape._replace(kept=share_of_rates(rows, alphabet, spec, thorough=thorough))
    return of_search(shape, supports)

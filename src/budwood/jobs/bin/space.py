"""Share out the memory, and see that a cluster can reach the files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, EFBIG, ENOSPC
from pathlib import Path
from tempfile import gettempdir

from budwood.core.cleanup import scratch_folder
from budwood.core.errors import InputError
from budwood.core.memory import PROCESS_BYTES, require_memory
from budwood.core.workers import Workers
from budwood.formats.files import FilePath
from budwood.kmers.room import Room

_BYTES_A_THREAD = 56 << 20  # One lot of reads, as text, as words and as traces.
_THREADS_SHARE = 1 / 6
_LEAST = 24 << 20


def threads_that_fit(budget: int, threads: int) -> int:
    reserved = PROCESS_BYTES + _BYTES_A_THREAD
    require_memory(reserved + _LEAST, budget, "even the smallest graph")
    return min(threads, 1 + int(_THREADS_SHARE * (budget - reserved) // _BYTES_A_THREAD))


def make_room(budget: int, workers: Workers, scratch: FilePath | None, draft: Path | None) -> Room:
    """The share of data does not depend on the threads, so results cannot either."""
    for stale in draft.glob("budwood-*") if draft else ():  # A killed run on a cluster left it.
        shutil.rmtree(stale, ignore_errors=True)
    folder, reserved = (
        Path(scratch or draft or gettempdir()).absolute(),
        PROCESS_BYTES + _BYTES_A_THREAD,
    )
    if workers.remote:
        with scratch_folder(folder) as probe:
            if not all(workers.map(_exists, probe, range(2 * workers.slots))):
                raise InputError(
                    f"the workers cannot see {folder}, through which they exchange k-mers; "
                    "give --scratch a folder that all machines share"
                )
    return Room(budget - reserved, reserved, workers, folder)


def _exists(path: Path, _: int) -> bool:
    return path.exists()


@contextmanager
def explaining_full_disk(*places: FilePath | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (ENOSPC, EDQUOT, EFBIG):
            raise
        where = " or ".join(str(place) for place in places if place) or gettempdir()
        advice = "--scratch can name a larger disk"
        raise OSError(error.errno, f"{error.strerror} in {where} ({advice})") from error

"""How far a job has come through its reads."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    reads: int  # So far.
    share: float  # Of the input's bytes; it jumps to 1 for a pipe.


Watcher = Callable[[Progress], None]

"""Examine a sequence once, however many reads have it."""

from collections.abc import Callable

import numpy as np

from budwood.core.sequences import Spans
from budwood.core.weaving import as_bytes
from budwood.jobs.placing.chunks import Molecules
from budwood.jobs.placing.outcomes import Outcomes

MEMO_BYTES = 32 << 20
_ENTRY_BYTES = 150  # Python's overhead.
# Where reads hardly ever repeat, as long ones do not, only one chunk in so many is looked up.
_FRUITLESS, _PATIENCE = 0.98, 8


class Memo:
    """Threads may share one. A full memo is replaced whole, and an outcome never depends on it."""

    def __init__(self, examine: Callable[[Molecules], Outcomes], room: int) -> None:
        self._examine, self._room = examine, room
        self._records: dict[bytes, bytes] = {}
        self._size = self._fruitless = 0

    def __call__(self, molecules: Molecules, its_keys: Spans) -> Outcomes:
        self._fruitless += 1
        if self._fruitless > _PATIENCE and self._fruitless % _PATIENCE:
            return self._examine(molecules)
        if self._size > self._room:
            self._records, self._size = {}, 0
        known, keys = self._records, as_bytes(its_keys)
        new = {key: at for at, key in enumerate(keys) if key not in known}
        if len(new) < _FRUITLESS * len(keys):
            self._fruitless = 0
        if new:
            outcomes = self._examine(molecules.take(np.fromiter(new.values(), np.int64, len(new))))
            records = outcomes.records()
            known.update(zip(new, records, strict=True))
            self._size += sum(map(len, new)) + sum(map(len, records)) + _ENTRY_BYTES * len(new)
        return Outcomes.of(list(map(known.__getitem__, keys)))

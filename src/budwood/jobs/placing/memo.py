"""Examine a sequence once, however many reads have it."""

from collections.abc import Callable

import numpy as np

from budwood.jobs.placing.chunks import Molecules
from budwood.jobs.placing.outcomes import Outcomes

MEMO_BYTES = 48 << 20
_ENTRY_BYTES = 150  # Python's overhead.


class Memo:
    """Threads may share one. A full memo is replaced whole, and an outcome never depends on it."""

    def __init__(self, examine: Callable[[Molecules], Outcomes], room: int) -> None:
        self._examine, self._room = examine, room
        self._records: dict[bytes, bytes] = {}
        self._size = 0

    def __call__(self, molecules: Molecules, keys: list[bytes]) -> Outcomes:
        if self._size > self._room:
            self._records, self._size = {}, 0
        known = self._records
        new = {key: at for at, key in enumerate(keys) if key not in known}
        if new:
            whole = len(new) == len(keys)
            if not whole:
                molecules = molecules.take(np.fromiter(new.values(), np.int64, len(new)))
            outcomes = self._examine(molecules)
            known.update(zip(new, outcomes.records(), strict=True))
            letters = sum(len(side.data) for side in molecules)
            texts = sum(int(each.lengths.sum()) for each in outcomes[1:])
            self._size += letters + texts + _ENTRY_BYTES * len(new)
            if whole:
                return outcomes
        return Outcomes.of(list(map(known.__getitem__, keys)))

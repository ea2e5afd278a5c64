"""Share a memory budget among threads whose items differ widely in size."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from budwood.core.memory import require_memory


class Allowance:
    """An item waits until it fits beside those in hand, and is refused if it does not fit alone."""

    def __init__(self, budget: int, held: float) -> None:
        self._budget, self._held, self._lent = budget, held, 0
        self._ahead = 0.0
        self._returned = Condition()

    def hold(self, size: float, purpose: str, ahead: float = 0) -> None:
        """Count memory that stays taken. What is guessed to lie `ahead` is never refused.

        A refusal adds it, so that the size which it names does not fail at the very next item.
        """
        self._held, self._ahead = self._held + size, ahead
        self._require(self._held, purpose)

    @contextmanager
    def lend(self, size: int, purpose: str) -> Iterator[None]:
        self._require(self._held + size, purpose)
        with self._returned:
            self._returned.wait_for(
                lambda: not self._lent or self._held + self._lent + size <= self._budget
            )
            self._lent += size
        try:
            yield
        finally:
            with self._returned:
                self._lent -= size
                self._returned.notify_all()

    def _require(self, need: float, purpose: str) -> None:
        if need > self._budget:
            more = ", with what is to follow," if self._ahead else ""
            require_memory(need + self._ahead, self._budget, purpose + more)

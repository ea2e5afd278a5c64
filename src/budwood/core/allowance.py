"""Share a memory budget among threads whose items differ widely in size."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from budwood.core.memory import require_memory


class Allowance:
    """An item waits until it fits beside those in hand, and is refused if it does not fit alone."""

    def __init__(self, budget: int, held: float) -> None:
        self._budget, self._held, self._lent = budget, held, 0
        self._returned = Condition()

    def hold(self, size: float, purpose: str) -> None:
        """Count memory that stays taken."""
        self._held += size
        require_memory(self._held, self._budget, purpose)

    @contextmanager
    def lend(self, size: int, purpose: str) -> Iterator[None]:
        require_memory(self._held + size, self._budget, purpose)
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

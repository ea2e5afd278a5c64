"""Where an alignment's work is done, kept and announced. None of it changes the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from budwood.core.workers import Item, Result, Shared, Workers
from budwood.inference.packing import Codes
from budwood.inference.steps import UNKEPT, Steps

Stage = Callable[[str], object]


def silent(_: object) -> None:
    """Announce nothing, and object to nothing."""


@dataclass(frozen=True)
class Means:
    workers: Workers
    steps: Steps = UNKEPT
    stage: Stage = silent
    # Is shown the rows of each likelihood search, and may refuse it or take threads away.
    vet: Callable[[Codes], object] = silent

    @property
    def threads(self) -> int:
        """For the work that stays in this process."""
        return self.workers.threads

    def within(self, name: str) -> "Means":
        return replace(self, steps=self.steps.within(name))

    def about(self, *parts: object) -> "Means":
        return replace(self, steps=self.steps.about(*parts))

    def map(
        self,
        name: str,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
    ) -> Iterator[Result]:
        """Like `Workers.map`, with each item a step."""

        def run(rest: Iterable[Item]) -> Iterator[Result]:
            return self.workers.map(function, shared, rest)

        return self.steps.each(name, items, run)


SERIAL = Means(Workers(1))

"""The steps of a long computation, which a later run can take over.

A resumed run goes through the same code, and finds the results of its first steps ready. So a step
has a name of its own, and its result is never changed afterwards.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from budwood.core.checkpoints import fingerprint

Item = TypeVar("Item")
Result = TypeVar("Result")


class Keeper(Protocol):
    def save(self, name: str, value: Any) -> None: ...

    def load(self, name: str) -> Any: ...


@dataclass(frozen=True)
class Steps:
    """Without a keeper, every step is just computed."""

    keeper: Keeper | None = None
    prefix: str = ""

    def within(self, name: str) -> "Steps":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def about(self, *parts: Any) -> "Steps":
        """Return steps that no run shares unless its inputs and options, the `parts`, are equal."""
        return self.within(fingerprint(*parts)[:32]) if self.keeper else self

    def load(self, name: str) -> Any:
        return self.keeper and self.keeper.load(self.prefix + name)

    def save(self, name: str, value: Result) -> Result:
        if self.keeper:
            self.keeper.save(self.prefix + name, value)
        return value

    def once(self, name: str, compute: Callable[[], Result]) -> Result:
        value: Result | None = self.load(name)
        return self.save(name, compute()) if value is None else value

    def each(
        self, name: str, items: Sequence[Item], run: Callable[[Sequence[Item]], Iterator[Result]]
    ) -> Iterator[Result]:
        """Yield a result for each item, in order; `run` is given the items that have none yet."""
        done = 0
        while done < len(items) and (value := self.load(f"{name}-{done}")) is not None:
            yield value
            done += 1
        if done < len(items):
            for number, value in enumerate(run(items[done:]), done):
                yield self.save(f"{name}-{number}", value)


UNKEPT = Steps()

"""Many short strings in one buffer, which can be mapped from a file and shared."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import overload

from budwood.core.sequences import Batch, Spans


@dataclass(frozen=True, eq=False)
class Strings(Sequence[str]):
    """Stands for a list of strings; each is decoded when it is asked for."""

    encoded: Batch  # In UTF-8.

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Strings":
        return cls(Batch.join([text.encode() for text in texts]))

    @property
    def spans(self) -> Spans:
        return self.encoded.spans

    def __len__(self) -> int:
        return len(self.encoded)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self.encoded[range(len(self))[index]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        data, ends = self.encoded.data.tobytes(), pairwise(self.encoded.offsets.tolist())
        return (data[start:stop].decode() for start, stop in ends)

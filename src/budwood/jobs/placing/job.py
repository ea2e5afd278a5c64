"""One reference and one set of options: all that a worker needs beside the reads."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from zlib_ng import zlib_ng

from budwood import __version__
from budwood.formats.jplace import format_opening
from budwood.jobs.options import Options
from budwood.jobs.placing.memo import MEMO_BYTES, Memo
from budwood.jobs.placing.outcomes import Examiner
from budwood.jobs.placing.panel import Panel
from budwood.jobs.results import JPLACE, Counts, PlaceResult
from budwood.jobs.store import Store

_LEVEL, _GZIP = 2, 31


@dataclass(frozen=True)
class Job:
    command: str
    panel: Panel
    options: Options
    on_disk: bool  # Results in memory are not compressed.
    memo_bytes: int = MEMO_BYTES

    @property
    def is_profile(self) -> bool:
        return self.command != "place"

    @property
    def shares_out(self) -> bool:
        """Are a shotgun sample's reads shared among the taxa that they fit?"""
        options = self.options
        return self.is_profile and options.labels == "calibrated" and options.confidence is None

    @cached_property
    def portable(self) -> "Job":
        """The same for another machine, which may have none of the reference's files."""
        return replace(self, panel=self.panel.portable(rows=self.options.extended_alignment))

    @cached_property
    def memo(self) -> Memo:
        """For reads that hold the reference's one marker."""
        return Memo(Examiner(self.panel.markers[0], self.options), self.memo_bytes)

    def packed(self, text: bytes | memoryview) -> bytes | memoryview:
        """Make text a piece of an output file. Pieces of gzip can be joined, and cut apart."""
        zips = text and self.options.compress and self.on_disk
        return zlib_ng.compress(text, _LEVEL, _GZIP) if zips else text

    @cached_property
    def jplace_openings(self) -> list[bytes | memoryview]:
        """By marker."""
        openings = []
        for marker in self.panel.markers:
            prepared = marker.prepare()
            metadata = {
                "invocation": f"budwood {__version__}",
                "reference": marker.about.checksum,
                "model": prepared.model,
            }
            openings.append(self.packed(format_opening(prepared.numbered_tree, metadata).encode()))
        return openings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the result but the reads. Threads, memory and cluster do not."""
        marker = self.panel.markers[0]
        indexing = {"alignment_subset_size": marker.alignment_subset_size, "seed": marker.seed}
        return {
            "program": "budwood",
            "version": __version__,
            "command": self.command,
            "options": asdict(self.options) | indexing,
            "reference": self.panel.summary(),
        }

    def record(self, inputs: Sequence[str], counts: Counts, shotgun: bool) -> dict[str, Any]:
        """Return the content of run.json."""
        return self.settings | {
            "inputs": list(inputs),
            "shotgun": shotgun,
            "placements": {name: folder + JPLACE for name, folder in self._folders.items()},
            "sequences": asdict(counts),
        }

    def result(self, counts: Counts, store: Store, shotgun: bool = False) -> PlaceResult:
        model = self.settings["reference"]["model"]
        return PlaceResult(counts, model, store, self.options.suffix, self._folders, shotgun)

    @cached_property
    def _folders(self) -> dict[str, str]:
        return dict(zip(self.panel.names, self.panel.folders, strict=True))

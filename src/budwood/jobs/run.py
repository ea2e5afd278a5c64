"""What `place` and `profile` share: one reference and one set of options, applied to reads."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from budwood import __version__
from budwood.core.alphabet import DNA
from budwood.jobs.options import Options
from budwood.jobs.outcomes import Examiner
from budwood.jobs.pipeline import Chunk, stream
from budwood.jobs.references import LoadedReference
from budwood.jobs.results import Counts
from budwood.jobs.sources import Source

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    reads: int  # So far.
    share: float  # Of the input's bytes; it jumps to 1 for a pipe.


Watcher = Callable[[Progress], None]


@dataclass(frozen=True)
class Run:
    command: str
    reference: LoadedReference
    options: Options
    threads: int
    progress: Watcher | None

    def start(self) -> None:
        """Do the costly set-up, and say what will be used."""
        about, tips = self.reference.about, len(self.reference.tip_names)
        log.info("Reference: %s (%s tips)", about.name, f"{tips:,}")
        log.info("Model: %s", self.reference.prepare().model)

    def chunks(self, sources: Sequence[Source]) -> Iterator[Chunk]:
        chunks = stream(
            sources,
            Examiner(self.reference, self.options),
            merge=self.reference.alphabet is DNA,
            trim=self.options.trim_primers,
            threads=self.threads,
        )
        sizes = [source.size for source in sources]
        reads, total = 0, sum(sizes)
        for chunk in chunks:
            reads += len(chunk.ids)
            if self.progress:
                done = sum(sizes[: chunk.source]) + chunk.share_read * sizes[chunk.source]
                self.progress(Progress(reads, done / total))
            yield chunk

    def settings(self) -> dict[str, Any]:
        """Return all that decides the result but the reads. Threads do not."""
        indexing = {
            "alignment_subset_size": self.reference.alignment_subset_size,
            "seed": self.reference.seed,
        }
        return {
            "program": "budwood",
            "version": __version__,
            "command": self.command,
            "options": asdict(self.options) | indexing,
            "reference": self.reference.summary(),
        }

    def record(self, inputs: Sequence[str], counts: Counts) -> dict[str, Any]:
        """Return the content of run.json."""
        return self.settings() | {"inputs": list(inputs), "sequences": asdict(counts)}


def announce(subject: str, counts: Counts) -> None:
    if counts.placed:
        log.info("%s: %s", subject, counts)
    elif counts.input:
        log.warning("%s: no sequence was placed (%s)", subject, counts)
    else:
        log.warning("%s: there are no sequences, so none was placed", subject)

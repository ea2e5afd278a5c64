"""What `place` and `profile` share: one reference and one set of options, applied to reads."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from budwood import __version__
from budwood.core.alphabet import DNA, Alphabet
from budwood.jobs.hits import HitSeeker
from budwood.jobs.markers import Panel
from budwood.jobs.options import Options
from budwood.jobs.outcomes import Examiner
from budwood.jobs.pipeline import Chunk, stream
from budwood.jobs.results import JPLACE, Counts, PlaceResult
from budwood.jobs.shotgun import Stretch, stream_shotgun
from budwood.jobs.shotgun_files import write_shotgun
from budwood.jobs.sources import Source
from budwood.jobs.store import Store
from budwood.jobs.writers import Tally, placement_files, writing_placements

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    reads: int  # So far.
    share: float  # Of the input's bytes; it jumps to 1 for a pipe.


Watcher = Callable[[Progress], None]
_Advance = Callable[[int, float], None]  # By reads, to a share of the source.


class _Meter:
    def __init__(self, sources: Sequence[Source], watcher: Watcher | None) -> None:
        self._sizes, self._watcher, self._reads = [each.size for each in sources], watcher, 0

    def advance(self, source: int, reads: int, share_read: float) -> None:
        self._reads += reads
        if self._watcher:
            done = sum(self._sizes[:source]) + share_read * self._sizes[source]
            self._watcher(Progress(self._reads, done / sum(self._sizes)))


@dataclass(frozen=True)
class Run:
    command: str
    panel: Panel
    options: Options
    threads: int
    progress: Watcher | None

    def start(self) -> None:
        """Do the costly set-up, and say what will be used."""
        tips = sum(len(marker.tip_names) for marker in self.panel.markers)
        markers = "" if self.panel.is_single else f"{len(self.panel.markers)} markers, "
        log.info("Reference: %s (%s%s tips)", self.panel.about.name, markers, f"{tips:,}")
        log.info("Model: %s", self.panel.summary()["model"])

    def files(self, source: Source) -> list[str]:
        shotgun = source.searched_as is not None
        return placement_files(self.options, self.panel.folders, shotgun=shotgun)

    def place(self, sources: Sequence[Source], stores: Sequence[Store]) -> Iterator[Tally]:
        """Write each source's `files` to its store, and yield its tally."""
        meter = _Meter(sources, self.progress)
        for alphabet, group in groupby(range(len(sources)), lambda at: sources[at].searched_as):
            places = list(group)
            if alphabet is None:
                chunks = self.chunks([sources[at] for at in places])
                for at, own in groupby(chunks, lambda chunk: chunk.source):
                    yield self._write(stores[places[at]], own, partial(meter.advance, places[at]))
            else:
                for at in places:
                    yield self._search(
                        stores[at], sources[at], alphabet, partial(meter.advance, at)
                    )

    def chunks(self, sources: Sequence[Source]) -> Iterator[Chunk]:
        """Take sources that hold the reference's one marker."""
        [marker] = self.panel.markers
        return stream(
            sources,
            Examiner(marker, self.options),
            merge=marker.alphabet is DNA,
            trim=self.options.trim_primers,
            threads=self.threads,
        )

    def _write(self, store: Store, chunks: Iterable[Chunk], advance: _Advance) -> Tally:
        with writing_placements(store, self.panel.markers[0], self.options) as writer:
            for chunk in chunks:
                advance(len(chunk.ids), chunk.share_read)
                writer.write(chunk.ids, chunk.outcomes)
                writer.tally.handling.update(chunk.handling)
                if not chunk.ids:  # The last: do not wait on the next sample's first.
                    break
        return writer.tally

    def _search(self, store: Store, source: Source, alphabet: Alphabet, advance: _Advance) -> Tally:
        def watched() -> Iterator[Stretch]:
            for stretch in stream_shotgun(source, seeker, self.threads):
                advance(int(stretch.statuses.sum()), stretch.share_read)
                yield stretch
            advance(0, 1.0)

        log.info("%s: searching for %s, as in shotgun reads", source.name, self.panel.about.marker)
        seeker = HitSeeker(self.panel, self.options, alphabet, observes=self.command != "place")
        return write_shotgun(store, self.panel, self.options, source, seeker, watched())

    def settings(self) -> dict[str, Any]:
        """Return all that decides the result but the reads. Threads do not."""
        marker = self.panel.markers[0]
        indexing = {"alignment_subset_size": marker.alignment_subset_size, "seed": marker.seed}
        return {
            "program": "budwood",
            "version": __version__,
            "command": self.command,
            "options": asdict(self.options) | indexing,
            "reference": self.panel.summary(),
        }

    def record(
        self, inputs: Sequence[str], counts: Counts, shotgun: bool = False
    ) -> dict[str, Any]:
        """Return the content of run.json."""
        return self.settings() | {
            "inputs": list(inputs),
            "shotgun": shotgun,
            "placements": {name: folder + JPLACE for name, folder in self._folders.items()},
            "sequences": asdict(counts),
        }

    def result(self, counts: Counts, store: Store, shotgun: bool = False) -> PlaceResult:
        model = self.panel.summary()["model"]
        return PlaceResult(counts, model, store, self.options.suffix, self._folders, shotgun)

    @property
    def _folders(self) -> dict[str, str]:
        return dict(zip(self.panel.names, self.panel.folders, strict=True))


def announce(subject: str, counts: Counts) -> None:
    if counts.placed:
        log.info("%s: %s", subject, counts)
    elif counts.input:
        log.warning("%s: no sequence was placed (%s)", subject, counts)
    else:
        log.warning("%s: there are no sequences, so none was placed", subject)

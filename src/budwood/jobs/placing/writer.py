"""Write a sample's files part by part, in a way that can go on after a kill."""

import time
from dataclasses import replace

import numpy as np

from budwood.core.output import SEAL
from budwood.core.weaving import as_names
from budwood.formats.jplace import CLOSING
from budwood.formats.kraken import format_kraken
from budwood.formats.taxon_counts import TaxonCounts
from budwood.jobs.keepsakes import SEQUENCES, SequenceLog
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import COLUMNS
from budwood.jobs.placing.rendering import Part
from budwood.jobs.placing.sample import KRAKEN, Sample, State, placement_files
from budwood.jobs.placing.spools import OBSERVED_SPOOL, PLACED_SPOOL, VARIANT_SPOOL
from budwood.jobs.placing.tally import Tally, rounded
from budwood.jobs.placing.vetting import PlacedNames
from budwood.jobs.results import ALIGNMENT, HITS, JPLACE, READS, TREE
from budwood.jobs.run_tables import read_rows

CHECKPOINT_SECONDS = 2.0  # The most work that a kill costs.


class SampleWriter:
    """Takes parts in input order, from pack number `state.packs` on."""

    def __init__(self, job: Job, sample: Sample) -> None:
        self._job, self._sample, self._store = job, sample, sample.store
        self._suffix, self._folders = job.options.suffix, job.panel.folders
        self._shotgun, self._saved_at = sample.queries.shotgun, time.monotonic()
        self._spools = [OBSERVED_SPOOL, *(folder + PLACED_SPOOL for folder in self._folders)]
        self._logs = [SequenceLog() for _ in self._folders]
        self._names = [PlacedNames(sample.queries, marker) for marker in job.panel.markers]
        state = sample.saved()
        self.state = state or State(np.zeros(len(job.panel.markers[0].taxonomy or ()) + 1))
        if state is None:
            self._begin()
        elif state.tally is None:
            self._go_on()

    def _begin(self) -> None:
        self._sample.forget()
        self._clear()
        counted = self._sample.kind == "counted"
        headers = {READS: _header(*COLUMNS, *["count"] * counted)}
        if self._shotgun:
            headers[HITS] = _header(*COLUMNS, "start", "end")
        headers |= {folder + SEQUENCES: SequenceLog.HEADER for folder in self._folders}
        starts = {name: self._job.packed(header) for name, header in headers.items()}
        for folder, opening in zip(self._folders, self._job.jplace_openings, strict=True):
            starts[folder + JPLACE] = opening
        for name, start in starts.items():
            self._append(name + self._suffix, start)

    def _clear(self) -> None:
        """The report reads what it finds, so nothing may stay of a run with other options."""
        of_trees = [folder + name for folder in self._folders for name in (JPLACE, SEQUENCES)]
        for name in (READS, HITS, *of_trees):
            self._store.remove(name)
            self._store.remove(name + ".gz")
        for name in (*self._spools, VARIANT_SPOOL):
            self._store.remove(name)

    def _go_on(self) -> None:
        for name in (*self._spools, VARIANT_SPOOL):
            if name not in self.state.sizes:
                self._store.remove(name)
        for name, size in self.state.sizes.items():
            self._store.write_at(name, size)
        for marker, folder in enumerate(self._folders):
            for rows in read_rows(self._store, folder + SEQUENCES + self._suffix):
                self._logs[marker].note(rows["sequence"]._replace(stop=rows["mate"].stop))
            if self._shotgun and self._sample.queries.unique_for:
                from budwood.jobs.placing.extras import placed_names

                self._names[marker].add(placed_names(self._store.within(folder)))

    def add(self, part: Part, packs: int) -> None:
        state, packed = self.state, self._job.packed
        for name, content in part.appended.items():
            self._append(name, content)
        for marker, (records, ids, keys) in part.placed.items():
            if self._shotgun:
                self._names[marker].add(as_names(ids.spans))
            folder, before = self._folders[marker], state.records[marker]
            separator = packed(b",\n" if before else b"\n")
            self._append(folder + JPLACE + self._suffix, separator, records)
            listed = self._logs[marker].rows(before, ids.spans, keys.spans)
            self._append(folder + SEQUENCES + self._suffix, packed(listed))
            state.records[marker] += len(ids)
        state.statuses += part.statuses
        state.handling.update(part.handling)
        if part.labels:
            np.add.at(state.reads, *part.labels)
        state.packs += packs
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._sample.save(state)
            self._saved_at = time.monotonic()

    def finish(self) -> Tally:
        job, sample, state = self._job, self._sample, self.state
        if state.tally:
            return state.tally
        for folder in self._folders:
            self._append(folder + JPLACE + self._suffix, job.packed(CLOSING.encode()))
        extras = sample.kind != "counted"
        if extras and (job.options.graft or job.options.extended_alignment):
            self._write_extras()
        tally = Tally(state.statuses, state.handling, TaxonCounts.of(state.reads))
        if self._shotgun and job.is_profile:
            from budwood.jobs.placing.composition import estimate_composition

            tally = Tally(state.statuses, state.handling, *estimate_composition(job, self._store))
        files = placement_files(job, shotgun=self._shotgun, extras=extras)
        files += [VARIANT_SPOOL] if sample.kind == "variants" else self._write_summaries(tally)
        sizes = {name: self._store.size(name) for name in files}
        sample.save(replace(state, reads=np.zeros(0), sizes=sizes, tally=tally))
        for name in self._spools:
            self._store.remove(name)
        return tally

    def _write_extras(self) -> None:
        from budwood.jobs.placing.extras import write_alignment, write_graft

        options = self._job.options
        wanted = [(TREE, write_graft)] * options.graft
        wanted += [(ALIGNMENT, write_alignment)] * options.extended_alignment
        for folder, marker in zip(self._folders, self._job.panel.markers, strict=True):
            for name, write in wanted:
                with self._store.open(folder + name + self._suffix) as stream:
                    write(stream, self._store.within(folder), marker)

    def _write_summaries(self, tally: Tally) -> list[str]:
        job, counts = self._job, tally.counts()
        inputs = self._sample.queries.source.inputs
        self._store.write_json(SEAL, job.record(inputs, counts, self._shotgun))
        if not (job.is_profile and (taxonomy := job.panel.taxonomy)):
            return [SEAL]
        reads = tally.reads.dense(taxonomy)
        reads = rounded(reads, 0) if self._shotgun else reads
        self._store.write(KRAKEN, format_kraken(taxonomy, reads, sum(counts.left_out.values())))
        return [SEAL, KRAKEN]

    def _append(self, name: str, *pieces: bytes | memoryview) -> None:
        if size := sum(map(len, pieces)):
            self._store.write_at(name, self.state.sizes.get(name, 0), *pieces)
            self.state.sizes[name] = self.state.sizes.get(name, 0) + size


def _header(*columns: str) -> bytes:
    return "\t".join(columns).encode() + b"\n"

"""A study in which each variant is placed once, and a count table shares it among the samples."""

import logging
from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.checkpoints import fingerprint
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch, Spans
from budwood.core.weaving import pack_names
from budwood.core.workers import Workers, ordered_map
from budwood.formats.files import FilePath, describe
from budwood.formats.table import format_row
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.outcomes import PLACED, Outcomes, without_sequence
from budwood.jobs.placing.rendering import render
from budwood.jobs.placing.run import Run
from budwood.jobs.placing.sample import Sample, placement_files
from budwood.jobs.placing.spools import VARIANT_SPOOL, frames
from budwood.jobs.placing.tally import Tally
from budwood.jobs.placing.vetting import Queries, vet_for_marker
from budwood.jobs.placing.writer import SampleWriter
from budwood.jobs.results import Counts, number
from budwood.jobs.samples import Metadata, name_samples
from budwood.jobs.sources import Source
from budwood.jobs.store import Store

FILTERED_TABLE = "filtered-table.tsv"
log = logging.getLogger(__name__)


class TableSamples:
    queries: list[Queries]  # The variants, once they are vetted.
    variant_counts: Counts

    def __init__(self, source: Source, table: FilePath, metadata: Metadata) -> None:
        from budwood.formats.counts import read_counts  # SciPy is slow to import.

        chunks = list(source.chunks())
        self._source = replace(source, chunks=lambda: iter(chunks), repeatable=True, lanes=())
        self._ids = [name for reads in chunks for name in reads.ids]
        known = dict.fromkeys(self._ids)
        self._table = read_counts(table, known)
        self.samples = name_samples(self._table.samples, metadata)
        self.shotgun = [False] * len(self.samples)
        self.inputs = [*source.inputs, describe(table)]
        for notice in self._table.notices:
            log.warning("%s", notice)
        self._strays = [name for name in self._table.features if name not in known]
        if self._strays:
            log.warning("features with no sequence are left out: %s", some(self._strays))
        if uncounted := sorted(known.keys() - set(self._table.features)):
            log.warning("sequences that the table lacks count for nothing: %s", some(uncounted))

    def vet(self, job: Job, _: Workers) -> None:
        if not job.panel.is_single:
            raise InputError(
                f"--table counts variants of one marker, but {job.panel.about.name} has "
                f"{len(job.panel.names)}; give the folder of one"
            )
        self.queries = [vet_for_marker(Queries(self._source, "a count table"), job.panel)]

    def sample_files(self, job: Job) -> list[list[str]]:
        """One tree and one alignment serve all samples."""
        return [placement_files(job, extras=False)] * len(self.samples)

    def shared_files(self, job: Job) -> list[str]:
        return placement_files(job) + [FILTERED_TABLE] * job.options.graft

    def place(self, run: Run, store: Store) -> tuple[list[Tally], dict[str, Any]]:
        """Return each sample's tally, and more for run.json."""
        job, [queries] = run.job, self.queries
        variants = replace(Sample.of(job, "Variants", queries, store), kind="variants")
        self.variant_counts = run.place([variants])[0].counts()
        keys, outcomes = self._read_variants(store)
        position = {name: at for at, name in enumerate([*self._ids, *self._strays])}
        ids = pack_names(list(position))
        of_feature = np.array([position[name] for name in self._table.features], np.int64)
        if job.options.graft:
            self._write_filtered(store, outcomes.facts["status"][of_feature] == PLACED)
        counted = replace(queries, source=replace(queries.source, inputs=self.inputs))
        basis = variants.key and fingerprint(variants.key, self.inputs, self._strays)

        def share_out(column: int) -> Tally:
            named, (features, masses) = self.samples[column], self._table.sample(column)
            order = np.argsort(of_feature[features])
            present, masses = of_feature[features][order], masses[order]
            key, own = basis and fingerprint(basis, present, masses), store.within(named.prefix)
            writer = SampleWriter(job, Sample(named.name, counted, own, key, "counted"))
            if not writer.state.packs:
                found = keys.take(present), outcomes.take(present)
                writer.add(render(job, ids.take(present), *found, masses), 1)
            return writer.finish()

        tallies = ordered_map(share_out, range(len(self.samples)), run.means.workers.threads)
        return list(tallies), {"variants": asdict(self.variant_counts)}

    def _read_variants(self, store: Store) -> tuple[Spans, Outcomes]:
        """Return keys and outcomes; those of the features without a sequence come last."""
        keys, records = [], []
        for arrays in frames(store, VARIANT_SPOOL, 4):
            keys += Batch(*arrays[:2]).texts()
            records += Batch(*arrays[2:]).texts()
        strays = len(self._strays)
        records += [without_sequence()] * strays
        return Batch.join(keys + [b""] * strays).spans, Outcomes.of(records)

    def _write_filtered(self, store: Store, placed: NDArray[np.bool_]) -> None:
        """Keep the features that are tips of the grafted tree."""
        rows = self._table.counts.tocsr()
        with store.open(FILTERED_TABLE) as stream:
            stream.write(format_row(["#OTU ID", *self._table.samples]).encode())
            for row, name in compress(enumerate(self._table.features), placed):
                own, cells = slice(*rows.indptr[row : row + 2]), ["0"] * len(self.samples)
                for column, count in zip(rows.indices[own], rows.data[own], strict=True):
                    cells[column] = str(number(count))
                stream.write(format_row([name, *cells]).encode())

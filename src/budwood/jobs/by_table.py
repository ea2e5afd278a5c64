"""Place each variant once, and let a count table share it out among the samples."""

import logging
from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.output import SEAL
from budwood.formats.files import FilePath, describe
from budwood.jobs.options import Options
from budwood.jobs.outcomes import PLACED, without_sequence
from budwood.jobs.results import Counts, number
from budwood.jobs.run import Progress, Run, announce
from budwood.jobs.samples import Metadata, name_samples
from budwood.jobs.sources import Source
from budwood.jobs.store import Store
from budwood.jobs.vetting import vet_for_marker
from budwood.jobs.writers import Tally, placement_files, writing_placements

FILTERED_TABLE = "filtered-table.tsv"
log = logging.getLogger(__name__)


def _of_a_sample(options: Options) -> Options:
    """One tree and one alignment serve all samples."""
    return replace(options, graft=False, extended_alignment=False)


class TableSamples:
    variant_counts: Counts

    def __init__(self, source: Source, table: FilePath, metadata: Metadata) -> None:
        from budwood.formats.counts import read_counts  # SciPy is slow to import.

        chunks = list(source.chunks())
        self._source = replace(source, chunks=lambda: iter(chunks), repeatable=True)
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

    def vet(self, run: Run) -> None:
        if not run.panel.is_single:
            raise InputError(
                f"--table counts variants of one marker, but {run.panel.about.name} has "
                f"{len(run.panel.names)}; give the folder of one"
            )
        marker = run.panel.markers[0]
        self._source = vet_for_marker(self._source, marker, unique_for="a count table")

    def sample_files(self, run: Run) -> list[list[str]]:
        return [placement_files(_of_a_sample(run.options))] * len(self.samples)

    def shared_files(self, options: Options) -> list[str]:
        return placement_files(options) + [FILTERED_TABLE] * options.graft

    def place(self, run: Run, store: Store) -> tuple[list[Tally], dict[str, Any]]:
        """Return each sample's tally, and more for run.json."""
        parts, marker = [], run.panel.markers[0]
        with writing_placements(store, marker, run.options) as writer:
            for chunk in run.chunks([self._source]):
                writer.write(chunk.ids, chunk.outcomes)
                writer.tally.handling.update(chunk.handling)
                parts.append(chunk.outcomes)
                if run.progress:
                    run.progress(Progress(int(writer.tally.statuses.sum()), chunk.share_read))
        self.variant_counts = writer.tally.counts()
        announce("Variants", self.variant_counts)
        names = [*self._ids, *self._strays]
        outcomes = np.concatenate([*parts, without_sequence().repeat(len(self._strays))])
        position = {name: index for index, name in enumerate(names)}
        of_feature = np.array([position[name] for name in self._table.features], np.int64)
        if run.options.graft:
            self._write_filtered(store, outcomes["status"][of_feature] == PLACED)
        tallies, options = [], _of_a_sample(run.options)
        for column, sample in enumerate(self.samples):
            features, masses = self._table.sample(column)
            order = np.argsort(of_feature[features])
            present, own = of_feature[features][order], store.within(sample.prefix)
            with writing_placements(own, marker, options, weighted=True) as writer:
                writer.write([names[i] for i in present.tolist()], outcomes[present], masses[order])
            own.write_json(SEAL, run.record(self.inputs, writer.tally.counts()))
            tallies.append(writer.tally)
        return tallies, {"variants": asdict(self.variant_counts)}

    def _write_filtered(self, store: Store, placed: NDArray[np.bool_]) -> None:
        """Keep the features that are tips of the grafted tree."""
        rows = self._table.counts.tocsr()
        with store.open(FILTERED_TABLE) as stream:
            stream.write("\t".join(["#OTU ID", *self._table.samples]).encode() + b"\n")
            for row, name in compress(enumerate(self._table.features), placed):
                counts = (str(number(count)) for count in rows[[row]].toarray()[0].tolist())
                stream.write("\t".join([name, *counts]).encode() + b"\n")

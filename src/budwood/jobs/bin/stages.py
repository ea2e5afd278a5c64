"""The stages of `bin` after reading: count, assemble, bin and write."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.binning.assembly import Assembler, Assembly
from budwood.binning.bins import homes_of_pairs, make_bins
from budwood.core.checkpoints import Checkpoints, fingerprint, stamp
from budwood.core.errors import some
from budwood.core.output import SEAL
from budwood.core.spill import Kept, fetch
from budwood.jobs.bin import kmer_files, result, tables
from budwood.jobs.bin.library import Library
from budwood.jobs.bin.locating import locate_reads
from budwood.jobs.bin.options import BinOptions
from budwood.jobs.bin.read_files import BinFiles, ReadTable
from budwood.jobs.bin.result import Bin
from budwood.jobs.results import REPORT
from budwood.jobs.samples import Named
from budwood.jobs.store import Store
from budwood.kmers.counting import Chunk, WordCounter
from budwood.kmers.room import Room

if TYPE_CHECKING:
    from budwood.jobs.references import Markers

log = logging.getLogger(__name__)


def files_of(options: BinOptions) -> list[str]:
    files = [_kmer_file(options, options.k + more) for more in (0, 1) if options.kmers]
    if options.until != "counts":
        files += [result.PSEUDO_EXONS, result.GRAPH, result.CLEANING]
    if options.until == "bins":
        files += [result.COUNTS, result.BINS, result.SUMMARY, result.BIN_COUNTS]
        files += [result.READS + options.suffix, REPORT]
    return files


def _kmer_file(options: BinOptions, length: int) -> str:
    return f"kmers_{length}.{options.kmers}" + (options.suffix if options.kmers == "tsv" else "")


@dataclass
class Stages:
    """Each is skipped if an interrupted run finished it."""

    named: Sequence[Named]
    library: Library
    options: BinOptions
    room: Room
    store: Store
    checkpoints: Checkpoints
    files: list[str]  # Those of the bins' reads are added.
    record: dict[str, Any] = field(default_factory=dict)
    bins: tuple[Bin, ...] = ()

    @property
    def samples(self) -> list[str]:
        return [sample.name for sample in self.named]

    @property
    def _chunks(self) -> Sequence[Chunk]:
        return [lot.reads for lot in self.library.lots]

    def work(self, markers: "Markers | None") -> None:
        inputs = dict(zip(self.samples, self.library.inputs, strict=True))
        if empty := [name for name, count in inputs.items() if not count]:
            log.warning("these samples have no reads: %s", some(empty))
        self.record["sequences"] = {"input": sum(inputs.values())}
        self.record["samples"] = {name: {"input": count} for name, count in inputs.items()}
        if self.options.kmers:
            self._write_kmers()
        if self.options.until == "counts":
            return
        assembly = self._assemble()
        names = tables.numbered("pe", len(assembly.pseudo_exons.depth))
        tables.write_pseudo_exons(self.store, assembly.pseudo_exons, names, self.options.k)
        tables.write_cleaning(self.store, assembly.removed)
        if self.options.until == "bins":
            self._bin(assembly, names, markers)

    def seal(self, inputs: list[str]) -> None:
        for sample in self.named:
            self.record["samples"][sample.name]["metadata"] = sample.metadata
        head = {"program": "budwood", "version": __version__, "command": "bin"}
        given = {"options": asdict(self.options), "inputs": inputs}
        self.store.write_json(SEAL, head | given | self.record)
        if self.options.until == "bins":
            from budwood.jobs.report import write_report

            write_report(self.store)

    def _write_kmers(self) -> None:
        settings = self.options.settings
        for length in (settings.k, settings.k + 1):
            name = _kmer_file(self.options, length)
            path = self.store.path(name)
            assert path is not None
            if path.exists() and self.checkpoints.load(name) == stamp(path):
                continue
            log.info("Counting %d-mers", length)
            counter = WordCounter(length, len(self.samples), settings.stranded, self.room)
            with self.store.open(name) as file:
                parts = counter.count(self._chunks, kmer_files.narrowed)
                if self.options.kmers == "tsv":
                    kmer_files.write_table(file, parts, length, self.samples)
                else:
                    kmer_files.write_arrays(file, parts)
            self.checkpoints.save(name, stamp(path))

    def _assemble(self) -> Assembly:
        settings = self.options.settings
        span = max(self.library.read_length - settings.k, 1.0)
        assembler = Assembler(
            len(self.samples), span, settings, self.room, log.info, self.checkpoints
        )
        assembly = assembler.assemble(self._chunks)
        lengths = assembly.pseudo_exons.sequences.lengths
        if assembly.trusted > settings.least_trusted:
            log.warning(
                "to fit in memory, reads were corrected only by k-mers seen %d times; "
                "more --memory would remove more errors from rare sequences",
                assembly.trusted,
            )
        if not assembly.removed["counted"].kmers:
            log.warning("no read has %d bases in a row, so there is nothing to bin", settings.k + 1)
        sizes = {"count": len(lengths), "bases": int(lengths.sum()), "n50": tables.n50(lengths)}
        self.record |= {"error_rate": round(assembly.error_rate, 6), "pseudo_exons": sizes}
        log.info("%s", "{count:,} pseudo-exons, {bases:,} bases, N50 {n50:,}".format(**sizes))
        return assembly

    def _bin(self, assembly: Assembly, names: list[bytes], markers: "Markers | None") -> None:
        log.info("Binning")
        pieces, wanted = assembly.pseudo_exons, self.options.bins
        # Less memory can give other pseudo-exons, for which the reads must be traced again.
        key = fingerprint(self.checkpoints.fingerprint, pieces.sequences, pieces.depth)
        checkpoints = replace(self.checkpoints, fingerprint=key)
        counts, pairs, homes = locate_reads(
            assembly,
            self.library.lots,
            len(self.samples),
            self.options.settings,
            self.room,
            checkpoints,
        )
        tables.write_matrix(self.store, result.COUNTS, ("id", *self.samples), names, counts)
        given = None if self.options.molecules is None else self.options.molecules == "transcripts"
        labels, of_transcripts = checkpoints.once(
            "bins",
            lambda: make_bins(
                pieces, counts, pairs, self.options.k, self.library.read_length, wanted, given
            ),
        )
        self.record["molecules"] = molecules = "transcripts" if of_transcripts else "genomes"
        reads = self._write_reads(names, labels, homes)
        if wanted and wanted > len(reads) - 1:
            log.warning("the pseudo-exons make only %d of the %d bins", len(reads) - 1, wanted)
        lineages = {}
        if markers is not None:
            from budwood.jobs.bin.lineages import name_bins

            budget = self.room.memory + self.room.reserved
            lineages = name_bins(pieces, labels, markers, self.room.workers.threads, budget)
            self.record["reference"] = {
                "name": markers.about.name,
                "checksum": markers.about.checksum,
            }
        self.bins = tables.write_bins(
            self.store, pieces, names, labels, reads, lineages, self.samples
        )
        self.record["bins"] = len(self.bins)
        for tally, own in zip(
            [self.record["sequences"], *self.record["samples"].values()],
            [reads, *reads.T],
            strict=True,
        ):
            tally |= {"binned": int(own[:-1].sum()), "unbinned": int(own[-1].sum())}
        done = "{binned:,} of {input:,} reads or pairs".format(**self.record["sequences"])
        log.info("%s bins of %s hold %s", f"{len(self.bins):,}", molecules, done)

    def _write_reads(
        self, names: list[bytes], labels: NDArray[np.int64], homes: list[Kept]
    ) -> NDArray[np.int64]:
        """Return the reads of each bin, and last of none, by sample."""
        bins = tables.numbered("bin", int(labels.max(initial=-1)) + 1)
        reads, samples = np.zeros((len(bins) + 1, len(self.named)), np.int64), self.samples
        bin_of = np.append(labels, -1)
        split = BinFiles(self.store, bins, self.options.suffix)
        with self.store.open(result.READS + self.options.suffix) as file:
            table = ReadTable(file, names, bins, labels)
            for lot, kept in zip(self.library.lots, homes, strict=True):
                own = homes_of_pairs(fetch(kept), bin_of) if lot.paired else fetch(kept)
                np.add.at(reads[:, lot.sample], bin_of[own], 1)
                table.add(lot, own, samples[lot.sample])
                if self.options.fastq:
                    split.add(lot, bin_of[own], samples[lot.sample])
        split.flush()
        self.files += sorted(split.names)
        return reads

"""Read, assemble, bin and write."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from errno import EDQUOT, EFBIG, ENOSPC
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.binning.assembly import Assembler, Assembly
from budwood.binning.bins import homes_of_pairs, locate, make_bins
from budwood.binning.evidence import Ties
from budwood.core.errors import InputError, some
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath
from budwood.jobs.bin import kmer_files, result, tables
from budwood.jobs.bin.library import Library
from budwood.jobs.bin.options import (
    BinOptions,
    KmerFormat,
    Molecules,
    Stage,
    Strand,
    memory_in_bytes,
)
from budwood.jobs.bin.read_files import BinFiles, ReadTable
from budwood.jobs.bin.result import Bin, BinResult
from budwood.jobs.options import own_threads
from budwood.jobs.results import REPORT
from budwood.jobs.samples import gather_samples
from budwood.jobs.store import Store, draft_store
from budwood.kmers.counting import MOST_SAMPLES, Chunk, count_words
from budwood.kmers.spill import Kept, Room, Spill, fetch

if TYPE_CHECKING:
    from budwood.jobs.parts import Lineages
    from budwood.jobs.progress import Watcher
    from budwood.jobs.references import Markers

_BYTES_A_COUNT = 40  # Of one pseudo-exon in one sample, while bins are made.
log = logging.getLogger(__name__)


def bin(
    reads: Any = (),
    output: FilePath | None = None,
    *,
    samples: FilePath | None = None,
    k: int = 30,
    stranded: Strand | None = None,
    min_count: int = 1,
    keep_errors: bool = False,
    dominance: float = 0.97,
    bins: int | None = None,
    molecules: Molecules | None = None,
    reference: "FilePath | Markers | None" = None,
    taxonomy: "Lineages | None" = None,
    until: Stage = "bins",
    kmers: KmerFormat | None = None,
    fastq: bool = False,
    compress: bool = False,
    memory: int | str | None = None,
    scratch: FilePath | None = None,
    threads: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: "Watcher | None" = None,
) -> BinResult:
    """Bin reads by the transcript or genome that they come from, without a reference.

    `reads` is what `profile` takes: files, folders, records, or a mapping from sample names to
    any of them. Without `output` the result stays in memory. The other arguments are the options
    of `budwood bin`; bad input raises `InputError`.
    """
    kmers = kmers or ("npy" if until == "counts" else None)
    options = BinOptions(
        *(k, stranded, min_count, keep_errors, dominance, bins, molecules),
        *(until, kmers, fastq, compress),
    )
    size, files = memory_in_bytes(memory), _files(options)
    if output is not None:
        check_output(Path(output), files, force=force)
    elif fastq or kmers:
        raise InputError("the files of k-mers and of each bin's reads need an output folder")
    if scratch is not None and not Path(scratch).is_dir():
        raise InputError(f"--scratch: {scratch} is not a folder")
    if reference is None and taxonomy is not None:
        raise InputError("--taxonomy needs a reference (-r)")
    if reference is not None and until != "bins":
        raise InputError(f"-r names bins, so not with --until {until}")
    named, sources = zip(*gather_samples(reads, samples), strict=True)
    if len(named) > MOST_SAMPLES:
        raise InputError(f"there are {len(named):,} samples, but the most is {MOST_SAMPLES:,}")
    with own_threads(threads) as cores:
        markers = None
        if reference is not None:
            from budwood.jobs.bin.lineages import open_named

            markers = open_named(reference, taxonomy, seed, cores)
        with draft_store(output, files, force=force) as store:
            folder = scratch or store.path() or gettempdir()
            room = Room(size, partial(_scratch_file, folder), cores)
            with _explaining_full_disk(output, scratch), closing(room.spill(1 / 16)) as spill:
                library = Library(spill, stranded, keeps_ids=until == "bins", keeps_text=fastq)
                library.read(sources, cores, progress)
                run = _Run([sample.name for sample in named], library, options, room, store, files)
                run.work(markers)
                if output is not None:
                    check_output(Path(output), files, force=force)
                for sample in named:
                    run.record["samples"][sample.name]["metadata"] = sample.metadata
                run.seal([name for source in sources for name in source.inputs])
    error_rate, published = run.record.get("error_rate"), store.published(output)
    return BinResult(
        tuple(run.samples), sum(library.inputs), run.bins, error_rate, published, tuple(files)
    )


def _files(options: BinOptions) -> list[str]:
    files = [_kmer_file(options, options.k + more) for more in (0, 1) if options.kmers]
    if options.until != "counts":
        files += [result.PSEUDO_EXONS, result.GRAPH, result.CLEANING]
    if options.until == "bins":
        files += [result.COUNTS, result.BINS, result.SUMMARY, result.BIN_COUNTS]
        files += [result.READS + options.suffix, REPORT]
    return files


def _scratch_file(folder: FilePath) -> IO[bytes]:
    return TemporaryFile(buffering=0, dir=folder)


def _kmer_file(options: BinOptions, length: int) -> str:
    return f"kmers_{length}.{options.kmers}" + (options.suffix if options.kmers == "tsv" else "")


@contextmanager
def _explaining_full_disk(output: FilePath | None, scratch: FilePath | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (ENOSPC, EDQUOT, EFBIG):
            raise
        places = " or ".join(str(place) for place in (output, scratch) if place) or gettempdir()
        advice = "nothing was kept; free some space, or give --scratch a larger disk"
        raise OSError(error.errno, f"{error.strerror} in {places}: {advice}") from error


@dataclass
class _Run:
    samples: list[str]
    library: Library
    options: BinOptions
    room: Room
    store: Store
    files: list[str]  # Those of the bins' reads are added.
    record: dict[str, Any] = field(default_factory=dict)
    bins: tuple[Bin, ...] = ()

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
            with closing(self.room.spill(1 / 32)) as spill:
                self._bin(assembly, names, markers, spill)

    def seal(self, inputs: list[str]) -> None:
        head = {"program": "budwood", "version": __version__, "command": "bin"}
        given = {"options": asdict(self.options), "inputs": inputs}
        self.store.write_json(SEAL, head | given | self.record)
        if self.options.until == "bins":
            from budwood.jobs.report import write_report

            write_report(self.store)

    def _write_kmers(self) -> None:
        settings = self.options.settings
        for length in (settings.k, settings.k + 1):
            log.info("Counting %d-mers", length)
            parts = count_words(
                self._chunks, length, len(self.samples), settings.stranded, self.room
            )
            with self.store.open(_kmer_file(self.options, length)) as file:
                if self.options.kmers == "tsv":
                    kmer_files.write_table(file, parts, length, self.samples)
                else:
                    kmer_files.write_arrays(file, parts)

    def _assemble(self) -> Assembly:
        settings = self.options.settings
        span = max(self.library.read_length - settings.k, 1.0)
        assembler = Assembler(len(self.samples), span, settings, self.room, log.info)
        assembly = assembler.assemble(self._chunks)
        lengths = assembly.pseudo_exons.sequences.lengths
        if assembler.trusted > max(2, settings.min_count):
            log.warning(
                "to fit in memory, reads were corrected only by k-mers seen %d times; "
                "more --memory would remove more errors from rare sequences",
                assembler.trusted,
            )
        if not assembly.removed["counted"].kmers:
            log.warning("no read has %d bases in a row, so there is nothing to bin", settings.k + 1)
        sizes = {"count": len(lengths), "bases": int(lengths.sum()), "n50": tables.n50(lengths)}
        self.record |= {"error_rate": round(assembly.error_rate, 6), "pseudo_exons": sizes}
        log.info("%s", "{count:,} pseudo-exons, {bases:,} bases, N50 {n50:,}".format(**sizes))
        return assembly

    def _bin(
        self, assembly: Assembly, names: list[bytes], markers: "Markers | None", spill: Spill
    ) -> None:
        log.info("Binning")
        pieces, wanted = assembly.pseudo_exons, self.options.bins
        counts, pairs, homes = self._locate(assembly, spill)
        tables.write_matrix(self.store, result.COUNTS, ("id", *self.samples), names, counts)
        given = None if self.options.molecules is None else self.options.molecules == "transcripts"
        labels, of_transcripts = make_bins(
            pieces, counts, pairs, self.options.k, self.library.read_length, wanted, given
        )
        self.record["molecules"] = molecules = "transcripts" if of_transcripts else "genomes"
        reads = self._write_reads(names, labels, homes)
        if wanted and wanted > len(reads) - 1:
            log.warning("the pseudo-exons make only %d of the %d bins", len(reads) - 1, wanted)
        lineages = {}
        if markers is not None:
            from budwood.jobs.bin.lineages import name_bins

            lineages = name_bins(pieces, labels, markers, self.room.threads)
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

    def _locate(
        self, assembly: Assembly, spill: Spill
    ) -> tuple[NDArray[np.int64], Ties, list[Kept]]:
        """Return reads by pseudo-exon and sample, the mates' ties, and each lot's homes."""
        pieces, settings = assembly.pseudo_exons, self.options.settings
        shape = len(pieces.depth), len(self.samples)
        if shape[0] * shape[1] * _BYTES_A_COUNT > self.room.memory:
            raise InputError(
                f"{shape[0]:,} pseudo-exons in {shape[1]:,} samples are more than fits; "
                f"raise --memory, or drop rare k-mers with --min-count {settings.min_count + 1}"
            )
        counts, homes = np.zeros(shape, np.int64), []
        ties = [Ties.summed(*np.empty((3, 0), np.int64))]
        located = locate(
            pieces,
            self._chunks,
            settings.k,
            settings.stranded,
            assembly.error_rate,
            self.room.threads,
        )
        for lot, found in zip(self.library.lots, located, strict=True):
            np.add.at(counts[:, lot.sample], found.visits, 1)
            homes.append(spill.keep(found.homes))
            if lot.paired:
                firsts, seconds = found.homes[::2], found.homes[1::2]
                ties.append(Ties.summed(firsts, seconds, np.ones(len(firsts))))
            if sum(len(each.one) for each in ties[1:]) > len(ties[0].one):
                ties = [Ties.joined(ties)]
        return counts, Ties.joined(ties), homes

    def _write_reads(
        self, names: list[bytes], labels: NDArray[np.int64], homes: list[Kept]
    ) -> NDArray[np.int64]:
        """Return the reads of each bin, and last of none, by sample."""
        bins = tables.numbered("bin", int(labels.max(initial=-1)) + 1)
        reads, bin_of = (
            np.zeros((len(bins) + 1, len(self.samples)), np.int64),
            np.append(labels, -1),
        )
        split = BinFiles(self.store, bins, self.options.suffix)
        with self.store.open(result.READS + self.options.suffix) as file:
            table = ReadTable(file, names, bins, labels)
            for lot, kept in zip(self.library.lots, homes, strict=True):
                own = homes_of_pairs(fetch(kept), bin_of) if lot.paired else fetch(kept)
                np.add.at(reads[:, lot.sample], bin_of[own], 1)
                table.add(lot, own, self.samples[lot.sample])
                if self.options.fastq:
                    split.add(lot, bin_of[own], self.samples[lot.sample])
        split.flush()
        self.files += sorted(split.names)
        return reads

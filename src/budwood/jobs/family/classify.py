"""Give each query its best protein family, or none."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, INVALID, PROTEIN, UNKNOWN
from budwood.core.checkpoints import checkpoints_beside, fingerprint, stamp
from budwood.core.choices import AlphabetName
from budwood.core.errors import InputError
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget, threads_within
from budwood.core.output import SEAL
from budwood.core.sequences import Batch
from budwood.core.spill import Kept, Spill, fetch_value
from budwood.core.workers import ordered_map
from budwood.families.peptides import are_nucleotides, find_peptides
from budwood.families.search import evalues, search
from budwood.formats.files import FilePath
from budwood.formats.reads import Reads
from budwood.formats.table import format_row, format_rows
from budwood.jobs.display import frame, summary_html, table_html
from budwood.jobs.family.database import FILES, Database, load
from budwood.jobs.options import check_choice, check_count, own_threads
from budwood.jobs.outputs import check_files, is_stream, protect_inputs, write_files
from budwood.jobs.resuming import Journal
from budwood.jobs.sources import Records, from_files, from_records, is_path
from budwood.reference.status import (
    LONGEST_QUERY,
    OFF_TARGET,
    PLACED,
    STATUSES,
    TOO_LONG,
    TOO_SHORT,
    judge_letters,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_STATUSES = dict(enumerate(STATUSES)) | {PLACED: "classified", OFF_TARGET: "no_family"}
_CHUNKS_A_LINE = 100
_WORKING_BYTES, _LEAST_FOR_PAIRS, _MOST_FOR_PAIRS = 100 << 20, 20 << 20, 1 << 30  # Of a thread.
_BYTES_A_FAMILY = 1500
log = logging.getLogger(__name__)


class Assignment(NamedTuple):
    """Without a family, the scores are the runner-up's, if there is one."""

    id: str
    family: str | None
    bit_score: float | None
    e_value: float | None
    runner_up: str | None  # The best of the families that were not given.
    runner_up_bit_score: float | None
    status: str
    frame: int | None  # Of a nucleotide query: 1 to 3, or -1 to -3.
    name: str | None  # The family's `#=GF ID`.


_TYPES = (str, str, float, float, str, float, str, int, str)


@dataclass(frozen=True, eq=False)
class ClassifyResult:
    """Iterate over it for an `Assignment` of each query, in the order given."""

    counts: dict[str, int]  # Of queries, by status.
    _chunks: list[Kept] = field(repr=False)

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[Assignment]:
        for chunk in self._chunks:
            for cells in csv.reader(io.StringIO(fetch_value(chunk)), delimiter="\t"):
                typed = zip(_TYPES, cells, strict=True)
                yield Assignment._make(kind(cell) if cell else None for kind, cell in typed)

    def lines(self) -> Iterator[str]:
        """Yield what the command writes."""
        yield format_row(Assignment._fields)
        yield from map(fetch_value, self._chunks)

    def to_pandas(self) -> "DataFrame":
        return frame(Assignment._fields, self).astype({"frame": "Int64"})

    def _repr_html_(self) -> str:
        table = table_html(Assignment._fields, self, len(self))
        return summary_html("Families of queries", self.counts, table)


def classify(
    database: FilePath | Database,
    queries: FilePath | Records,
    output: FilePath | None = None,
    *,
    evalue: float = 0.02,
    alphabet: AlphabetName | None = None,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> ClassifyResult:
    """Give each query the family that scores best, if its E-value is at most `evalue`.

    Queries are whole or fragments. Nucleotides are translated in six frames; a pair is one query.
    Nothing is random, so `seed` makes no difference.
    """
    if not 0 < evalue < np.inf:
        raise InputError(f"--evalue must be a number above 0, not {evalue!r}")
    check_choice("--alphabet", alphabet, AlphabetName)
    check_count("--seed", seed, least=0)
    check_files(output, force=force)
    opened = database if isinstance(database, Database) else load(database)
    stored = [opened.folder / name for name in (*FILES, SEAL)] if opened.folder else []
    protect_inputs([output], [*stored, queries] if is_path(queries) else stored)
    source = from_files([(queries, None)]) if is_path(queries) else from_records(queries)
    # Only a run from files to a file can be known again.
    resumes = output is not None and not is_stream(output) and stored and source.stamp
    database_stamps = [stamp(path) for path in stored if path.exists()]
    key = fingerprint(
        "family classify", database_stamps, source.inputs, source.stamp, float(evalue), alphabet
    )
    with (
        own_threads(threads) as cores,
        checkpoints_beside(
            Path(output).resolve() if output and resumes else None, key
        ) as checkpoints,
    ):
        cores, room = _share_memory(opened, memory_budget(memory), cores)
        work = partial(
            ordered_map, partial(_classify_chunk, opened, evalue, alphabet, room), threads=cores
        )
        result = _collect(
            Journal(checkpoints).map(work, source.chunks(), lambda done: len(done[0]))
        )
        write_files({output: result.lines()})
    summary = ", ".join(f"{count:,} {status}" for status, count in result.counts.items())
    if _STATUSES[PLACED] in result.counts:
        log.info("%s: %s", source.name, summary)
    else:
        log.warning("%s: no sequence has a family (%s)", source.name, summary or "there are none")
    return result


def _share_memory(database: Database, budget: int, threads: int) -> tuple[int, int]:
    """Return the threads that fit, and the room that each has for pairs of a query and a family."""
    shared = PROCESS_BYTES + database.library.nbytes + _BYTES_A_FAMILY * len(database)
    purpose = f"searching {len(database):,} families"
    threads = threads_within(budget, shared, _WORKING_BYTES + _LEAST_FOR_PAIRS, threads, purpose)
    return threads, min((budget - shared) // threads - _WORKING_BYTES, _MOST_FOR_PAIRS)


def _collect(chunks: Iterable[tuple[str, Counter[str]]]) -> ClassifyResult:
    spill, kept, counts = Spill(), [], Counter[str]()
    for text, statuses in chunks:
        kept.append(spill.keep_value(text))
        counts += statuses
        if len(kept) % _CHUNKS_A_LINE == 0:
            log.info("%s sequences done", f"{counts.total():,}")
    return ClassifyResult({it: counts[it] for it in _STATUSES.values() if counts[it]}, kept)


def _classify_chunk(
    database: Database, limit: float, alphabet: AlphabetName | None, room: int, reads: Reads
) -> tuple[str, Counter[str]]:
    """Return the rows of the table, and their statuses."""
    ends = 2 if reads.mates else 1
    both = zip(reads.sequences, *([reads.mates] if reads.mates else []), strict=True)
    text = Batch.join([end for pair in both for end in pair])
    whole = Batch(text.data, text.offsets[::ends])
    translated = np.full(len(whole), alphabet == DNA.name) if alphabet else are_nucleotides(whole)
    status = _judge(whole, translated)
    peptides = find_peptides(text, translated.repeat(ends), (status == PLACED).repeat(ends))
    offsets = np.searchsorted(peptides.query, np.arange(len(reads) + 1) * ends)
    status[(status == PLACED) & (np.diff(offsets) == 0)] = TOO_SHORT

    family, bits, peptide = search(database.library, peptides.residues, offsets, room)
    chance = evalues(bits[0], len(database) * np.diff(offsets))
    status[(status == PLACED) & ~(chance <= limit)] = OFF_TARGET
    statuses = [_STATUSES[code] for code in status.tolist()]
    frames = np.append(peptides.frame, 0)[peptide[0]]

    rows = []
    columns = (field.tolist() for field in (family.T, bits.T, chance, frames, status == PLACED))
    for id, state, found, scores, e, strand, given in zip(
        reads.ids, statuses, *columns, strict=True
    ):
        names = [database.families[at].family if at >= 0 else "" for at in found]
        shown = [f"{score:.1f}" if name else "" for name, score in zip(names, scores, strict=True)]
        best = names[0] if given else "", shown[0], f"{e:.2g}" if names[0] else ""
        name = database.families[found[0]].name if given else ""
        rows.append((id, *best, names[given], shown[given], state, strand or "", name))
    return format_rows(rows), Counter(statuses)


def _judge(text: Batch, translated: NDArray[np.bool_]) -> NDArray[np.uint8]:
    in_gene = translated.repeat(text.lengths)
    codes = np.where(in_gene, DNA.encode(text.data), PROTEIN.encode(text.data))
    status = judge_letters(text.count(codes < UNKNOWN), text.count(codes == INVALID))
    status[text.count(codes != GAP) > LONGEST_QUERY] = TOO_LONG
    return status

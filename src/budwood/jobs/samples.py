"""Turn what the user names as reads into samples."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from budwood.core.errors import InputError, some
from budwood.formats.files import FilePath
from budwood.formats.names import folder_names
from budwood.formats.sample_sheet import read_sample_sheet
from budwood.formats.samples import Sample, group_samples
from budwood.jobs.sources import Records, Source, from_files, from_records, is_path

SampleReads = FilePath | tuple[FilePath, FilePath] | Records
Metadata = Mapping[str, dict[str, str]]  # By sample.
# Letters, gaps and line breaks; but a short text that ends like `.fa.gz` is meant as a file.
_SEQUENCE = re.compile(r"(?!.{1,60}\.[A-Za-z]{1,5}\Z)[A-Za-z*?.~\s-]*")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Named:
    name: str
    prefix: str  # Of its files in the output.
    metadata: dict[str, str] = field(default_factory=dict)


def name_samples(names: Sequence[str], metadata: Metadata) -> list[Named]:
    if unusable := [name for name in names if not name or any(c in name for c in "\t\r\n")]:
        raise InputError(f"sample names must be one cell of a table, unlike {some(unusable)}")
    known = set(names)
    if absent := [name for name in metadata if name not in known]:
        log.warning("the sample sheet names samples that have no reads: %s", some(absent))
    return [
        Named(name, f"samples/{folder}/", metadata.get(name, {}))
        for name, folder in zip(names, folder_names(names), strict=True)
    ]


def read_metadata(sheet: FilePath | None) -> Metadata:
    return {} if sheet is None else {row.name: row.metadata for row in read_sample_sheet(sheet)}


def gather_samples(reads: Any, sheet: FilePath | None) -> list[tuple[Named, Source]]:
    """A sample sheet decides for the files that it lists; others are grouped by their names."""
    rows = [] if sheet is None else read_sample_sheet(sheet)
    found = [_announced(row) for row in rows if row.files]
    if isinstance(reads, Mapping) and not _holds_sequences(reads):
        found += [(str(name), _source(value)) for name, value in reads.items()]
    else:
        paths, records = _paths_or_records(reads)
        if records is not None:
            found.append(("sample", from_records(records)))
        listed = {path.resolve() for row in rows for lane in row.files for path in lane if path}
        for sample in _in_order(group_samples(paths) if paths else [], rows):
            if listed.isdisjoint(path.resolve() for lane in sample.files for path in lane if path):
                found.append(_announced(sample))
            elif strays := [
                str(path)
                for path in chain.from_iterable(sample.files)
                if path and path.resolve() not in listed
            ]:
                log.warning(
                    "left out, as the sample sheet lists only their mates: %s", some(strays)
                )
    if not found:
        raise InputError("give at least one file of reads, or a sample sheet that lists some")
    names = [name for name, _ in found]
    if repeated := sorted(name for name, uses in Counter(names).items() if uses > 1):
        raise InputError(f"the sample sheet and other reads both have {some(repeated)}")
    named = name_samples(names, {row.name: row.metadata for row in rows})
    return [(sample, source) for sample, (_, source) in zip(named, found, strict=True)]


def _in_order(samples: Iterable[Sample], sheet: Sequence[Sample]) -> list[Sample]:
    """Follow the sheet, and then count as people do: day 5 comes before day 10."""
    listed = {row.name: place for place, row in enumerate(sheet)}

    def order(sample: Sample) -> tuple[int, list[Any]]:
        parts = re.split("([0-9]+)", sample.name.casefold())
        natural = [int(part) if at % 2 else part for at, part in enumerate(parts)]
        return listed.get(sample.name, len(sheet)), natural

    return sorted(samples, key=order)


def variant_source(reads: Any) -> Source:
    """Read the sequences that a count table counts."""
    paths, records = ([], reads) if isinstance(reads, Mapping) else _paths_or_records(reads)
    if records is None and not paths:
        raise InputError("--table needs the file of sequences that it counts")
    return from_files([(path, None) for path in paths]) if paths else from_records(records)


def _holds_sequences(reads: Mapping[str, Any]) -> bool:
    """Tell {id: sequence} from {sample: file}."""
    first = next(iter(reads.values()), None)
    is_letters = isinstance(first, str) and _SEQUENCE.fullmatch(first)
    return bool(is_letters) and not Path(str(first)[:200]).is_file()


def _paths_or_records(reads: Any) -> tuple[list[FilePath], Any]:
    if is_path(reads):
        return [reads], None
    if isinstance(reads, Mapping):
        return [], reads
    rest = iter(reads)
    first = list(islice(rest, 1))
    whole: Iterable[Any] = chain(first, rest) if rest is reads else reads
    return (list(whole), None) if not first or is_path(first[0]) else ([], whole)


def _source(reads: Any) -> Source:
    paths, records = _paths_or_records(reads)
    if len(paths) > 2:
        raise InputError("a sample is one file, a pair of files, or records")
    if not paths:
        return from_records(records or [])
    return from_files([(paths[0], paths[1] if len(paths) == 2 else None)])


def _announced(sample: Sample) -> tuple[str, Source]:
    lanes = (f"{path} paired with {mate}" if mate else str(path) for path, mate in sample.files)
    log.info("Sample %s: %s", sample.name, ", ".join(lanes))
    return sample.name, from_files(sample.files)

"""Group read files into samples, mates and lanes by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from budwood.core.errors import InputError, some
from budwood.formats.artifacts import demultiplexed
from budwood.formats.files import STANDARD_INPUT, FilePath, without_results
from budwood.formats.names import folder_names
from budwood.formats.reads import Reads, pair_ids, read_reads

_FORMAT = r"\.(?:fastq|fq|fasta|fa|fna|faa|fas|ffn|fsa|afa)"
_COMPRESSION = r"\.(?:gz|bgz|bz2|xz|zst|zip)"
_READ_FILE = re.compile(rf"[^.].*{_FORMAT}(?:{_COMPRESSION})?", re.IGNORECASE)
_EXTENSIONS = re.compile(  # Trim Galore adds _val_1 and _val_2.
    rf"(?<=.)(?:_val_[12])?(?:{_FORMAT}|\.txt|\.seq|\.aln|\.qza)?(?:{_COMPRESSION})?$",
    re.IGNORECASE,
)
_MATE_MARKS = (
    re.compile(r"(.*)([._-]R)([12])((?:[._-].*)?)", re.IGNORECASE),
    re.compile(r"(.*)([._])([12])((?:[._-].*)?)"),
)
_ILLUMINA = re.compile(
    r"(.+?)(_S\d+)?(?=_L\d{3}|_R[12]_001)(_L\d{3})?(?:(_R[12])(_\d{3})?([._].*)?)?"
)
_IDS_COMPARED = 100


@dataclass(frozen=True)
class Sample:
    name: str
    files: list[tuple[Path, Path | None]]  # For each lane: its reads, and their mates if any.
    metadata: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.files and folder_names([self.name]) != [self.name]:
            raise InputError(f"the sample name {self.name!r} cannot be the name of a folder")


class _Lane(NamedTuple):
    name: str
    number: str  # Illumina's _S1.
    read: str  # Illumina's _R1, for a file without a mate.
    lane: str
    path: Path
    mate: Path | None


def group_samples(paths: Iterable[FilePath]) -> list[Sample]:
    """Pair mates, join lanes and name the samples. A folder stands for the read files in it.

    A QIIME 2 artifact of demultiplexed reads names its samples itself.
    """
    files = [file for path in paths for file in _read_files(Path(path))]
    for file, count in Counter(file.resolve() for file in files).items():
        if count > 1:
            raise InputError(f"{file} is given more than once")
    packed = {file: found for file in files if (found := demultiplexed(file))}
    samples = [Sample(*sample) for own in packed.values() for sample in own.items()]
    samples += _group_files([file for file in files if file not in packed])
    uses = Counter(sample.name for sample in samples)
    if repeated := [name for name in uses if uses[name] > 1]:
        raise InputError(
            f"more than one input has a sample named {some(repeated)}; run them separately"
        )
    return samples


def _group_files(files: list[Path]) -> list[Sample]:
    mates = _find_mates(files)
    seconds = set(mates.values())
    alike = defaultdict(list)
    for file in files:
        if file not in seconds:
            lane = _lane(file, mates.get(file))
            alike[lane.name, lane.number, lane.read].append(lane)
    groups = [group for lanes in alike.values() for group in _split_runs(lanes)]
    return [
        Sample(name, [(lane.path, lane.mate) for lane in sorted(group, key=lambda each: each.lane)])
        for name, group in zip(_distinct_names([group[0] for group in groups]), groups, strict=True)
    ]


def _read_files(path: Path) -> list[Path]:
    if str(path) != STANDARD_INPUT and path.is_dir():
        files = sorted(file for file in path.iterdir() if _READ_FILE.fullmatch(file.name))
        files = [file for file in files if not re.search(r"_I[12]_\d{3}\.", file.name)]  # Barcodes.
        if not files:
            raise InputError(f"{path}: this folder has no FASTA or FASTQ files")
        return without_results(path, files)
    if str(path) != STANDARD_INPUT and not path.exists():
        raise InputError(f"{path}: no such file")
    return [path]


def _stem(path: Path) -> str:
    return "stdin" if str(path) == STANDARD_INPUT else _EXTENSIONS.sub("", path.name, count=1)


def _mate_mark(path: Path) -> re.Match[str] | None:
    return _MATE_MARKS[0].fullmatch(_stem(path)) or _MATE_MARKS[1].fullmatch(_stem(path))


def _find_mates(files: list[Path]) -> dict[Path, Path]:
    by_stem = defaultdict(list)
    for file in files:
        by_stem[_stem(file)].append(file)
    mates = {}
    for file in files:
        if (mark := _mate_mark(file)) and mark[3] == "1":
            others = by_stem[f"{mark[1]}{mark[2]}2{mark[4]}"]
            nearby = [other for other in others if other.parent == file.parent] or others
            mate = next((other for other in nearby if _are_mates(file, other)), None)
            if mate:
                mates[file] = mate
                others.remove(mate)
    return mates


def _are_mates(first: Path, second: Path) -> bool:
    if not (first.is_file() and second.is_file()):
        return True  # A pipe can be read only once; its ids are checked then.
    one, two = _first_reads(first), _first_reads(second)
    ids, mate_ids = pair_ids(one.ids), pair_ids(two.ids)
    # Raw reads that agree in part are mates out of step, to be refused rather than counted twice.
    # Lists of ASVs may share some ids and still be different samples.
    return ids == mate_ids or (bool(one.qualities) and not set(ids).isdisjoint(mate_ids))


def _first_reads(path: Path) -> Reads:
    with closing(read_reads(path, size=_IDS_COMPARED)) as chunks:
        return next(chunks, Reads([], []))


def _lane(path: Path, mate: Path | None) -> _Lane:
    stem = _stem(path)
    mark = _mate_mark(path) if mate else None
    if mark and not (mark[2] == "_R" and _ILLUMINA.fullmatch(stem)):
        stem = mark[1] + mark[4] or stem
    if fields := _ILLUMINA.fullmatch(stem):
        name, number, lane, read, part, rest = fields.groups("")
        return _Lane(name + rest, number, "" if mate else read, lane + part, path, mate)
    return _Lane(stem, "", "", "", path, mate)


def _split_runs(lanes: list[_Lane]) -> list[list[_Lane]]:
    """Files of one name are one sample only if each is a different lane."""

    def distinct(group: list[_Lane]) -> bool:
        return len({lane.lane for lane in group} - {""}) == len(group)

    if distinct(lanes):
        return [lanes]
    folders = defaultdict(list)
    for lane in lanes:
        folders[lane.path.parent].append(lane)
    return [
        each
        for group in folders.values()
        for each in ([group] if distinct(group) else [[lane] for lane in group])
    ]


def _names(lane: _Lane) -> Iterator[str]:
    """Yield ever fuller names."""
    yield lane.name
    yield lane.name + lane.number
    yield lane.name + lane.number + lane.read
    folders = lane.path.absolute().parent.parts[1:]
    for name in (lane.name, _stem(lane.path)):
        for depth in range(1, len(folders) + 1):
            yield "_".join([*folders[-depth:], name])


def _distinct_names(lanes: list[_Lane]) -> list[str]:
    choices = [_names(lane) for lane in lanes]
    names = [next(choice) for choice in choices]
    while True:
        uses = Counter(name.casefold() for name in names)  # Some file systems ignore case.
        clashes = [index for index, name in enumerate(names) if uses[name.casefold()] > 1]
        if not clashes:
            return names
        fuller = [next(choices[index], None) for index in clashes]
        if not any(fuller):
            files = [
                str(lanes[index].path)
                for index in clashes
                if names[index].casefold() == names[clashes[0]].casefold()
            ]
            raise InputError(
                f"{' and '.join(files)} would all be the sample {lanes[clashes[0]].name!r}; "
                "rename them or give a sample sheet"
            )
        for index, name in zip(clashes, fuller, strict=True):
            names[index] = name or names[index]

"""Sample sheets: a plain table of names and files, a QIIME 2 manifest, or metadata alone."""

from collections import defaultdict
from itertools import zip_longest
from os.path import expanduser, expandvars
from pathlib import Path

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, is_file, naming, read_text
from budwood.formats.samples import Sample
from budwood.formats.table import Row, parse_table

_NAME = ("sample", "sampleid", "samplename", "id", "name")
_FORWARD = (
    *("forwardabsolutefilepath", "absolutefilepath", "filepath", "filename", "file", "path"),
    *("file1", "fastq1", "fq1", "read1", "reads1", "r1", "fastq", "fasta", "forward", "reads"),
)
_REVERSE = (
    *("reverseabsolutefilepath", "file2", "fastq2", "fq2", "read2", "reads2", "r2"),
    *("reverse", "mate", "mates"),
)


def read_sample_sheet(path: FilePath, *, confined: bool = False) -> list[Sample]:
    """Rows with one name are lanes of one sample. Other columns become its metadata.

    A `confined` sheet, which was uploaded, may name only the files beside it.
    """
    text = read_text(path)
    with naming(path):
        header, rest = parse_table(text, _NAME)
        rows = [row for row in rest if not row.cell(0).startswith("#")]
        if not rows:
            raise InputError("the sheet lists no samples")
        name, forward, reverse = map(header.find, (_NAME, _FORWARD, _REVERSE))
        if forward is not None and rows[0].cell(forward).isdigit():  # A number of reads.
            forward = None
        if name is None and forward in (None, 0):
            raise InputError(f"line {header.line} should be a header with a column 'sample'")
        if forward is None and reverse is not None:
            raise InputError(f"line {header.line} has a column of mates but no column 'file'")
        direction = None if forward is None else header.find(["direction"])
        used = {name or 0, forward, reverse, direction, header.find(["lane"])}
        others = {cell: at for at, cell in enumerate(header.cells) if cell and at not in used}
        by_name, width = defaultdict(list), header.width
        for row in rows:
            row.check_width(width)
            if not row.cell(name or 0):
                raise InputError(f"line {row.line} has no sample name")
            by_name[row.cell(name or 0)].append(row)
        finder = _Finder(Path(path).parent, confined)
        samples: dict[str, Sample] = {}
        for sample, own in by_name.items():
            if twin := samples.get(sample.casefold()):
                raise InputError(f"samples {twin.name!r} and {sample!r} differ only in case")
            files = [] if forward is None else finder.lanes(own, forward, reverse, direction)
            samples[sample.casefold()] = Sample(sample, files, _metadata(own, others))
    return list(samples.values())


def _metadata(rows: list[Row], columns: dict[str, int]) -> dict[str, str]:
    metadata = {}
    for heading, column in columns.items():
        filled = [row for row in rows if row.cell(column)] or rows
        metadata[heading] = filled[0].cell(column)
        for row in filled:
            if row.cell(column) != metadata[heading]:
                raise InputError(
                    f"lines {filled[0].line} and {row.line} are one sample but differ in "
                    f"{heading!r}"
                )
    return metadata


class _Finder:
    """Find the files that rows name, each at most once."""

    def __init__(self, folder: Path, confined: bool) -> None:
        self._folder = folder
        self._beside = {file.name for file in folder.iterdir()} if confined else None
        self._lines: dict[Path, int] = {}

    def lanes(
        self, rows: list[Row], forward: int, reverse: int | None, direction: int | None
    ) -> list[tuple[Path, Path | None]]:
        if direction is None:
            return [
                (self._file(row, forward), self._file(row, reverse) if row.cell(reverse) else None)
                for row in rows
            ]
        files: dict[str, list[Path]] = {"forward": [], "reverse": []}
        for row in rows:
            if row.cell(direction).lower() not in files:
                raise InputError(f"line {row.line}: the direction is 'forward' or 'reverse'")
            files[row.cell(direction).lower()].append(self._file(row, forward))
        sides = [side for side in files.values() if side]
        if len(sides[0]) != len(sides[-1]):
            raise InputError(f"line {rows[0].line}: this sample has a file without its mate")
        return list(zip_longest(sides[0], sides[1] if len(sides) > 1 else []))

    def _file(self, row: Row, column: int | None) -> Path:
        cell = row.cell(column)
        if not cell:
            raise InputError(f"line {row.line} names no file")
        expanded = expanduser(expandvars(cell))  # noqa: PTH111 (Path raises on an unknown user)
        if self._beside is not None and (expanded != cell or cell not in self._beside):
            raise InputError(
                f"line {row.line}: {cell!r} is not among the uploaded files; "
                "name each file without its folder"
            )
        places = (self._folder / expanded, Path(expanded))
        file = next(filter(is_file, places), None)
        if file is None:
            raise InputError(f"line {row.line}: there is no file {places[0]}")
        if file.resolve() in self._lines:
            raise InputError(
                f"line {row.line}: {cell} is also on line {self._lines[file.resolve()]}"
            )
        self._lines[file.resolve()] = row.line
        return file

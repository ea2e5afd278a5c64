"""QIIME 2's artifacts as input. One that holds a single file opens like that file."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from zipfile import is_zipfile

from budwood.core.errors import InputError
from budwood.formats.archive import Place, artifact_in, browsing, children, path_of
from budwood.formats.damage import explaining
from budwood.formats.files import FilePath, naming, read_text

Lanes = list[tuple[Path, Path | None]]
SEQUENCE_TYPES = tuple(
    f"FeatureData[{aligned}{kind}Sequence]"
    for aligned in ("", "Aligned")
    for kind in ("", "RNA", "Protein")
)
TABLE_TYPES = ("FeatureTable[Frequency]", "FeatureTable[RelativeFrequency]")
_DEMULTIPLEXED = tuple(
    f"SampleData[{kind}SequencesWithQuality]" for kind in ("", "PairedEnd", "Joined")
)
_MANIFEST_HEADER = ["sample-id", "filename", "direction"]


def type_of(path: FilePath) -> str | None:
    """Return the semantic type, without any properties; None for any other kind of file."""
    if not (Path(path).is_file() and is_zipfile(path)):
        return None
    with naming(path), browsing(Path(path)) as folder:
        artifact = artifact_in(folder)
    return artifact and re.sub(r"\s*%\s*Properties\(.*?\)", "", artifact.type)


def check_type(path: FilePath, wanted: Sequence[str]) -> None:
    found = type_of(path)
    if found is None or found in wanted:
        return
    advice = ""
    if found in _DEMULTIPLEXED:
        advice = "; give it to `budwood profile` as reads"
    elif found.startswith(("EMP", "Multiplexed")):
        advice = "; demultiplex it first"
    raise InputError(f"{path}: this QIIME 2 artifact is a {found}, not a {wanted[0]}{advice}")


def demultiplexed(path: FilePath) -> Mapping[str, Lanes] | None:
    """Return each sample's files as paths into the archive, if it holds demultiplexed reads."""
    if type_of(path) not in _DEMULTIPLEXED:
        return None
    with browsing(Path(path)) as folder:
        manifest = path_of(folder / "data" / "MANIFEST")
        text = read_text(manifest)
        with naming(manifest):
            return _lanes(text, folder / "data")


def _lanes(manifest: str, data: Place) -> dict[str, Lanes]:
    lines = [line for line in manifest.split("\n") if line.strip() and not line.startswith("#")]
    with explaining():
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    if rows[:1] != [_MANIFEST_HEADER] or len(rows) < 2:
        raise InputError(f"expected the header {','.join(_MANIFEST_HEADER)}, and samples below it")
    present = {each.name: each for each in children(data)}
    files: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for row in rows[1:]:
        if len(row) != 3 or row[2] not in ("forward", "reverse"):
            raise InputError(f"{','.join(row)!r} should be a sample, a file and its direction")
        if row[1] not in present:
            raise InputError(f"the file {row[1]!r} of sample {row[0]!r} is missing")
        files[row[0]][row[2] == "reverse"].append(path_of(present[row[1]]))
    lanes: dict[str, Lanes] = {}
    for sample, (forward, reverse) in files.items():
        if forward and reverse and len(forward) != len(reverse):
            raise InputError(f"sample {sample!r} has a file without its mate")
        lanes[sample] = list(zip_longest(forward or reverse, reverse if forward else []))
    return lanes

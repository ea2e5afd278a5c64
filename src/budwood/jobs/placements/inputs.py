"""Find the samples among jplace files, run folders and results."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from budwood.core.errors import InputError, some
from budwood.core.output import SEAL
from budwood.formats.files import (
    STANDARD_INPUT,
    FilePath,
    byte_blocks,
    describe,
    naming,
    read_text,
)
from budwood.formats.jplace import Jplace
from budwood.formats.jplace_stream import stream_jplace
from budwood.jobs.outputs import protect_inputs
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.placements.runs import RunSample
from budwood.jobs.results import JPLACE, PlaceResult, ProfileResult
from budwood.jobs.sources import is_path
from budwood.jobs.store import Store

Placed = FilePath | PlaceResult | ProfileResult | PlacementsResult
Inputs = Placed | Iterable[Placed]
Names = str | Sequence[str]
_ENDING = re.compile(r"\.(?:jplace|json)(?:\.(?:gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_PIECE = 1 << 18  # Bytes.
_DEFAULT_NAMES = ("placements", "epa_result")  # Such a file is known by its folder.
_Vet = Callable[[int], None]  # Told the number of tips before a tree is parsed.


class Source(NamedTuple):
    sample: str
    where: str  # For messages.
    read: Callable[[_Vet], Iterator[Jplace]]  # One block or more.
    run: RunSample | None = None
    file: Path | None = None


def find_sources(inputs: Inputs, sample: Names, marker: str | None) -> list[Source]:
    """Return one for each chosen sample; no placement is read yet."""
    single = is_path(inputs) or not isinstance(inputs, Iterable)
    given: list[Any] = [inputs] if single else list(inputs)  # type: ignore[arg-type]
    return _chosen([part for each in given for part in _parts(each, marker)], sample)


def protect_sources(
    outputs: Iterable[FilePath | None], sources: Iterable[Source], *others: object
) -> None:
    """For results that are no jplace files, and so can be no edited copy of an input."""
    protect_inputs(outputs, filter(is_path, [*(source.file for source in sources), *others]))


def listed(given: Names, known: Sequence[str], what: str, where: str) -> list[str]:
    """Check names. Commas separate them, unless the whole is itself a name."""
    allowed = set(known)
    names = [
        name
        for entry in ([given] if isinstance(given, str) else given)
        for name in ([entry] if entry in allowed else map(str.strip, entry.split(",")))
    ]
    if unknown := [name for name in names if name not in allowed]:
        raise InputError(f"{where} has no {what} {some(unknown)}; it has {some(known)}")
    return names


def _chosen(parts: list[Source], sample: Names) -> list[Source]:
    if not parts:
        raise InputError("give at least one jplace file or folder of results")
    wanted = listed(sample, [part.sample for part in parts], "sample", "the input")
    return [part for part in parts if not wanted or part.sample in wanted]


def _parts(given: Placed, marker: str | None) -> Iterator[Source]:
    if isinstance(given, PlacementsResult):
        for own in given.by_sample():
            yield Source(own.samples[0], own.samples[0], partial(_read_pool, own))
    elif isinstance(given, ProfileResult):
        for name, result in given.samples.items():
            yield _of_result(name, result, marker)
    elif isinstance(given, PlaceResult):
        name = given.folder.name if given.folder else "sample"
        yield _of_result(name, given, marker)
    elif not is_path(given):
        raise InputError(f"expected a jplace file, a folder or a result, not {given!r:.60}")
    elif (path := Path(given)).is_dir():
        yield from _in_folder(path, marker)
    else:
        yield _of_file(_sample_name(path), path)


def _of_file(name: str, file: Path, run: RunSample | None = None) -> Source:
    return Source(name, describe(file), partial(_read_file, file), run, file)


def _read_file(file: Path, vet: _Vet) -> Iterator[Jplace]:
    with naming(file):
        yield from stream_jplace((block for block, _ in byte_blocks(file, _PIECE)), vet)


def _read_text(text: str, vet: _Vet) -> Iterator[Jplace]:
    return stream_jplace(iter(partial(io.BytesIO(text.encode()).read, _PIECE), b""), vet)


def _read_pool(pool: PlacementsResult, _: _Vet) -> Iterator[Jplace]:
    return (block for _, block in pool.blocks())


def _of_result(name: str, result: PlaceResult, marker: str | None) -> Source:
    marker = _marker(result.markers, marker, "the result")
    files, run = result.markers[marker], RunSample(result._store, marker)
    return Source(name, name, lambda vet: _read_text(files.jplace, vet), run)


def _marker(known: Collection[str], marker: str | None, source: object) -> str:
    """Each marker has its own tree, so only one can be taken."""
    if marker not in known and (marker is not None or len(known) > 1):
        raise InputError(f"{source} has the markers {some(known)}; choose one with --marker")
    return next(iter(known)) if marker is None else marker


def _sample_name(path: Path) -> str:
    name = "stdin" if str(path) == STANDARD_INPUT else _ENDING.sub("", path.name)
    return (path.absolute().parent.name or name) if name in ("", *_DEFAULT_NAMES) else name


def _in_folder(folder: Path, marker: str | None) -> list[Source]:
    if (folder / SEAL).is_file():
        found = list(_of_run(folder, marker))
    else:
        files = sorted(folder.glob("[!.]*.jplace*"))
        found = [_of_file(_sample_name(file), file) for file in files if _ENDING.search(file.name)]
    if not found:
        raise InputError(f"{folder} holds no jplace files, and no result of place or profile")
    return found


def _of_run(folder: Path, marker: str | None) -> Iterator[Source]:
    text = read_text(folder / SEAL)
    with naming(folder / SEAL):
        try:
            record = json.loads(text)
            samples = {name: own["folder"] for name, own in record.get("samples", {}).items()}
            files = dict(record.get("placements") or {marker or "": JPLACE})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"not the record of a run of place or profile ({error})") from error
    marker = _marker(files, marker, folder)
    file = files[marker]
    for name, own in (samples or {folder.resolve().name: ""}).items():
        paths = (folder / own / file, folder / own / f"{file}.gz")
        if path := next(filter(Path.exists, paths), None):
            yield _of_file(name, path, RunSample(Store(folder, own), marker))
        elif samples:
            raise InputError(f"{paths[0]} is missing")

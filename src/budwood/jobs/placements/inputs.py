"""Read jplace files, run folders and results, and bring them onto one tree."""

import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from budwood import __version__
from budwood.core.errors import InputError, some
from budwood.core.output import SEAL
from budwood.core.sequences import offsets_of
from budwood.formats.files import STANDARD_INPUT, FilePath, describe, naming, read_text
from budwood.formats.jplace import Jplace, parse_jplace, read_jplace
from budwood.formats.names import fit_names
from budwood.inference.edge_matching import carry
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.placements.runs import RunSample
from budwood.jobs.results import JPLACE, PlaceResult, ProfileResult
from budwood.jobs.sources import is_path
from budwood.jobs.store import Store

Placed = FilePath | PlaceResult | ProfileResult | PlacementsResult
Inputs = Placed | Iterable[Placed]
Names = str | Sequence[str]
_ENDING = re.compile(r"\.(?:jplace|json)(?:\.(?:gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_DEFAULT_NAMES = ("placements", "epa_result")  # Such a file is known by its folder.
log = logging.getLogger(__name__)


class Source(NamedTuple):
    sample: str
    where: str  # For messages.
    read: Callable[[], Jplace]
    run: RunSample | None = None


def load(
    inputs: Inputs, *, sample: Names = (), marker: str | None = None, prefix: bool = False
) -> PlacementsResult:
    """Pool the inputs, or their chosen samples, on the tree of the first.

    `prefix` puts `SAMPLE/` before each name.
    """
    return join(find_sources(inputs, sample, marker), prefix)


def find_sources(inputs: Inputs, sample: Names, marker: str | None) -> list[Source]:
    """Return one for each chosen sample; no placement is read yet."""
    single = is_path(inputs) or not isinstance(inputs, Iterable)
    given: list[Any] = [inputs] if single else list(inputs)  # type: ignore[arg-type]
    return _chosen([part for each in given for part in _parts(each, marker)], sample)


def join(parts: Sequence[Source], prefix: bool) -> PlacementsResult:
    samples = fit_names([part.sample for part in parts], r"[\t\r\n]")
    loaded: list[Jplace] = []
    for part, name in zip(parts, samples, strict=True):
        jplace = _placed_only(part.read(), part.where)
        if loaded:
            jplace = _moved(jplace, part.where, loaded[0], parts[0].where)
        if prefix:
            names = [[(f"{name}/{own}", mass) for own, mass in entry] for entry in jplace.names]
            jplace = replace(jplace, names=names)
        loaded.append(jplace)
    owner = np.repeat(np.arange(len(parts)), [len(jplace.names) for jplace in loaded])
    return PlacementsResult(_joined(loaded), samples, owner)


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
        for index, name in enumerate(given.samples):
            entries = np.flatnonzero(given.sample == index)
            yield Source(name, name, partial(given.placements.take, entries))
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
    return Source(name, describe(file), partial(read_jplace, file), run)


def _of_result(name: str, result: PlaceResult, marker: str | None) -> Source:
    marker = _marker(result.markers, marker, "the result")
    files = result.markers[marker]
    return Source(name, name, lambda: parse_jplace(files.jplace), RunSample(result._store, marker))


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


def _placed_only(jplace: Jplace, source: str) -> Jplace:
    placed = np.diff(jplace.offsets) > 0
    if placed.all():
        return jplace
    names = [name for entry in np.flatnonzero(~placed) for name, _ in jplace.names[entry]]
    log.warning("%s: left out, as they have no placement: %s", source, some(names))
    return jplace.take(np.flatnonzero(placed))


def _moved(jplace: Jplace, source: str, first: Jplace, first_source: str) -> Jplace:
    try:
        edge, distal, rescaled = carry(jplace.tree, first.tree, jplace.edge, jplace.distal)
    except InputError as error:
        raise InputError(f"{source} is on another tree than {first_source}: {error}") from error
    if rescaled:
        log.warning(
            "%s has other branch lengths than %s, whose lengths are used; "
            "placements keep their relative position on each branch",
            *(source, first_source),
        )
    return replace(jplace, tree=first.tree, edge=edge, distal=distal)


def _joined(parts: Sequence[Jplace]) -> Jplace:
    """Keep every field, null where a part lacks it, and the metadata that all parts share."""
    first = parts[0]
    fields = dict.fromkeys(name for part in parts for name in part.others)
    others = {
        name: np.concatenate([p.others.get(name, np.full(len(p.edge), None)) for p in parts])
        for name in fields
    }
    metadata = {
        key: value
        for key, value in first.metadata.items()
        if all(part.metadata.get(key) == value for part in parts)
    }
    edge, likelihood, weight, distal, pendant = map(
        np.concatenate, zip(*(part.columns for part in parts), strict=True)
    )
    return Jplace(
        first.tree,
        [names for part in parts for names in part.names],
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        *(edge, likelihood, weight, distal, pendant),
        metadata | {"edited_by": f"budwood {__version__}"},
        first.numbers,
        others,
    )

"""Make report.html, and the tables that go with it, from a result's files."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from budwood.core.errors import InputError, some
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget, require_memory
from budwood.core.output import SEAL, adopt, check_unclaimed, replacing
from budwood.core.spill import Spill
from budwood.core.tree import Tree
from budwood.core.workers import Workers
from budwood.formats.files import FilePath
from budwood.jobs.options import own_threads
from budwood.jobs.parts import Lineages
from budwood.jobs.report.between import MOST_COMPARED
from budwood.jobs.report.composition import Composition, from_placements, from_profile
from budwood.jobs.report.others import VIEWS
from budwood.jobs.report.own_runs import read_studies
from budwood.jobs.report.page import format_page
from budwood.jobs.report.placed import describe_placements, report_files, samples_of
from budwood.jobs.report.study import Study
from budwood.jobs.report.summary import format_summary
from budwood.jobs.results import REPORT
from budwood.jobs.samples import read_metadata
from budwood.jobs.sources import is_path
from budwood.jobs.store import Store

__all__ = ["render_report", "report", "report_files", "report_memory", "write_report"]

_DEFAULT_OUTPUT = "budwood-report"
_WORKING_BYTES, _BYTES_A_TIP, _BYTES_A_SAMPLE, _BYTES_A_PAIR = 100 << 20, 700, 30_000, 70
Files = dict[str, Iterable[str]]  # By name, in pieces.
log = logging.getLogger(__name__)


def report(
    results: FilePath | Iterable[FilePath],
    output: FilePath | None = None,
    *,
    samples: FilePath | None = None,
    reference: FilePath | None = None,
    taxonomy: Lineages | None = None,
    threads: int | None = None,
    memory: Memory = None,
    force: bool = False,
) -> Path:
    """Write `report.html` and its tables, and return the page's path.

    `results` is a folder that budwood wrote, or any program's jplace files or folders of them.
    One folder gets its report, in place of the one it has; otherwise `output` is
    `budwood-report`. `samples` is a sheet of metadata. `reference` or `taxonomy` gives lineages to
    the tips of jplace files.
    """
    given = [Path(results)] if is_path(results) else [Path(each) for each in results]
    home = given[0] if len(given) == 1 and given[0].is_dir() else None
    folder = Path(output or home or _DEFAULT_OUTPUT)
    at_home = home is not None and folder.resolve() == home.resolve()
    if (folder / REPORT).exists() and not (at_home or force):
        raise InputError(f"{folder} holds a report; use --force to replace it")
    metadata, budget = read_metadata(samples), memory_budget(memory)
    with own_threads(threads) as cores:
        if home and (home / SEAL).is_file():
            if reference is not None or taxonomy is not None:
                raise InputError(
                    f"{home} has its own labels; -r and --taxonomy are for jplace files"
                )
            files = _of_folder(home, metadata, cores, budget)
        else:
            files = _of_jplace(given, reference, taxonomy, metadata, cores, budget)
    _publish(folder, files, own=at_home and (folder / SEAL).is_file())
    return folder / REPORT


def write_report(
    store: Store,
    threads: int = 1,
    trees: Mapping[str, Tree] | None = None,
    workers: Workers | None = None,
) -> None:
    """Add the report to a run's files. For placed reads, `report_files` names what is written.

    A run that has the markers' `trees` at hand saves the time to parse them.
    """
    for name, pieces in _make(store, {}, threads, trees, workers).items():
        with store.open(name) as file:
            file.writelines(_encoded(pieces))


def render_report(store: Store) -> str:
    return "".join(_make(store, {}, 1)[REPORT])


def report_memory(tips: int, samples: int) -> int:
    """Estimate what a report of placed reads adds to a process; the reads make no difference."""
    pairs = samples**2 * (samples <= MOST_COMPARED)
    return _WORKING_BYTES + tips * _BYTES_A_TIP + samples * _BYTES_A_SAMPLE + pairs * _BYTES_A_PAIR


def _check_memory(tips: int, samples: int, budget: int) -> None:
    purpose = f"a report of {samples:,} sample{'s' * (samples != 1)} on {tips:,} tips"
    require_memory(PROCESS_BYTES + report_memory(tips, samples), budget, purpose)


def _of_folder(folder: Path, metadata: Mapping[str, Any], threads: int, budget: int) -> Files:
    try:
        record = json.loads((folder / SEAL).read_bytes())
        reference = record.get("reference", {}) if record["command"] != "bin" else {}
        markers = reference.get("markers") or record.get("markers") or [reference]
        tips = sum(marker.get("tips", 0) for marker in markers)
        _check_memory(tips, len(record.get("samples", [""])), budget)
        return _make(Store(folder), metadata, threads)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder}: the files are not as budwood wrote them ({error!r})"
        ) from error


def _of_jplace(
    files: Sequence[Path],
    reference: FilePath | None,
    taxonomy: Lineages | None,
    metadata: Mapping[str, Any],
    threads: int,
    budget: int,
) -> Files:
    from budwood.jobs.placements.inputs import find_sources
    from budwood.jobs.placements.loading import open_stream
    from budwood.jobs.report.foreign import read_foreign

    stream = open_stream(find_sources(files, (), None), False, budget)
    _check_memory(len(stream.tree.tips), len(stream.samples), budget)
    record, study = read_foreign(stream.collect(), files, reference, taxonomy, Spill())
    composition = from_placements([study], len(record["samples"]))
    return _of_placements(_with(record, metadata), [study], composition, threads)


def _make(
    store: Store,
    metadata: Mapping[str, Any],
    threads: int,
    trees: Mapping[str, Tree] | None = None,
    workers: Workers | None = None,
) -> Files:
    record = json.loads(store.read(SEAL))
    if (command := record["command"]) in VIEWS:
        data = {"run": record} | VIEWS[command](store, record)
        return {REPORT: format_page(f"budwood {command}", command, data)}
    if command not in ("place", "profile", "demo"):
        raise InputError(f"{store.folder}: there is no report for the result of {command!r}")
    studies = read_studies(store, record, trees or {}, Spill(), workers)
    if "samples" in record:
        composition = from_profile(store, list(record["samples"]))
    else:
        composition = from_placements(studies, 1)
    return _of_placements(_with(record, metadata), studies, composition, threads)


def _with(record: dict[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    samples = samples_of(record)
    if metadata and metadata.keys().isdisjoint(samples):
        raise InputError(f"the sample sheet names none of the samples {some(samples)}")
    if absent := [name for name in samples if metadata and name not in metadata]:
        log.warning("the sample sheet lacks %s", some(absent))
    return record | {
        "samples": {
            name: about | {"metadata": about.get("metadata", {}) | metadata.get(name, {})}
            for name, about in samples.items()
        }
    }


def _of_placements(
    record: dict[str, Any], studies: Sequence[Study], composition: Composition, threads: int
) -> Files:
    data, files = describe_placements(record, studies, composition, threads)
    data["run"] = {key: value for key, value in record.items() if key != "samples"}
    summary = format_summary(record, record["samples"], composition, data["note"])
    return files | {REPORT: format_page(f"budwood {record['command']}", "placed", data, summary)}


def _publish(folder: Path, files: Files, *, own: bool) -> None:
    """Replace only what budwood wrote; in a run's `own` folder, the page always counts as that."""
    check_unclaimed(folder, [name for name in files if not (own and name == REPORT)])
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, pieces in files.items():
            with stack.enter_context(replacing(folder / name)).open("wb") as file:
                file.writelines(_encoded(pieces))
    for name in files:
        adopt(folder, name)


def _encoded(pieces: Iterable[str]) -> Iterator[bytes]:
    return (piece.encode(errors="replace") for piece in pieces)

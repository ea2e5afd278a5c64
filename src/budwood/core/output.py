"""Output that appears whole or not at all, and never on top of somebody else's files."""

import json
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from budwood.core.cleanup import on_abort
from budwood.core.errors import NO_ROOM, InputError, some

SEAL = "run.json"  # Published last: a folder that has it is finished.
DRAFT = ".budwood-unfinished"
_MANIFEST = ".budwood-files"  # What budwood wrote in a folder, and so may replace.
_MOVING = "moving.json"  # In a draft: the files that are being published.
_SECONDS_WORTH_KEEPING = 60


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write to; the file takes the place of `path` if the block succeeds."""
    aside = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with on_abort(aside.unlink), naming_faults(path):
            yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """A failed write does not say to which file."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            error.filename = error.filename or str(path)
        raise


def check_output(folder: Path, files: Collection[str] = (), *, force: bool) -> None:
    """Refuse a folder that holds a finished result, or foreign files with the names we need."""
    if SEAL in own_files(folder) and (folder / SEAL).exists() and not force:
        raise InputError(f"{folder} holds a finished result; use --force to replace it")
    check_unclaimed(folder, (*files, SEAL))


def check_unclaimed(folder: Path, files: Collection[str]) -> None:
    """Refuse to write `files` where that would replace something that budwood did not write."""
    if not next(path for path in (folder, *folder.parents) if path.exists()).is_dir():
        raise InputError(f"{folder}: the output must be a folder, but a file is in the way")
    ours = own_files(folder)
    blocked = tuple(f"{it}/" for it in _folders_of(files) if (folder / it).is_file())
    foreign = [
        name
        for name in files
        if name not in ours and (name.startswith(blocked) or os.path.lexists(f"{folder}/{name}"))
    ]
    if foreign:
        raise InputError(
            f"{folder} holds {some(foreign)}, which budwood did not write and will not replace; "
            "choose another folder"
        )


@contextmanager
def drafting(
    folder: Path, files: Collection[str], *, force: bool, resumable: bool = False
) -> Iterator[Path]:
    """Yield a hidden folder in which to write `files` and `SEAL`; publish them on success.

    Until then an earlier result stays whole.
    """
    check_output(folder, files, force=force)
    with workplace(folder / DRAFT, folder, resumable=resumable) as draft:
        _take_back(draft, folder)
        yield draft
        _publish(draft, folder, files)


@contextmanager
def workplace(folder: Path, output: Path, *, resumable: bool) -> Iterator[Path]:
    """Yield a folder that one run at a time holds on its way to `output`, and then remove it.

    A resumable one outlives a failure, unless that is bad input met before much was done.
    """
    created = [path for path in folder.parents if not path.exists()]
    inherited, started = folder.exists(), time.monotonic()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock")
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing to {output}") from None
    except OSError as error:
        raise InputError(f"cannot write to {output}: {error.strerror}") from error

    def discard() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _remove_if_empty(created)

    kept = False
    try:
        with nullcontext() if resumable else on_abort(discard):
            yield folder
    except BaseException as error:
        worth_keeping = inherited or time.monotonic() - started > _SECONDS_WORTH_KEEPING
        kept = resumable and (worth_keeping or not isinstance(error, InputError))
        raise
    finally:
        if not kept:
            discard()  # While it is still ours. NFS keeps the folder until the lock is closed.
        lock.release()
        if not kept:
            _remove_if_empty([folder, *created])


def own_files(folder: Path) -> set[str]:
    """Return the paths, within `folder`, of the files that budwood wrote there."""
    return _listed(folder / _MANIFEST)


def adopt(folder: Path, name: str) -> None:
    """Count a file added to a finished folder as part of its result."""
    _write_manifest(folder, own_files(folder) | {name})


def _publish(draft: Path, folder: Path, files: Collection[str]) -> None:
    old, new = own_files(folder), {*files, SEAL}
    _write_manifest(folder, old | new)
    for name in (SEAL, *(old - new)):
        (folder / name).unlink(missing_ok=True)
        _remove_if_empty([folder / parent for parent in Path(name).parents[:-1]])
    with replacing(draft / _MOVING) as aside:
        aside.write_text(json.dumps(list(files)))
    for parent in _folders_of(files):
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name in (*files, SEAL):
        os.replace(f"{draft}/{name}", f"{folder}/{name}")  # noqa: PTH105 - A study has 100,000.
    _write_manifest(folder, new)


def _take_back(draft: Path, folder: Path) -> None:
    """Undo publishing that was cut short, so that the draft is whole again."""
    if not (folder / SEAL).exists():
        for name in _listed(draft / _MOVING) & own_files(folder):
            if (folder / name).is_file() and not (draft / name).exists():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).replace(draft / name)
    (draft / _MOVING).unlink(missing_ok=True)


def _folders_of(files: Collection[str]) -> set[Path]:
    own = map(Path, {name.rpartition("/")[0] for name in files} - {""})
    return {folder for each in own for folder in (each, *each.parents[:-1])}


def _listed(listing: Path) -> set[str]:
    try:
        names = json.loads(listing.read_bytes())
    except (OSError, ValueError):
        return set()
    return {name for name in names if not Path(name).anchor and ".." not in Path(name).parts}


def _write_manifest(folder: Path, names: set[str]) -> None:
    with replacing(folder / _MANIFEST) as aside:
        aside.write_text(json.dumps(sorted(names), indent=0))


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in filter(Path.exists, folders):
            folder.rmdir()

"""Keep what is costly to build in the user's cache folder, and clear out what lies unused."""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from budwood.core.cleanup import on_abort
from budwood.core.folders import cache_folder, temporary_cache_folder
from budwood.core.output import replacing
from budwood.formats.array_store import DamagedStoreError, load_arrays, save_arrays

Value = TypeVar("Value")
_HOUR, _DAY = 3600, 24 * 3600
_MOST_BYTES, _LONGEST_UNUSED = 20 << 30, 90 * _DAY
_OURS = re.compile(r"[0-9a-f]{32}(\.(lock|unfinished|sum))?")  # The folder may hold other things.
_WORTH_REMEMBERING = 16 << 20  # Bytes; fewer are summed in a few milliseconds.
_SETTLED = 2  # Seconds after which a file cannot change again within one tick of its clock.
log = logging.getLogger(__name__)


def look_up(key: str) -> Any:
    """Map an entry into memory; None if it is absent or damaged."""
    for folder in _folders():
        with suppress(DamagedStoreError):
            value = load_arrays(folder / key, remembered)
            with suppress(OSError):
                os.utime(folder / key)
            return value
    return None


def is_cached(key: str) -> bool:
    return any((folder / key).is_dir() for folder in _folders())


def build_once(key: str, build: Callable[[], Value]) -> Value:
    """Build and store an entry, or wait for the process that is already doing so."""
    entry = _folders(create=True)[-1] / key
    with ExitStack() as stack:
        try:
            stack.callback(_lock(entry).release)
        except OSError as error:
            _warn_uncached(entry.parent, error)
            return build()
        if (value := look_up(key)) is not None:
            return value
        value = build()
        _clear_out(entry.parent)
        try:
            _save(entry, value)
        except OSError as error:
            _warn_uncached(entry.parent, error)
            return value
    if entry.parent != cache_folder():
        log.warning("%s is not writable; set BUDWOOD_CACHE to keep indexes longer", cache_folder())
    log.info("Index saved in %s", entry)
    return look_up(key) or value  # Mapped, its pages are shared with other runs.


def remembered(path: Path, purpose: str, compute: Callable[[], str]) -> str:
    """Sum a large file once a day at most, unless it was written, replaced or moved since.

    Every write changes a file's ctime, which no program can set back. `path` may lead into an
    archive.
    """
    file = next(each for each in (path, *path.parents) if each.exists())
    state, now = file.stat(), time.time()
    if state.st_size < _WORTH_REMEMBERING or now - state.st_ctime < _SETTLED:
        return compute()
    identity = state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
    key = hashlib.sha256(repr((path.absolute(), purpose, identity)).encode()).hexdigest()[:32]
    note = _folders(create=True)[-1] / f"{key}.sum"
    with suppress(OSError):
        found, _, again = note.read_text(errors="replace").partition(" ")
        if found and found == again and 0 <= now - note.stat().st_mtime < _DAY:
            return found
    found = compute()
    with suppress(OSError), file.open("rb") as stream:
        os.fsync(stream.fileno())  # Or a crash could lose what the note vouches for.
        note.parent.mkdir(parents=True, exist_ok=True)
        with replacing(note) as aside:
            aside.write_text(f"{found} {found}")  # Twice, so that damage to the note shows.
        _clear_out(note.parent)
    return found


def _folders(*, create: bool = False) -> list[Path]:
    """A read-only cache is still read; new entries go to the last folder."""
    own = cache_folder()
    existing = next(each for each in (own, *own.absolute().parents) if os.path.exists(each))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        with suppress(OSError):
            return [own, temporary_cache_folder(create=create)]
    return [own]


def _lock(entry: Path) -> FileLock:
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another run to finish the index")
        lock.acquire()
    return lock


def _save(entry: Path, value: Any) -> None:
    aside = entry.with_suffix(".unfinished")
    try:
        with on_abort(lambda: _remove(aside)):
            save_arrays(aside, value)
        _remove(entry)
        aside.rename(entry)
    finally:
        _remove(aside)


def _clear_out(folder: Path) -> None:
    """Remove what killed runs left, what is long unused, and the oldest of too much.

    A run that has an entry mapped keeps its pages.
    """
    now, total = time.time(), 0
    with suppress(OSError):  # Another run may be clearing out too.
        ours = (path for path in folder.iterdir() if _OURS.fullmatch(path.name))
        for age, path in sorted((now - path.stat().st_mtime, path) for path in ours):
            if path.suffix == ".unfinished":
                with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
                    _remove(path)
            elif path.suffix and age > _LONGEST_UNUSED:
                path.unlink()
            elif (path / "arrays.bin").is_file():
                total += (path / "arrays.bin").stat().st_size
                # One run may need many entries, so those in use stay whatever their size.
                if age > (_HOUR if total > _MOST_BYTES else _LONGEST_UNUSED):
                    _remove(path)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _warn_uncached(folder: Path, error: OSError) -> None:
    log.warning(
        "cannot keep the index in %s (%s), so every run builds it; set BUDWOOD_CACHE to "
        "another folder",
        *(folder, error.strerror),
    )

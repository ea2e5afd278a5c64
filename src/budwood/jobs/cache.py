"""Keep what is costly to build in the user's cache folder."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from budwood.formats.array_store import DamagedStoreError, load_arrays, save_arrays

Value = TypeVar("Value")
log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("BUDWOOD_CACHE") or user_cache_path("budwood", appauthor=False))


def look_up(key: str) -> Any:
    """Map an entry into memory; None if it is absent or damaged."""
    try:
        return load_arrays(cache_folder() / key)
    except DamagedStoreError:
        return None


def build_once(key: str, build: Callable[[], Value]) -> Value:
    """Build and store an entry, or wait for the process that is already doing so."""
    entry = cache_folder() / key
    with ExitStack() as stack:
        try:
            stack.callback(_lock(entry).release)
        except OSError as error:
            _warn_uncached(error)
            return build()
        if (value := look_up(key)) is not None:
            return value
        value = build()
        aside = entry.with_name(f"{key}.unfinished")
        stack.callback(shutil.rmtree, aside, ignore_errors=True)
        try:
            save_arrays(aside, value)
            shutil.rmtree(entry, ignore_errors=True)
            aside.rename(entry)
        except OSError as error:
            _warn_uncached(error)
        else:
            log.info("Index saved in %s", entry)
        return value


def _lock(entry: Path) -> FileLock:
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry.with_name(f"{entry.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another run to finish the index")
        lock.acquire()
    return lock


def _warn_uncached(error: OSError) -> None:
    log.warning(
        "cannot keep the index in %s (%s), so every run builds it; set BUDWOOD_CACHE to "
        "another folder",
        cache_folder(),
        error.strerror,
    )

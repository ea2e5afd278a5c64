"""Settings of glibc's malloc, where its surroundings would make it slow or fail."""

import ctypes
import os
import platform
import resource

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_ARENA_BYTES, _ARENA_SHARE = 64 << 20, 0.1


def keep_freed_memory(size: int | None) -> None:
    """Dask has glibc give memory back at once, so every large array would be paged in afresh.

    None puts Dask's setting back.
    """
    if (theirs := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdigit():
        _set(_TRIM_THRESHOLD, size or int(theirs))
        _set(_MMAP_THRESHOLD, size // 2 if size else 128 << 10)


def spare_address_space() -> None:
    """Each thread reserves an arena, which takes no memory but does count against `ulimit -v`."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY and "MALLOC_ARENA_MAX" not in os.environ:
        _set(_ARENA_MAX, max(1, int(_ARENA_SHARE * limit / _ARENA_BYTES)))


def _set(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)

"""The cores and memory that the machine, a container or a batch system allows this process."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Count the cores that this process may use."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        old = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        if len(quota := _numbers(group / "cpu.max") or old) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min([*limits, _variable("SLURM_CPUS_PER_TASK") or limits[0]])


def available_memory() -> int:
    """Return the bytes that this process may hold."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    cores = _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE") or 1
    if megabytes := _variable("SLURM_MEM_PER_NODE") or _variable("SLURM_MEM_PER_CPU") * cores:
        limits.append(megabytes << 20)
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    return min(limit for limit in (*limits, address_space) if limit > 0)


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of our cgroup and those above it, whose limits bind too."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, place = line.split(":", 2)  # Version 2 names no controllers.
            if not controllers or controller in controllers.split(","):
                root, own = _GROUPS / (controllers and controller), Path(place.lstrip("/"))
                yield from (root / folder for folder in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """No limit is written as `max` or `-1`."""
    try:
        return [int(word) for word in path.read_text().split() if word.isdigit()]
    except OSError:
        return []


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0

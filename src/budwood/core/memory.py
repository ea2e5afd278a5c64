"""A job's memory budget, and the refusal of work that cannot fit in it."""

import math
import re
from numbers import Integral

from budwood.core.errors import InputError
from budwood.core.limits import available_memory

Memory = str | int | None
"""Bytes, or text such as `8G`. None is a share of what the machine or its cgroup allows."""

PROCESS_BYTES = 200 << 20  # Python, NumPy and Numba with cached kernels, before any data.
_DEFAULT_SHARE = 0.8
_LEAST = 64 << 20
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?")


class OverBudgetError(InputError):
    """The work would take more memory than is allowed."""


def memory_budget(memory: Memory = None) -> int:
    """Return the bytes that the whole process may take."""
    if memory is None:
        return int(_DEFAULT_SHARE * available_memory())
    size = 0
    if isinstance(memory, Integral):
        size = int(memory)
    elif found := _SIZE.fullmatch(str(memory).strip().upper()):
        size = int(float(found[1]) * 1024 ** (1 + "KMGT".index(found[2])))
    if size < _LEAST:
        raise InputError(f"--memory must be a size such as 8G or 500M, from 64M up; not {memory!r}")
    return min(size, available_memory())


def require_memory(need: float, budget: int, purpose: str, advice: str = "") -> None:
    """Refuse, before the work, what would take `need` bytes at its peak."""
    if need > budget:
        remedy = f"give --memory {format_size(need)}"
        if need > available_memory():
            remedy = "use a machine with more"
        raise OverBudgetError(
            f"{purpose} would take about {format_size(need)} of memory, and "
            f"{format_size(budget)} is allowed; {advice and advice + ', or '}{remedy}"
        )


def threads_within(budget: int, shared: float, each: float, threads: int, purpose: str) -> int:
    """Return as many of `threads` as fit, at `each` bytes beside `shared`; refuse if none does."""
    require_memory(shared + each, budget, purpose)
    return max(1, min(threads, int((budget - shared) // max(each, 1))))


def format_size(size: float) -> str:
    """Round up to a size that --memory takes."""
    if size < 1 << 30:
        return f"{math.ceil(size / (1 << 20))}M"
    return f"{math.ceil(10 * size / (1 << 30)) / 10:.1f}".removesuffix(".0") + "G"

"""The one place for Numba's options."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that threads can run side by side; the result is cached on disk."""
    return njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call: inlined, and with no Python wrapper to build."""
    return njit(
        error_model="numpy", forceinline=True, no_cfunc_wrapper=True, no_cpython_wrapper=True
    )(function)

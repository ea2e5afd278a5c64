"""The one place for Numba's options."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import is_jitted

from budwood.core.kernel_cache import KernelCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that threads can run side by side; the result is cached on disk."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if is_jitted(compiled):  # Not under NUMBA_DISABLE_JIT.
        compiled._cache = KernelCache(compiled)
    return compiled


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that neither makes nor returns an array.

    It is inlined and counts no references, which would cost more than its work in a hot loop.
    """
    return njit(
        error_model="numpy",
        forceinline=True,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=True,
        _nrt=False,
    )(function)


def routine(function: Callable[..., Any]) -> Any:
    """Like `subkernel`, for a function too large to inline wherever it is called."""
    return njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False)(
        function
    )

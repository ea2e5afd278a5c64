"""Name all that a kernel's machine code depends on, so that stale code is never run.

Numba copies into a kernel the functions that it calls, the values of the globals that they read
and the layout of its arguments. Its own cache looks only at the kernel's file.
"""

import sys
from collections.abc import Iterator
from enum import EnumMeta
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted


def code_stamp(kernel: Any) -> bytes:
    """Return a digest of a kernel and of all that it names, however indirectly.

    Comments, line numbers and the rest of a file do not count.
    """
    package = kernel.__module__.partition(".")[0]
    digest = sha256()
    seen: dict[Any, int] = {}
    waiting: list[Any] = [kernel]
    while waiting:
        value = waiting.pop()
        if is_jitted(value):
            if value in seen:
                digest.update(b"again %d" % seen[value])
                continue
            seen[value] = len(seen)
            parts = [sorted(value.targetoptions.items()), *_named_by(value.py_func, package)]
        elif isinstance(value, CodeType):
            shape = value.co_argcount, value.co_varnames, value.co_names, value.co_exceptiontable
            parts = [value.co_code, repr(shape), value.co_consts]
        elif isinstance(value, tuple):
            parts = [type(value), *value]
        else:
            digest.update(_describe(value, package).encode() + b"\0")
            continue
        digest.update(b"%d parts" % len(parts))
        waiting += parts
    return digest.digest()


def layout(argument: Any) -> str:
    """Describe an argument's Numba type. Its own name leaves out the fields of a named tuple."""
    if not isinstance(argument, types.BaseTuple):
        return str(argument)
    kind = getattr(argument, "instance_class", tuple)
    return f"{_describe(kind, '')}({', '.join(map(layout, argument))})"


def _named_by(function: FunctionType, package: str) -> Iterator[Any]:
    yield function.__code__
    yield function.__defaults__
    yield tuple(cell.cell_contents for cell in function.__closure__ or ())
    names = list(_names(function.__code__))  # Of attributes too, which does no harm.
    scopes = [function.__globals__]
    for scope in scopes:
        for name in filter(scope.__contains__, names):
            value = scope[name]
            yield value
            is_ours = isinstance(value, ModuleType) and _is_in(value.__name__, package)
            if is_ours and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any, package: str) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, EnumMeta):
        return repr(list(value))
    if isinstance(value, type):
        fields = getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
        return f"{value.__module__}.{value.__qualname__}{fields}"
    if callable(value) and hasattr(value, "__name__"):
        home = getattr(value, "__module__", None) or ""
        # Ours are intrinsics, whose code generators are spread over their file.
        is_ours = _is_in(home, package) or _is_in(home, "budwood")
        return f"{home}.{value.__name__} {_source_digest(home) if is_ours else ''}"
    return repr(value)


def _is_in(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


@cache
def _source_digest(module: str) -> str:
    return sha256(Path(sys.modules[module].__file__ or "").read_bytes()).hexdigest()

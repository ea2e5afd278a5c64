"""Keep compiled kernels on disk.

Numba's own cache fails at import where it cannot write, and at a call on a damaged file. It numbers
its files through an index that two processes can overwrite, each then loading the other's code.
Here a file is named for what it holds, carries a checksum, and appears in one step.
"""

import logging
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from budwood import __version__
from budwood.core.folders import cache_folder, temporary_cache_folder
from budwood.core.kernel_stamp import code_stamp, layout

log = logging.getLogger(__name__)
_DIGEST_BYTES = sha256().digest_size
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "OPT", "USING_SVML")


class KernelCache:
    """Has the methods that a Numba dispatcher calls on its cache."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._source = Path(kernel.py_func.__code__.co_filename)

    @property
    def cache_path(self) -> str:
        return str(next(self._folders()))

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context)
        for folder in self._folders():
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            seal, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if seal == self._seal(payload):
                rtsys.initialize(context)  # Numba would load all of its compiler here, and SciPy.
                return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Addresses hold only in this process.
            return
        name = self._file_name(signature, compiled.target_context)
        payload = dumps(compiled._reduce())
        for folder in self._folders(create=True):
            with suppress(OSError):
                return _write(folder / name, self._seal(payload) + payload)
        _warn_uncached()

    @cached_property
    def _stamp(self) -> bytes:
        return code_stamp(self._kernel)

    def _seal(self, payload: bytes) -> bytes:
        """A file whose seal differs is damaged or stale, and will be replaced."""
        return sha256(self._stamp + payload).digest()

    def _file_name(self, signature: Any, context: Any) -> str:
        variant = (
            [layout(argument) for argument in signature],
            context.codegen().magic_tuple(),  # The system, the processor and its features.
            [getattr(numba.config, setting, None) for setting in _SETTINGS],
            sys.implementation.cache_tag + sys.abiflags,
            (__version__, llvmlite.__version__, numba.__version__, np.__version__),
        )
        digest = sha256(repr(variant).encode()).hexdigest()[:24]
        return f"{self._kernel.__module__}.{self._kernel.__qualname__}-{digest}.kernel"

    def _folders(self, *, create: bool = False) -> Iterator[Path]:
        """All are read, so a read-only image can hold kernels; the first writable is written."""
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR)
        else:
            yield self._source.with_name("__pycache__")
        yield cache_folder() / "kernels"
        with suppress(OSError):
            yield temporary_cache_folder(create=create) / "kernels"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f"{os.urandom(8).hex()}.unfinished")
    try:
        aside.write_bytes(content)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


@cache
def _announce_compiling() -> None:
    if os.isatty(2):  # Only someone who waits needs to know why.
        log.info("Compiling for this processor; later runs do not wait for that")


@cache
def _warn_uncached() -> None:
    log.warning(
        "cannot keep compiled code in %s, so every run compiles it; set BUDWOOD_CACHE to another "
        "folder",
        cache_folder(),
    )

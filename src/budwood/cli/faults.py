"""The one place where faults become messages and exit statuses."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from budwood.core.cleanup import undo_all
from budwood.core.errors import NO_ROOM, InputError

BAD_INPUT, FAILED = 2, 1
_GRACE_SECONDS = 1.0
_MATHS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def run_guarded(
    program: str, command: Callable[[list[str]], int], arguments: Sequence[str] | None
) -> int:
    """Give `command` the arguments, by default those of the process; return the exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        _tune_process()
        _watch_for_signals(program)
    try:
        with _termination_as_interrupt():
            status = command([word for word in words if word != "--debug"])
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        return FAILED
    except (Exception, KeyboardInterrupt) as error:
        if "--debug" in words:
            raise
        status, message = _explain(error)
        print(f"{program}: {message}", file=sys.stderr)
    return status


def _tune_process() -> None:
    """Start no maths threads, and spare the collector from combing through Numba's modules."""
    os.environ.update(dict.fromkeys(_MATHS_THREADS, "1"))
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0002)  # A worker back from a kernel needs the GIL only briefly.
    for name in ("distributed.client", "tornado.application"):
        logging.getLogger(
            name
        ).disabled = True  # They add tracebacks to our word on a lost cluster.


def _watch_for_signals(program: str) -> None:
    """End the process soon after Ctrl-C or SIGTERM, even while a kernel keeps Python waiting."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)

    def watch() -> None:
        while (number := os.read(reading, 1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(_GRACE_SECONDS)
        try:
            undo_all()
            os.write(2, f"{program}: interrupted by {signal.Signals(number).name}\n".encode())
        finally:
            os._exit(FAILED)

    threading.Thread(target=watch, daemon=True).start()


def _explain(error: BaseException) -> tuple[int, str]:
    match error:
        case InputError():
            return BAD_INPUT, f"error: {error}"
        case KeyboardInterrupt():
            return FAILED, "interrupted"
        case MemoryError():
            return FAILED, f"error: out of memory. {error}"
        case OSError() if error.errno in NO_ROOM:
            return FAILED, f"error: {error}; make room, and give the command again"
        case OSError():
            return FAILED, f"error: {error}"
    return FAILED, f"internal error: {error!r}; --debug shows the traceback for a bug report"


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let a scheduler's SIGTERM clean up as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)

"""Turn whatever a decoder or a decompressor raises into a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from budwood.core.errors import InputError


def not_text(near: bytes) -> InputError:
    return InputError(f"not UTF-8 text, near {near!r}; save it as UTF-8 (in Excel, 'CSV UTF-8')")


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise not_text(error.object[max(0, error.start - 20) : error.end + 20]) from error
    except Exception as error:  # Each decompressor has exception classes of its own.
        reason = getattr(error, "strerror", None) or f"cut short or damaged ({error})"
        raise InputError(f"cannot be read: {reason}") from error

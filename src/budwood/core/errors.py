"""Faults that the user can fix."""

import errno
from collections.abc import Collection
from itertools import islice

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """Bad input or wrong usage; shown without a traceback."""


def some(names: Collection[str], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    shown = ", ".join(repr(name) for name in islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"

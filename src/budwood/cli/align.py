"""The `align` command."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
ALIGNMENT_COMMANDS: tuple[Callable[..., None], ...] = ()

"""The `build` command."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
REFERENCE_COMMANDS: tuple[Callable[..., None], ...] = ()

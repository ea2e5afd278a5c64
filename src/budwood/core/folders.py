"""Where budwood keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("BUDWOOD_CACHE") or user_cache_path("budwood", appauthor=False))


def temporary_cache_folder(*, create: bool) -> Path:
    """Return a folder for a user whose home is read-only; OSError unless it is theirs alone."""
    from tempfile import gettempdir

    folder = Path(gettempdir(), f"budwood-{os.getuid()}")
    if create:
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022 or folder.is_symlink():
        raise PermissionError(f"{folder} is not private")
    return folder

"""Fit users' names to places that do not take every character."""

import re
from collections.abc import Sequence

_UNFIT_FOR_FOLDERS = r"[/\\\x00-\x1f\ud800-\udfff]|^\.\.?$|^$"
_LONGEST = 240  # Bytes; most file systems allow 255.


def folder_names(names: Sequence[str]) -> list[str]:
    return fit_names(names, _UNFIT_FOR_FOLDERS)


def fit_names(names: Sequence[str], unfit: str) -> list[str]:
    """Put `_` for each match of `unfit`; number the names that then differ in case at most."""
    fitted = [
        re.sub(unfit, "_", name).encode()[:_LONGEST].decode(errors="ignore") for name in names
    ]
    keepers = {new.casefold(): at for at, new in reversed([*enumerate(fitted)]) if new == names[at]}
    for at, stem in enumerate(fitted):
        copy = 1
        while keepers.setdefault(fitted[at].casefold(), at) != at:
            copy += 1
            fitted[at] = f"{stem}.{copy}"
    return fitted

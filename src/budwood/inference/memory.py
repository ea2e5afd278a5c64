"""Refuse at once what could not fit in memory."""

import psutil

from budwood.core.errors import InputError


def require_memory(size: float, purpose: str, advice: str) -> None:
    present = psutil.virtual_memory().total
    if size > 0.8 * present:
        raise InputError(
            f"{purpose} would take {size / 1e9:,.0f} GB of memory, and this computer has "
            f"{present / 1e9:,.0f} GB; {advice}"
        )

"""What a reader refuses for its size; docs/formats.md lists it all."""

from budwood.core.errors import InputError
from budwood.core.memory import format_size, memory_budget

# Compressed data may unpack to this many bytes, plus a multiple of its packed size. An alignment
# that is nearly all gaps packs about 100 times in gzip or zip, and far more with a longer window.
FREE_BYTES = 64 << 20
_MOST_DEFLATED, _MOST_PACKED = 500, 5000


def check_unpacked(size: int, packed: int, what: str = "it", *, deflated: bool = True) -> None:
    times = _MOST_DEFLATED if deflated else _MOST_PACKED
    if size > (limit := FREE_BYTES + times * packed):
        raise InputError(
            f"{what} unpacks to {size:,} bytes or more, past the limit of {limit:,} "
            f"({FREE_BYTES >> 20} MiB and {times:,} times its packed size); "
            "if you trust it, unpack it yourself"
        )


def check_held(size: int, what: str, copies: int = 3) -> None:
    """Refuse what must be held in one piece, and cannot be; parsing makes `copies` of it."""
    if size > FREE_BYTES and size > (limit := memory_budget() // copies):
        raise InputError(
            f"{what} is over {format_size(limit)}, the most that this machine's memory can read "
            "in one piece"
        )

"""A2M and A3M: FASTA whose insertions are in lower case, with or without dots to pad them."""

import re
from itertools import repeat
from string import ascii_lowercase

from budwood.formats.limits import check_held

_INSERTED = ascii_lowercase.encode()
_MATCH = re.compile(rb"([^a-z])")


def pad_insertions(rows: list[bytes]) -> list[bytes]:
    """Add the dots that were left out. Rows of any other kind come back as they are."""
    if len(set(map(len, rows))) < 2:
        return rows
    width = len(rows[0].translate(None, _INSERTED))
    matches = (row.translate(None, _INSERTED) for row in rows)
    if not all(len(each) == width and each.isupper() and b"." not in each for each in matches):
        return rows
    widths = [0] * (2 * width + 1)
    for row in rows:
        widths = list(map(max, widths, map(len, _MATCH.split(row))))
    check_held(len(rows) * sum(widths), "the alignment, with its insertions padded,")
    return [b"".join(map(bytes.ljust, _MATCH.split(row), widths, repeat(b"."))) for row in rows]

"""A2M and A3M: FASTA whose insertions are in lower case, with or without dots to pad them."""

import re
from string import ascii_lowercase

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
    pieces = [_MATCH.split(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*pieces, strict=True)]
    return [
        b"".join([piece.ljust(width, b".") for piece, width in zip(row, widths, strict=True)])
        for row in pieces
    ]

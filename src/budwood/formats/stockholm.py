"""Stockholm and Clustal: blocks of lines that each hold a name and a piece of its row."""

import re

from budwood.core.errors import InputError

BLOCKS_HEADER = re.compile(
    r"\s*+(?:(# STOCKHOLM)|CLUSTAL|[^\n>@#;]{0,40}(?:sequence alignment|alignment in Clustal)).*"
)
_CONSERVATION = " \t*:."


def parse_blocks(text: str) -> tuple[list[str], list[bytes], list[int]]:
    """Return names, rows and the lines on which they start."""
    header = BLOCKS_HEADER.match(text)
    assert header
    pieces: dict[str, list[str]] = {}
    first_lines: dict[str, int] = {}
    block: dict[str, int] = {}
    ended = False
    for number, line in enumerate(text[header.end() :].split("\n"), header[0].count("\n") + 1):
        if not line.strip(_CONSERVATION).strip():
            block = {}
            continue
        if ended:
            raise InputError(f"line {number}: more follows the first alignment; give exactly one")
        name, *rest = line.split()
        ended = name == "//"
        if ended or name.startswith("#"):
            continue
        if block.setdefault(name, number) != number:
            raise InputError(f"lines {block[name]} and {number} are both named {name!r}")
        if len(rest) > 1 and rest[-1].isdigit():  # Clustal's running count of residues.
            rest.pop()
        if len(rest) != 1:
            raise InputError(f"line {number} should hold a name and a sequence")
        pieces.setdefault(name, []).append(rest[0])
        first_lines.setdefault(name, number)
    if header[1] and not ended:
        raise InputError("the alignment is cut short: it does not end with '//'")
    return list(pieces), ["".join(row).encode() for row in pieces.values()], [*first_lines.values()]

"""Read a jplace file of any size in blocks of entries."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.jit import kernel
from budwood.core.spill import Spill, fetch_value
from budwood.formats.files import decode
from budwood.formats.jplace import Entries, Jplace, explaining_jplace, interpret, parse_entries
from budwood.formats.limits import check_held

_BLOCK = 1 << 20  # Bytes of entries.
_KEY = re.compile(rb'"placements"\s*:\s*\[\Z')
_NEEDED = {"tree", "fields", "version", "metadata"}
_WRAPPER = '{"placements":[%s]}'
_QUOTE, _BACKSLASH, _COMMA, _LIST, _LIST_END, _OBJECT, _OBJECT_END = b'"\\,[]{}'
_DEPTH, _QUOTED, _ESCAPED = range(3)


def stream_jplace(texts: Iterable[bytes], vet: Callable[[int], None]) -> Iterator[Jplace]:
    """Yield one block or more, given the file's bytes in pieces.

    Most programs write the fields after the entries, which then wait in a scratch file. `vet` is
    told the number of tips before the tree is parsed.
    """
    outside, spill, waiting, done = bytearray(), Spill(), [], 0
    head: dict[str, Any] | None = None

    def block(document: dict[str, Any], entries: Entries) -> Jplace:
        nonlocal done
        assert head is not None
        if not done:
            vet(head["tree"].count(",") + 1)
        found = interpret(head | document, entries, done)
        done += len(found.names)
        return found

    with explaining_jplace():
        for number, (line, text) in enumerate(_cut(texts, outside)):
            if not number:
                head = _early_head(outside)
            if head:
                yield block(*_parse_block(text, line))
            else:
                waiting.append(spill.keep_value(_parse_block(text, line)))
        head, entries = parse_entries(decode(bytes(outside)))
        yield from (block(*fetch_value(kept)) for kept in waiting)
        if not done:
            yield block({}, entries)


def _early_head(start: bytearray) -> dict[str, Any] | None:
    """Return what comes before the entries, if nothing is missing from it."""
    with suppress(ValueError):
        head: dict[str, Any] = json.loads(decode(bytes(start)) + "]}", strict=False)
        if head.keys() >= _NEEDED:
            return head
    return None


def _parse_block(text: str, line: int) -> tuple[dict[str, Any], Entries]:
    try:
        return parse_entries(_WRAPPER % text)
    except json.JSONDecodeError as error:
        at = max(error.pos - _WRAPPER.index("%"), 0)
        raise json.JSONDecodeError(error.msg, "\n" * line + text, line + at) from None


def _cut(texts: Iterable[bytes], outside: bytearray) -> Iterator[tuple[int, str]]:
    """Yield runs of whole entries, each with the lines before it; add all else to `outside`."""
    state, held, line, inside = np.zeros(3, np.int64), bytearray(), 0, False
    for text in texts:
        check_held(len(outside) + len(held), "the tree, or one placement,")
        data = memoryview(bytearray(text))
        while data:
            stop, comma, turns = _advance(np.frombuffer(data, np.uint8), state)
            piece, data = bytes(data[:stop]), data[stop:]
            if not inside:
                outside += piece
                line += piece.count(b"\n")
                inside = turns and bool(_KEY.search(outside[-100:]))
                continue
            ends = turns or (comma >= 0 and len(held) + comma >= _BLOCK)
            cut = len(held) + (stop - 1 if turns else comma)
            held += piece
            if ends:
                yield line, decode(bytes(held[:cut]))
                line, held = line + held.count(b"\n", 0, cut), held[cut + 1 :]
            if turns:
                outside += b"]"
                inside = False


@kernel
def _advance(text: NDArray[np.uint8], state: NDArray[np.int64]) -> tuple[int, int, bool]:
    """Go on to where a list at the document's top opens or closes, or else to the end.

    Return how far that is, the last comma between the list's items, and whether it was found.
    """
    depth, quoted, escaped = state[_DEPTH], state[_QUOTED], state[_ESCAPED]
    at, comma, turns = 0, -1, False
    while at < len(text) and not turns:
        mark = text[at]
        if escaped:
            escaped = 0
        elif mark == _QUOTE:
            quoted = 1 - quoted
        elif quoted:
            escaped = np.int64(mark == _BACKSLASH)
        elif mark in (_LIST, _OBJECT):
            depth += 1
            turns = depth == 2 and mark == _LIST
        elif mark in (_LIST_END, _OBJECT_END):
            depth -= 1
            turns = depth == 1 and mark == _LIST_END
        elif depth == 2 and mark == _COMMA:
            comma = at
        at += 1
    state[_DEPTH], state[_QUOTED], state[_ESCAPED] = depth, quoted, escaped
    return at, comma, turns

"""Newick trees. Names are kept exactly: an underscore stays an underscore."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from math import isfinite, isnan, nan

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree

_NOTES = r"\s*+(?:\[[^\]]*+\]\s*+)*+"  # White space and comments.
_NODE = rf"""
    (?P<opened>(?:{_NOTES}\()*+) {_NOTES}
    (?: '(?P<quoted>(?:[^']|'')*+)' | (?P<bare>[^'()\[\],:;BRACES][^()\[\],:;BRACES]*+) )?
    (?P<tail> {_NOTES} (?: : {_NOTES} (?P<length>[^()\[\],:;{{]*+) {_NOTES} )? TAG )
    (?P<end>[,);]|\Z)?
"""
_PLAIN_NODE = re.compile(_NODE.replace("BRACES", "").replace("TAG", ""), re.VERBOSE)
_TAGGED_NODE = re.compile(
    _NODE.replace("BRACES", "{").replace("TAG", rf"(?:\{{\d+\}}{_NOTES})?"), re.VERBOSE
)
_BETWEEN_TREES = re.compile(rf"{_NOTES}(?:;{_NOTES})*+")
_COMMENT = re.compile(r"\[[^\]]*\]")
_EDGE_TAG = re.compile(r"[\[{]([0-9]{1,18})[\]}]\s*+$")
_DECIMAL_COMMA = re.compile(r":\s*+-?\d++,\d++(?:[eE][-+]?\d++)?\s*+")
_NEEDS_QUOTES = r"""[\s()\[\]{}',:;="\\]"""
_MOST_NODES = 50_000_000
_WRITTEN_AT_ONCE = 1 << 16  # Nodes.


def check_tip_names(tree: Tree) -> None:
    if "" in tree.tip_names:
        raise InputError(f"tip number {tree.tip_names.index('') + 1} has no name")
    if len(set(tree.tip_names)) < len(tree.tips):
        repeated = [name for name, count in Counter(tree.tip_names).items() if count > 1]
        raise InputError(f"more than one tip is named {some(repeated)}")


def parse_newick(text: str, first_line: int = 1) -> Tree:
    return _parse_only(text, _PLAIN_NODE, first_line)[0]


def parse_newicks(text: str) -> Iterator[Tree]:
    _check_size(text)
    at = _next_tree(text, 0)
    while at < len(text):
        tree, _, at = _parse(text, _PLAIN_NODE, at, 1)
        yield tree


def parse_tagged_newick(text: str) -> tuple[Tree, NDArray[np.int64]]:
    """Parse jplace's tree; also return the `{n}` or `[n]` of the edge above each node, or -1."""
    tree, tags = _parse_only(text, _TAGGED_NODE, 1)
    ordered = np.sort(tags[tags >= 0])
    if len(repeated := ordered[1:][np.diff(ordered) == 0]):
        raise InputError(f"more than one edge of the tree has the number {repeated[0]}")
    return tree, tags


def _parse_only(
    text: str, pattern: re.Pattern[str], first_line: int
) -> tuple[Tree, NDArray[np.int64]]:
    if not text.strip():
        raise InputError("there is no tree")
    if text.lstrip()[:6].upper() == "#NEXUS":
        raise InputError("this is NEXUS; save the tree as Newick")
    _check_size(text)
    tree, tags, at = _parse(text, pattern, 0, first_line)
    if at < len(text):
        raise _fault(text, first_line, at, "more follows the first tree; give exactly one")
    return tree, tags


def _check_size(text: str) -> None:
    if len(text) > _MOST_NODES and max(text.count(","), text.count("(")) > _MOST_NODES:
        raise InputError(f"the limit is {_MOST_NODES:,} tips, and as many inner nodes, in a file")


def _next_tree(text: str, at: int) -> int:
    between = _BETWEEN_TREES.match(text, at)
    assert between
    return between.end()


def _parse(
    text: str, pattern: re.Pattern[str], start: int, first_line: int
) -> tuple[Tree, NDArray[np.int64], int]:
    """Return a tree, its edge tags if the pattern has them, and where the next tree starts."""
    fault = partial(_fault, text, first_line)
    labels: list[str] = []
    lengths, parent, tags = array("d"), array("i"), array("q")
    tagged, last_tail = pattern is _TAGGED_NODE, ""
    orphans: list[int] = []
    clades: list[int] = []  # For each open parenthesis, where its children start in `orphans`.
    closed: list[int] = []
    for node, match in enumerate(pattern.finditer(text, start)):
        opened, quoted, bare, tail, length, end = match.groups()
        if opened:
            if closed:
                raise fault(match.start(), "a comma is missing")
            count = (_COMMENT.sub("", opened) if "[" in opened else opened).count("(")
            clades += [len(orphans)] * count
        if end is None:
            raise fault(match.end(), "this is not Newick; a name may need quotes")
        try:
            value = float(length.replace("\n", "")) if length else nan
        except ValueError:
            value = nan
        if length and not isfinite(value):
            raise fault(match.start("length"), "a branch length is not a number")
        if (
            bare
            and not (length or opened or closed)
            and _DECIMAL_COMMA.fullmatch(f"{last_tail},{bare}")
        ):
            raise fault(match.start(), "write branch lengths without a decimal comma")
        if bare:  # Mail and editors wrap lines anywhere.
            labels.append(bare.rstrip().replace("\n", ""))
        else:
            labels.append(quoted.replace("''", "'") if quoted else "")
        lengths.append(value)
        last_tail = tail
        if tagged:
            tags.append(int(tag[1]) if (tag := _EDGE_TAG.search(tail)) else -1)
        parent.append(-1)
        for child in closed:
            parent[child] = node
        if (end in ("", ";")) == bool(clades):
            raise fault(match.end() - 1, "the parentheses do not match")
        if not clades:
            break
        orphans.append(node)
        closed = orphans[clades.pop() :] if end == ")" else []
        if closed:
            del orphans[-len(closed) :]
    if len(parent) == 1 and not end:
        raise fault(start, "this is not Newick")
    tree = Tree(np.array(parent, np.int32), np.array(lengths), labels)
    return tree, np.array(tags, np.int64), _next_tree(text, match.end())


def _fault(text: str, first_line: int, position: int, reason: str) -> InputError:
    line = text.count("\n", 0, position) + first_line
    return InputError(
        f"line {line}, near {text[max(0, position - 20) : position + 20]!r}: {reason}"
    )


def format_newick(
    tree: Tree, edge_numbers: bool = False, *, strict: bool = False, brackets: str = "{}"
) -> str:
    """Write lengths without loss; `edge_numbers` adds jplace's `{n}` to all but the root.

    `strict` quotes underscores too, for readers that would take them for spaces.
    """
    opened = np.zeros(len(tree), np.int64)
    opened[tree.tips] = 1 + np.bincount(tree.tip_span[0][tree.row < 0], minlength=len(tree.tips))
    needs_quotes = re.compile(_NEEDS_QUOTES + "|_" * strict).search
    left, right = brackets[0], brackets[1]
    pieces = []
    for start in range(0, len(tree), _WRITTEN_AT_ONCE):
        span = slice(start, start + _WRITTEN_AT_ONCE)
        labels = tree.labels[span]
        if needs_quotes("".join(labels)):
            labels = [_quoted(label) if needs_quotes(label) else label for label in labels]
        starts = ["," + "(" * (count - 1) if count else ")" for count in opened[span].tolist()]
        ends = ["" if isnan(length) else f":{length!r}" for length in tree.length[span].tolist()]
        nodes = range(tree.root)[span] if edge_numbers else ()
        tags = [f"{left}{node}{right}" for node in nodes]
        pieces.append("".join(map("".join, zip_longest(starts, labels, ends, tags, fillvalue=""))))
    return "".join([pieces[0][1:], *pieces[1:], ";"])


def _quoted(label: str) -> str:
    return "'" + label.replace("'", "''") + "'"

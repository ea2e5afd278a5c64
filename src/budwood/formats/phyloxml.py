"""phyloXML, written."""

import re
from collections.abc import Iterator
from math import isnan
from xml.sax.saxutils import escape

from budwood.core.tree import Tree

_CLOSE = -1
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_phyloxml(tree: Tree) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<phyloxml xmlns="http://www.phyloxml.org">\n'
    yield '<phylogeny rooted="true">\n'
    offsets, children = tree.child_offsets.tolist(), tree.children.tolist()
    lengths, waiting = tree.length.tolist(), [tree.root]
    while waiting:
        if (node := waiting.pop()) == _CLOSE:
            yield "</clade>\n"
            continue
        label = escape(_NOT_XML.sub("\ufffd", tree.labels[node]))
        name = f"<name>{label}</name>" if label else ""
        length = "" if isnan(lengths[node]) else f"<branch_length>{lengths[node]!r}</branch_length>"
        yield f"<clade>{name}{length}"
        waiting += [_CLOSE, *reversed(children[offsets[node] : offsets[node + 1]])]
    yield "</phylogeny>\n</phyloxml>\n"

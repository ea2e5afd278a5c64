"""SEPP's files: its jplace, the script that restores inner labels, and its alignments."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from budwood import __version__
from budwood.core.tree import Tree
from budwood.formats.fasta import format_records, parse_fasta
from budwood.formats.files import TextBlocks
from budwood.formats.jplace import FIELDS, Jplace
from budwood.formats.newick import format_newick
from budwood.inference.rooting import resolve_polytomies

_TAG = "budwoodN"
_RENAMING = '''\
"""Restore a tree's inner labels in Newick, jplace or phyloXML: python THIS < in > out."""

import json
import re
import sys
from xml.sax.saxutils import escape

LABELS = {labels}


def restore(match):
    label = LABELS.get(match.group())
    if label is None:
        return match.group()
    if start == "<":
        return escape(label)
    if not label.isalnum():
        label = "'" + label.replace("'", "''") + "'"
    return json.dumps(label)[1:-1] if start == "{{" else label


text = sys.stdin.buffer.read().decode()
start = text.lstrip()[:1]
sys.stdout.buffer.write(re.sub(r"{tag}\\w+", restore, text).encode())
'''


def on_binary_tree(placed: Jplace) -> Jplace:
    """Resolve polytomies, the root's too, with edges of length 0. No placement moves."""
    old = placed.tree
    numbered = replace(old, labels=[str(node) for node in range(len(old))])
    tree = resolve_polytomies(numbered, rooted=True)
    kept = np.array([node for node, label in enumerate(tree.labels) if label], np.int32)
    new = kept[np.argsort([int(tree.labels[node]) for node in kept.tolist()])]
    labels = [label and old.labels[int(label)] for label in tree.labels]
    tree = Tree(tree.parent, np.append(tree.length[:-1], np.nan), labels)
    return replace(placed, tree=tree, edge=new[placed.edge], numbers=np.arange(len(tree)))


def with_tokens(tree: Tree) -> tuple[Tree, dict[str, str]]:
    """Put a plain word for each inner label, and return the label of each word.

    The readers of SEPP's output have never had to parse a label like `k__A; p__B`.
    """
    labels = list(tree.labels)
    meanings: dict[str, str] = {}
    for node in np.flatnonzero(tree.row < 0).tolist():
        if label := labels[node]:
            labels[node] = f"{_TAG}{len(meanings) + 1:06d}{re.sub('[^A-Za-z0-9]', '_', label)}"
            meanings[labels[node]] = label
    return replace(tree, labels=labels), meanings


def renaming_script(meanings: Mapping[str, str]) -> str:
    return _RENAMING.format(labels=ascii(meanings), tag=_TAG)


def format_sepp_jplace(placed: Jplace) -> Iterator[str]:
    """Yield version 1 with its `[0]` tags, yet with names in `nm`. QIIME 2 wants all five keys."""
    tree = format_newick(placed.tree, edge_numbers=True, brackets="[]")
    yield f'{{\n"tree": {json.dumps(tree)},\n"placements": ['
    for entry, (start, stop) in enumerate(pairwise(placed.offsets.tolist())):
        rows = list(zip(*(column[start:stop].tolist() for column in placed.columns), strict=True))
        names = [[name, 1] for name, _ in placed.names[entry]]
        yield "," * (entry > 0) + "\n" + json.dumps({"p": rows, "nm": names}, allow_nan=False)
    metadata = placed.metadata | {"invocation": f"budwood {__version__}, standing in for SEPP"}
    yield f'\n],\n"metadata": {json.dumps(metadata)},\n'
    yield f'"version": 1,\n"fields": {json.dumps(FIELDS)}\n}}\n'


def format_sepp_alignment(extended: Path, *, masked: bool) -> Iterator[str]:
    """Turn budwood's extended alignment, which starts with a reference row, into SEPP's.

    Its gaps are all `-`. The masked one has no columns for insertions.
    """
    kept = None
    for names, rows in parse_fasta(TextBlocks(extended)):
        for name, row in zip(names, rows, strict=True):
            if masked:
                letters = np.frombuffer(row, np.uint8)
                kept = np.flatnonzero(letters != ord(".")) if kept is None else kept
                row = letters[kept].tobytes()
            yield format_records([(name.encode(), row.replace(b".", b"-"))]).decode()

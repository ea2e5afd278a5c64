"""Draw a tree from left to right, as text or SVG. Inner labels stand right of their nodes."""

import math
from html import escape
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

from budwood.core.tree import Tree
from budwood.inference.rooting import depths

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_STROKES = " │││─┘┐┤─└┌├─┴┬┼"  # By the directions that a cell joins.
_LEAST_CELLS = 20
_ROW, _MARGIN, _FONT, _SMALL_FONT = 22, 16, 13, 10  # Pixels.


def draw_text(tree: Tree, width: int, *, cladogram: bool = False) -> str:
    """Fit the tree and its names in `width` characters, if the names leave room."""
    depth, to_scale = _depths(tree, cladogram)
    labels = [_printable(label) for label in tree.labels]
    cells = max(width - max(map(_cells, labels)) - 3, _LEAST_CELLS)
    parent, levels = tree.parent.tolist(), _levels(tree)
    # Where there is room, even an edge of length 0 takes a cell, so that the topology shows.
    scale = (cells - min(levels[-1], cells // 4)) / (depth.max() or 1) if to_scale else cells
    x = np.rint(depth * (scale if to_scale else scale / (depth.max() or 1))).astype(int).tolist()
    for node in range(len(tree) - 2, -1, -1):
        above = x[parent[node]]
        x[node] = max(above, min(max(x[node], above + 1), max(cells - levels[node], x[node])))
    y = _text_rows(tree)
    grid = np.zeros((2 * len(tree.tips) - 1, max(x) + 1), np.uint8)
    for node, above in enumerate(parent[:-1]):
        top, bottom = sorted((y[node], y[above]))
        grid[top:bottom, x[above]] |= _DOWN
        grid[top + 1 : bottom + 1, x[above]] |= _UP
        grid[y[node], x[above] : x[node]] |= _RIGHT
        grid[y[node], x[above] + 1 : x[node] + 1] |= _LEFT
    lines = [row.tobytes().decode().translate(_STROKES).rstrip() for row in grid]
    for node, label in enumerate(labels):
        if label:
            lines[y[node]] += f" {label}"
    if to_scale:
        bar = _round_length(cells / scale / 3)
        lines += ["", f"├{'─' * max(round(bar * scale) - 1, 0)}┤ {bar:g}"]
    return "\n".join(lines) + "\n"


def draw_svg(tree: Tree, width: int, *, cladogram: bool = False) -> str:
    """Give the tree `width` pixels; its names come on top of that."""
    depth, to_scale = _depths(tree, cladogram)
    scale = width / (depth.max() or 1)
    x, y = (_MARGIN + depth * scale).tolist(), (_MARGIN + tree.row * float(_ROW)).tolist()
    for node, children in enumerate(_children(tree)):
        if children:
            y[node] = (y[children[0]] + y[children[-1]]) / 2
    strokes = [
        f"M{x[above]:.1f} {y[above]:.1f}V{y[node]:.1f}H{x[node]:.1f}"
        for node, above in enumerate(tree.parent[:-1].tolist())
    ]
    right, bottom = width + _MARGIN, 2 * _MARGIN + (len(tree.tips) - 1) * _ROW
    texts = []
    for node, label in enumerate(map(_printable, tree.labels)):
        if label:
            size = _FONT if tree.row[node] >= 0 else _SMALL_FONT
            texts.append(_text(x[node] + 3, y[node], label, size))
            right = max(right, x[node] + 3 + _cells(label) * size * 0.7)
    if to_scale:
        bar = _round_length(depth.max() / 3)
        strokes.append(f"M{_MARGIN} {bottom + 4}v8m0 -4h{bar * scale:.1f}m0 -4v8")
        texts.append(_text(_MARGIN + bar * scale + 6, bottom + 8, f"{bar:g}", _FONT))
        bottom += 2 * _MARGIN
    right = math.ceil(right + _MARGIN)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{bottom}" '
            f'viewBox="0 0 {right} {bottom}" font-family="sans-serif" xml:space="preserve">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<g fill="none" stroke="black" stroke-linecap="square">',
            *(f'<path d="{stroke}"/>' for stroke in strokes),
            "</g>",
            *texts,
            "</svg>\n",
        ]
    )


def _text(x: float, y: float, label: str, size: int) -> str:
    colour = "" if size == _FONT else ' fill="#1f5fa8"'
    place = f'x="{x:.1f}" y="{y + size * 0.35:.1f}"'
    return f'<text {place} font-size="{size}"{colour}>{escape(label)}</text>'


def _depths(tree: Tree, cladogram: bool) -> tuple[NDArray[np.float64], bool]:
    """Return how far right each node lies, and whether that is by branch lengths."""
    lengths = np.nan_to_num(tree.length).clip(min=0)
    if lengths[:-1].any() and not cladogram:
        return depths(tree.with_lengths(lengths)), True
    levels = np.array(_levels(tree), np.float64)
    return levels[-1] - levels, False


def _children(tree: Tree) -> list[list[int]]:
    children, offsets = tree.children.tolist(), tree.child_offsets.tolist()
    return [children[offsets[node] : offsets[node + 1]] for node in range(len(tree))]


def _levels(tree: Tree) -> list[int]:
    """Count the edges from each node down to its furthest tip."""
    levels = [0] * len(tree)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        levels[above] = max(levels[above], levels[node] + 1)
    return levels


def _text_rows(tree: Tree) -> list[int]:
    """Tips take even rows, and a fork the row between its middle children, which is its own."""
    rows, stop = (2 * tree.row).tolist(), tree.tip_span[1].tolist()
    for node, children in enumerate(_children(tree)):
        if len(children) == 1:
            rows[node] = rows[children[0]]
        elif children:
            rows[node] = 2 * stop[children[len(children) // 2 - 1]] - 1
    return rows


def _round_length(most: float) -> float:
    power = 10 ** math.floor(math.log10(most))
    return next((step * power for step in (5, 2) if step * power <= most), power)


def _printable(label: str) -> str:
    """Spell out control characters, which would drive a terminal and are not allowed in XML."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in label)


def _cells(label: str) -> int:
    return sum(2 if east_asian_width(mark) in "WF" else 1 for mark in label)

"""Results in a notebook, and as pandas and scikit-bio objects; both are imported on first use."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from math import isnan
from numbers import Integral, Real
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.tree import Tree

if TYPE_CHECKING:
    from pandas import DataFrame
    from skbio import DistanceMatrix, TabularMSA, TreeNode

_MOST_ROWS, _MOST_LETTERS, _MOST_TIPS = 10, 120, 60
_AS_GAPS = str.maketrans("~", "-")


def summary_html(title: str, facts: Mapping[str, object], *parts: str) -> str:
    """Return a `_repr_html_`: a title, the facts that are not None, then HTML from this module."""
    rows = "".join(
        f"<tr>{_cell(name, 'th')}{_cell(value, side='left')}</tr>"
        for name, value in facts.items()
        if value is not None
    )
    # The class keeps Jupyter from typesetting a name that holds `$`.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(title)}</strong>'
        f"<table>{rows}</table>{''.join(parts)}</div>"
    )


def table_html(columns: Sequence[str], rows: Iterable[Sequence[object]], total: int) -> str:
    """Show the first few of `total` rows; no more are taken from `rows`."""
    shown = ["".join(map(_cell, row)) for row in islice(rows, _MOST_ROWS)]
    head = "".join(_cell(column, "th") for column in columns)
    body = "".join(f"<tr>{row}</tr>" for row in shown)
    rest = f"<p>{len(shown)} of {total:,} rows</p>" if total > len(shown) else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{rest}"


def tree_html(tree: Tree) -> str:
    """Draw a small tree; a large one would fill the notebook, so it gives nothing."""
    from budwood.inference.drawing import draw_svg

    return draw_svg(tree, 480) if len(tree.tips) <= _MOST_TIPS else ""


def frame(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> "DataFrame":
    import pandas

    return pandas.DataFrame(list(rows), columns=list(columns))


def frame_of_tsv(content: bytes, text: Collection[str], *, quoted: bool = False) -> "DataFrame":
    """Read one of our tables; `quoted` is for those from `format_row`.

    The columns in `text` stay text, so that the ids `007` and `NA` survive. Only an empty cell is
    missing.
    """
    import pandas

    return pandas.read_csv(
        io.BytesIO(content),
        sep="\t",
        dtype=dict.fromkeys(text, str) | {"taxid": "Int64", "edge": "Int64"},
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        keep_default_na=False,
        na_values=[""],
    )


def skbio_tree(tree: Tree) -> "TreeNode":
    """Keep names as they are; scikit-bio's Newick reader would turn underscores into spaces."""
    from skbio import TreeNode

    below: list[list[TreeNode]] = [[] for _ in range(len(tree) + 1)]
    nodes = zip(tree.labels, tree.length.tolist(), tree.parent.tolist(), strict=True)
    for node, (label, length, parent) in enumerate(nodes):
        own = TreeNode(label or None, None if isnan(length) else length, children=below[node])
        below[parent].append(own)
    return below[-1][0]


def skbio_distances(names: Sequence[str], values: ArrayLike) -> "DistanceMatrix":
    from skbio import DistanceMatrix

    return DistanceMatrix(values, list(names))


def skbio_alignment(names: Sequence[str], rows: Iterable[str], alphabet: Alphabet) -> "TabularMSA":
    """Give upper-case rows, indexed by name. Nucleotides are RNA if they hold U and no T."""
    import skbio

    texts = [row.upper().translate(_AS_GAPS) for row in rows]
    kind, spelling = skbio.Protein, str.maketrans("?", "X")
    if alphabet is DNA:
        is_rna = any("U" in text for text in texts) and not any("T" in text for text in texts)
        kind = skbio.RNA if is_rna else skbio.DNA
        spelling = str.maketrans("?XU", "NNU" if is_rna else "NNT")
    sequences = (
        kind(text.translate(spelling), metadata={"id": name})
        for name, text in zip(names, texts, strict=True)
    )
    return skbio.TabularMSA(sequences, index=list(names))


def _cell(value: object, tag: str = "td", side: str | None = None) -> str:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is None or value != value:
        text = ""
    elif is_number:
        text = f"{value:,}" if isinstance(value, Integral) else f"{value:,.7g}"
    else:
        text = str(value)
    if len(text) > _MOST_LETTERS:
        text = text[:_MOST_LETTERS] + "…"
    side = side or ("right" if is_number else "left")
    return f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>'

"""Draw a tree as text or SVG."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.inference.drawing import draw_svg, draw_text
from budwood.jobs.options import check_choice, check_count
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.tree.inputs import Trees, load_trees

Picture = Literal["text", "svg"]
_WIDTHS = {"text": 80, "svg": 600}
_MOST_WIDTH = 100_000
_OTHER_PICTURES = (".png", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DrawResult:
    text: str
    format: Picture

    def _repr_svg_(self) -> str | None:
        """Let a notebook show the picture."""
        return self.text if self.format == "svg" else None


def draw(
    tree: Trees,
    output: FilePath | None = None,
    *,
    format: Picture | None = None,
    width: int | None = None,
    cladogram: bool = False,
    number: int | None = None,
    force: bool = False,
) -> DrawResult:
    """Draw a tree with its supports and a scale bar: as SVG if `output` ends in .svg, else as text.

    `width` is in characters or pixels. `number` picks one of several trees, from 1.
    """
    check_choice("--format", format, Picture)
    check_count("--width", width)
    check_count("--number", number)
    if width and width > _MOST_WIDTH:
        raise InputError(f"--width can be at most {_MOST_WIDTH:,}")
    suffixes = [suffix.lower() for suffix in Path(output or "").suffixes]
    if suffixes and suffixes[-1] in _OTHER_PICTURES:
        raise InputError(f"{output}: trees are drawn as text or SVG; name the file .svg")
    check_files(output, force=force)
    trees = load_trees(tree)
    if number is None and len(trees) > 1:
        log.warning("drawing the first of %d trees; --number picks another", len(trees))
    if number and number > len(trees):
        raise InputError(f"--number is {number}, but the last tree is {trees[-1].name}")
    kind: Picture = format or ("svg" if ".svg" in suffixes[-2:] else "text")
    render = draw_svg if kind == "svg" else draw_text
    text = render(trees[(number or 1) - 1].tree, width or _WIDTHS[kind], cladogram=cladogram)
    write_files({output: [text]})
    return DrawResult(text, kind)

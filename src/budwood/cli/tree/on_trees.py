"""The tree commands that need no sequences."""

import shutil
from typing import Annotated, Any, Literal

import budwood
from budwood.cli.options import Count, RunOptions, Switch
from budwood.cli.terminal import call_or_print
from budwood.cli.tree.arguments import OF_INPUT, OF_METHOD, Input, Outgroup, Output

_RUN = RunOptions()


def root(
    trees: Input,
    /,
    *,
    output: Output = None,
    outgroup: Annotated[Outgroup, OF_METHOD] = (),
    method: Annotated[Literal["midpoint", "min-variance", "unroot"] | None, OF_METHOD] = None,
    labels: Annotated[Literal["supports", "names"] | None, OF_METHOD] = None,
    run: RunOptions = _RUN,
) -> None:
    """Root trees by an outgroup, at the midpoint or by minimum variance.

    Example: budwood tree root genes.nwk --outgroup Lemur,Tarsier

    Parameters
    ----------
    trees
        One tree or more, in Newick or NEXUS; - is standard input.
    output
        File for the trees, in Newick. By default, standard output.
    outgroup
        Root on the branch to these names. Separate them by commas, or repeat the option.
    method
        Without an outgroup; by default midpoint.
    labels
        Supports stay with their splits, names with their nodes. By default numbers are supports.
    """
    options: dict[str, Any] = {
        "trees": trees,
        "outgroup": outgroup,
        "method": method,
        "labels": labels,
    }
    call_or_print(budwood.tree.root, lambda it: [it.newick], output, run, **options)


def compare(
    reference: Input,
    /,
    *trees: Input,
    output: Output = None,
    shared_tips: Annotated[Switch, OF_METHOD] = False,
    splits: Annotated[Switch, OF_METHOD] = False,
    run: RunOptions = _RUN,
) -> None:
    """Give the Robinson-Foulds distance, and the missed and false splits.

    Example: budwood tree compare true.nwk inferred.nwk

    Parameters
    ----------
    reference
        The tree or trees to compare with. If it is the only file, its first tree is.
    trees
        Files of one tree or more, in Newick or NEXUS.
    output
        File for the table. By default, standard output.
    shared_tips
        Prune each pair of trees to the tips that both have.
    splits
        List each missed or false split, in place of the counts.
    """
    options: dict[str, Any] = {"reference": reference, "trees": trees or None}
    options |= {"shared_tips": shared_tips, "splits": splits}
    call_or_print(budwood.tree.compare, lambda it: [it.table], output, run, **options)


def count(
    tips: Annotated[Count, OF_INPUT], /, *, output: Output = None, run: RunOptions = _RUN
) -> None:
    """Count the rooted and unrooted binary trees, exactly.

    Example: budwood tree count 10

    Parameters
    ----------
    tips
        The number of tips.
    output
        File for the table. By default, standard output.
    """
    call_or_print(budwood.tree.count, lambda it: [it.table], output, run, tips=tips)


def draw(
    tree: Input,
    /,
    *,
    output: Output = None,
    format: Annotated[Literal["text", "svg"] | None, OF_INPUT] = None,
    number: Annotated[Count, OF_INPUT] = None,
    width: Annotated[Count, OF_METHOD] = None,
    cladogram: Annotated[Switch, OF_METHOD] = False,
    run: RunOptions = _RUN,
) -> None:
    """Draw a tree in the terminal or as SVG, with its supports and a scale bar.

    Example: budwood tree draw genes.nwk -o genes.svg

    Parameters
    ----------
    tree
        A tree in Newick or NEXUS; - is standard input.
    output
        File for the drawing. By default, standard output.
    format
        By default svg if the output's name ends in .svg, and else text.
    number
        Which of several trees to draw, from 1.
    width
        In characters or pixels. By default the terminal's, or 600 pixels.
    cladogram
        Ignore branch lengths, and line the tips up.
    """
    if width is None and output is None and format != "svg":
        width = shutil.get_terminal_size().columns
    options: dict[str, Any] = {"tree": tree, "format": format, "number": number, "width": width}
    call_or_print(
        budwood.tree.draw, lambda it: [it.text], output, run, cladogram=cladogram, **options
    )

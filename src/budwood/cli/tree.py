"""The commands under `budwood tree`: each calls its function, and prints what has no file."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import EXTRAS, INPUT, Count, RunOptions, Switch
from budwood.cli.terminal import call_or_print
from budwood.core.choices import Distance, Method, Rooting, Support

_METHOD = Group("Method", sort_key=1)
_Input, _Method = Parameter(group=INPUT), Parameter(group=_METHOD)
Input = Annotated[Path, _Input]
Output = Annotated[Path | None, Parameter(name=["--output", "-o"], group=INPUT)]
Outgroup = Annotated[tuple[str, ...], Parameter(show_default=False, json_list=False)]


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class GapOptions:
    drop_gaps: Switch = False
    "Leave out every column that has a gap."
    max_gaps: float | None = None
    "Leave out the columns with more than this share of gaps, from 0 to 1."


@Parameter(name="*", group=_METHOD)
@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    method: Method | None = None
    "By default maximum likelihood, or nj for a distance matrix."
    model: str | None = None
    "A name (GTR+G), a RAxML-NG string or a model file. For ml and mcmc, chosen by BIC if absent."
    distance: Distance | None = None
    "For nj, upgma and bme. By default f84 for DNA, kimura for protein, and ml with --model."
    thorough: Switch = False
    "For ml: search longer."
    exhaustive: Switch = False
    "For ml and parsimony: rule out every other tree, or say at once that there are too many."
    constraint: Path | None = None
    "For ml: a tree, of all names or some, whose splits must be kept."
    generations: Count = None
    "For mcmc: the length of each chain. By default they run until they agree."


@Parameter(name="*", group=Group("Support and rooting", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class FinishOptions:
    support: Support | None = None
    "By default local for ml, or classic with --bootstrap; mcmc gives posterior probabilities."
    bootstrap: Count = None
    "The number of replicates; 100 if --support asks for them."
    outgroup: Outgroup = ()
    "Root on the branch to these names. Separate them by commas, or repeat the option."
    root: Rooting | None = None
    "Root by branch lengths."


@Parameter(name="*", group=EXTRAS)
@dataclass(frozen=True, kw_only=True)
class MoreOutput:
    model_out: Path | None = None
    "The fitted model, for place and EPA-ng. By default OUTPUT.model."
    trees_out: Path | None = None
    "Equally short trees, MCMC samples or bootstrap trees. By default OUTPUT.trees."
    trace_out: Path | None = None
    "The values along the MCMC's chains. By default OUTPUT.trace.tsv."
    alignment_out: Path | None = None
    "The alignment that was made of unaligned input; the extension gives its format."
    report: Path | None = None
    "A page of HTML that shows the tree."


_GAPS, _SEARCH, _FINISH = GapOptions(), SearchOptions(), FinishOptions()
_MORE, _RUN = MoreOutput(), RunOptions()


def infer(
    data: Input,
    /,
    *,
    output: Output = None,
    gaps: GapOptions = _GAPS,
    search: SearchOptions = _SEARCH,
    finish: FinishOptions = _FINISH,
    more: MoreOutput = _MORE,
    run: RunOptions = _RUN,
) -> None:
    """Infer a tree from sequences, aligned or not, or from a distance matrix.

    Example: budwood tree infer genes.fasta -o genes.nwk

    Parameters
    ----------
    data
        FASTA, PHYLIP, NEXUS, Stockholm or Clustal, or a matrix; - is standard input. Sequences of
        unequal length are aligned first.
    output
        File for the tree, in Newick. By default, standard output.
    """
    options = asdict(gaps) | asdict(search) | asdict(finish) | asdict(more)
    options |= {"data": data, "threads": run.threads, "seed": run.seed}
    call_or_print(budwood.tree.infer, lambda it: [it.newick], output, run, **options)


def score(
    alignment: Input,
    /,
    *trees: Input,
    output: Output = None,
    gaps: GapOptions = _GAPS,
    method: Annotated[Literal["ml", "parsimony"] | None, _Method] = None,
    model: Annotated[str | None, _Method] = None,
    lengths: Annotated[Literal["keep", "fit"] | None, _Method] = None,
    run: RunOptions = _RUN,
) -> None:
    """Give the log-likelihood and parsimony length of trees.

    Example: budwood tree score genes.fasta first.nwk second.nwk --model HKY+G

    Parameters
    ----------
    alignment
        The aligned sequences.
    trees
        Files of one tree or more, in Newick or NEXUS.
    output
        File for the table. By default, standard output.
    method
        Give only this score.
    model
        A name, a RAxML-NG string or a model file. By default GTR+G or LG+G, fitted to each tree.
    lengths
        By default branch lengths are kept if the model comes with values, and else fitted.
    """
    options: dict[str, Any] = {
        "alignment": alignment,
        "trees": trees,
        "method": method,
        "model": model,
    }
    options |= asdict(gaps) | {"lengths": lengths, "threads": run.threads}
    call_or_print(budwood.tree.score, lambda it: [it.table], output, run, **options)


def root(
    trees: Input,
    /,
    *,
    output: Output = None,
    outgroup: Annotated[Outgroup, _Method] = (),
    method: Annotated[Literal["midpoint", "min-variance", "unroot"] | None, _Method] = None,
    labels: Annotated[Literal["supports", "names"] | None, _Method] = None,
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
    shared_tips: Annotated[Switch, _Method] = False,
    splits: Annotated[Switch, _Method] = False,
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
    tips: Annotated[Count, _Input], /, *, output: Output = None, run: RunOptions = _RUN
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


def distances(
    data: Input,
    /,
    *,
    output: Output = None,
    format: Annotated[Literal["tsv", "phylip"] | None, _Input] = None,
    gaps: GapOptions = _GAPS,
    distance: Annotated[Distance | None, _Method] = None,
    model: Annotated[str | None, _Method] = None,
    test: Annotated[Switch, _Method] = False,
    run: RunOptions = _RUN,
) -> None:
    """Give the distance between every two sequences, or test whether distances fit a tree.

    Example: budwood tree distances genes.fasta --distance k2p -o genes.tsv

    Parameters
    ----------
    data
        An alignment, or a matrix to test or convert; - is standard input.
    output
        File for the matrix or the tests. By default, standard output.
    format
        Of the matrix; by default tsv.
    distance
        By default f84 for DNA, kimura for protein, and ml with --model.
    model
        For maximum-likelihood distances: a name, a RAxML-NG string or a model file.
    test
        In place of the matrix, name the worst quartet (four-point) and triple (ultrametric).
    """
    options: dict[str, Any] = {
        "data": data,
        "format": format,
        "distance": distance,
        "model": model,
        "test": test,
    }
    options |= asdict(gaps) | {"threads": run.threads, "seed": run.seed}
    call_or_print(budwood.tree.distances, lambda it: it.lines(), output, run, **options)


@Parameter(name="*", group=_METHOD)
@dataclass(frozen=True, kw_only=True)
class SimulationOptions:
    tree: Path | None = None
    "The tree to evolve along, with branch lengths."
    tips: Count = None
    "Without --tree: draw a random tree with this many tips."
    branch_length: float | None = None
    "The mean in a random tree, in substitutions a column; by default 0.05."
    clock: Switch = False
    "Put all tips of a random tree equally far from its root."
    length: Count = 1000
    "Of the root's sequence."
    model: str = "GTR+G"
    "A name, a RAxML-NG string or a model file. Values that it lacks are typical ones."
    indel_rate: float = 0.0
    "Insertions for each substitution, and as many deletions."
    indel_length: float | None = None
    "Their mean length; by default 3."


_SIMULATION = SimulationOptions()


def simulate(
    *, output: Output = None, options: SimulationOptions = _SIMULATION, run: RunOptions = _RUN
) -> None:
    """Evolve sequences along a given or a random tree.

    Example: budwood tree simulate --tips 50 --indel-rate 0.05 -o truth

    Parameters
    ----------
    output
        Folder for alignment.fasta, sequences.fasta and tree.nwk. Without it, the true alignment
        goes to standard output.
    """
    call_or_print(
        budwood.tree.simulate, lambda it: [it.fasta], output, run, seed=run.seed, **asdict(options)
    )


def draw(
    tree: Input,
    /,
    *,
    output: Output = None,
    format: Annotated[Literal["text", "svg"] | None, _Input] = None,
    number: Annotated[Count, _Input] = None,
    width: Annotated[Count, _Method] = None,
    cladogram: Annotated[Switch, _Method] = False,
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


TREE_COMMANDS: tuple[Callable[..., None], ...] = (
    *(infer, score, root, compare),
    *(count, distances, simulate, draw),
)

"""The tree commands that read or make sequences."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import budwood
from budwood.cli.options import EXTRAS, INPUT, Count, HeavyOptions, Switch
from budwood.cli.terminal import call_or_print
from budwood.cli.tree.arguments import METHOD, OF_INPUT, OF_METHOD, Input, Outgroup, Output
from budwood.core.choices import Distance, Method, Rooting, Support


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class GapOptions:
    drop_gaps: Switch = False
    "Leave out every column that has a gap."
    max_gaps: float | None = None
    "Leave out the columns with more than this share of gaps, from 0 to 1."


@Parameter(name="*", group=METHOD)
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
_MORE, _RUN = MoreOutput(), HeavyOptions()


def infer(
    data: Input,
    /,
    *,
    output: Output = None,
    gaps: GapOptions = _GAPS,
    search: SearchOptions = _SEARCH,
    finish: FinishOptions = _FINISH,
    more: MoreOutput = _MORE,
    run: HeavyOptions = _RUN,
) -> None:
    """Infer a tree from sequences, aligned or not, or from a distance matrix.

    With -o, an interrupted run resumes when the command is given again.

    Example: budwood tree infer genes.fasta -o genes.nwk

    Parameters
    ----------
    data
        FASTA (aligned or not), PHYLIP, NEXUS, Stockholm, Clustal or a matrix; - is standard input.
    output
        File for the tree, in Newick. By default, standard output.
    """
    options = asdict(gaps) | asdict(search) | asdict(finish) | asdict(more)
    options |= {"data": data, "threads": run.threads, "memory": run.memory, "seed": run.seed}
    call_or_print(budwood.tree.infer, lambda it: [it.newick], output, run, **options)


def score(
    alignment: Input,
    /,
    *trees: Input,
    output: Output = None,
    gaps: GapOptions = _GAPS,
    method: Annotated[Literal["ml", "parsimony"] | None, OF_METHOD] = None,
    model: Annotated[str | None, OF_METHOD] = None,
    lengths: Annotated[Literal["keep", "fit"] | None, OF_METHOD] = None,
    run: HeavyOptions = _RUN,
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
    options |= asdict(gaps) | {"lengths": lengths, "threads": run.threads, "memory": run.memory}
    call_or_print(budwood.tree.score, lambda it: [it.table], output, run, **options)


def distances(
    data: Input,
    /,
    *,
    output: Output = None,
    format: Annotated[Literal["tsv", "phylip"] | None, OF_INPUT] = None,
    gaps: GapOptions = _GAPS,
    distance: Annotated[Distance | None, OF_METHOD] = None,
    model: Annotated[str | None, OF_METHOD] = None,
    test: Annotated[Switch, OF_METHOD] = False,
    run: HeavyOptions = _RUN,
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
    options |= asdict(gaps) | {"threads": run.threads, "memory": run.memory, "seed": run.seed}
    call_or_print(budwood.tree.distances, lambda it: it.lines(), output, run, **options)


@Parameter(name="*", group=METHOD)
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
    *, output: Output = None, options: SimulationOptions = _SIMULATION, run: HeavyOptions = _RUN
) -> None:
    """Evolve sequences along a given or a random tree.

    Example: budwood tree simulate --tips 50 --indel-rate 0.05 -o truth

    Parameters
    ----------
    output
        Folder for alignment.fasta, sequences.fasta and tree.nwk. Else the alignment is printed.
    """
    given = asdict(options) | {"memory": run.memory, "seed": run.seed}
    call_or_print(budwood.tree.simulate, lambda it: [it.fasta], output, run, **given)

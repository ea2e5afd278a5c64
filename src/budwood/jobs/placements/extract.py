"""Pick the sequences that were placed in a clade."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.core.memory import Memory, memory_budget, require_memory
from budwood.core.sequences import owners
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.formats.jplace import Jplace
from budwood.formats.samples import group_samples
from budwood.inference import clades
from budwood.jobs.options import check_share
from budwood.jobs.outputs import check_files, protect_inputs, write_files
from budwood.jobs.parts import Lineages
from budwood.jobs.placements.inputs import (
    Inputs,
    Names,
    Source,
    find_sources,
    listed,
    protect_sources,
)
from budwood.jobs.placements.labelled import select_labelled
from budwood.jobs.placements.lineages import find_taxon, tip_taxonomy
from budwood.jobs.placements.loading import memory_for, open_stream
from budwood.jobs.placements.pool import PlacementsResult, check_destination, jplace_files
from budwood.jobs.placements.sequences import BYTES_AN_ID, sequences_of
from budwood.jobs.sources import is_path

_SUPPORT = 0.95
_ROUNDING = 1e-9
log = logging.getLogger(__name__)


def extract(
    inputs: Inputs,
    output: FilePath | None = None,
    *,
    taxon: str | None = None,
    tips: Names = (),
    node: str | None = None,
    edge: int | None = None,
    without_stem: bool = False,
    support: float | None = None,
    reference: FilePath | None = None,
    taxonomy: Lineages | None = None,
    reads: FilePath | Iterable[FilePath] = (),
    reads_out: FilePath | None = None,
    sample: Names = (),
    marker: str | None = None,
    prefix: bool = False,
    by_sample: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> PlacementsResult:
    """Keep the sequences that have `support` of their placement weight in a clade.

    The clade is a `taxon`, that of the common ancestor of `tips`, or that below a labelled `node`
    or a numbered `edge`. The branch that leads to it counts, unless `without_stem`. `support` is
    0.95 by default. Of budwood's own runs, a `taxon` alone keeps the sequences labelled with it.
    `reads_out` gets the kept sequences themselves, from the files of `reads` that were placed.
    """
    if sum([taxon is not None, bool(tips), node is not None, edge is not None]) != 1:
        raise InputError("name the clade with one of --taxon, --tips, --node and --edge")
    if taxon is None and (reference is not None or taxonomy is not None):
        raise InputError("-r and --taxonomy serve only --taxon")
    files = [reads] if is_path(reads) else list(reads)
    if bool(files) != (reads_out is not None):
        raise InputError("--reads and --reads-out go together")
    check_share("--support", support)
    check_destination(output, by_sample, force)
    check_files(reads_out, None if by_sample else output, force=force)
    sources, budget = find_sources(inputs, sample, marker), memory_budget(memory)
    protect_sources([reads_out], sources)
    lanes = [lane for each in group_samples(files) for lane in each.files] if files else []
    protect_inputs([output, reads_out], filter(is_path, [taxonomy, *chain(*lanes)]))
    pool, rule = open_stream(sources, prefix, budget).collect(), (support, without_stem)
    if taxon is None:
        result, verdict = _within(_named_clade(pool.head, tips, node, edge), pool, *rule)
    else:
        result, verdict = _of_taxon(taxon, pool, sources, reference, taxonomy, *rule)
    contents = jplace_files(result, output, by_sample, force)
    if files:
        need = memory_for(len(pool.head.tree.tips)) + len(result) * BYTES_AN_ID
        advice = "take one sample at a time"
        require_memory(need, budget, f"finding {len(result):,} sequences in --reads", advice)
        contents[reads_out] = sequences_of(pool, result, files, prefix)
    write_files(contents)
    level = logging.INFO if result else logging.WARNING
    log.log(level, "%s of %s sequences %s", f"{len(result):,}", f"{len(pool):,}", verdict)
    return result


def _of_taxon(
    taxon: str,
    pool: PlacementsResult,
    sources: Sequence[Source],
    reference: FilePath | None,
    taxonomy: Lineages | None,
    support: float | None,
    without_stem: bool,
) -> tuple[PlacementsResult, str]:
    """Go by the runs' own labels unless an option asks for positions, or there are none."""
    runs = [each.run for each in sources if each.run and reference is None and taxonomy is None]
    taxonomy = (runs and runs[0].tip_lineages()) or taxonomy
    by_label = len(runs) == len(sources) and support is None and not without_stem
    if by_label and (labelled := select_labelled(taxon, pool, runs, taxonomy)) is not None:
        return labelled, f"are labelled {taxon}"
    clade = _taxon_clades(pool.head.tree, taxon, reference, taxonomy)
    return _within(clade, pool, support, without_stem)


def _taxon_clades(
    tree: Tree, taxon: str, reference: FilePath | None, taxonomy: Lineages | None
) -> clades.Clades:
    found = clades.made_of(tree, find_taxon(taxon, tip_taxonomy(tree, reference, taxonomy))[1])
    if (count := found.stem.sum()) > 1:
        log.info("%s is %d separate clades of this tree; all are taken", taxon, count)
    return found


def _named_clade(jplace: Jplace, tips: Names, node: str | None, edge: int | None) -> clades.Clades:
    tree = jplace.tree
    if not tips:
        return clades.below(tree, _node(jplace, node, edge))
    names = listed(tips, tree.tip_names, "tip", "the tree")
    return clades.spanned_by(tree, np.isin(tree.tip_names, names))


def _within(
    clade: clades.Clades, pool: PlacementsResult, support: float | None, without_stem: bool
) -> tuple[PlacementsResult, str]:
    """Return the sequences to keep, and the end of a sentence about them."""
    if without_stem and not clade.crown.any():
        raise InputError("the clade has single tips only, so --without-stem leaves no branch")
    edges = clade.crown if without_stem else clade.crown | clade.stem
    least, partly = _SUPPORT if support is None else support, 0

    def choose(block: Jplace) -> NDArray[np.bool_]:
        nonlocal partly
        share = _share_in(block, edges)
        kept = (share > 0) & (share >= least - _ROUNDING)
        partly += sum(len(block.names[entry]) for entry in np.flatnonzero((share > 0) & ~kept))
        return kept

    result = pool.select(choose)
    short = f"; {partly:,} more have under {least:g} of their weight there" if partly else ""
    return result, f"are in the clade{short}"


def _share_in(jplace: Jplace, edges: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Programs list only the best rows, so the share is of the weight that is listed."""
    entry, weight = owners(jplace.offsets), np.maximum(jplace.weight, np.finfo(float).tiny)
    return np.bincount(entry, weight * edges[jplace.edge]) / np.bincount(entry, weight)


def _node(jplace: Jplace, label: str | None, edge: int | None) -> int:
    if label is None:
        found = np.flatnonzero((jplace.numbers == edge) & (jplace.numbers >= 0)).tolist()
    else:
        # Greengenes and GTDB write a support and taxa in one label: `95:f__A; g__B`.
        found = [
            node
            for node, own in enumerate(jplace.tree.labels)
            if own and label in (own, *map(str.strip, own.split(":", 1)[-1].split(";")))
        ]
    what = f"edge {edge}" if label is None else f"node labelled {label!r}"
    if len(found) != 1:
        raise InputError(f"the tree has {'more than one' if found else 'no'} {what}")
    return found[0]

"""Pick the sequences that were placed in a clade."""

import logging
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.sequences import owners
from budwood.core.taxonomy import UNASSIGNED, Taxonomy
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.formats.jplace import Jplace
from budwood.inference import clades
from budwood.jobs.options import check_share
from budwood.jobs.parts import Lineages, load_lineages
from budwood.jobs.placements.inputs import Inputs, Names, find_sources, join, listed
from budwood.jobs.placements.lineages import tip_taxonomy
from budwood.jobs.placements.pool import PlacementsResult, check_destination, jplace_files
from budwood.jobs.placements.runs import RunSample
from budwood.jobs.placements.sequences import sequences_of
from budwood.jobs.sources import is_path
from budwood.jobs.tree.outputs import check_files, write_files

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
    sources = find_sources(inputs, sample, marker)
    pool = join(sources, prefix)
    share = _SUPPORT if support is None else support
    if taxon is None:
        clade = _named_clade(pool.placements, tips, node, edge)
        kept, verdict = _within(clade, pool, share, without_stem)
    else:
        runs = [each.run for each in sources if each.run and reference is None and taxonomy is None]
        taxonomy = (runs and runs[0].tip_lineages()) or taxonomy
        by_label = len(runs) == len(sources) and support is None and not without_stem
        if by_label and any(labels := _labels(runs, pool)):
            kept, verdict = _labelled(taxon, labels, taxonomy), f"are labelled {taxon}"
        else:
            clade = _taxon_clades(pool.placements.tree, taxon, reference, taxonomy)
            kept, verdict = _within(clade, pool, share, without_stem)
    result = pool.keep(kept)
    contents = jplace_files(result, output, by_sample, force)
    if files:
        contents[reads_out] = sequences_of(pool, kept, files, prefix)
    write_files(contents)
    level = logging.INFO if kept.any() else logging.WARNING
    log.log(level, "%s of %s sequences %s", f"{len(result):,}", f"{len(pool):,}", verdict)
    return result


def _labels(runs: Sequence[RunSample], pool: PlacementsResult) -> list[str]:
    """Return each entry's lineage, empty if it has none."""
    pairs = zip(runs, np.bincount(pool.sample, minlength=len(runs)).tolist(), strict=True)
    return [own * (own != UNASSIGNED) for run, size in pairs for own in run.labels(size)]


def _labelled(taxon: str, labels: Sequence[str], tips: Lineages | None) -> NDArray[np.bool_]:
    """A result in memory has no lineages of `tips`, so only the labels' taxa are known."""
    known = load_lineages(tips or {label: label for label in labels if label})
    taxa = Taxonomy.from_lineages(known.values())
    start = f"{_find_taxon(taxon, taxa, 'tip of the tree' if tips else 'sequence')[0]}; "
    return np.fromiter((f"{label}; ".startswith(start) for label in labels), np.bool_)


def _taxon_clades(
    tree: Tree, taxon: str, reference: FilePath | None, taxonomy: Lineages | None
) -> clades.Clades:
    found = clades.made_of(tree, _find_taxon(taxon, tip_taxonomy(tree, reference, taxonomy))[1])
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
    clade: clades.Clades, pool: PlacementsResult, support: float, without_stem: bool
) -> tuple[NDArray[np.bool_], str]:
    """Return the entries to keep, and the end of a sentence about them."""
    if without_stem and not clade.crown.any():
        raise InputError("the clade has single tips only, so --without-stem leaves no branch")
    share = _share_in(pool.placements, clade.crown if without_stem else clade.crown | clade.stem)
    kept = (share > 0) & (share >= support - _ROUNDING)
    partly = len(pool.keep((share > 0) & ~kept))
    short = f"; {partly:,} more have under {support:g} of their weight there" if partly else ""
    return kept, f"are in the clade{short}"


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


def _find_taxon(
    taxon: str, taxonomy: Taxonomy, holder: str = "tip of the tree"
) -> tuple[str, NDArray[np.bool_]]:
    """Return the lineage and the tips. The rank's prefix, the names above and case are optional."""
    wanted = [part.strip().casefold() for part in taxon.split(";") if part.strip()]
    found = []
    for number in np.unique(taxonomy.of_tip[taxonomy.of_tip >= 0]).tolist():
        ending = taxonomy.lineages[number].casefold().split("; ")[-len(wanted) :]
        pairs = zip(wanted, ending, strict=False)
        if len(ending) == len(wanted) and all(name in (own, own[3:]) for name, own in pairs):
            found.append(number)
    if not found:
        close = get_close_matches(taxon, set(taxonomy.names), n=3)
        advice = f"; the nearest names are {some(close)}" if close else ""
        raise InputError(f"no {holder} belongs to {taxon!r}{advice}")
    masks = [taxonomy.of_tip[:, taxonomy.rank[number]] == number for number in found]
    if any((mask != masks[0]).any() for mask in masks):
        lineages = [taxonomy.lineages[number] for number in found]
        raise InputError(f"{taxon!r} may be {some(lineages)}; give more of its lineage")
    return taxonomy.lineages[found[0]], masks[0]

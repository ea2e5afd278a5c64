"""A reference's tree: free or bound to the taxonomy, and rooted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import offsets_of
from budwood.core.taxonomy import NO_TAXON, Taxonomy
from budwood.core.tree import Tree
from budwood.inference import rooting
from budwood.inference.ml import infer_ml
from budwood.inference.steps import Steps
from budwood.likelihood.model import Model
from budwood.likelihood.spec import ModelSpec, parse_model
from budwood.msa.alignment import Msa, informative_columns

_DECIMALS = 6  # Of a length; more would be noise, and double the file.
_CLEAN_SPLIT = 0.9  # The share of a domain that an edge must cut off, less the strangers with it.


def search(
    names: Sequence[str],
    alignment: NDArray[np.uint8],
    alphabet: Alphabet,
    spec: ModelSpec | None,
    constraint: Tree | None,
    *,
    quick: bool,
    seed: int,
    threads: int,
    steps: Steps,
) -> tuple[Tree, Model]:
    """Return an unrooted binary tree. Columns of nearly all gaps have no say."""
    mask = informative_columns(Msa.of_rows(alignment))
    telling = alignment.compress(mask, axis=1) if mask.any() else alignment
    spec = spec or parse_model("GTR+G" if alphabet is DNA else "LG+G")
    found = infer_ml(
        *(names, telling, alphabet, spec),
        quick=quick,
        constraint=constraint,
        supports=False,
        seed=seed,
        threads=threads,
        steps=steps,
    )
    tree = found.tree.with_lengths(found.tree.length.round(_DECIMALS))
    return rooting.resolve_polytomies(tree), found.model


def taxonomy_tree(names: Sequence[str], taxonomy: Taxonomy) -> Tree | None:
    """Make each named taxon a clade. Tips without a lineage are left out, and so are free."""
    named = taxonomy.named_ancestors()
    homes = named[taxonomy.of_tip.max(axis=1)]
    tips, top = np.flatnonzero(homes != NO_TAXON), len(taxonomy)
    if len(tips) < 4:
        return None
    above = named[taxonomy.parent]
    parent = [*np.where(above == NO_TAXON, top, above), -1, *homes[tips]]
    labels = [""] * (top + 1) + [names[tip] for tip in tips.tolist()]
    tree, old = Tree.from_parents(parent, np.full(len(parent), np.nan), labels)
    return tree.keep_tips(old[tree.tips] > top)[0]


def root(tree: Tree, domains: NDArray[np.int32], outgroup: NDArray[np.bool_]) -> Tree:
    """Root on the outgroup, or else between domains, or else where depths vary least.

    Both arrays follow `tree.tips`.
    """
    if len(tree.tips) < 3:
        return tree
    if 0 < outgroup.sum() < len(outgroup):
        spot = rooting.outgroup_spot(tree, outgroup)[0]
    else:
        spot = _between_domains(tree, domains) or rooting.minimum_variance_spot(tree)
    return rooting.reroot(tree, spot).tree


def outgroup_of(tree: Tree) -> Sequence[str]:
    """Return the tips on the smaller side of the root; an unrooted tree has none."""
    first, *others = np.flatnonzero(tree.parent == tree.root)
    cut = tree.tip_span[1][first]
    return min(tree.tip_names[:cut], tree.tip_names[cut:], key=len) if len(others) == 1 else ()


def _between_domains(tree: Tree, domains: NDArray[np.int32]) -> rooting.Spot | None:
    """Part the largest domain from the others, a few stray tips notwithstanding."""
    known = domains != NO_TAXON
    if len(np.unique(domains[known])) < 2:
        return None
    largest = domains == np.bincount(domains[known]).argmax()
    start, stop = (ends[:-1] for ends in tree.tip_span)
    sides = offsets_of(largest), offsets_of(known & ~largest)
    first, second = (each[stop] - each[start] for each in sides)
    astray = np.minimum(first + sides[1][-1] - second, second + sides[0][-1] - first)
    node = int(astray.argmin())
    if astray[node] > (1 - _CLEAN_SPLIT) * min(sides[0][-1], sides[1][-1]):
        return None
    return rooting.Spot(node, tree.length[node] / 2)

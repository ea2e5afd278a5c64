"""Find the lineages of the tips of a jplace file's tree, and a taxon among them."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.taxonomy import Taxonomy
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.jobs.parts import Lineages, load_lineages, name_of, taxonomy_of


def tip_taxonomy(tree: Tree, reference: FilePath | None, taxonomy: Lineages | None) -> Taxonomy:
    """Go by `taxonomy`, else by `reference`, else by the embedded reference."""
    tips = tree.tip_names
    if taxonomy is not None:
        lineages, source = load_lineages(taxonomy), name_of(taxonomy, "the taxonomy")
        if missing := [tip for tip in tips if tip not in lineages]:
            raise InputError(f"{source} lacks the tips {some(missing)}")
        return taxonomy_of((lineages[tip] for tip in tips), source)
    from budwood.jobs.references import open_markers

    about, markers = open_markers(reference)
    loaded = max(markers, key=lambda marker: len(marker.tip_rows.keys() & tips))
    if missing := [tip for tip in tips if tip not in loaded.tip_rows]:
        raise InputError(
            f"{about.name} lacks the tips {some(missing)}; "
            "give their lineages with --taxonomy, or their reference with -r"
        )
    if loaded.taxonomy is None:
        raise InputError(f"{about.name} has no lineages; give --taxonomy")
    rows = [loaded.tip_rows[tip] for tip in tips]
    return replace(loaded.taxonomy, of_tip=loaded.taxonomy.of_tip[rows])


def find_taxon(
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

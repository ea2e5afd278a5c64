"""Find the lineages of the tips of a jplace file's tree."""

from dataclasses import replace

from budwood.core.errors import InputError, some
from budwood.core.taxonomy import Taxonomy
from budwood.core.tree import Tree
from budwood.formats.files import FilePath
from budwood.jobs.parts import Lineages, load_lineages, name_of


def tip_taxonomy(tree: Tree, reference: FilePath | None, taxonomy: Lineages | None) -> Taxonomy:
    """Go by `taxonomy`, else by `reference`, else by the embedded reference."""
    tips = tree.tip_names
    if taxonomy is not None:
        lineages = load_lineages(taxonomy)
        if missing := [tip for tip in tips if tip not in lineages]:
            raise InputError(f"{name_of(taxonomy, 'the taxonomy')} lacks the tips {some(missing)}")
        return Taxonomy.from_lineages(lineages[tip] for tip in tips)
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

"""A reference as SEPP takes it: an alignment, a tree and RAxML's info file."""

from dataclasses import replace
from pathlib import Path

from budwood.core.memory import Memory
from budwood.formats.newick import format_newick
from budwood.jobs.listing import Listing, Marker
from budwood.jobs.parts import Lineages, read_marker
from budwood.jobs.references import LoadedReference, open_reference

_WORTH_KEEPING = 16 << 20  # Bytes of alignment. A smaller one is indexed in a few seconds.


def open_parts(
    alignment: Path,
    tree: Path,
    model: Path | None,
    *,
    taxonomy: Lineages | None = None,
    subset_size: int | None = None,
    threads: int,
    memory: Memory = None,
) -> LoadedReference:
    """Cache a large reference's index by content, as QIIME 2 unpacks it anew for every run.

    As in SEPP, the alignment may have rows that the tree lacks.
    """
    marker = Marker("", {"alignment": alignment, "tree": tree})
    files = marker.files | ({"model": model} if model else {})
    listing = Listing("SEPP", str(alignment), [Marker("", files)])
    options = {
        "taxonomy": taxonomy,
        "alignment_subset_size": subset_size,
        "threads": threads,
        "memory": memory,
    }
    if all(map(Path.is_file, files.values())) and alignment.stat().st_size >= _WORTH_KEEPING:
        return open_reference(listing, **options)
    parts, _ = read_marker(listing, marker)
    rows = zip(parts.tree.tip_names, (row.tobytes() for row in parts.rows), strict=True)
    loaded = open_reference(None, list(rows), format_newick(parts.tree), model, **options)
    return replace(loaded, about=loaded.about._replace(name=listing.name))

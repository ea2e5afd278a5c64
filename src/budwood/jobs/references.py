"""Open the embedded reference, a stored one, or an alignment with its tree."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import ALPHABETS, Alphabet
from budwood.core.errors import InputError, some
from budwood.core.memory import Memory, memory_budget
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.jobs.cache import build_once
from budwood.jobs.indexes import find_index, stored_terms
from budwood.jobs.listing import Listing, Marker, checksum_of, pooled, read_listing
from budwood.jobs.options import check_count, own_threads
from budwood.jobs.parts import Lineages, Parts, load_lineages, name_of, read_marker, read_parts
from budwood.jobs.prepared import Prepared, Recipe, prepare, threads_for_indexing
from budwood.jobs.sources import Records
from budwood.likelihood.partition_spec import resolve_reference_model

EMBEDDED = Path(__file__).parents[1] / "data" / "refseq-16s"
log = logging.getLogger(__name__)


class About(NamedTuple):
    name: str
    marker: str
    description: str
    single_copy: bool
    checksum: str  # SHA-256 of what was read.


@dataclass(frozen=True, eq=False)
class LoadedReference:
    """A reference that any number of calls and threads can share."""

    about: About
    alphabet: Alphabet
    width: int
    alignment_subset_size: int | None
    seed: int
    tip_names: Sequence[str] = field(repr=False)
    taxonomy: Taxonomy | None = field(repr=False)
    rows: Callable[[], NDArray[np.uint8]] = field(repr=False)  # The alignment as text.
    prepare: Callable[[], Prepared] = field(repr=False)  # Fits and indexes, the first time.
    spare_rows: Sequence[str] = field(repr=False, default=())
    derived: dict[Any, Any] = field(repr=False, default_factory=dict)  # Kept for later calls.

    @cached_property
    def tip_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.tip_names)}

    def summary(self) -> dict[str, Any]:
        """Describe the reference for run.json."""
        return self.about._asdict() | {
            "alphabet": self.alphabet.name,
            "tips": len(self.tip_names),
            "columns": self.width,
            "model": self.prepare().model,
            "substitutions_per_length": self.prepare().substitutions_per_length,
        }


class Markers(NamedTuple):
    """A reference of one marker or many. Each has a tree and a taxonomy of its own."""

    about: About
    markers: list[LoadedReference]


def load_reference(
    reference: FilePath | None = None,
    *,
    alignment: FilePath | Records | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    taxonomy: Lineages | None = None,
    alignment_subset_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: Memory = None,
) -> LoadedReference | Markers:
    """Read and index a reference once, to pass as `reference` to `place` and `profile`.

    With no arguments it is the embedded 16S reference. `tree` may be Newick text, and `taxonomy`
    a mapping from tip to lineage.
    """
    with own_threads(threads) as cores:
        loaded = open_markers(
            *(reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores),
            memory=memory,
        )
        for marker in loaded.markers:
            marker.prepare()
    return loaded if len(loaded.markers) > 1 else loaded.markers[0]


def open_reference(*arguments: Any, **options: Any) -> LoadedReference:
    """Like `open_markers`, for work that needs one tree."""
    about, markers = open_markers(*arguments, **options)
    if len(markers) > 1:
        names = [marker.about.marker for marker in markers]
        raise InputError(f"{about.name} has the markers {some(names)}; give the folder of one")
    return markers[0]


def open_markers(
    reference: FilePath | Listing | LoadedReference | Markers | None,
    alignment: FilePath | Records | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    taxonomy: Lineages | None = None,
    alignment_subset_size: int | None = None,
    seed: int = 0,
    threads: int = 1,
    *,
    aligned: bool = False,
    calibrates: bool = True,
    memory: Memory = None,
) -> Markers:
    """Read and check a reference, but leave fitting and indexing until `prepare` is called.

    An index that is not cached leaves out what this run does not need. With `aligned`, the
    alignment may hold queries too. A reference that could not be indexed in `memory` is refused.
    """
    check_count("--alignment-subset-size", alignment_subset_size)
    check_count("--seed", seed, least=0)
    loose = any(part is not None for part in (alignment, tree, model))
    if isinstance(reference, LoadedReference | Markers):
        if loose or taxonomy is not None or alignment_subset_size is not None:
            raise InputError("a loaded reference is complete; give its parts to load_reference")
        return (
            reference if isinstance(reference, Markers) else Markers(reference.about, [reference])
        )
    if loose and reference is not None:
        raise InputError("give either -r or --alignment, --tree and --model, not both")
    if loose and (alignment is None or tree is None):
        raise InputError("a reference of your own needs both --alignment and --tree")
    lineages = None if taxonomy is None else load_lineages(taxonomy)
    taxonomy_name = name_of(taxonomy, "the taxonomy")
    recipe, budget = Recipe(alignment_subset_size, seed), memory_budget(memory)
    if alignment is None or tree is None:
        listing = EMBEDDED if reference is None else reference
        listing = listing if isinstance(listing, Listing) else read_listing(listing)
        given = None if lineages is None else _Given(lineages, taxonomy_name, repr(lineages))
        markers = [
            _open_marker(listing, marker, given, recipe, threads, budget)
            for marker in listing.markers
        ]
        return Markers(_about_all([marker.about for marker in markers]), markers)
    spec = None if model is None else resolve_reference_model(model)
    parts = read_parts(
        alignment, tree, lineages, taxonomy_name=taxonomy_name, allow_spare_rows=aligned
    )
    name = name_of(alignment, "alignment")
    checksum = checksum_of(
        parts.rows.data, format_newick(parts.tree), str(spec), _lineage_text(parts.taxonomy)
    )
    about = About(name, parts.marker, "", False, checksum)
    recipe = recipe._replace(aligns=not aligned, calibrates=calibrates)
    threads = threads_for_indexing(parts, spec, recipe, False, threads, budget)
    index = partial(prepare, parts, spec, recipe, threads)
    return Markers(about, [_unprepared(about, parts, recipe, cache(lambda: parts.rows), index)])


def _about_all(markers: Sequence[About]) -> About:
    name = markers[0].marker if len(markers) == 1 else f"{len(markers)} markers"
    return markers[0]._replace(marker=name, checksum=pooled([each.checksum for each in markers]))


class _Given(NamedTuple):
    """Lineages from --taxonomy."""

    lineages: Mapping[str, Lineage]
    name: str
    text: str


def _open_marker(
    listing: Listing,
    marker: Marker,
    given: _Given | None,
    recipe: Recipe,
    threads: int,
    budget: int,
) -> LoadedReference:
    checksum = marker.checksum(given.text if given else "")
    about = About(listing.name, marker.name, listing.description, listing.single_copy, checksum)
    is_calibrated = not given and "calibration" in marker.files
    # Nothing else is drawn at random, so the seed need not make another index.
    key = (recipe._replace(seed=0) if is_calibrated else recipe).key(checksum)

    @cache
    def read_rows() -> NDArray[np.uint8]:
        files = marker.files["alignment"], marker.files["tree"]
        return read_parts(*files, None, taxonomy_name="", allow_spare_rows=True).rows

    if (found := find_index(marker, key)) is not None:
        return LoadedReference(
            about._replace(marker=marker.name or found.marker),
            *(ALPHABETS[found.alphabet], found.width, recipe.alignment_subset_size, recipe.seed),
            *(found.tip_names, found.taxonomy, read_rows, lambda: found),
        )
    parts, spec = read_marker(listing, marker, *(given[:2] if given else ()))
    about = about._replace(marker=marker.name or parts.marker)
    terms = stored_terms(marker) if is_calibrated else None
    threads = threads_for_indexing(parts, spec, recipe, terms is not None, threads, budget)
    waiting = [parts]  # Emptied by indexing, so that the alignment's memory comes free.

    def build() -> Prepared:
        subject = about.name if len(listing.markers) == 1 else f"{about.name}, {about.marker}"
        log.info("Indexing %s; later runs reuse the index", subject)
        return prepare(waiting[0], spec, recipe, threads, terms)

    def index() -> Prepared:
        prepared = build_once(key, build)
        waiting.clear()
        return prepared

    return _unprepared(about, parts, recipe, read_rows, index)


def _unprepared(
    about: About,
    parts: Parts,
    recipe: Recipe,
    rows: Callable[[], NDArray[np.uint8]],
    index: Callable[[], Prepared],
) -> LoadedReference:
    return LoadedReference(
        *(about, parts.alphabet, parts.codes.shape[1], recipe.alignment_subset_size, recipe.seed),
        *(parts.tree.tip_names, parts.taxonomy, rows, cache(index), parts.spare_rows),
    )


def _lineage_text(taxonomy: Taxonomy | None) -> str:
    if taxonomy is None:
        return ""
    return repr((taxonomy.names, taxonomy.taxid.tolist(), taxonomy.of_tip.tolist()))

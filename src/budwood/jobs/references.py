"""Open the embedded reference, a stored one, or an alignment with its tree."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.alphabet import ALPHABETS, DNA, GAP_LETTERS, Alphabet
from budwood.core.errors import InputError, some
from budwood.core.primers import is_16s
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.core.tree import Tree
from budwood.formats.array_store import DamagedStoreError, load_arrays, save_arrays
from budwood.formats.calibration import read_calibration
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.jobs.cache import build_once, cache_folder, look_up
from budwood.jobs.listing import INDEX, Listing, Marker, read_listing
from budwood.jobs.options import check_count, own_threads
from budwood.jobs.parts import (
    Lineages,
    Parts,
    lineages_by_taxid,
    load_lineages,
    name_of,
    read_parts,
)
from budwood.jobs.sources import Records
from budwood.labels.calibration import CALIBRATION_VERSION, TERMS_SHAPE
from budwood.likelihood.spec import ModelSpec, resolve_model
from budwood.reference.index import INDEX_VERSION, Index, build_index
from budwood.reference.reference import Reference

EMBEDDED = Path(__file__).parents[1] / "data" / "refseq-16s"
INDEX_FILES = ("arrays.bin", "layout.json", "checksum", "key")
_SATURATED = 3.0  # Substitutions per site.
log = logging.getLogger(__name__)


class About(NamedTuple):
    name: str
    marker: str
    description: str
    single_copy: bool
    checksum: str  # SHA-256 of what was read.


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a run needs, so that a cached start reads none of the reference's files."""

    tree: Tree  # With fitted lengths, if they were fitted.
    numbered_tree: str  # As jplace has it.
    model: str
    alphabet: str
    width: int
    taxonomy: Taxonomy | None
    index: Index
    marker: str  # As its content suggests.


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
) -> LoadedReference | Markers:
    """Read and index a reference once, to pass as `reference` to `place` and `profile`.

    With no arguments it is the embedded 16S reference. `tree` may be Newick text, and `taxonomy`
    a mapping from tip to lineage.
    """
    with own_threads(threads) as cores:
        loaded = open_markers(
            reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores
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
) -> Markers:
    """Read and check a reference, but leave fitting and indexing until `prepare` is called.

    An index that is not cached leaves out what this run does not need. With `aligned`, the
    alignment may hold queries too.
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
    recipe = _Recipe(alignment_subset_size, seed, threads)
    if alignment is None or tree is None:
        listing = EMBEDDED if reference is None else reference
        listing = listing if isinstance(listing, Listing) else read_listing(listing)
        given = None if lineages is None else _Given(lineages, taxonomy_name, repr(lineages))
        markers = [_open_marker(listing, marker, given, recipe) for marker in listing.markers]
        return Markers(_about_all([marker.about for marker in markers]), markers)
    spec = None if model is None else resolve_model(model)
    parts = read_parts(
        alignment, tree, lineages, taxonomy_name=taxonomy_name, allow_spare_rows=aligned
    )
    name = name_of(alignment, "alignment")
    checksum = checksum_of(
        parts.rows.data, format_newick(parts.tree), str(spec), _lineage_text(parts.taxonomy)
    )
    about = About(name, marker_by_content(parts.rows, parts.alphabet), "", False, checksum)
    recipe = recipe._replace(aligns=not aligned, calibrates=calibrates)
    prepare = partial(_prepare, parts, spec, recipe)
    return Markers(about, [_unprepared(about, parts, recipe, prepare)])


def _about_all(markers: Sequence[About]) -> About:
    name = markers[0].marker if len(markers) == 1 else f"{len(markers)} markers"
    return markers[0]._replace(marker=name, checksum=_pooled([each.checksum for each in markers]))


def checksum_of_listing(listing: Listing) -> str:
    return _pooled([checksum_of_marker(marker.digests()) for marker in listing.markers])


def _pooled(checksums: Sequence[str]) -> str:
    return checksum_of(*checksums) if len(checksums) > 1 else checksums[0]


def read_marker(
    listing: Listing,
    marker: Marker,
    lineages: Mapping[str, Lineage] | None = None,
    taxonomy_name: str = "",
) -> tuple[Parts, ModelSpec | None]:
    """Read the parts of a stored marker; `lineages` replace its own."""
    files = marker.files
    marker.warn_of_stale_sums()
    source: Any = lineages
    if lineages is None and "taxonomy" in files:
        source, taxonomy_name = load_lineages(files["taxonomy"]), str(files["taxonomy"])
    elif lineages is None and "taxids" in files:
        source = partial(lineages_by_taxid, files["taxids"], files["taxa"])
        taxonomy_name = str(files["taxids"])
    spec = resolve_model(files["model"]) if "model" in files else None
    parts = read_parts(
        *(files["alignment"], files["tree"], source),
        taxonomy_name=taxonomy_name,
        allow_spare_rows=listing.kind != "budwood",
    )
    if parts.spare_rows:
        log.warning(
            "%s: rows that the tree lacks are not used: %s",
            *(files["alignment"], some(parts.spare_rows)),
        )
    return replace(parts, spare_rows=[]), spec


def store_index(folder: Path, threads: int) -> None:
    """Index a marker that is being built, from its files as any run would."""
    listing = read_listing(folder)
    (marker,), recipe = listing.markers, _Recipe(None, 0, threads)
    checksum = checksum_of_marker(marker.digests())
    reference = fit_parts(*read_marker(listing, marker), threads)
    terms = _stored_terms(marker.files.get("calibration"))
    save_arrays(folder / INDEX, _index(reference, recipe, terms, log.debug))
    (folder / INDEX / "key").write_text(recipe.key(checksum))


def is_indexed(marker: Marker) -> bool:
    key = _Recipe(None, 0, 1).key(checksum_of_marker(marker.digests()))
    return _holds(marker.index, key) or (cache_folder() / key).is_dir()


class _Recipe(NamedTuple):
    alignment_subset_size: int | None
    seed: int
    threads: int
    aligns: bool = True
    calibrates: bool = True

    def key(self, checksum: str) -> str:
        return checksum_of(checksum, repr((self[:2], INDEX_VERSION, __version__)))[:32]


class _Given(NamedTuple):
    """Lineages from --taxonomy."""

    lineages: Mapping[str, Lineage]
    name: str
    text: str


def _open_marker(
    listing: Listing, marker: Marker, given: _Given | None, recipe: _Recipe
) -> LoadedReference:
    checksum = checksum_of_marker(marker.digests(), given.text if given else "")
    about = About(listing.name, marker.name, listing.description, listing.single_copy, checksum)
    calibration = None if given else marker.files.get("calibration")
    # Nothing else is drawn at random, so the seed need not make another index.
    key = (recipe._replace(seed=0) if calibration else recipe).key(checksum)

    @cache
    def read_rows() -> NDArray[np.uint8]:
        files = marker.files["alignment"], marker.files["tree"]
        return read_parts(*files, None, taxonomy_name="", allow_spare_rows=True).rows

    if (found := look_up(key) or _own_index(marker.index, key)) is not None:
        return LoadedReference(
            about._replace(marker=marker.name or found.marker),
            ALPHABETS[found.alphabet],
            found.width,
            *recipe[:2],
            found.tree.tip_names,
            found.taxonomy,
            read_rows,
            lambda: found,
        )
    parts, spec = read_marker(listing, marker, *(given[:2] if given else ()))
    about = about._replace(marker=marker.name or marker_by_content(parts.rows, parts.alphabet))

    def build() -> Prepared:
        subject = about.name if len(listing.markers) == 1 else f"{about.name}, {about.marker}"
        log.info("Indexing %s; later runs reuse the index", subject)
        return _prepare(parts, spec, recipe, _stored_terms(calibration))

    return _unprepared(about, parts, recipe, partial(build_once, key, build))


def _stored_terms(path: Path | None) -> NDArray[np.float32] | None:
    return read_calibration(path, CALIBRATION_VERSION, TERMS_SHAPE) if path else None


def _holds(index: Path | None, key: str) -> bool:
    return bool(
        index and (index / "key").is_file() and (index / "key").read_bytes() == key.encode()
    )


def _own_index(index: Path | None, key: str) -> Prepared | None:
    if index is None or not _holds(index, key):
        return None
    try:
        return load_arrays(index)
    except DamagedStoreError as error:
        log.warning("the index is damaged (%s), so it is made again in the cache", error)
        return None


def _unprepared(
    about: About, parts: Parts, recipe: _Recipe, prepare: Callable[[], Prepared]
) -> LoadedReference:
    return LoadedReference(
        about,
        parts.alphabet,
        parts.rows.shape[1],
        *recipe[:2],
        parts.tree.tip_names,
        parts.taxonomy,
        lambda: parts.rows,
        cache(prepare),
        parts.spare_rows,
    )


def _prepare(
    parts: Parts, spec: ModelSpec | None, recipe: _Recipe, terms: NDArray[np.float32] | None = None
) -> Prepared:
    return _index(fit_parts(parts, spec, recipe.threads), recipe, terms, log.info)


def fit_parts(parts: Parts, spec: ModelSpec | None, threads: int) -> Reference:
    """Fit whatever the model leaves open."""
    from budwood.likelihood.fit import fit  # It needs SciPy, which a cached start does not.

    for note in spec.notes if spec else ["No model given: fitting one, and the branch lengths"]:
        log.info("%s", note)
    codes = parts.alphabet.encode(parts.rows)
    tree, model = fit(parts.tree, codes, parts.alphabet, spec, threads=threads)
    return Reference(codes, _with_checked_lengths(tree), model, parts.taxonomy)


def _index(
    reference: Reference,
    recipe: _Recipe,
    terms: NDArray[np.float32] | None,
    stage: Callable[[str], None],
) -> Prepared:
    index = build_index(
        reference,
        alignment_subset_size=recipe.alignment_subset_size,
        seed=recipe.seed,
        threads=recipe.threads,
        aligns=recipe.aligns,
        calibrates=recipe.calibrates,
        terms=terms,
        stage=stage,
    )
    tree, alphabet, codes = reference.tree, reference.alphabet, reference.alignment
    return Prepared(
        tree,
        format_newick(tree, edge_numbers=True),
        str(reference.model),
        alphabet.name,
        codes.shape[1],
        reference.taxonomy,
        index,
        marker_by_content(alphabet.decode(codes), alphabet),
    )


def _with_checked_lengths(tree: Tree) -> Tree:
    """Distance methods give negative lengths, and dating programs give years."""
    if negative := np.count_nonzero(tree.length[:-1] < 0):
        log.warning("negative branch lengths count as 0 (the tree has %d)", negative)
    if (usual := np.median(tree.length[:-1])) > _SATURATED:
        log.warning(
            "the median branch length is %g, too long for substitutions per site; "
            "to have lengths fitted, give a model's name or no model",
            usual,
        )
    return tree.with_lengths(np.maximum(tree.length, 0))


def marker_by_content(rows: NDArray[np.uint8] | list[NDArray[np.uint8]], alphabet: Alphabet) -> str:
    rows = rows[:: 1 + len(rows) // 10]
    texts = (row.tobytes().translate(None, GAP_LETTERS.encode()).decode() for row in rows)
    found = alphabet is DNA and is_16s(text.upper().replace("U", "T") for text in texts)
    return "16S" if found else "custom"


def _lineage_text(taxonomy: Taxonomy | None) -> str:
    if taxonomy is None:
        return ""
    return repr((taxonomy.names, taxonomy.taxid.tolist(), taxonomy.of_tip.tolist()))


def checksum_of_marker(digests: Mapping[str, str], lineages: str = "") -> str:
    """Cover all that decides a result, which the tables of checks and accuracy do not."""
    roles = sorted(digests.keys() - {"checks", "accuracy"})
    return checksum_of(*(role + digests[role] for role in roles), lineages)


def checksum_of(*contents: str | bytes | memoryview) -> str:
    checksum = hashlib.sha256()
    for content in contents:
        data = content.encode() if isinstance(content, str) else content
        checksum.update(hashlib.sha256(data).digest())
    return checksum.hexdigest()

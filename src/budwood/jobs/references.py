"""Open the embedded reference, a reference folder, or an alignment with its tree."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.alphabet import ALPHABETS, DNA, GAP_LETTERS, Alphabet
from budwood.core.errors import InputError
from budwood.core.primers import is_16s
from budwood.core.taxonomy import Taxonomy
from budwood.core.tree import Tree
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.newick import format_newick
from budwood.jobs.cache import build_once, look_up
from budwood.jobs.options import check_count, own_threads
from budwood.jobs.parts import Lineages, Parts, load_lineages, name_of, read_parts
from budwood.jobs.sources import Records
from budwood.likelihood.spec import ModelSpec, resolve_model
from budwood.reference.index import INDEX_VERSION, Index, build_index
from budwood.reference.reference import Reference

EMBEDDED = Path(__file__).parents[1] / "data" / "refseq-16s"
_FORMAT = 1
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
) -> LoadedReference:
    """Read and index a reference once, to pass as `reference` to `place` and `profile`.

    With no arguments it is the embedded 16S reference. `tree` may be Newick text, and `taxonomy`
    a mapping from tip to lineage.
    """
    with own_threads(threads) as cores:
        loaded = open_reference(
            reference, alignment, tree, model, taxonomy, alignment_subset_size, seed, cores
        )
        loaded.prepare()
    return loaded


def open_reference(
    reference: FilePath | LoadedReference | None,
    alignment: FilePath | Records | None,
    tree: FilePath | None,
    model: FilePath | None,
    taxonomy: Lineages | None,
    alignment_subset_size: int | None,
    seed: int,
    threads: int,
    *,
    aligned: bool = False,
    calibrates: bool = True,
) -> LoadedReference:
    """Read and check a reference, but leave fitting and indexing until `prepare` is called.

    An index that is not cached leaves out what this run does not need. With `aligned`, the
    alignment may hold queries too.
    """
    check_count("--alignment-subset-size", alignment_subset_size)
    check_count("--seed", seed, least=0)
    loose = any(part is not None for part in (alignment, tree, model))
    if isinstance(reference, LoadedReference):
        if loose or taxonomy is not None or alignment_subset_size is not None:
            raise InputError("a loaded reference is complete; give its parts to load_reference")
        return reference
    if loose and reference is not None:
        raise InputError("give either -r or --alignment, --tree and --model, not both")
    if loose and (alignment is None or tree is None):
        raise InputError("a reference of your own needs both --alignment and --tree")
    lineages = None if taxonomy is None else load_lineages(taxonomy)
    taxonomy_name = name_of(taxonomy, "the taxonomy")
    recipe = _Recipe(alignment_subset_size, seed, threads)
    if alignment is None or tree is None:
        folder = EMBEDDED if reference is None else Path(reference)
        return _open_folder(folder, lineages, taxonomy_name, recipe)
    spec = None if model is None else resolve_model(model)
    parts = read_parts(
        alignment, tree, lineages, taxonomy_name=taxonomy_name, allow_spare_rows=aligned
    )
    name = name_of(alignment, "alignment")
    checksum = _checksum(
        parts.rows.data, format_newick(parts.tree), str(spec), _lineage_text(parts.taxonomy)
    )
    about = About(name, _marker(parts), "", False, checksum)
    recipe = recipe._replace(aligns=not aligned, calibrates=calibrates)
    return _unprepared(about, parts, recipe, partial(_prepare, parts, spec, recipe))


class _Recipe(NamedTuple):
    alignment_subset_size: int | None
    seed: int
    threads: int
    aligns: bool = True
    calibrates: bool = True


def _open_folder(
    folder: Path, lineages: Mapping[str, Any] | None, taxonomy_name: str, recipe: _Recipe
) -> LoadedReference:
    listing, files = _read_listing(folder)
    contents = [files[role].read_bytes() for role in sorted(files)]
    about = About(
        str(listing.get("name") or folder.name),
        str(listing.get("marker") or listing.get("name") or folder.name),
        str(listing.get("description", "")),
        bool(listing.get("single_copy")),
        _checksum(*contents, repr(lineages)),
    )
    key = _checksum(about.checksum, repr((recipe[:2], INDEX_VERSION, __version__)))[:32]

    @cache
    def read_rows() -> NDArray[np.uint8]:
        return read_parts(files["alignment"], files["tree"], None, taxonomy_name="").rows

    if (found := look_up(key)) is not None:
        return LoadedReference(
            about,
            ALPHABETS[found.alphabet],
            found.width,
            *recipe[:2],
            found.tree.tip_names,
            found.taxonomy,
            read_rows,
            lambda: found,
        )
    if lineages is None and "taxonomy" in files:
        lineages, taxonomy_name = load_lineages(files["taxonomy"]), str(files["taxonomy"])
    spec = resolve_model(files["model"]) if "model" in files else None
    parts = read_parts(files["alignment"], files["tree"], lineages, taxonomy_name=taxonomy_name)

    def build() -> Prepared:
        log.info("Indexing %s; later runs reuse the index", about.name)
        return _prepare(parts, spec, recipe)

    return _unprepared(about, parts, recipe, partial(build_once, key, build))


def _read_listing(folder: Path) -> tuple[dict[str, Any], dict[str, Path]]:
    path = folder / "reference.json"
    if not folder.exists():
        raise InputError(f"{folder}: no such reference")
    if not path.is_file():
        raise InputError(
            f"{folder} is not a budwood reference, which is a folder with a reference.json; "
            "give other kinds as --alignment, --tree, --model and --taxonomy"
        )
    text = read_text(path)
    with naming(path):
        try:
            listing = json.loads(text)
            if listing["format"] != _FORMAT:
                raise InputError(f"format {listing['format']!r} needs another version of budwood")
            files = {role: folder / name for role, name in listing["files"].items() if name}
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"expected JSON with 'format' and 'files' ({error})") from error
        for role in ("alignment", "tree", *files):
            if role not in files or not files[role].is_file():
                raise InputError(f"the {role} file {files.get(role, 'entry')} is missing")
    return listing, files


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


def _prepare(parts: Parts, spec: ModelSpec | None, recipe: _Recipe) -> Prepared:
    from budwood.likelihood.fit import fit  # It needs SciPy, which a cached start does not.

    for note in spec.notes if spec else ["No model given: fitting one, and the branch lengths"]:
        log.info("%s", note)
    codes = parts.alphabet.encode(parts.rows)
    tree, model = fit(parts.tree, codes, parts.alphabet, spec, threads=recipe.threads)
    tree = _with_checked_lengths(tree)
    index = build_index(
        Reference(codes, tree, model, parts.taxonomy),
        alignment_subset_size=recipe.alignment_subset_size,
        seed=recipe.seed,
        threads=recipe.threads,
        aligns=recipe.aligns,
        calibrates=recipe.calibrates,
        stage=log.info,
    )
    numbered = format_newick(tree, edge_numbers=True)
    width = codes.shape[1]
    return Prepared(tree, numbered, str(model), parts.alphabet.name, width, parts.taxonomy, index)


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


def _marker(parts: Parts) -> str:
    rows = parts.rows[:: 1 + len(parts.rows) // 10]
    texts = (row.tobytes().translate(None, GAP_LETTERS.encode()).decode() for row in rows)
    found = parts.alphabet is DNA and is_16s(text.upper().replace("U", "T") for text in texts)
    return "16S" if found else "custom"


def _lineage_text(taxonomy: Taxonomy | None) -> str:
    if taxonomy is None:
        return ""
    return repr((taxonomy.names, taxonomy.taxid.tolist(), taxonomy.of_tip.tolist()))


def _checksum(*contents: str | bytes | memoryview) -> str:
    checksum = hashlib.sha256()
    for content in contents:
        data = content.encode() if isinstance(content, str) else content
        checksum.update(hashlib.sha256(data).digest())
    return checksum.hexdigest()

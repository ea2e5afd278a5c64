"""Read a reference's alignment, tree and lineages, and check that they agree."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, GAP, INVALID, Alphabet, guess_alphabet
from budwood.core.errors import InputError, some
from budwood.core.primers import is_16s
from budwood.core.taxonomy import RANKS, Lineage, Taxonomy
from budwood.core.tree import Tree
from budwood.formats.alignment import read_alignment
from budwood.formats.files import FilePath, describe
from budwood.formats.lineages import parse_lineage, read_lineages
from budwood.formats.newick import parse_newick
from budwood.formats.taxids import read_taxid_map, resolve_taxids
from budwood.formats.tree_files import read_tree
from budwood.jobs.listing import Listing, Marker
from budwood.jobs.sources import Records, each_record, is_path
from budwood.likelihood.partition_spec import AnySpec, resolve_reference_model
from budwood.likelihood.patterns import row_blocks

Lineages = FilePath | Mapping[str, str]
Faults = dict[str, list[str]]  # What is wrong, and the names that it is wrong with.
log = logging.getLogger(__name__)


class Resolved(NamedTuple):
    lineages: Mapping[str, Lineage]
    faults: Faults


@dataclass(frozen=True, eq=False)
class Parts:
    codes: NDArray[np.uint8]  # The rows follow `tree.tips`.
    alphabet: Alphabet
    tree: Tree
    taxonomy: Taxonomy | None
    spare_rows: list[str]  # In the alignment but not in the tree.
    spelling: NDArray[np.uint8] | None = None  # The text, if the codes would not give it back.

    @property
    def rows(self) -> NDArray[np.uint8]:
        """The alignment as text."""
        return self.alphabet.decode(self.codes) if self.spelling is None else self.spelling

    @property
    def marker(self) -> str:
        return marker_by_content(len(self.codes), self.codes.__getitem__, self.alphabet)


def marker_by_content(
    count: int, row: Callable[[int], NDArray[np.uint8]], alphabet: Alphabet
) -> str:
    """Name a marker from the codes of a few of its sequences."""
    sample = map(row, range(0, count, 1 + count // 10))
    texts = (alphabet.decode(codes[codes != GAP]).tobytes().decode() for codes in sample)
    return "16S" if alphabet is DNA and is_16s(texts) else "custom"


def foreign_letters(names: Iterable[str], rows: Iterable[bytes], alphabet: Alphabet) -> list[str]:
    """List the sequences with a letter that the alphabet lacks, each with the first such."""
    letters = bytes(np.flatnonzero(alphabet.codes != INVALID).tolist())
    strays = (row.translate(None, letters) for row in rows)
    return [f"{name} ({chr(odd[0])})" for name, odd in zip(names, strays, strict=True) if odd]


def encode_in_place(text: NDArray[np.uint8], alphabet: Alphabet) -> NDArray[np.uint8]:
    for block in row_blocks(text):
        codes = np.frombuffer(block.tobytes().translate(alphabet.codes.data), np.uint8)
        block[:] = codes.reshape(block.shape)
    return text


def load_lineages(taxonomy: Lineages) -> dict[str, Lineage]:
    if isinstance(taxonomy, Mapping):
        if odd := [name for name, text in taxonomy.items() if not isinstance(text, str)]:
            raise InputError(
                f"a lineage must be text, or '' if unknown, unlike that of {some(odd)}"
            )
        return {name: parse_lineage(text) for name, text in taxonomy.items()}
    return read_lineages(taxonomy)


def taxonomy_of(lineages: Iterable[Lineage], source: str, *, stored: bool = False) -> Taxonomy:
    """Refuse a taxon that is spelled in two ways, as its reads would be split or lose their label.

    Species get a warning, since the codes of two strains may well differ only in case. So does a
    `stored` reference, which its user cannot edit.
    """
    taxonomy = Taxonomy.from_lineages(lineages)
    names, twins = taxonomy.names, taxonomy.twins()
    higher = [pair for pair in twins if RANKS[taxonomy.rank[pair[0]]] != "species" and not stored]
    if twins:
        pairs = some([f"{names[one]} and {names[other]}" for one, other in higher or twins])
        fault = f"{source}: names under one parent differ only in case: {pairs}"
        if higher:
            raise InputError(f"{fault}; spell each taxon in one way")
        log.warning("%s; they count as two taxa", fault)
    return taxonomy


def lineages_by_taxid(taxids: FilePath, taxa: FilePath, names: Collection[str]) -> Resolved:
    """Follow a map from sequence to taxid into NCBI's dump or taxtastic's table."""
    of_name = read_taxid_map(taxids, set(names))
    known = resolve_taxids(taxa, set(of_name.values()))
    lost = [f"{name} ({taxid})" for name, taxid in of_name.items() if taxid not in known]
    return Resolved(
        {name: known.get(taxid, Lineage(())) for name, taxid in of_name.items()},
        {f"taxids of {describe(taxids)} missing from {describe(taxa)}": lost},
    )


def load_tree(tree: FilePath) -> tuple[Tree, str]:
    """Take a file or Newick text; also return its name for messages."""
    if isinstance(tree, str) and tree.rstrip().endswith(";"):
        return parse_newick(tree), "the tree"
    return read_tree(tree), describe(tree)


def tree_faults(tree: Tree, tree_name: str) -> Faults:
    tips = Counter(tree.tip_names)
    return {f"tips that {tree_name} has more than once": [name for name in tips if tips[name] > 1]}


def refuse_faults(faults: Faults) -> None:
    if listed := [f"\n  {fault}: {some(found)}" for fault, found in faults.items() if found]:
        raise InputError("the parts of the reference disagree:" + "".join(listed))


def read_parts(
    alignment: FilePath | Records,
    tree: FilePath,
    lineages: Mapping[str, Lineage] | Callable[[list[str]], Resolved] | None,
    *,
    taxonomy_name: str,
    allow_spare_rows: bool = False,
    stored_lineages: bool = False,
) -> Parts:
    """Refuse parts that disagree, listing every disagreement at once."""
    parsed, tree_name = load_tree(tree)
    names, text = read_alignment(alignment) if is_path(alignment) else rows_of(alignment)
    alignment_name = name_of(alignment, "the alignment")
    faults = tree_faults(parsed, tree_name)
    if callable(lineages):
        lineages, lost = lineages(parsed.tip_names)
        faults |= lost

    tips = dict.fromkeys(parsed.tip_names)
    row_of = {name: row for row, name in enumerate(names)}
    spare = [name for name in names if name not in tips]
    aligned_tips = [name for name in tips if name in row_of]
    if aligned_tips != names or not text.flags.writeable:
        text = text[[row_of[name] for name in aligned_tips]]
    alphabet = guess_alphabet(text)
    usual = alphabet.letters.tobytes()
    is_plain = not any(block.tobytes().translate(None, usual) for block in row_blocks(text))
    foreign = [] if is_plain else foreign_letters(aligned_tips, map(bytes, text), alphabet)
    faults |= {
        f"tips of {tree_name} missing from {alignment_name}": [t for t in tips if t not in row_of],
        f"rows of {alignment_name} missing from {tree_name}": [] if allow_spare_rows else spare,
        f"tips of {tree_name} missing from {taxonomy_name}": [
            name for name in tips if lineages is not None and name not in lineages
        ],
        f"rows of {alignment_name} with letters that are not {alphabet.name}": sorted(foreign),
    }
    refuse_faults(faults)
    if len(tips) < 2:
        raise InputError(f"{tree_name}: a reference needs at least two tips")
    codes = encode_in_place(text if is_plain else text.copy(), alphabet)
    if codes.min(initial=GAP) == GAP:
        raise InputError(f"{alignment_name}: the rows hold nothing but gaps")
    taxonomy = None
    if lineages is not None:
        taxonomy = taxonomy_of((lineages[t] for t in tips), taxonomy_name, stored=stored_lineages)
    return Parts(codes, alphabet, parsed, taxonomy, spare, None if is_plain else text)


def read_marker(
    listing: Listing,
    marker: Marker,
    lineages: Mapping[str, Lineage] | None = None,
    taxonomy_name: str = "",
) -> tuple[Parts, AnySpec | None]:
    """Read the parts of a stored marker; `lineages` replace its own."""
    files = marker.files
    marker.warn_of_stale_sums()
    source: Any = lineages
    if lineages is None and "taxonomy" in files:
        source, taxonomy_name = load_lineages(files["taxonomy"]), str(files["taxonomy"])
    elif lineages is None and "taxids" in files:
        source = partial(lineages_by_taxid, files["taxids"], files["taxa"])
        taxonomy_name = str(files["taxids"])
    spec = resolve_reference_model(files["model"]) if "model" in files else None
    parts = read_parts(
        *(files["alignment"], files["tree"], source),
        taxonomy_name=taxonomy_name,
        allow_spare_rows=listing.kind != "budwood",
        stored_lineages=lineages is None,
    )
    if parts.spare_rows:
        log.warning(
            "%s: rows that the tree lacks are not used: %s",
            *(files["alignment"], some(parts.spare_rows)),
        )
    return replace(parts, spare_rows=[]), spec


def name_of(part: object, otherwise: str) -> str:
    return describe(str(part)) if is_path(part) else otherwise


def rows_of(records: Records) -> tuple[list[str], NDArray[np.uint8]]:
    rows: dict[str, bytes] = {}
    for name, row, _ in each_record(records):
        if name in rows:
            raise InputError(f"the alignment has two rows named {name!r}")
        rows[name] = row
    widths = {len(row) for row in rows.values()}
    if len(widths) != 1:
        raise InputError(f"the alignment needs rows of one width, not {sorted(widths)}")
    return list(rows), np.frombuffer(b"".join(rows.values()), np.uint8).reshape(len(rows), *widths)

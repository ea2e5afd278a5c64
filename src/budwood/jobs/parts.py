"""Read a reference's alignment, tree and lineages, and check that they agree."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, INVALID, Alphabet, guess_alphabet
from budwood.core.errors import InputError, some
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.core.tree import Tree
from budwood.formats.alignment import read_alignment
from budwood.formats.files import FilePath, describe, naming, read_text
from budwood.formats.lineages import parse_lineage, read_lineages
from budwood.formats.newick import parse_newick
from budwood.formats.taxids import read_taxid_map, resolve_taxids
from budwood.jobs.sources import Records, each_record, is_path

Lineages = FilePath | Mapping[str, str]
Faults = dict[str, list[str]]  # What is wrong, and the names that it is wrong with.


class Resolved(NamedTuple):
    lineages: Mapping[str, Lineage]
    faults: Faults


@dataclass(frozen=True, eq=False)
class Parts:
    rows: NDArray[np.uint8]  # Text; the rows follow `tree.tips`.
    alphabet: Alphabet
    tree: Tree
    taxonomy: Taxonomy | None
    spare_rows: list[str]  # In the alignment but not in the tree.


def load_lineages(taxonomy: Lineages) -> dict[str, Lineage]:
    if isinstance(taxonomy, Mapping):
        if odd := [name for name, text in taxonomy.items() if not isinstance(text, str)]:
            raise InputError(
                f"a lineage must be text, or '' if unknown, unlike that of {some(odd)}"
            )
        return {name: parse_lineage(text) for name, text in taxonomy.items()}
    return read_lineages(taxonomy)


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
    text = read_text(tree)
    with naming(tree):
        return parse_newick(text), describe(tree)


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
    rows = text[[row_of[name] for name in aligned_tips]]
    alphabet = guess_alphabet(rows)
    codes = alphabet.encode(rows)
    foreign = {
        f"{aligned_tips[row]} ({chr(rows[row, codes[row].argmax()])})"
        for row in np.flatnonzero(codes.max(axis=1, initial=0) == INVALID)
    }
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
    if codes.min(initial=GAP) == GAP:
        raise InputError(f"{alignment_name}: the rows hold nothing but gaps")
    taxonomy = None if lineages is None else Taxonomy.from_lineages(lineages[t] for t in tips)
    return Parts(rows, alphabet, parsed, taxonomy, spare)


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

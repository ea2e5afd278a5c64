"""Alignments, distance matrices and trees, from files or from memory."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, INVALID, UNKNOWN, Alphabet, guess_alphabet
from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.alignment import parse_alignment, parse_sequences, resembles_alignment
from budwood.formats.distance_matrix import DistanceMatrix, complete, parse_matrix, resembles_matrix
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.newick import check_tip_names
from budwood.formats.tree_files import parse_trees
from budwood.jobs.options import check_share
from budwood.jobs.parts import name_of, rows_of
from budwood.jobs.sequences import Sequences, expand_dots, load_sequences, sequences_of
from budwood.jobs.sources import Records, each_record, is_path

TreeSource = FilePath | Tree
"""A file, text in Newick or NEXUS, or a tree in memory."""
Trees = TreeSource | Iterable[TreeSource]
Data = FilePath | Records | DistanceMatrix
_Rows = tuple[list[str], NDArray[np.uint8]]
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Alignment:
    """The rows are sorted by name, so that no result depends on their order in a file."""

    source: str
    names: list[str]
    codes: NDArray[np.uint8]
    alphabet: Alphabet
    full_width: int  # Before columns were dropped.
    given_order: NDArray[np.int64]  # The rows as the input had them.

    @property
    def blank_names(self) -> list[str]:
        """The rows that hold nothing but gaps and unknown letters."""
        return [self.names[row] for row in np.flatnonzero(self.codes.min(axis=1) >= UNKNOWN)]

    def without(self, names: Collection[str]) -> "Alignment":
        kept = np.flatnonzero(~np.isin(self.names, list(names)))
        return replace(
            self,
            names=[self.names[row] for row in kept],
            codes=self.codes[kept],
            given_order=np.searchsorted(kept, self.given_order[np.isin(self.given_order, kept)]),
        )

    def following(self, tree: Tree) -> NDArray[np.uint8]:
        """Return the rows in the order of a tree's tips."""
        row_of = {name: row for row, name in enumerate(self.names)}
        return self.codes[[row_of[name] for name in tree.tip_names]]


class NamedTree(NamedTuple):
    name: str  # Its file, with `#` and its number if there are several.
    tree: Tree


def gap_limit(drop_gaps: bool, max_gaps: float | None) -> float | None:
    check_share("--max-gaps", max_gaps)
    if drop_gaps and max_gaps is not None:
        raise InputError("give either --drop-gaps or --max-gaps, not both")
    return 0.0 if drop_gaps else max_gaps


def load_data(data: Data, max_gaps: float | None) -> Alignment | DistanceMatrix:
    found = load_any(data, max_gaps, unaligned=False)
    assert not isinstance(found, Sequences)
    return found


def load_any(
    data: Data, max_gaps: float | None, *, unaligned: bool = True
) -> Alignment | DistanceMatrix | Sequences:
    """Rows of one length are taken as aligned."""
    source = name_of(data, "the alignment")
    text = read_text(data) if is_path(data) else ""
    with naming(data) if is_path(data) else nullcontext():
        found = _parse(text, source, unaligned) if is_path(data) else _from_memory(data, unaligned)
        del text
        if isinstance(found, Sequences):
            return found
        if not isinstance(found, DistanceMatrix):
            return _alignment(source, *found, max_gaps)
        if max_gaps is not None:
            raise InputError("--drop-gaps and --max-gaps need an alignment, not distances")
    log.info("Read the distances between %s names", f"{len(found.names):,}")
    return found


def _parse(text: str, source: str, unaligned: bool) -> DistanceMatrix | Sequences | _Rows:
    if not resembles_alignment(text):
        if text[:1000].lstrip().startswith("("):
            raise InputError("this is a tree, but an alignment is needed here")
        if resembles_matrix(text):
            return parse_matrix(text)
    names, rows, _ = parsed = parse_sequences(text)
    if unaligned and _are_unaligned(rows):
        return sequences_of(parsed, source)
    if len(set(map(len, rows))) != 1 or not rows[0]:
        names, rows = parse_alignment(text)  # It names the fault, with its lines.
    return names, np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)


def _are_unaligned(rows: list[bytes]) -> bool:
    """Where many rows have gaps, those of another length are more likely damaged."""
    gapped = sum(b"-" in row or b"." in row for row in rows)
    return len(set(map(len, rows))) > 1 and 4 * gapped < len(rows)


def _from_memory(data: Any, unaligned: bool) -> DistanceMatrix | Sequences | _Rows:
    if hasattr(data, "ids") and hasattr(data, "data"):  # scikit-bio's matrix.
        data = DistanceMatrix(data.ids, data.data)
    if not isinstance(data, DistanceMatrix):
        records = [record[:2] for record in each_record(data)]
        if unaligned and _are_unaligned([row for _, row in records]):
            return load_sequences(records)
        return rows_of(records)
    names, values = [str(name) for name in data.names], np.array(data.values, np.float64)
    if not names or values.shape != (len(names),) * 2:
        raise InputError(f"{len(names)} names do not go with a matrix of shape {values.shape}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one row of the matrix is named {some(repeated)}")
    return complete(names, values)


def _alignment(
    source: str, names: list[str], text: NDArray[np.uint8], max_gaps: float | None
) -> Alignment:
    text = expand_dots(text)
    order = sorted(range(len(names)), key=names.__getitem__)
    names, text = [names[row] for row in order], text[order]
    alphabet = guess_alphabet(text)
    codes = alphabet.encode(text)
    if codes.max(initial=0) == INVALID:
        row, column = np.unravel_index(codes.argmax(), codes.shape)
        letter = text[row, column : column + 4].tobytes().decode(errors="replace")[0]
        raise InputError(
            f"{names[row]!r} has {letter!r} in column {column + 1}, "
            f"which is not a {alphabet.name} letter"
        )
    if codes.min(initial=GAP) >= UNKNOWN:
        raise InputError("the rows hold nothing but gaps and unknown letters")
    log.info("Read %s %s sequences of %s columns", f"{len(names):,}", alphabet.name, _width(codes))
    if max_gaps is not None:
        codes = _mask(codes, max_gaps)
    alignment = Alignment(source, names, codes, alphabet, text.shape[1], np.argsort(order))
    if blank := alignment.blank_names:
        log.warning("these rows hold nothing but gaps and unknown letters: %s", some(blank))
    return alignment


def _width(codes: NDArray[np.uint8]) -> str:
    return f"{codes.shape[1]:,}"


def _mask(codes: NDArray[np.uint8], max_gaps: float) -> NDArray[np.uint8]:
    shares = np.count_nonzero(codes == GAP, axis=0) / len(codes)
    kept = codes.compress(shares <= max_gaps, axis=1)
    if kept.min(initial=GAP) >= UNKNOWN:
        raise InputError(
            f"no column with a letter has {max_gaps:.0%} gaps or less; allow more with --max-gaps"
        )
    log.info("Kept %s columns, which have at most %.4g%% gaps", _width(kept), 100 * max_gaps)
    return kept


def load_trees(trees: Trees) -> list[NamedTree]:
    sources = [trees] if is_path(trees) or isinstance(trees, Tree) else list(trees)
    if not sources:
        raise InputError("no tree was given")
    titles = ["tree"] if len(sources) == 1 else [f"tree{n + 1}" for n in range(len(sources))]
    return [tree for pair in zip(sources, titles, strict=True) for tree in _trees_in(*pair)]


def _trees_in(source: TreeSource, title: str) -> Iterator[NamedTree]:
    if isinstance(source, Tree):
        check_tip_names(source)
        found = [source]
    elif isinstance(source, str) and source.rstrip().endswith(";"):
        found = parse_trees(source)
    elif is_path(source):
        text, title = read_text(source), name_of(source, "")
        with naming(source):
            found = parse_trees(text)
    else:
        raise InputError(f"give a tree as a path or as Newick text, not as {type(source).__name__}")
    for number, tree in enumerate(found, 1):
        yield NamedTree(title if len(found) == 1 else f"{title}#{number}", tree)


def load_tree(source: TreeSource, option: str) -> NamedTree:
    first, *others = load_trees(source)
    if others:
        raise InputError(f"{option} takes one tree, but {others[-1].name} follows the first")
    return first


def check_same_names(
    first: str, names: Sequence[str], second: str, others: Sequence[str], advice: str = ""
) -> None:
    faults = [
        f"\n  only in {where}: {some(strays)}"
        for where, strays in ((first, absent(names, others)), (second, absent(others, names)))
        if strays
    ]
    if faults:
        raise InputError(f"the names differ{advice}:" + "".join(faults))


def absent(names: Iterable[str], known: Collection[str]) -> list[str]:
    present = set(known)
    return [name for name in names if name not in present]


def check_lengths(named: NamedTree, need: str) -> None:
    lengths = named.tree.length[:-1]
    if missing := np.count_nonzero(np.isnan(lengths)):
        raise InputError(
            f"{named.name}: {need} needs branch lengths, but {missing:,} of "
            f"{len(lengths):,} branches have none"
        )
    if (lengths < 0).any():
        raise InputError(
            f"{named.name}: {need} needs lengths of 0 or more, but one is {lengths.min():g}"
        )

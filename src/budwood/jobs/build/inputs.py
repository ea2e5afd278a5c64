"""Read what a reference is built from, and list every disagreement before the long work."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP, UNKNOWN, Alphabet, guess_alphabet
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.core.taxonomy import Lineage
from budwood.core.tree import Tree
from budwood.formats.files import FilePath, naming
from budwood.formats.lineages import split_header
from budwood.formats.packages import CONTENTS
from budwood.jobs.build.checks import Finding
from budwood.jobs.listing import LISTING
from budwood.jobs.parts import (
    Faults,
    Lineages,
    Resolved,
    encode_in_place,
    foreign_letters,
    lineages_by_taxid,
    load_lineages,
    name_of,
    tree_faults,
)
from budwood.jobs.sequences import Sequences, load_sequences
from budwood.jobs.sources import Records, is_path
from budwood.likelihood.partition_spec import AnySpec, PartitionSpec
from budwood.likelihood.partitions import assign_columns

MarkerSources = FilePath | Sequence[FilePath] | Records | Mapping[str, FilePath | Records]
"""A file or records of one marker, a file for each marker, or markers' names with either."""

_FORMAT = r"\.(fasta|fa|fna|faa|fas|ffn|fsa|afa|aln|a2m|sto|stk|phy|phylip|nex|nexus)"
_COMPRESSION = r"(\.(gz|bgz|bz2|xz|zst|zip))?"
_EXTENSIONS = re.compile(rf"(?<=.)({_FORMAT}|\.txt|\.qza)*{_COMPRESSION}$", re.IGNORECASE)
_SEQUENCES = re.compile(rf"[^.].*{_FORMAT}{_COMPRESSION}", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Gene:
    """All that one marker is built from."""

    name: str
    source: str  # For messages.
    names: list[str]
    codes: Batch  # The first `aligned` are the rows of an alignment; the others have no gaps.
    alphabet: Alphabet
    aligned: int
    lineages: Mapping[str, Lineage] | None = None  # There may be more than it has sequences.
    tree: Tree | None = None  # Of all the sequences or, under --add, of the old ones.
    spec: AnySpec | None = None
    findings: Sequence[Finding] = ()  # Of an earlier build.
    faults: Faults = field(default_factory=dict)

    @property
    def alignment(self) -> NDArray[np.uint8]:
        """The rows that are aligned."""
        return self.codes.data[: self.codes.offsets[self.aligned]].reshape(self.aligned, -1)

    @property
    def has_whole_tree(self) -> bool:
        return self.tree is not None and len(self.tree.tips) == len(self.names)

    @cached_property
    def has_letters(self) -> NDArray[np.bool_]:
        return np.array(
            [self.codes[row].min(initial=GAP) < UNKNOWN for row in range(len(self.names))]
        )

    def ungapped(self, rows: NDArray[np.int64]) -> Batch:
        """Row by row, since a batch's own methods take 16 bytes for each letter."""
        gap = bytes([GAP])
        return Batch.join([self.codes[row].tobytes().replace(gap, b"") for row in rows.tolist()])


def stem(path: FilePath) -> str:
    return _EXTENSIONS.sub("", Path(path).name)


def by_marker(sequences: MarkerSources) -> Mapping[str, FilePath | Records]:
    given: Any = [sequences] if is_path(sequences) else sequences
    if isinstance(given, Mapping):
        is_letters = (
            isinstance(each, str | bytes) and not _is_file(each) for each in given.values()
        )
        return {"custom": given} if any(is_letters) else given
    given = list(given)
    if not all(map(is_path, given)):
        return {"custom": given}
    given = [file for path in given for file in _files(Path(path))]
    names = ["custom" if str(path) == "-" else stem(path) for path in given]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"a marker is named after its file, and two would be {some(repeated)}")
    return dict(zip(names, given, strict=True))


def _files(path: Path) -> list[Path]:
    """A folder stands for its files of sequences, unless it is a reference."""
    if not path.is_dir() or any((path / name).exists() for name in (LISTING, CONTENTS)):
        return [path]
    return sorted(file for file in path.iterdir() if _SEQUENCES.fullmatch(file.name)) or [path]


def _is_file(text: str | bytes) -> bool:
    return isinstance(text, str) and len(text) < 250 and Path(text).is_file()


def read_gene(
    name: str, source: FilePath | Records, *, in_headers: bool, realign: bool = False
) -> Gene:
    """Rows of one length are an alignment, unless `realign`."""
    given = load_sequences(source, "the sequences" + f" of {name}" * (name != "custom"))
    names, lineages = _header_lineages(given) if in_headers else (given.names, None)
    is_aligned = given.is_aligned and not realign
    rows = given.rows if is_aligned else [row.rstrip(b"*") for row in given.ungapped().rows]
    letters = Batch.join(rows)
    alphabet = guess_alphabet(letters.data)
    codes, where = Batch(encode_in_place(letters.data, alphabet), letters.offsets), given.source
    faults = {
        f"names that {where} has more than once": [
            each for each, count in Counter(names).items() if count > 1
        ],
        f"sequences of {where} with letters that are not {alphabet.name}": foreign_letters(
            names, rows, alphabet
        ),
    }
    return Gene(
        name, where, names, codes, alphabet, len(rows) * is_aligned, lineages, faults=faults
    )


def _header_lineages(given: Sequences) -> tuple[list[str], dict[str, Lineage] | None]:
    """Headers count if most of them have a lineage; one or two may only look like it."""
    found = []
    for name, description in zip(given.names, given.descriptions, strict=True):
        with naming(f"{given.source}, record {name!r}"):
            found.append(split_header(f"{name} {description}"))
    if 2 * found.count(None) > len(found):
        return given.names, None
    ids = [each[0] if each else name for each, name in zip(found, given.names, strict=True)]
    return ids, dict(filter(None, found))


def read_taxonomy(taxonomy: Lineages, taxdump: FilePath | None, names: Collection[str]) -> Resolved:
    if taxdump is None:
        return Resolved(load_lineages(taxonomy), {})
    if not is_path(taxonomy):
        raise InputError("with a taxdump, the taxonomy is a file that maps sequences to taxids")
    return lineages_by_taxid(taxonomy, taxdump, names)


def find_faults(genes: Sequence[Gene], taxonomy: Lineages | None) -> Faults:
    faults: Faults = {}
    source = "their header" if taxonomy is None else name_of(taxonomy, "the taxonomy")
    labelled = any(gene.lineages is not None for gene in genes)
    for gene in genes:
        faults |= gene.faults
        known = gene.lineages or {}
        faults[f"sequences of {gene.source} without a lineage in {source}"] = [
            name for name in gene.names if labelled and name not in known
        ]
        if known and not any(known[name].names for name in gene.names if name in known):
            faults.setdefault("markers whose lineages name no taxon", []).append(gene.source)
        if np.count_nonzero(gene.has_letters) < 2:
            faults.setdefault("markers with fewer than two sequences", []).append(gene.source)
        if fault := _fault_with_model(gene):
            faults.setdefault(fault, []).append(gene.source)
    return faults


def _fault_with_model(gene: Gene) -> str | None:
    spec = gene.spec
    for each in spec.specs if isinstance(spec, PartitionSpec) else [spec]:
        if each and each.model.alphabet is not gene.alphabet:
            return f"{gene.alphabet.name} markers, which the model {each.model.name} is not for"
    if isinstance(spec, PartitionSpec):
        if not gene.aligned:
            return "unaligned markers, which have no columns for the model's partitions"
        names, spans, _, _ = zip(*spec.entries, strict=True)
        assign_columns(names, spans, gene.alignment.shape[1])
    return None


def faults_with_tree(sources: Mapping[str, Collection[str]], tree: Tree, tree_name: str) -> Faults:
    """A tree of many markers needs each tip in only one of them."""
    tips, every = set(tree.tip_names), {name for names in sources.values() for name in names}
    where = next(iter(sources)) if len(sources) == 1 else "every marker"
    return {
        **tree_faults(tree, tree_name),
        f"tips of {tree_name} missing from {where}": [
            name for name in tree.tip_names if name not in every
        ],
        **{
            f"sequences of {source} missing from {tree_name}": [n for n in names if n not in tips]
            for source, names in sources.items()
        },
    }


def tree_of(names: Collection[str], tree: Tree) -> Tree:
    """Prune a tree to those of its tips that are named."""
    own = set(names)
    wanted = np.array([name in own for name in tree.tip_names])
    return tree if wanted.all() else tree.keep_tips(wanted)[0]

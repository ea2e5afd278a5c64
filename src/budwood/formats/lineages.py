"""Taxonomy tables, and lineages as QIIME 2, GTDB, SILVA, UNITE, mothur and SINTAX spell them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from budwood.core.errors import InputError
from budwood.core.taxonomy import NO_TAXON, RANKS, Lineage, Taxonomy
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.table import Row, format_row, format_rows, parse_table

_ID_HEADINGS = ("featureid", "id", "otuid", "seqname", "seqid", "sequenceid", "accession")
_LINEAGE_HEADINGS = ("lineage", "taxon", "taxonomy", "consensuslineage", "gtdbtaxonomy", "tax")
_RANK_HEADINGS = (("domain", "superkingdom", "kingdom"), *((rank,) for rank in RANKS[1:]))
_RANK_OF_PREFIX = {rank[0]: index for index, rank in enumerate(RANKS)} | {"sk": 0, "k": 0}
_RANK_OF_PREFIX |= {f"d_{index}": index for index in range(len(RANKS))}
_PREFIX = re.compile(r"(d_\d+|[a-z]{1,3})__|([a-z]):", re.IGNORECASE)
_SEPARATOR = re.compile(r";|[,|]\s*(?=[a-z]{1,2}__|[a-z]:)", re.IGNORECASE)
_CONFIDENCE = re.compile(r"\([\d.]+\)$")
_NUMBER = re.compile(r"\d++(?:\.\d++)?")
_ABOVE_DOMAIN = {"root", "cellular organisms"}
_SILVA_ID = re.compile(r"\w+\.\d+\.\d+")
_SILVA_COLUMNS = ("primaryaccession", "start", "stop", "path", "organismname")
_IN_HEADER = (  # SINTAX; prefixed ranks after a space or a bar; bare names after a space.
    re.compile(r"(\S+?);(?:\S*;)?tax=([^;]*).*"),
    re.compile(r"(\S+?)(?:\||\s(?:.*?\s)??)((?:d|k|sk|D_0)__.*?)(?:\s+\[\w+=.*|\|SH\d.*)?"),
    re.compile(r"(\S+)\s+((?:[A-Z][a-z]+|cellular organisms);.*)"),
)
_LONGEST_HEADER = 2000  # Characters in which a lineage is sought.
_NO_NAME = {"na", "n/a", "nan", "none", "null", "-", "__"} | {
    *("unassigned", "unclassified", "uncultured", "unidentified", "unknown")
}


def read_lineages(path: FilePath) -> dict[str, Lineage]:
    """Read ids with a column of lineages, or with a column for each rank."""
    text = read_text(path)
    with naming(path):
        lineages: dict[str, Lineage] = {}
        for line, name, lineage in _entries(text):
            if lineages.setdefault(name, lineage) != lineage:
                first = next(line for line, other, _ in _entries(text) if other == name)
                raise InputError(f"lines {first} and {line} give {name!r} two lineages")
        if not lineages:
            raise InputError("the table has no lineages")
    return lineages


class _Layout(NamedTuple):
    headed: bool
    id: int
    lineage: int | None  # None if each rank has a column.
    ranks: list[int | None]
    all_taxids: int | None
    last_taxid: int | None

    @classmethod
    def of(cls, first: Row) -> "_Layout":
        name, lineage = first.find(_ID_HEADINGS), first.find(_LINEAGE_HEADINGS)
        ranks = [first.find(headings) for headings in _RANK_HEADINGS]
        by_rank = lineage is None and any(ranks)
        headed = by_rank or lineage is not None or name is not None
        if lineage is None and not by_rank:
            marked = (
                at for at, cell in enumerate(first.cells) if ";" in cell and _PREFIX.match(cell)
            )
            lineage = next(marked, 0 if name == 1 else 1)
        if name is None:
            name = 1 if lineage == 0 else 0
        taxids = first.find(["taxids"]), first.find(["taxid", "ncbitaxid"])
        return cls(headed, name, lineage, ranks if by_rank else [], *taxids)

    @property
    def telling(self) -> list[int]:
        """The columns that decide a row's lineage."""
        columns = (self.lineage, *self.ranks, self.all_taxids, self.last_taxid)
        return [column for column in columns if column is not None]

    def read(self, row: Row) -> Lineage:
        if self.ranks:
            fields = [row.cell(column) for column in self.ranks]
        else:
            fields = _fields(_lineage_cell(row, self.lineage, self.headed))
        taxids = _taxids(row.cell(self.all_taxids)), _taxids(row.cell(self.last_taxid))
        return _lineage(fields, *taxids)


def _entries(text: str) -> Iterator[tuple[int, str, Lineage]]:
    """Yield each row's line, id and lineage. Rows that say the same share one object."""
    first, rows = parse_table(text, (*_LINEAGE_HEADINGS, *_RANK_HEADINGS[0]))
    if None not in (columns := [first.find([name]) for name in _SILVA_COLUMNS]):
        for row in rows:
            *place, path, organism = map(row.cell, columns)
            yield row.line, ".".join(place), _silva_lineage(path + organism)
        return
    if first.find(_RANK_HEADINGS[0]) == 0 and first.find(_ID_HEADINGS) is None:
        first = Row(first.line, ["id", *first.cells])  # R gives the ids no heading.
    layout, width = _Layout.of(first), first.width
    telling = layout.telling
    known: dict[tuple[str, ...], Lineage] = {}
    for row in rows if layout.headed else chain([first], rows):
        if layout.headed:
            row.check_width(width)
        try:
            if (lineage := known.get(key := tuple(map(row.cell, telling)))) is None:
                lineage = known[key] = layout.read(row)
            name = _id(row.cell(layout.id))
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from error
        yield row.line, name, lineage


def parse_lineage(text: str) -> Lineage:
    """Prefixes decide the ranks; without them, names count down from the domain."""
    return _lineage(_fields(text), [], [])


def split_header(header: str) -> tuple[str, Lineage] | None:
    """Return the id and the lineage of a FASTA header, if it has a lineage."""
    for pattern in _IN_HEADER:
        if found := pattern.fullmatch(header[:_LONGEST_HEADER].strip()):
            name, text = found.groups()
            is_silva = pattern is _IN_HEADER[-1] and _SILVA_ID.fullmatch(name)
            return name, _silva_lineage(text) if is_silva else parse_lineage(text)
    return None


def format_lineages(names: Sequence[str], taxonomy: Taxonomy) -> str:
    lowest, first, which = np.unique(
        taxonomy.of_tip.max(axis=1), return_index=True, return_inverse=True
    )
    paths = taxonomy.of_tip[first]
    taxids = np.append(taxonomy.taxid, 0)[paths].tolist()
    depths = np.count_nonzero(paths != NO_TAXON, axis=1).tolist()
    ends = [
        format_row(("", taxonomy.lineages[taxon], ";".join(map(str, own[:depth])) * any(own)))
        for taxon, own, depth in zip(lowest.tolist(), taxids, depths, strict=True)
    ]
    ids = format_rows(zip(names)).split("\n")[:-1]
    rows = zip(ids, map(ends.__getitem__, which.tolist()), strict=True)
    return "".join([format_row(("id", "lineage", "taxids")), *chain.from_iterable(rows)])


def _silva_lineage(text: str) -> Lineage:
    """SILVA's last field is the submitter's name for the organism, at whatever depth.

    It counts as a species only under its own genus. Paths of eukaryotes follow no fixed ranks.
    """
    *path, organism = text.split(";")
    if path[:1] == ["Eukaryota"]:
        return Lineage(("Eukaryota",))
    path = path[: len(RANKS) - 1]
    binomial = re.match(r"(?:Candidatus )?(\[?[A-Z][a-z]+\]?) (?!sp\b)[a-z]+\b", organism)
    if binomial and len(path) == len(RANKS) - 1 and binomial[1] in re.split("[ -]", path[-1]):
        path.append(binomial[0])
    return _lineage(path, [], [])


def _id(cell: str) -> str:
    words = cell.removeprefix(">").split()
    if not words:
        raise InputError("the id is missing")
    if len(words) > 1 and _PREFIX.match(words[1]):
        raise InputError("put a tab between the id and the lineage")
    return words[0]


def _lineage_cell(row: Row, column: int | None, headed: bool) -> str:
    cell = row.cell(column)
    if _NUMBER.fullmatch(cell):
        raise InputError(f"expected a lineage, not the number {cell}")
    in_columns = _PREFIX.match(row.cell(2)) or (
        row.cell(2)[:1].isalpha() and not _PREFIX.match(cell)
    )
    if not headed and in_columns and len(_fields(cell)) == 1:
        raise InputError("ranks in columns of their own need a header: id, domain, phylum, ...")
    return cell


def _fields(text: str) -> list[str]:
    text = text.rpartition("tax=")[2]
    if "," not in text and "|" not in text:
        return text.split(";")
    if ";" in text or _PREFIX.match(text):
        return _SEPARATOR.split(text)
    return text.split("|" if "|" in text else ",")


def _taxids(cell: str) -> list[int]:
    if not cell:
        return []
    parts = [part.strip().removesuffix(".0") for part in re.split("[;|]", cell)]
    if not all(re.fullmatch(r"\d{0,18}", part) or part.lower() in _NO_NAME for part in parts):
        raise InputError(f"taxids are whole numbers joined by ';', not {cell!r}")
    return [int(part) if part.isdecimal() else 0 for part in parts]


@lru_cache(maxsize=1 << 14)
def _field(field: str) -> tuple[str, str]:
    """Split one rank's text into its prefix and its name."""
    field = normalize("NFC", field.strip())  # macOS saves an accent apart from its letter.
    prefix = _PREFIX.match(field)
    name = _CONFIDENCE.sub("", field[prefix.end() if prefix else 0 :]).strip('" ')
    letters = (prefix[1] or prefix[2]).lower() if prefix else ""
    return letters, "" if name.lower() in _NO_NAME else " ".join(name.split())


def _lineage(fields: Sequence[str], taxids: list[int], last_taxid: list[int]) -> Lineage:
    """`taxids` runs parallel to `fields`; `last_taxid` is that of the lowest named rank."""
    names, known = [""] * len(RANKS), [0] * len(RANKS)
    rank = -1
    for index, (prefix, name) in enumerate(map(_field, fields)):
        if prefix:
            if prefix not in _RANK_OF_PREFIX or (prefix == "k" and names[0]):
                continue  # A strain, a subfamily, or a kingdom below a domain.
            rank = _RANK_OF_PREFIX[prefix]
        elif rank < 0 and name.lower() in _ABOVE_DOMAIN:
            continue
        else:
            rank += 1
        if not name:
            continue
        if rank >= len(RANKS):
            raise InputError(
                f"{name!r} lies below the {len(RANKS)} ranks from domain to species; "
                "mark the ranks with prefixes (d__, p__, ...)"
            )
        names[rank], known[rank] = name, taxids[index] if index < len(taxids) else 0
    while names and not names[-1]:
        names.pop()
    if names and last_taxid:
        known[len(names) - 1] = known[len(names) - 1] or last_taxid[-1]
    return Lineage(tuple(names), tuple(known[: len(names)]) if any(known) else ())

"""Lineages by way of taxids: NCBI's dump, taxtastic's table, and maps from sequence to taxid."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from zipfile import is_zipfile

from budwood.core.errors import InputError
from budwood.core.taxonomy import RANKS, Lineage
from budwood.formats.archive import browsing, open_archive, path_of
from budwood.formats.files import FilePath, TextBlocks, naming, read_text
from budwood.formats.table import Row, heading_key, parse_table

NO_TAXID = ("", "NA", "0")
_COLUMNS = ("tax_id", "parent_id", "rank", "tax_name")
_ID_HEADINGS = ("seqname", "accessionversion", "id", "featureid", "seqid", "accession")
_RANK = {rank: index for index, rank in enumerate(RANKS)} | {"superkingdom": 0, "realm": 0}


class Node(NamedTuple):
    parent: str
    rank: str
    name: str


def read_taxid_map(path: FilePath, wanted: Collection[str]) -> dict[str, str]:
    """Read the wanted ids' taxids from two columns, `seq_info` or `accession2taxid`."""
    text = read_text(path)
    with naming(path):
        first, rows = parse_table(text, ["taxid", "ncbitaxid"])
        taxid_column, id_column = first.find(["taxid", "ncbitaxid"]), first.find(_ID_HEADINGS)
        if taxid_column is None:
            if not first.cell(1).isdigit():
                raise InputError("expected ids with a column 'tax_id', or just ids and taxids")
            taxid_column, rows = 1, chain([first], rows)
        if id_column is None:
            id_column = int(taxid_column == 0)
        taxids: dict[str, str] = {}
        for row in rows:
            name, taxid = row.cell(id_column), _taxid(row, taxid_column)
            if name in wanted and taxids.setdefault(name, taxid) != taxid:
                raise InputError(f"line {row.line} gives {name!r} a second taxid")
    return taxids


def resolve_taxids(path: FilePath, taxids: Collection[str]) -> dict[str, Lineage]:
    """Look taxids up in NCBI's dump (a folder or zip) or taxtastic's table; omit unknown ones."""
    is_dump = Path(path).is_dir()
    if is_zipfile(path):
        with naming(path), open_archive(Path(path)) as archive:
            is_dump = any(name.endswith(".dmp") for name in archive.namelist())
    nodes, merged = _read_dump(Path(path), taxids) if is_dump else (_read_table(path), {})
    with naming(path):
        found = {
            taxid: _lineage(nodes, merged.get(taxid, taxid))
            for taxid in taxids
            if merged.get(taxid, taxid) in nodes
        }
    return found | dict.fromkeys(NO_TAXID, Lineage(()))


def _ancestors(nodes: Mapping[str, Node], taxid: str) -> list[str]:
    path = [taxid]
    while (above := nodes[path[-1]].parent) not in (path[-1], *NO_TAXID):
        if above not in nodes:
            raise InputError(f"taxid {path[-1]} has the parent {above}, which is missing")
        if above in path:
            raise InputError(f"taxid {above} is its own ancestor")
        path.append(above)
    return path


def _lineage(nodes: Mapping[str, Node], taxid: str) -> Lineage:
    """Clades and other ranks are passed over; a kingdom stands in where there is no domain."""
    names, numbers = [""] * len(RANKS), [0] * len(RANKS)
    for each in _ancestors(nodes, taxid):
        _, rank, name = nodes[each]
        if (at := 0 if rank == "kingdom" else _RANK.get(rank)) is not None:
            names[at] = " ".join(name.replace(";", ",").split())
            numbers[at] = int(each) if each.isdecimal() and len(each) < 19 else 0
    depth = max((at + 1 for at, name in enumerate(names) if name), default=0)
    return Lineage(tuple(names[:depth]), tuple(numbers[:depth]))


def _read_table(path: FilePath) -> dict[str, Node]:
    text, nodes = read_text(path), {}
    with naming(path):
        header, rows = parse_table(text)
        found = {name: header.find([heading_key(name)]) for name in _COLUMNS}
        if absent := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"the column {absent[0]!r} is missing; expected taxtastic's table of taxa, or "
                "NCBI's dump as a folder or zip"
            )
        taxid, parent, rank, name = (column or 0 for column in found.values())
        width = header.width
        for row in rows:
            # TIPP3 writes names without quotes, so their commas make extra cells.
            whole_name = slice(name, name + 1 + max(row.width - width, 0))
            row.cells[whole_name] = [", ".join(row.cells[whole_name])]
            nodes[_taxid(row, taxid)] = Node(_taxid(row, parent), row.cell(rank), row.cell(name))
    return nodes


def _taxid(row: Row, column: int) -> str:
    return row.cell(column).removesuffix(".0")


def _read_dump(path: Path, taxids: Collection[str]) -> tuple[dict[str, Node], dict[str, str]]:
    """Return the nodes on the way to these taxids, and what merged taxids have become."""
    with naming(path), browsing(path) as folder:
        files = {
            stem: path_of(folder / f"{stem}.dmp")
            for stem in ("nodes", "names", "merged")
            if (folder / f"{stem}.dmp").is_file()
        }
        if absent := {"nodes", "names"} - files.keys():
            raise InputError(f"NCBI's dump lacks {max(absent)}.dmp")
    merged = dict(_records(files["merged"], 2)) if "merged" in files else {}
    every = {taxid: Node(above, rank, "") for taxid, above, rank in _records(files["nodes"], 3)}
    current = {merged.get(taxid, taxid) for taxid in taxids} & every.keys()
    with naming(files["nodes"]):
        nodes = {each: every[each] for taxid in current for each in _ancestors(every, taxid)}
    for taxid, name, _, kind in _records(files["names"], 4, nodes):
        if kind == "scientific name":
            nodes[taxid] = nodes[taxid]._replace(name=name)
    return nodes, merged


def _records(path: Path, width: int, only: Collection[str] | None = None) -> Iterator[list[str]]:
    lines: Iterable[str] = chain.from_iterable(block.splitlines() for block in TextBlocks(path))
    with naming(path):
        for number, line in enumerate(lines, 1):
            cells = line.split("|", width)
            if len(cells) < width and line.strip():
                raise InputError(f"line {number} should have {width} fields, separated by '|'")
            if line.strip() and (only is None or cells[0].strip() in only):
                yield [cell.strip() for cell in cells[:width]]

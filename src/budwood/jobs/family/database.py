"""A database of families, and its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from budwood.core.errors import InputError
from budwood.core.output import SEAL
from budwood.families.library import Library
from budwood.formats.array_store import DamagedStoreError, load_arrays, save_arrays
from budwood.formats.files import FilePath
from budwood.formats.table import format_row
from budwood.jobs.display import frame, summary_html, table_html
from budwood.jobs.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = "budwood-families"
VERSION = 1  # Raise it when a `Library`, or a record within it, changes its fields or meaning.
_HEADER, _TABLE, _MODELS = "families.json", "families.tsv", "models"
FILES = (_HEADER, _TABLE, *(f"{_MODELS}/{it}" for it in ("layout.json", "arrays.bin", "checksum")))


class FamilyInfo(NamedTuple):
    family: str
    name: str
    clan: str
    sequences: int
    states: int
    models: int
    description: str


@dataclass(frozen=True, eq=False)
class Database:
    families: list[FamilyInfo] = field(repr=False)  # In order of `family`.
    library: Library = field(repr=False)
    folder: Path | None = None

    def __len__(self) -> int:
        return len(self.families)

    def to_pandas(self) -> "DataFrame":
        return frame(FamilyInfo._fields, self.families)

    def _repr_html_(self) -> str:
        facts = {"families": len(self), "models": len(self.library.prior), "folder": self.folder}
        table = table_html(FamilyInfo._fields, self.families, len(self))
        return summary_html("Protein families", facts, table)


def save(database: Database, folder: Path, record: Mapping[str, Any]) -> None:
    store = Store(folder)
    store.write_json(_HEADER, {"format": FORMAT, "version": VERSION})
    store.write(_TABLE, "".join(map(format_row, [FamilyInfo._fields, *database.families])))
    save_arrays(folder / _MODELS, (database.families, database.library))
    store.write_json(SEAL, record)


def load(path: FilePath) -> Database:
    """Open a folder from `build`. Its models are mapped, and checked against their checksum."""
    folder = Path(path)
    if not folder.exists():
        raise InputError(f"{folder}: there is no such folder")
    if not any((folder / name).exists() for name in FILES):
        raise InputError(
            f"{folder} is not a database of families; `budwood family build` makes one"
        )
    try:
        _check_version(folder, json.loads((folder / _HEADER).read_bytes()))
        rows, library = load_arrays(folder / _MODELS)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, DamagedStoreError) as error:
        raise InputError(f"{folder} is damaged ({error}); copy or build it again") from error
    return Database([FamilyInfo(*row) for row in rows], library, folder)


def _check_version(folder: Path, header: dict[str, Any]) -> None:
    if header["format"] != FORMAT:
        raise ValueError(f"{_HEADER} names another format")
    if header["version"] > VERSION:
        raise InputError(
            f"{folder} has format version {header['version']}, which is newer than this budwood's "
            f"{VERSION}; upgrade budwood"
        )

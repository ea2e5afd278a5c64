"""Every kind of input, as editors, spreadsheets and other systems save it."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import openpyxl
import pytest
from small_files import FILES

from budwood.core.errors import InputError


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("folder/file.txt", data)
        archive.writestr("__MACOSX/folder/._file.txt", "litter")
    return packed.getvalue()


def cells(text):
    return list(csv.reader(text.splitlines(), delimiter="\t" if "\t" in text else ","))


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


ANY_FILE = {
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "old mac": lambda data: data.replace(b"\n", b"\r"),
    "mixed ends": lambda data: data.replace(b"\n", b"\r\n", 2),
    "no last end": lambda data: data[:-1],
    "blank lines around": lambda data: b"\n \n" + data + b"\n\n \n",
    "trailing spaces": lambda data: data.replace(b"\n", b" \n"),
    "trailing NULs": lambda data: data + bytes(700),
    "end mark of DOS": lambda data: data + b"\x1a",
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip from a Mac": zipped,
}
TABLES = ("counts", "lineages", "ranks", "taxid map", "taxa", "sheet", "matrix")
ANY_TABLE = {
    "all quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "tabs": lambda rows: table(rows, delimiter="\t"),
    "semicolons": lambda rows: "sep=;\n" + table(rows, delimiter=";"),
    "title": lambda rows: table([["My study", *[""] * len(rows[0])], [], *rows]),
    "comments": lambda rows: "# made on Monday, by hand\n" + table(rows) + "# the end\n",
    "margins": lambda rows: table([["", *row, ""] for row in rows]),
    "empty rows": lambda rows: table([each for row in rows for each in (row, [""] * len(row))]),
    "padded cells": lambda rows: table([[f" {cell}\xa0" for cell in row] for row in rows]),
}


@pytest.fixture
def read(tmp_path):
    def run(kind, data=None):
        reader, text = FILES[kind]
        (tmp_path / "file").write_bytes(text.encode() if data is None else data)
        return reader(tmp_path / "file")

    return run


@pytest.mark.parametrize("form", ANY_FILE)
def test_any_file_gives_the_clean_result(read, form):
    saved = {kind: read(kind, ANY_FILE[form](text.encode())) for kind, (_, text) in FILES.items()}
    assert saved == {kind: read(kind) for kind in FILES}


@pytest.mark.parametrize("form", ANY_TABLE)
@pytest.mark.parametrize("kind", TABLES)
def test_any_table_gives_the_clean_result(read, kind, form):
    assert read(kind, ANY_TABLE[form](cells(FILES[kind][1])).encode()) == read(kind)


@pytest.mark.parametrize("kind", ["counts", "matrix", "phylip matrix"])
def test_decimal_commas_are_read_where_another_cell_settles_them(read, kind):
    assert read(kind, FILES[kind][1].replace(".", ",").encode()) == read(kind)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_refused_with_the_fix(read, encoding):
    for kind, (_, text) in FILES.items():
        with pytest.raises(InputError, match=r"file: not UTF-8 text.*save it as UTF-8"):
            read(kind, text.encode(encoding))


def test_a_legacy_encoding_is_refused_at_its_letter(read):
    with pytest.raises(InputError, match=r"not UTF-8 text, near .*c\\xf4lon"):
        read("sheet", "sample,site\ngut,côlon\n".encode("cp1252"))


def test_a_workbook_is_refused_with_the_fix(read):
    openpyxl.Workbook().save(book := io.BytesIO())
    for kind in (*TABLES, "fasta", "newick"):
        with pytest.raises(InputError, match=r"file: .*Excel.*save it as TSV or CSV"):
            read(kind, book.getvalue())


@pytest.mark.parametrize("kind", [*TABLES, "aligned fasta", "families", "jplace", "best model"])
def test_an_empty_file_is_called_empty(read, kind):
    with pytest.raises(InputError, match=r"file: .*is empty"):
        read(kind, b"")


def test_a_hole_of_nul_bytes_is_not_read_over(read):
    with pytest.raises(InputError, match=r"record 1 \('a'\) is damaged"):
        read("fasta", b">a\nAC" + bytes(512) + b"GT\n>z\nAC\n")

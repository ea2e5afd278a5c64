"""NEXUS (Maddison, Swofford and Maddison 1997): a matrix of sequences, or trees.

As in Newick, an underscore stays an underscore.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from budwood.core.alphabet import DNA, UNKNOWN
from budwood.core.errors import InputError
from budwood.core.tree import Tree
from budwood.formats.newick import parse_newick

NEXUS_HEADER = re.compile(r"\s*#NEXUS", re.IGNORECASE)
_QUOTED = r"'(?:[^']|'')*+'"
_MARK = re.compile(rf"(?<![\w.]){_QUOTED}|[\[;]")
_BRACKET = re.compile(r"[\[\]]")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_LISTED = re.compile(rf"{_QUOTED}|[^\s,]+")
_SETTING = re.compile(r"""(\w+)(?:\s*=\s*("[^"]*"|'[^']*'|\S+))?""")
_CHOICE = re.compile(r"[{(]([^{}()]*)[})]")
_POSTERIOR = re.compile(r"[&,](?:posterior|prob)=(\d+\.?\d*(?:[eE][-+]?\d+)?)")
_TREE_NAME = re.compile(rf"(?:{_QUOTED}|[^='])*+=")
_COUNT = re.compile(r"[0-9]{1,18}")
_NUCLEOTIDES = ("dna", "rna", "nucleotide", "nucleotides")


class _Command(NamedTuple):
    block: str
    name: str
    text: str  # What follows the name, without comments.
    line: int  # On which the text starts.


def _statements(text: str) -> Iterator[tuple[str, int]]:
    """Cut at semicolons. Comments go, but a clade's posterior in one becomes its label."""
    at, line = text.index("#") + len("#NEXUS"), text.count("\n", 0, text.index("#")) + 1
    pieces: list[str] = []
    while mark := _MARK.search(text, at):
        pieces.append(text[at : mark.start()])
        at = mark.end()
        if mark[0] == ";":
            statement, pieces = "".join(pieces), []
            yield statement, line
            line += statement.count("\n")
        elif mark[0] == "[":
            at = _end_of_comment(text, mark.start())
            comment = text[mark.start() : at]
            if pieces[-1].endswith(")") and (posterior := _POSTERIOR.search(comment)):
                pieces.append(f"{float(posterior[1]):.3g}")
            pieces.append("\n" * comment.count("\n"))
        else:
            pieces.append(mark[0])
    rest = "".join([*pieces, text[at:]]).split()
    if rest and rest[0].lower() in ("matrix", "tree", "utree"):
        raise InputError(f"the file is cut short: its last {rest[0]} does not end with ';'")


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    line = text.count("\n", 0, start) + 1
    raise InputError(f"the comment that opens on line {line} is never closed")


def commands(text: str) -> Iterator[_Command]:
    block = ""
    for statement, line in _statements(text):
        if first := re.match(r"\s*(\w+)", statement):
            name, rest = first[1].lower(), statement[first.end() :]
            if name in ("begin", "end", "endblock"):
                block = rest.strip().lower()
            yield _Command(block, name, rest, line + first[0].count("\n"))


def _unquote(word: str) -> str:
    return word[1:-1].replace("''", "'") if re.fullmatch(_QUOTED, word) else word


def parse_nexus_trees(text: str) -> Iterator[Tree]:
    taxa: dict[str, str] = {}
    translation: dict[str, str] = {}
    for block, name, rest, line in commands(text):
        if name == "taxlabels":
            labels = [_unquote(word) for word in _LISTED.findall(rest)]
            taxa = {str(number): label for number, label in enumerate(labels, 1)}
            taxa |= {label: label for label in labels}
        elif name == "begin":
            translation = {}
        elif (block, name) == ("trees", "translate"):
            words = [_unquote(word) for word in _LISTED.findall(rest)]
            if len(words) % 2:
                raise InputError(f"line {line}: each entry of TRANSLATE needs a key and a name")
            translation = dict(zip(words[::2], words[1::2], strict=True))
        elif block == "trees" and name in ("tree", "utree"):
            title = _TREE_NAME.match(rest)
            if title is None:
                raise InputError(f"line {line}: a tree should read TREE name = (...);")
            tree = parse_newick(f"{rest[title.end() :]};", line + title[0].count("\n"))
            labels, names = list(tree.labels), taxa | translation
            for tip in tree.tips.tolist():
                labels[tip] = names.get(labels[tip], labels[tip])
            yield replace(tree, labels=labels)


def parse_nexus_matrix(text: str) -> tuple[list[str], list[bytes], list[int]]:
    """Return names, rows and the lines on which they start."""
    settings: dict[str, str] = {}
    matrix = None
    for command in commands(text):
        if command.block not in ("taxa", "data", "characters"):
            continue
        if command.name in ("dimensions", "format"):
            for key, value in _SETTING.findall(command.text):
                settings[key.lower()] = value.strip("\"'")
        elif command.name == "matrix":
            if matrix:
                raise InputError(f"line {command.line}: a second matrix; give exactly one")
            matrix = command
    if matrix is None:
        raise InputError("this NEXUS file has no DATA or CHARACTERS block with a matrix")
    _check_settings(settings)
    width = int(settings["nchar"])
    interleaved = settings.get("interleave", "no").lower() != "no"
    records = _interleaved(matrix) if interleaved else _sequential(matrix, width)
    rows = _spell_out([row for _, row, _ in records], settings)
    for (name, _, line), row in zip(records, rows, strict=True):
        if len(row) != width:
            raise InputError(f"NCHAR is {width}, but {name!r} (line {line}) has {len(row)} columns")
    if _COUNT.fullmatch(settings.get("ntax", "")) and int(settings["ntax"]) != len(rows):
        raise InputError(f"NTAX is {settings['ntax']}, but the matrix has {len(rows)} rows")
    return [r[0] for r in records], [row.encode() for row in rows], [r[2] for r in records]


def _check_settings(settings: dict[str, str]) -> None:
    kind = settings.get("datatype", "dna")
    if kind.lower() not in (*_NUCLEOTIDES, "protein"):
        raise InputError(f"DATATYPE={kind} is not supported; it must be DNA, RNA or protein")
    if not _COUNT.fullmatch(settings.get("nchar", "")):
        raise InputError("the matrix needs DIMENSIONS NCHAR=...")
    if settings.get("transpose", "no").lower() != "no":
        raise InputError("TRANSPOSE is not supported; save the matrix with a row for each taxon")
    if "nolabels" in settings or settings.get("labels", "").lower() == "no":
        raise InputError("NOLABELS is not supported; save the matrix with a name on each row")


_Record = tuple[str, str, int]  # Name, row and first line.


def _lines(matrix: _Command) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(matrix.text.split("\n"), matrix.line):
        yield number, _WORD.findall(_CHOICE.sub(lambda it: re.sub(r"[\s,]", "", it[0]), line))


def _interleaved(matrix: _Command) -> list[_Record]:
    lines = [(_unquote(w[0]), "".join(w[1:]), number) for number, w in _lines(matrix) if w]
    names = [name for name, _, _ in lines]
    count = len(set(names))
    pieces: dict[str, list[str]] = {name: [] for name in names}
    block: dict[str, int] = {}
    for name, piece, number in lines:
        if len(block) == count:
            block = {}
        if block.setdefault(name, number) != number:
            absent = next(other for other in pieces if other not in block)
            raise InputError(
                f"lines {block[name]} and {number} are both named {name!r}, "
                f"with no row for {absent!r} in that block"
            )
        pieces[name].append(piece)
    return [(name, "".join(pieces[name]), number) for name, _, number in lines[:count]]


def _sequential(matrix: _Command, width: int) -> list[_Record]:
    records: list[tuple[str, list[str], int]] = []
    filled = width
    for number, words in _lines(matrix):
        sizes = [len(_CHOICE.sub("?", word)) for word in words]
        # A line that would overfill a short row starts the next, and the short row is reported.
        if filled and filled + sum(sizes) > width:
            filled = width
        later = sum(sizes)
        for at, (word, size) in enumerate(zip(words, sizes, strict=True)):
            later -= size
            if filled == width and (at == 0 or later >= width):
                records.append((_unquote(word), [], number))
                filled = 0
            else:
                records[-1][1].append(word)
                filled += size
    return [(name, "".join(pieces), number) for name, pieces, number in records]


def _spell_out(rows: list[str], settings: dict[str, str]) -> list[str]:
    """Replace the file's own symbols, sets of states and match characters by the usual letters."""
    nucleotides = settings.get("datatype", "").lower() in _NUCLEOTIDES

    def letter(choice: re.Match[str]) -> str:
        return _ambiguity(choice[1]) if nucleotides else "?"

    equated = re.findall(r"(\S)\s*=\s*([{(][^})]*[})]|\S)", settings.get("equate", ""))
    symbols = {symbol: _CHOICE.sub(letter, meaning) for symbol, meaning in equated}
    symbols |= {settings.get("missing", "?")[:1]: "?", settings.get("gap", "-")[:1]: "-"}
    table = str.maketrans({symbol: usual for symbol, usual in symbols.items() if symbol})
    rows = [_CHOICE.sub(letter, row).translate(table) for row in rows]
    if rows and (match := settings.get("matchchar")):
        if match in rows[0]:
            raise InputError(f"the first row holds the match character {match!r}")
        first = rows[0].ljust(max(map(len, rows)), "?")
        rows = [
            "".join([first[at] if mark == match else mark for at, mark in enumerate(row)])
            for row in rows
        ]
    return rows


def _ambiguity(letters: str) -> str:
    codes = DNA.codes[list(re.sub(r"[\s,]", "", letters).encode())].clip(max=UNKNOWN)
    same = (DNA.allowed == DNA.allowed[codes].max(axis=0, initial=0)).all(axis=1)
    return chr(DNA.letters[same.argmax()]) if same.any() else "?"

"""Partition files: RAxML's and RAxML-NG's lines, and the `sets` of NEXUS as IQ-TREE uses them."""

import re
from collections.abc import Iterable, Mapping
from itertools import dropwhile
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.formats.nexus import NEXUS_HEADER, commands

_LINE = re.compile(r"((?:[^{},=]|\{[^{}]*\})++),([^=]*)=(.*)")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}|\.))?(?:[\\/](\d{1,9}))?")
_SUBSET = re.compile(r"(?:[^{},]|\{[^{}]*\})++")
_TREE_LENGTH = re.compile(r"\{(\d+\.?\d*(?:[eE][-+]?\d{1,2})?)\}$")


class Span(NamedTuple):
    """Every `step`-th column from `first` to `last`, counted from 1."""

    first: int
    last: int | None = None  # None for the alignment's last.
    step: int = 1

    def __str__(self) -> str:
        return f"{self.first}-{self.last or '.'}" + (f"\\{self.step}" if self.step > 1 else "")


class Entry(NamedTuple):
    name: str
    spans: tuple[Span, ...]
    model: str = ""  # In the notation of the program that the file is for.
    tree_length: float = 0.0  # IQ-TREE gives this in place of a speed.


def parse_partitions(text: str) -> list[Entry]:
    """Return no entries if the text is not a partition file."""
    if NEXUS_HEADER.match(text):
        return _parse_sets(text)
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    # A log quotes such lines too, among others. A bad line taken for a title leaves columns out.
    if all(map(_LINE.fullmatch, below := list(dropwhile(lambda line: "=" not in line, lines)))):
        lines = below
    entries = []
    for line in lines:
        if found := _LINE.fullmatch(line.removesuffix(";")):
            name = _clean(found[2])
            entries.append(Entry(name, _spans(found[3], name, {}), "".join(found[1].split())))
        elif entries:
            raise InputError(f"cannot read {line[:60]!r}; write it like GTR+G, gene = 1-300")
        else:
            break
    return entries


def format_partition(name: str, model: str, spans: Iterable[Span]) -> str:
    """Return a line of RAxML-NG's bestModel file."""
    return f"{model}, {name} = {', '.join(map(str, spans))}"


def _parse_sets(text: str) -> list[Entry]:
    """The last `charpartition` decides; with none, each `charset` is a partition."""
    if not text.rstrip().endswith((";", "]")):
        raise InputError("the file is cut short: it does not end with ';'")
    sets: dict[str, Entry] = {}
    chosen: list[Entry] = []
    for command in commands(text):
        name, _, body = command.text.partition("=")
        if command.name == "charset":
            name = _clean(name)
            sets[name.lower()] = Entry(name, _spans(body, name, sets))
        elif command.name == "charpartition":
            chosen = [_subset(each, sets) for each in _SUBSET.findall(body) if each.strip()]
    return chosen or list(sets.values())


def _subset(text: str, sets: Mapping[str, Entry]) -> Entry:
    """Before the colon IQ-TREE has a model, and other programs a number or the set's name."""
    label, _, members = text.strip().rpartition(":")
    label, length = "".join(label.split()), _TREE_LENGTH.search(members)
    members = _TREE_LENGTH.sub("", members)
    name = _clean(members)
    model = "" if label.isdigit() or label.lower() in sets else label
    return Entry(name, _spans(members, name, sets), model, float(length[1]) if length else 0.0)


def _spans(text: str, name: str, sets: Mapping[str, Entry]) -> tuple[Span, ...]:
    spans: list[Span] = []
    text = text.replace("\N{EN DASH}", "-")  # As in a range copied from a paper.
    words = re.sub(r" ?([-\\/]) ?", r"\1", " ".join(text.replace(",", " ").split())).split()
    for word in words:
        if found := _RANGE.fullmatch(word):
            first, step = int(found[1]), int(found[3] or 1)
            last = None if found[2] == "." else int(found[2] or first)
            if not first or not step or (last is not None and last < first):
                raise InputError(f"partition {name!r}: {word} is no range of columns, from 1 up")
            spans.append(Span(first, last, step))
        elif named := sets.get(_clean(word).lower()):
            spans += named.spans
        else:
            raise InputError(
                f"partition {name!r}: {word[:60]!r} is no range like 1-300 or 1-300\\3"
            )
    if not spans:
        raise InputError(f"partition {name!r} has no columns")
    return tuple(dict.fromkeys(spans))


def _clean(name: str) -> str:
    """A name must fit into a line of a bestModel file."""
    return re.sub(r"[\s,=]+", "_", name.strip().strip("'"))

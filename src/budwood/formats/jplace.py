"""jplace: written as version 3 in strict JSON, read in every dialect."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.core.sequences import offsets_of
from budwood.core.tree import Tree
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.newick import parse_tagged_newick
from budwood.formats.numbers import format_groups

FIELDS = ("edge_num", "likelihood", "like_weight_ratio", "distal_length", "pendant_length")
_DECIMALS = (0, 4, 6, 7, 7)
_json = json.JSONEncoder(allow_nan=False).encode


def format_placements(
    offsets: NDArray[np.int64],
    edge: NDArray[np.integer],
    likelihood: NDArray[np.floating],
    weight: NDArray[np.floating],
    distal: NDArray[np.floating],
    pendant: NDArray[np.floating],
) -> list[bytes]:
    """Return each query's rows as text for `JplaceWriter`; empty if it has none."""
    rows = np.stack([edge, likelihood, weight, distal, pendant], axis=1, dtype=np.float64)
    if not np.isfinite(rows).all():
        raise ValueError("a placement holds a number that is not finite")
    return format_groups(rows, _DECIMALS, offsets, b",", b"],[")


class JplaceWriter:
    """Stream placements, one a line. `tree` is Newick with edge numbers."""

    def __init__(self, stream: IO[bytes], tree: str, metadata: Mapping[str, Any]) -> None:
        self._stream = stream
        self._separator = b"\n"
        stream.write(
            f'{{"version":3,\n"metadata":{_json(dict(metadata))},\n"fields":{_json(FIELDS)},\n'
            f'"tree":{_json(tree)},\n"placements":['.encode()
        )

    def write(
        self, ids: Sequence[str], texts: Sequence[bytes], masses: Sequence[float] | None = None
    ) -> None:
        """Add the queries whose text, from `format_placements`, is not empty."""
        names = map(str.encode, map(json.encoder.encode_basestring_ascii, ids))
        if masses is None:
            pairs = zip(texts, names, strict=True)
            entries = [b'{"p":[[%b]],"n":[%b]}' % pair for pair in pairs if pair[0]]
        else:
            triples = zip(texts, names, masses, strict=True)
            entries = [b'{"p":[[%b]],"nm":[[%b,%.15g]]}' % each for each in triples if each[0]]
        if entries:
            self._stream.write(self._separator + b",\n".join(entries))
            self._separator = b",\n"

    def finish(self) -> None:
        """End the JSON; the stream stays open."""
        self._stream.write(b"\n]}\n")


@dataclass(frozen=True, eq=False)
class Jplace:
    """Entry i has the rows `offsets[i]:offsets[i + 1]`, best first."""

    tree: Tree
    names: list[list[tuple[str, float]]]  # Each entry's names, with their masses.
    offsets: NDArray[np.int64]
    edge: NDArray[np.int32]  # The node of `tree` below the edge, however the file numbered it.
    likelihood: NDArray[np.float64]
    weight: NDArray[np.float64]
    distal: NDArray[np.float64]
    pendant: NDArray[np.float64]
    metadata: dict[str, Any]


def read_jplace(path: FilePath) -> Jplace:
    text = read_text(path)
    with naming(path):
        try:
            return _jplace(json.loads(text, strict=False))
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"not a jplace file: {error} is missing") from error
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            raise InputError(f"not a jplace file: {error}") from error


def _jplace(document: dict[str, Any]) -> Jplace:
    tree, node_of_tag = parse_tagged_newick(document["tree"])
    position = {field: index for index, field in enumerate(document["fields"])}
    from_parent = "distal_length" not in position and "proximal_length" in position
    if from_parent:
        position["distal_length"] = position["proximal_length"]
    wanted = [position[field] for field in FIELDS]
    entries = document["placements"]
    rows = []
    for number, entry in enumerate(entries, 1):
        found = [[row[index] for index in wanted] for row in entry["p"]]
        for tag, *values in sorted(found, key=lambda row: -(row[2] or 0)):
            if tag not in node_of_tag:
                raise InputError(f"placement {number} is on edge {tag}, which the tree lacks")
            rows.append([node_of_tag[tag], *values])
    nodes, likelihood, weight, distal, pendant = np.array(rows, float).reshape(-1, 5).T.copy()
    edge = nodes.astype(np.int32)
    return Jplace(
        tree,
        [_names(entry) for entry in entries],
        offsets_of(np.array([len(entry["p"]) for entry in entries], np.int64)),
        edge,
        likelihood,
        weight,
        tree.length[edge] - distal if from_parent else distal,
        pendant,
        document.get("metadata", {}),
    )


def _names(entry: dict[str, Any]) -> list[tuple[str, float]]:
    if "nm" in entry:
        return [(str(name), float(mass)) for name, mass in entry["nm"]]
    names = entry["n"] if isinstance(entry["n"], list) else [entry["n"]]
    return [(str(name), float(entry.get("m", len(names))) / len(names)) for name in names]

"""Put a view's scripts, the styles and the data into one HTML file that fetches nothing."""

import json
import posixpath
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from zlib_ng import zlib_ng

ASSETS = Path(__file__).with_name("assets")
_LIBRARIES = {"d3.min.js": "d3.LICENSE", "plot.umd.min.js": "plot.LICENSE"}
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


def format_page(title: str, view: str, data: Mapping[str, Any], summary: str = "") -> str:
    """`view` names a module in assets/views; `summary` is HTML for readers without scripts."""
    scripts = [
        f"/*\n{_asset('vendor/' + terms)}*/\n{_asset('vendor/' + name)}"
        for name, terms in _LIBRARIES.items()
    ]
    scripts.append(_link(f"views/{view}.js"))
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    packer = zlib_ng.compressobj(3)
    packed = b"".join([*(packer.compress(piece.encode()) for piece in _json(data)), packer.flush()])
    return Template(_asset("page.html")).substitute(
        title=escape(title),
        allowed=" ".join(f"'sha256-{digest}'" for digest in digests),
        style=_asset("page.css"),
        summary=summary,
        data=b64encode(packed).decode(),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _json(value: Any) -> Iterator[str]:
    """Go through the records one array at a time; as lists, all would take ten times the room."""
    if isinstance(value, Mapping):
        for at, (key, item) in enumerate(value.items()):
            yield f"{',' if at else '{'}{_encode(str(key))}:"
            yield from _json(item)
        yield "}" if value else "{}"
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        for at, item in enumerate(value):
            yield "," if at else "["
            yield from _json(item)
        yield "]"
    else:
        yield _encode(value)


def _plain(value: np.ndarray | np.generic) -> Any:
    if value.dtype.kind == "f" and (np.abs(value) < 2**53).all() and (value == value.round()).all():
        return value.astype(np.int64).tolist()  # These print several times faster.
    if value.dtype.kind == "f" and not np.isfinite(value).all():
        return np.where(np.isfinite(value), value, np.array(None)).tolist()
    return value.tolist()


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def _link(entry: str) -> str:
    """Join ES modules into one script, as a page opened from disk cannot import any."""
    linked: dict[str, str] = {}

    def add(name: str) -> None:
        def imported(match: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            if other not in linked:
                add(other)
            return f'const {match[1]} = modules["{other}"];'

        source = _IMPORT.sub(imported, _asset(name))
        exports = ", ".join(match[2] for match in _EXPORT.finditer(source))
        body = _EXPORT.sub(r"\1", source)
        linked[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'

    add(entry)
    return '"use strict";\nconst modules = {};\n' + "".join(linked.values())

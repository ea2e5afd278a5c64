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

from budwood.formats.numbers import format_groups

_DECIMALS, _LONG = 9, 1000
ASSETS = Path(__file__).with_name("assets")
_LIBRARIES = {"d3.min.js": "d3.LICENSE", "plot.umd.min.js": "plot.LICENSE"}
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


def format_page(title: str, view: str, data: Mapping[str, Any], summary: str = "") -> list[str]:
    """Return it in pieces. `view` names a module in assets/views; `summary` is HTML for readers
    without scripts.
    """
    scripts = [
        f"/*\n{_asset('vendor/' + terms)}*/\n{_asset('vendor/' + name)}"
        for name, terms in _LIBRARIES.items()
    ]
    scripts.append(_link(f"views/{view}.js"))
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    fields = {
        "title": escape(title),
        "allowed": " ".join(f"'sha256-{digest}'" for digest in digests),
        "style": _asset("page.css"),
        "summary": summary,
        "scripts": "\n".join(f"<script>{script}</script>" for script in scripts),
    }
    before, after = (Template(it).substitute(fields) for it in _asset("page.html").split("$data"))
    return [before, *_packed(_json(data)), after]


def _packed(texts: Iterator[str]) -> Iterator[str]:
    """Deflate, and encode in base 64, which can be cut after every third byte."""
    packer, rest = zlib_ng.compressobj(2), b""
    for text in texts:
        rest += packer.compress(text.encode())
        if whole := len(rest) // 3 * 3:
            yield b64encode(rest[:whole]).decode()
            rest = rest[whole:]
    yield b64encode(rest + packer.flush()).decode()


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
    elif _is_rounded(value):
        cells, ends = value[:, None].astype(float), np.array([0, len(value)])
        yield f"[{format_groups(cells, [_DECIMALS], ends, b',', b',')[0].decode()}]"
    else:
        yield _encode(value)


def _is_rounded(value: Any) -> bool:
    """Tell a long array that the kernel prints, many times faster than `json`, without loss."""
    if not (isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "if"):
        return False
    exact = len(value) > _LONG and (np.abs(value) < 10**_DECIMALS).all()
    return bool(exact and (value == value.round(_DECIMALS)).all())


def _plain(value: np.ndarray | np.generic) -> Any:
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

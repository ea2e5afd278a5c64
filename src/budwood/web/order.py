"""Check what the page sends for a new job, and turn it into command lines."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from budwood.core.errors import InputError, some
from budwood.formats.names import fit_names
from budwood.web.catalog import KINDS, RESULTS, Field

MOST_FILES = 5000
# A name must be one file in the job's folder, and must not read as an option or be hidden.
_UNFIT = r"[/\\\x00-\x1f\ud800-\udfff]|^[-.~]|^$"


class Upload(NamedTuple):
    field: str
    place: int  # Among the field's files, as the page sent them.
    name: str
    size: int


class Allowance(NamedTuple):
    """What each job may use. A job's own field overrides `memory`."""

    threads: int | None = None
    memory: str | None = None


class Order(NamedTuple):
    kind: str
    title: str
    uploads: list[Upload]
    commands: list[list[str]]
    uses: str | None  # The job that built the reference.


def read_order(form: Any, references: Mapping[str, Path], allowance: Allowance) -> Order:
    """`form` has a kind, a title and values; a value for files lists their names and sizes."""
    if not (isinstance(form, dict) and isinstance(values := form.get("values"), dict)):
        raise InputError("a job needs a kind and its values")
    if (kind := KINDS.get(str(form.get("kind")))) is None:
        raise InputError(f"choose one of the jobs {some(KINDS, len(KINDS))}")
    if strays := values.keys() - {field.name for field in kind.fields}:
        raise InputError(f"{kind.title} has no option {some(sorted(strays))}")
    fields = [
        field
        for field in kind.fields
        if all(values.get(other, "") in wanted for other, wanted in field.when.items())
    ]
    uploads = _named(
        [each for field in fields if field.type == "files" for each in _files(field, values)]
    )
    values = values | {"memory": values.get("memory") or allowance.memory}
    words, uses = list(kind.command), None
    for field in fields:
        value = values.get(field.name, field.on) or ""
        if field.type == "files":
            names = sorted(upload.name for upload in uploads if upload.field == field.name)
            words += [field.flag, *names] if field.flag and names else names
        elif field.type == "reference" and str(value) in references:
            words, uses = [*words, "-r", str(references[value])], value
        else:
            words += _option(field, value)
    inputs = sorted(upload.name for upload in uploads if upload.field == "input") or [kind.title]
    title = "".join(filter(str.isprintable, str(form.get("title") or "")[:100])).strip()
    title = title or inputs[0] + (f" and {len(inputs) - 1:,} more" if inputs[1:] else "")
    words += _flagged(kind.title_flag, title) if kind.title_flag else []
    words += [*kind.outputs, *(["--threads", str(allowance.threads)] if allowance.threads else [])]
    commands = [words, list(kind.then)] if kind.then else [words]
    return Order(form["kind"], title, uploads, commands, uses)


def _files(field: Field, values: dict[str, Any]) -> list[Upload]:
    try:
        files = [
            Upload(field.name, place, str(file["name"]), file["size"])
            for place, file in enumerate(values.get(field.name) or [])
        ]
    except (KeyError, TypeError):
        raise InputError(f"{field.label}: each file needs a name and a size") from None
    if not all(type(file.size) is int and file.size >= 0 for file in files):
        raise InputError(f"{field.label}: a file's size must be a number of bytes")
    if field.required and not files:
        raise InputError(f"{field.label}: choose a file")
    if len(files) > (most := field.most or MOST_FILES):
        raise InputError(f"{field.label}: give at most {most:,}, not {len(files):,} files")
    return files


def _named(uploads: list[Upload]) -> list[Upload]:
    """Samples and pairs are found by their files' names, so a twin is not quietly renamed."""
    uses = Counter(upload.name.casefold() for upload in uploads)
    if twins := sorted({each.name for each in uploads if uses[each.name.casefold()] > 1}):
        raise InputError(f"more than one file is named {some(twins)}; rename them")
    names = fit_names([RESULTS, *(upload.name for upload in uploads)], _UNFIT)[1:]
    return [upload._replace(name=name) for upload, name in zip(uploads, names, strict=True)]


def _option(field: Field, value: Any) -> list[str]:
    """The command itself judges numbers and names, so its messages are the page's."""
    assert field.flag
    if field.type == "switch":
        if value not in (True, ""):
            raise InputError(f"{field.label}: expected true or false")
        return [field.flag] if value else []
    if not (isinstance(value, str) and value.isprintable() and len(value) <= 10_000):
        raise InputError(f"{field.label}: expected one line of text")
    if field.choices and value not in field.choices:
        raise InputError(f"{field.label}: {value!r} is not among the choices")
    if field.type == "reference" or not (value := value.strip()):
        return []
    return _flagged(field.flag, value)


def _flagged(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]

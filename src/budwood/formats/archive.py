"""Zip archives, which QIIME 2's artifacts are too.

Nothing is ever unpacked to disk. A path may lead into an archive, as `db.qza/ID/data/tree.nwk`
does, and every reader takes such a path.
"""

import os
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from budwood.core.errors import InputError
from budwood.formats.damage import explaining
from budwood.formats.limits import check_unpacked

Place = Path | zipfile.Path  # A file or folder to look around in.
_LITTER = re.compile(r"__MACOSX|\..*")
_ENCRYPTED = 1  # Of a member's flags.
_TYPE = re.compile(rb"^type:(.*(?:\n[ \t].*)*)", re.MULTILINE)  # YAML folds a long line.
_last_listed: dict[tuple[int, ...], zipfile.ZipFile] = {}  # By the state of its file.


class Artifact(NamedTuple):
    type: str  # QIIME 2's semantic type.
    data: Place


def open_archive(file: Path | IO[bytes]) -> zipfile.ZipFile:
    """Refuse an archive with a member that points outside it or is far too large."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"cannot be read: cut short or damaged ({error})") from error
    with ExitStack() as on_failure:
        on_failure.enter_context(archive)
        for member in archive.infolist():
            _check_member(member)
        on_failure.pop_all()
    return archive


def reopen_archive(file: IO[bytes]) -> zipfile.ZipFile:
    """Like `open_archive`, but list and check it once, however many members are then read."""
    state = os.fstat(file.fileno())
    key = state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
    if (listed := _last_listed.get(key)) is None:
        listed = open_archive(file)
        _last_listed.clear()
        _last_listed[key] = listed
    archive = copy(listed)
    archive.fp = file  # Each reader has a position of its own.
    return archive


def _check_member(member: zipfile.ZipInfo) -> None:
    if leads_outside(member.filename):
        raise InputError(f"the archive's member {member.filename!r} points outside its folder")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise InputError(f"the archive's member {member.filename!r} is a link, not a file")
    what = f"the archive's member {member.filename!r}"
    check_unpacked(member.file_size, member.compress_size, what)
    if member.flag_bits & _ENCRYPTED:
        raise InputError(f"{what} has a password; unpack it first")


def leads_outside(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both kinds of slash.
    return bool(path.anchor) or ".." in path.parts


@contextmanager
def browsing(path: Path) -> Iterator[Place]:
    """Yield a folder as it is, and an archive as the folder that it holds."""
    if path.is_dir():
        yield path
        return
    with open_archive(path) as archive:
        top = zipfile.Path(archive)
        inside = children(top)
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else top


def children(folder: Place) -> list[Place]:
    with explaining():
        found = [each for each in folder.iterdir() if not _LITTER.fullmatch(each.name)]
    return sorted(found, key=lambda each: each.name)


def path_of(place: Place) -> Path:
    """Return the path by which readers open it."""
    return Path(str(place))


def split_path(path: Path) -> tuple[Path, str]:
    """Return the file on disk and, if the path leads into it, the member's name."""
    if not path.exists():
        for above in path.parents:
            if above.is_file() and zipfile.is_zipfile(above):
                return above, path.relative_to(above).as_posix()
    return path, ""


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Without a name, open the one payload."""
    try:
        return archive.open(name or _only_member(archive))
    except KeyError:
        raise InputError("cannot be read: the archive has no such member") from None


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if name[-1:] not in "/" and "__MACOSX" not in name]
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise InputError("this is an Excel or other Office document; save it as TSV or CSV")
    payload = [name for name in names if name.split("/")[1:-1] == ["data"]] or names
    if len(payload) != 1:
        raise InputError(f"this archive holds {len(payload)} files; unpack it first")
    return payload[0]


def artifact_in(folder: Place) -> Artifact | None:
    """Recognise a QIIME 2 artifact, packed or not."""
    if not ((folder / "metadata.yaml").is_file() and (folder / "VERSION").is_file()):
        return None
    with explaining():
        found = _TYPE.search((folder / "metadata.yaml").read_bytes())
    if found is None:
        raise InputError("metadata.yaml lacks the key 'type'")
    return Artifact(
        " ".join(found[1].decode(errors="replace").split()).strip("'\""), folder / "data"
    )


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Members carry no time, so equal content gives equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)

"""Which files make up a reference: budwood's own, or a package of pplacer, TIPP or QIIME 2."""

import hashlib
import json
import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal
from zipfile import is_zipfile

from budwood.core.errors import InputError, some
from budwood.formats.archive import Place, artifact_in, browsing, children, leads_outside, path_of
from budwood.formats.files import FilePath, digest, naming, read_text
from budwood.formats.packages import CONTENTS, SEPP_FILES, SEPP_TYPE
from budwood.jobs.cache import remembered

FORMAT = 2
LISTING, INDEX = "reference.json", "index"
FILE_MAP = "file-map-for-tipp.txt"
# For each role, a package's keys in order of preference. "taxa" is a table of taxa, and "taxids"
# maps the tips to them.
_PPLACER_KEYS = {
    "alignment": ("aln_sto", "aln_fasta"),  # Where there are both, the FASTA may be unaligned.
    "tree": ("tree", "tree_file"),
    "model": ("phylo_model", "phylo_model_file", "tree_stats"),
    "taxa": ("taxonomy",),
    "taxids": ("seq_info",),
}
_TIPP_KEYS = {
    "alignment": ("alignment",),
    "tree": ("placement-tree",),
    "model": ("raxml-info-for-placement-tree", "placement-tree-stats"),
    "taxa": ("taxonomy",),
    "taxids": ("seq-to-taxid-map",),
}
_TIPP3_PAIR = {"tree": ("additional-raxml-br-tree",), "model": ("additional-raxml-model-file",)}
Kind = Literal["budwood", "pplacer", "TIPP", "SEPP"]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Marker:
    name: str  # Empty if the package gives none.
    files: dict[str, Path]  # By role; a path may lead into an archive.
    sha256: dict[str, str] = field(default_factory=dict)  # By role; these must hold.
    md5: dict[str, tuple[str, str]] = field(default_factory=dict)  # By role: key and sum.
    index: Path | None = None

    def digests(self) -> dict[str, str]:
        """Hash the files, and refuse one that has changed since it was built."""
        found = {
            role: remembered(path, "sha256", partial(digest, path))
            for role, path in sorted(self.files.items())
        }
        for role, expected in self.sha256.items():
            if found.get(role, expected) != expected:
                raise InputError(
                    f"{self.files[role]}: the reference is damaged: this file does not have the "
                    f"checksum that {LISTING} gives for {role!r}; copy or build it again"
                )
        return found

    def checksum(self, lineages: str = "") -> str:
        """Cover all that decides a result, which the tables of checks and accuracy do not."""
        digests = self.digests()
        roles = sorted(digests.keys() - {"checks", "accuracy"})
        return checksum_of(*(role + digests[role] for role in roles), lineages)

    def warn_of_stale_sums(self) -> None:
        """Published packages have them, so they are no reason to refuse."""
        for role, (key, expected) in self.md5.items():
            if digest(self.files[role], "md5") != expected:
                log.warning(
                    "%s does not have the MD5 sum that %s gives for %r; it is used as it is",
                    *(self.files[role], CONTENTS, key),
                )


@dataclass(frozen=True)
class Listing:
    kind: Kind
    name: str
    markers: list[Marker]
    description: str = ""
    single_copy: bool = False

    def checksum(self) -> str:
        return pooled([marker.checksum() for marker in self.markers])


def pooled(checksums: Sequence[str]) -> str:
    return checksum_of(*checksums) if len(checksums) > 1 else checksums[0]


def checksum_of(*contents: str | bytes | memoryview) -> str:
    checksum = hashlib.sha256()
    for content in contents:
        data = content.encode() if isinstance(content, str) else content
        checksum.update(hashlib.sha256(data).digest())
    return checksum.hexdigest()


def read_listing(reference: FilePath) -> Listing:
    """Recognise a folder or a zip by its content, and check that its files are there."""
    path = Path(reference)
    if not path.exists():
        raise InputError(f"{path}: no such reference")
    if path.is_file() and not (is_zipfile(path) or path.suffix in (".zip", ".qza")):
        raise _unrecognised(path)
    name = re.sub(r"(\.refpkg|\.zip|\.qza)+$", "", path.resolve().name)
    try:
        with browsing(path) as folder:
            listing = _recognise(folder, name)
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from error
    if listing is None:
        raise _unrecognised(path)
    return listing


def _unrecognised(path: Path) -> InputError:
    return InputError(
        f"{path} is not a budwood reference, a pplacer or TIPP package (a folder or a zip; unpack "
        "a tar file) or a QIIME 2 SEPP database; give loose files as --alignment, --tree, --model "
        "and --taxonomy"
    )


def _recognise(folder: Place, name: str) -> Listing | None:
    if (folder / LISTING).is_file():
        return _read_own(folder, name)
    if (folder / FILE_MAP).is_file():
        return _read_tipp(folder, name)
    if (folder / CONTENTS).is_file():
        return _read_pplacer(folder, name)
    if artifact := artifact_in(folder):
        if artifact.type != SEPP_TYPE:
            raise InputError(f"this QIIME 2 artifact is a {artifact.type}, not a {SEPP_TYPE}")
        files = {role: _find(artifact.data, role, file) for role, file in SEPP_FILES.items()}
        return Listing("SEPP", name, [Marker("", files)])
    inside = [each for each in children(folder) if each.is_dir()]
    if versions := [each for each in inside if (each / FILE_MAP).is_file()]:
        latest = max(versions, key=lambda each: (len(each.name), each.name))
        if len(versions) > 1:
            log.info("%s holds %d versions; using %s", name, len(versions), latest.name)
        return _read_tipp(latest, name)
    packages = {
        each.name.removesuffix(".refpkg"): each for each in inside if each.name.endswith(".refpkg")
    }
    markers = [
        replace(_read_pplacer(each, gene).markers[0], name=gene) for gene, each in packages.items()
    ]
    return Listing("pplacer", name, markers, single_copy=len(markers) > 1) if markers else None


def _read_object(place: Place) -> dict[str, Any]:
    text = read_text(path_of(place))
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: damaged: expected JSON with 'files' ({error})") from error
    if not isinstance(value, dict):
        raise InputError(f"{place}: damaged: expected JSON with 'files'")
    return value


def _texts(document: Mapping[str, Any], key: str) -> dict[str, str]:
    """Return an object of texts, without its blank entries."""
    value = document.get(key) or {}
    if not isinstance(value, dict) or not all(isinstance(v or "", str) for v in value.values()):
        raise InputError(f"the key {key!r} should hold an object of texts")
    return {name: text for name, text in value.items() if text}


def _find(folder: Place, key: str, name: str, *, confined: bool = True) -> Path:
    if confined and leads_outside(name):
        raise InputError(f"the key {key!r} names {name!r}, which lies outside the reference")
    place = folder / posixpath.normpath(name)
    if not place.is_file():
        raise InputError(f"the {key} file {place} is missing")
    return path_of(place)


def _choose(keys: Mapping[str, Iterable[str]], named: Mapping[str, str]) -> dict[str, str]:
    """Return the key to use for each role that has one."""
    chosen = {role: next(filter(named.__contains__, keys[role]), "") for role in keys}
    for role in ("alignment", "tree"):
        if not chosen[role]:
            raise InputError(f"the {role} is missing: no key {' or '.join(map(repr, keys[role]))}")
    if bool(chosen["taxa"]) != bool(chosen["taxids"]):
        chosen["taxa"] = chosen["taxids"] = ""  # One is of no use without the other.
    return {role: key for role, key in chosen.items() if key}


def _read_own(folder: Place, name: str, *, is_part: bool = False) -> Listing:
    document = _read_object(folder / LISTING)
    name = str(document.get("name") or name)
    with naming(path_of(folder / LISTING)):
        version = document.get("format")
        if version is None:
            raise InputError("the key 'format' is missing")
        if version not in (1, FORMAT):
            raise InputError(
                f"format {version!r} needs a later version of budwood; this one reads 1 to {FORMAT}"
            )
        if "markers" in document and not is_part:
            members, markers = _marker_folders(folder, document["markers"]), []
        else:
            members, markers = [], [_own_marker(folder, document, name, version > 1)]
    markers += [_read_own(each, each.name, is_part=True).markers[0] for each in members]
    names = [marker.name for marker in markers]
    if repeated := {each for each in names if names.count(each) > 1}:
        raise InputError(f"{folder / LISTING}: two markers are named {some(repeated)}")
    about = str(document.get("description", "")), bool(document.get("single_copy"))
    return Listing("budwood", name, markers, *about)


def _marker_folders(folder: Place, names: Any) -> list[Place]:
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError("the key 'markers' should list folders")
    for name in names:
        _find(folder, "markers", f"{name}/{LISTING}")
    return [folder / name for name in names]


def _own_marker(folder: Place, document: Mapping[str, Any], name: str, confined: bool) -> Marker:
    named = _texts(document, "files")
    for role in ("alignment", "tree"):
        if role not in named:
            raise InputError(f"the {role} file is missing from 'files'")
    files = {role: _find(folder, role, file, confined=confined) for role, file in named.items()}
    index = folder / INDEX
    return Marker(
        str(document.get("marker") or name),
        files,
        sha256=_texts(document, "sha256"),
        index=index if isinstance(index, Path) else None,
    )


def _read_pplacer(folder: Place, name: str) -> Listing:
    document = _read_object(folder / CONTENTS)
    with naming(path_of(folder / CONTENTS)):
        named, sums = _texts(document, "files"), _texts(document, "md5")
        keys = _choose(_PPLACER_KEYS, named)
        files = {role: _find(folder, key, named[key]) for role, key in keys.items()}
    metadata = document["metadata"] if isinstance(document.get("metadata"), dict) else {}
    md5 = {role: (key, sums[key]) for role, key in keys.items() if key in sums}
    marker = Marker(str(metadata.get("locus") or ""), files, md5=md5)
    return Listing("pplacer", name, [marker], str(metadata.get("description") or ""))


def _read_tipp(folder: Place, name: str) -> Listing:
    path = path_of(folder / FILE_MAP)
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if entry := re.fullmatch(r"\s*([^#:=]+?)\s*:\s*([^=]+?)\s*=\s*(.*?)\s*", line):
            groups[entry[1]][entry[2]] = entry[3]
        elif line.strip() and not line.lstrip().startswith("#"):
            raise InputError(f"{path}: line {number} should read GROUP:KEY = FILE")
    groups.pop("blast", None)
    common = groups.pop("taxonomy", {})
    if not groups:
        raise InputError(f"{path}: it lists no marker")
    markers = []
    for gene, own in sorted(groups.items()):
        with naming(f"{path}, marker {gene}"):
            markers.append(Marker(gene, _tipp_files(folder, common | own)))
    return Listing("TIPP", name, markers, single_copy=True)


def _tipp_files(folder: Place, named: dict[str, str]) -> dict[str, Path]:
    # A tree goes with the model that it was fitted under.
    has_pair = all(key in named for (key,) in _TIPP3_PAIR.values())
    keys = _choose(_TIPP_KEYS | _TIPP3_PAIR if has_pair else _TIPP_KEYS, named)
    table = named.get("taxonomy", "")
    if table.endswith("taxonomy.table") and not (folder / table).is_file():
        named["taxonomy"] = table.removesuffix("taxonomy.table") + "all_taxon.taxonomy"
    return {role: _find(folder, key, named[key]) for role, key in keys.items()}

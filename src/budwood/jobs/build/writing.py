"""Write the folder of a reference; docs/build.md describes it."""

import gzip
import lzma
from collections.abc import Sequence
from typing import Any, NamedTuple

from budwood import __version__
from budwood.formats.calibration import format_calibration
from budwood.formats.fasta import fasta_pieces
from budwood.formats.files import digest
from budwood.formats.lineages import format_lineages
from budwood.formats.newick import format_newick
from budwood.formats.table import format_rows
from budwood.jobs.build.checks import (
    Expectation,
    Finding,
    count_findings,
    expectations,
)
from budwood.jobs.indexes import INDEX_FILES
from budwood.jobs.listing import FORMAT, INDEX, LISTING
from budwood.jobs.store import Store
from budwood.labels.calibration import CALIBRATION_VERSION, Calibration
from budwood.likelihood.partitions import format_best_model
from budwood.reference.reference import Reference

CHECKS, ACCURACY = "checks.tsv", "accuracy.tsv"
_FILES = {
    "alignment": "alignment.fasta.xz",
    "tree": "tree.nwk.gz",
    "model": "model.txt",
    "checks": CHECKS,
    "accuracy": ACCURACY,
}
_LABEL_FILES = {"taxonomy": "taxonomy.tsv.gz", "calibration": "calibration.json"}
_MANY_CELLS = 100_000_000  # Rows then have such close neighbours that more effort packs no better.


class Title(NamedTuple):
    name: str
    description: str
    single_copy: bool

    def listing(self) -> dict[str, Any]:
        return {"format": FORMAT, "made_by": f"budwood {__version__}", **self._asdict()}


def marker_files(*, labelled: bool, indexed: bool) -> list[str]:
    index = [f"{INDEX}/{name}" for name in INDEX_FILES if indexed]
    return [*_FILES.values(), *(_LABEL_FILES.values() if labelled else ()), *index, LISTING]


def write_marker(
    store: Store,
    title: Title,
    marker: str,
    reference: Reference,
    calibration: Calibration | None,
    findings: Sequence[Finding],
    facts: dict[str, Any],
) -> None:
    tree, taxonomy, width = reference.tree, reference.taxonomy, reference.alignment.shape[1]
    expected = expectations(marker, calibration.accuracy) if calibration else ()
    contents = {
        "alignment": _packed_alignment(reference),
        "tree": _gzip(f"{format_newick(tree)}\n"),
        "model": format_best_model(reference.model, width).encode(),
        "checks": format_rows([Finding._fields, *findings]).encode(),
        "accuracy": format_rows([Expectation._fields, *expected]).encode(),
    }
    if taxonomy is not None and calibration is not None:
        contents["taxonomy"] = _gzip(format_lineages(tree.tip_names, taxonomy))
        contents["calibration"] = format_calibration(
            CALIBRATION_VERSION, calibration.terms
        ).encode()
    files, folder = {role: (_FILES | _LABEL_FILES)[role] for role in contents}, store.path()
    assert folder is not None
    for name in _LABEL_FILES.values():
        store.remove(name)  # The report would show those of a stopped run.
    for role, content in contents.items():
        store.write_at(files[role], 0, content)
    summary = {
        "alphabet": reference.alphabet.name,
        "tips": len(tree.tips),
        "columns": width,
        "model": str(reference.model),
        "findings": count_findings(findings),
        "taxa": taxonomy.counts() if taxonomy else {},
    }
    sums = {role: digest(folder / name) for role, name in files.items()}
    own = {"marker": marker, "files": files, "sha256": sums, "summary": summary | facts}
    store.write_json(LISTING, title.listing() | own)


def _packed_alignment(reference: Reference) -> bytes:
    codes = reference.alignment
    packer = lzma.LZMACompressor(preset=3 if codes.size < _MANY_CELLS else 1)  # 4 is far slower.
    pieces = fasta_pieces(reference.tree.tip_names, codes, reference.alphabet.letters)
    return b"".join([*map(packer.compress, pieces), packer.flush()])


def _gzip(text: str) -> bytes:
    return gzip.compress(text.encode(), 6, mtime=0)

"""The inputs without their outliers."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from budwood.core.errors import InputError
from budwood.formats.alignment_writers import Table, check_names, format_alignment, format_of
from budwood.formats.files import FilePath
from budwood.formats.names import folder_names
from budwood.formats.newick import format_newick
from budwood.jobs.outliers.inputs import Input
from budwood.jobs.outliers.result import JudgedSet
from budwood.jobs.sequences import Sequences

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def cleaned_paths(cleaned: FilePath, inputs: Sequence[Input], from_folder: bool) -> list[Path]:
    """One input gives a file, unless it came from a folder or `cleaned` is plainly one."""
    if from_folder or len(inputs) > 1 or Path(cleaned).is_dir() or str(cleaned).endswith(os.sep):
        stems = folder_names([given.family or _unpacked(given.name).stem for given in inputs])
        suffixes = [".fasta" if given.sequences else ".nwk" for given in inputs]
        return [Path(cleaned, "".join(name)) for name in zip(stems, suffixes, strict=True)]
    if _unpacked(cleaned).suffix.lower() in (".fastq", ".fq"):
        raise InputError(f"{cleaned}: cleaned sequences have no qualities; name a FASTA file")
    if (sequences := inputs[0].sequences) and format_of(cleaned) not in ("fasta", "a2m"):
        if not sequences.is_aligned:
            raise InputError(f"{cleaned}: {format_of(cleaned)} needs aligned sequences")
        check_names(sequences.names, format_of(cleaned))
    return [Path(cleaned)]


def _unpacked(path: FilePath) -> Path:
    return Path(path).with_suffix("") if Path(path).suffix.lower() in _COMPRESSED else Path(path)


def cleaned_text(given: Input, sets: Sequence[JudgedSet], path: Path) -> Iterable[str]:
    """Letters, gaps, descriptions and order stay as they were."""
    if given.sequences:
        kept = np.flatnonzero(~sets[0].verdict.outlier).tolist()
        return _format_sequences(given.sequences.take(kept), path)
    pairs = zip(given.trees, sets, strict=True)
    trees = (named.tree.keep_tips(~judged.verdict.outlier)[0] for named, judged in pairs)
    return (f"{format_newick(tree)}\n" for tree in trees)


def _format_sequences(kept: Sequences, path: Path) -> Iterable[str]:
    rows = (np.frombuffer(row, np.uint8)[None] for row in kept.rows)
    table = Table(kept.names, kept.descriptions, rows, np.ones(len(kept.rows[0]), np.bool_))
    wanted = format_of(path)
    return format_alignment(table, "fasta" if wanted == "a2m" else wanted)  # A2M stays as it is.

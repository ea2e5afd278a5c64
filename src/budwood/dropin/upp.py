"""`run_upp.py`, translated to `budwood.align`."""

import logging
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import GAP_LETTERS
from budwood.core.errors import InputError, some
from budwood.dropin.flags import Flags, count
from budwood.dropin.headers import Headed, read_headed
from budwood.dropin.sepp_flags import (
    MOLECULES,
    checkpoint_path,
    output_paths,
    read_flags,
    shared_flags,
)
from budwood.formats.alignment_writers import Table, format_alignment
from budwood.jobs.align import AlignResult, align
from budwood.jobs.outputs import write_files
from budwood.jobs.progress import Watcher
from budwood.jobs.tree.infer import infer

_ENDINGS = ("alignment.fasta", "alignment_masked.fasta", "insertion_columns.txt")
_BACKBONE_ENDINGS = ("pasta.fasta", "pasta.fasttree")
_CHOOSING = {"-B": "backboneSize", "-M": "median_full_length", "-R": "full_length_range"}
_OWN_ENSEMBLE = "budwood makes its own ensemble of HMMs"
_SEPPS = "it is SEPP's, and UPP does not use it either"
log = logging.getLogger(__name__)


def run(words: Sequence[str], progress: Watcher | None) -> None:
    options = read_flags(_flags(), words)
    if options.sequence_file is None or (options.alignment is None) != (options.tree is None):
        raise InputError("give the sequences with -s, and a backbone with both -a and -t or not")
    is_new = options.alignment is None
    paths = output_paths(options, *_ENDINGS, *_BACKBONE_ENDINGS * is_new)
    headed = read_headed(options.sequence_file)
    shared = {
        "alphabet": options.molecule and MOLECULES[options.molecule].name,
        "keep_strands": True,
        "threads": options.cpu,
        "memory": options.memory,
        "checkpoint": checkpoint_path(options),
        "seed": abs(options.randomseed),
    }
    if is_new:
        low, high = _full_lengths(options, headed)
        sizes = {"min_length": low, "max_length": high, "backbone_size": options.backboneSize}
        result = align(headed.records, **sizes, **shared)
        backbone = [at for at, fate in enumerate(result.fates) if fate[2] == "backbone"]
        columns = np.zeros(result.width, np.bool_)
        columns[result.layout.msa.take(result.layout.rows[backbone]).columns] = True
        extras = _backbone_files(result, backbone, columns, headed, options)
    else:
        if idle := [flag for flag, name in _CHOOSING.items() if getattr(options, name) is not None]:
            log.info("notice: ignoring %s: the backbone is that of -a", ", ".join(idle))
        given = read_headed(options.alignment)
        queries = _without_overlap(headed, given, options)
        result = align(queries, add_to=given.records, start_tree=options.tree, **shared)
        headed = Headed(headed.records, headed.headers | given.headers)
        columns, extras = result.layout.mask, []
    layout = replace(result.layout, mask=columns, match=columns)
    alignments = [headed.fasta(_cased(layout.table(masked=masked))) for masked in (False, True)]
    write_files(dict(zip(paths, [*alignments, [_ranges(~columns)], *extras], strict=True)))
    log.info("The alignment is in %s", paths[0])


def _flags() -> Flags:
    flags = shared_flags("run_upp.py", "Align sequences, or add them to a backbone alignment.")
    add = flags.add_argument
    add("-s", "--sequence_file", type=Path, help="the sequences to align")
    add("-B", "--backboneSize", type=count, help="the most sequences in the backbone")
    add("-M", "--median_full_length", type=float, help="a length, a quantile, or -1: the median")
    add("-T", "--backbone_threshold", type=float, default=0.25, help="full length is -M ± this")
    add("-R", "--full_length_range", type=_length_range, help='"SHORTEST LONGEST"')
    add("-seed", "--randomseed", type=int, default=0, help="the seed for random choices")
    add("--ignore-overlap", action="store_true", help="drop queries named like a backbone row")
    flags.idle(_OWN_ENSEMBLE, "-A", "--alignmentSize", type=count)
    flags.idle(_OWN_ENSEMBLE, "-S", "--decomp_strategy")
    flags.idle(_OWN_ENSEMBLE, "-D", "--distance", type=float)
    flags.idle(_OWN_ENSEMBLE, "--diameter", type=float)
    for names in (("-P", "--placementSize"), ("-r", "--raxml"), ("-f", "--fragment")):
        flags.idle(_SEPPS, *names)
    flags.refuse(
        "thread the codons through the protein alignment afterwards", "-b", "--backtranslation"
    )
    flags.refuse("`budwood outliers` finds such sequences beforehand", "-l", "--longbranchfilter")
    return flags


def _length_range(text: str) -> list[int]:
    if len(text.split()) != 2:
        raise ArgumentTypeError(f'{text!r} is not two lengths, like "900 1500"')
    return sorted(count(word if word.strip("0") else "1") for word in text.split())


def _full_lengths(options: Namespace, headed: Headed) -> Sequence[int | None]:
    """Without -R and -M, budwood tells fragments by itself."""
    usual, spread = options.median_full_length, options.backbone_threshold
    if options.full_length_range or usual is None:
        return options.full_length_range or (None, None)
    if not (usual == -1 or 0 < usual < np.inf) or not 0 <= spread < np.inf:
        raise InputError("-M must be -1 or above 0, and -T must be 0 or more")
    if usual < 1:
        gaps = GAP_LETTERS.encode()
        lengths = [len(row.translate(None, gaps)) for row in headed.records.values()]
        usual = np.quantile(lengths, 0.5 if usual == -1 else usual)
    return max(1, int(usual * (1 - spread))), max(1, int(usual * (1 + spread)))


def _without_overlap(queries: Headed, given: Headed, options: Namespace) -> dict[str, bytes]:
    overlap = [name for name in queries.records if name in given.records]
    if overlap and not options.ignore_overlap:
        raise InputError(
            f"{options.sequence_file}: names overlap with those of the backbone: {some(overlap)}; "
            "rename them, or drop them with --ignore-overlap"
        )
    if len(overlap) == len(queries.records):
        raise InputError(f"{options.sequence_file}: all are named like rows of the backbone")
    if overlap:
        log.warning("dropped, as they are named like rows of the backbone: %s", some(overlap))
    return {name: row for name, row in queries.records.items() if name not in given.records}


def _backbone_files(
    result: AlignResult,
    backbone: list[int],
    columns: NDArray[np.bool_],
    headed: Headed,
    options: Namespace,
) -> list[Iterable[str]]:
    layout = result.layout
    own = replace(
        layout, sequences=layout.sequences.take(backbone), rows=layout.rows[backbone], mask=columns
    )
    rows = {name: row.upper() for name, row in own.table(masked=True).records()}
    model, seed = "LG+G" if result.alphabet == "protein" else "GTR+G", abs(options.randomseed)
    means = {"threads": options.cpu, "memory": options.memory}
    tree = infer(rows, model=model, support="none", seed=seed, **means).tree
    return [headed.fasta(rows.items()), headed.newick(tree)]


def _cased(table: Table) -> Iterator[tuple[str, str]]:
    """Insertions are in lower case."""
    for record in format_alignment(table, "a2m"):
        name, row = record[1:].split()
        yield name, row.replace(".", "-")


def _ranges(wanted: NDArray[np.bool_]) -> str:
    """List runs of columns, counted from 0 and with both ends."""
    ends = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
    return ",".join(f"{start}-{stop - 1}" for start, stop in ends.tolist()) + "\n"

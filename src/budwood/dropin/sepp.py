"""`run_sepp.py`, translated to `budwood.place`."""

import logging
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from budwood.core.errors import InputError, some
from budwood.core.limits import available_cores
from budwood.core.output import DRAFT, workplace
from budwood.dropin import dialect
from budwood.dropin.flags import Flags, count
from budwood.dropin.references import open_parts
from budwood.dropin.sepp_flags import (
    MOLECULES,
    checkpoint_path,
    output_paths,
    read_flags,
    shared_flags,
)
from budwood.formats.artifacts import SEQUENCE_TYPES, check_type
from budwood.formats.files import FilePath, TextBlocks
from budwood.formats.jplace import Jplace, read_jplace
from budwood.jobs.outputs import write_files
from budwood.jobs.place import place
from budwood.jobs.progress import Watcher
from budwood.jobs.references import LoadedReference, open_reference
from budwood.jobs.results import ALIGNMENT, JPLACE, READS
from budwood.jobs.sequences import load_sequences
from budwood.jobs.sources import Records

ENDINGS = ("placement.json", "rename-json.py", "placement.tsv")
_WHOLE_TREE = "the whole tree is searched, unless you add --use-subset-sizes"
_OWN_SUBSETS = "budwood cuts the tree into subsets by size alone"
_SHAPES = {"distance": 1, "diameter": None, "decomp_strategy": "normal"}  # With SEPP's defaults.
log = logging.getLogger(__name__)


class Placed(NamedTuple):
    jplace: Jplace  # Its tree is binary, and has tokens for inner labels.
    meanings: dict[str, str]
    folder: Path  # Of the run of `place`.

    def files(self) -> list[Iterable[str]]:
        """Return the contents for `ENDINGS`."""
        script = dialect.renaming_script(self.meanings)
        return [dialect.format_sepp_jplace(self.jplace), [script], TextBlocks(self.folder / READS)]


def run(words: Sequence[str], progress: Watcher | None) -> None:
    options = read_flags(sepp_flags("run_sepp.py"), words)
    paths = output_paths(options, *ENDINGS, "alignment.fasta", "alignment_masked.fasta")
    with placing(options, progress, extended_alignment=True) as placed:
        alignments = (
            dialect.format_sepp_alignment(placed.folder / ALIGNMENT, masked=masked)
            for masked in (False, True)
        )
        write_files(dict(zip(paths, [*placed.files(), *alignments], strict=True)))
    log.info("Placements are in %s", paths[0])


def sepp_flags(program: str, **options: Any) -> Flags:
    flags = shared_flags(program, "Place fragments on a reference tree.", **options)
    add = flags.add_argument
    add("-f", "--fragment", type=Path, help="the sequences to place")
    add("-r", "--raxml", type=Path, help="the tree's model file; without one, a model is fitted")
    add("--ignore-overlap", action="store_true", help="drop queries named like a reference tip")
    add("--reference", type=Path, help="not SEPP's: a package or .qza, in place of -a, -t and -r")
    add("--use-subset-sizes", action="store_true", help="not SEPP's: obey -A and -P")
    flags.idle(_WHOLE_TREE, "-A", "--alignmentSize", type=count)
    flags.idle(_WHOLE_TREE, "-P", "--placementSize", type=count)
    flags.idle(_OWN_SUBSETS, "-D", "--distance", type=float)
    flags.idle(_OWN_SUBSETS, "-M", "--diameter", type=float)
    flags.idle(_OWN_SUBSETS, "-S", "--decomp_strategy")
    flags.idle("placement draws no random numbers", "-seed", "--randomseed", type=int)
    return flags


@contextmanager
def placing(
    options: Namespace, progress: Watcher | None, *, extended_alignment: bool = False
) -> Iterator[Placed]:
    if options.fragment is None:
        raise InputError("give the sequences to place with -f")
    alignment_size, placement_size = _subset_sizes(options)
    reference = _reference(options, alignment_size)
    queries = _queries(options, reference)
    beside = checkpoint_path(options)
    with workplace(beside.parent / f".{beside.name}{DRAFT}", beside, resumable=True) as held:
        folder = held / "run"
        result = place(
            *(queries, folder),
            reference=reference,
            presume_homology=True,
            placement_subset_size=placement_size,
            extended_alignment=extended_alignment,
            threads=options.cpu,
            memory=options.memory,
            force=True,
            progress=progress,
        )
        if missing := result.counts.input - result.counts.placed:
            log.warning(
                "queries that are not placed, and so in no tree or alignment: %s; see %s",
                *(f"{missing:,}", options.outdir / f"{options.output}_{ENDINGS[-1]}"),
            )
        jplace = dialect.on_binary_tree(read_jplace(folder / JPLACE))
        tree, meanings = dialect.with_tokens(jplace.tree)
        yield Placed(replace(jplace, tree=tree), meanings, folder)


def _subset_sizes(options: Namespace) -> tuple[int | None, int | None]:
    if not options.use_subset_sizes:
        return None, None
    for name, default in _SHAPES.items():
        if getattr(options, name) not in (None, default):
            raise InputError(f"--{name} is not supported with --use-subset-sizes: {_OWN_SUBSETS}")
    return options.alignmentSize or options.placementSize, options.placementSize


def _reference(options: Namespace, subset_size: int | None) -> LoadedReference:
    parts = options.alignment, options.tree, options.raxml
    means = {"threads": options.cpu or available_cores(), "memory": options.memory}
    if options.reference is None and None in parts[:2]:
        raise InputError(
            "give the reference alignment with -a and its tree with -t, or a package or SEPP "
            "database with --reference; budwood does not bundle Greengenes"
        )
    if options.reference is None:
        reference = open_parts(*parts, subset_size=subset_size, **means)
    elif any(parts):
        raise InputError("give either --reference or -a, -t and -r, not both")
    else:
        reference = open_reference(options.reference, alignment_subset_size=subset_size, **means)
    if options.molecule and MOLECULES[options.molecule] is not reference.alphabet:
        raise InputError(
            f"-m is {options.molecule}, but {reference.about.name} holds "
            f"{reference.alphabet.name} sequences"
        )
    return reference


def _queries(options: Namespace, reference: LoadedReference) -> FilePath | Records:
    """SEPP takes the whole header line as a name, and refuses these as we do."""
    check_type(options.fragment, SEQUENCE_TYPES)
    found = load_sequences(options.fragment)
    headers = zip(found.names, found.descriptions, strict=True)
    if spaced := [f"{name} {rest}" for name, rest in headers if rest]:
        raise InputError(f"{found.source}: names hold white space: {some(spaced)}; rename them")
    overlap = [name for name in found.names if name in reference.tip_rows]
    if overlap and not options.ignore_overlap:
        raise InputError(
            f"{found.source}: names overlap with those of the reference: {some(overlap, 20)}; "
            "rename them, or drop them with --ignore-overlap"
        )
    if overlap:
        log.warning("dropped, as they are named like tips of the reference: %s", some(overlap))
    elif options.fragment.is_file():
        return options.fragment
    records = zip(found.names, found.rows, strict=True)
    return [(name, row) for name, row in records if name not in reference.tip_rows]

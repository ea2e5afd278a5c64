"""`run_tipp3.py`, translated to `budwood.profile`."""

import logging
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from budwood.core.errors import InputError, some
from budwood.core.limits import available_cores
from budwood.core.taxonomy import RANKS
from budwood.dropin.flags import Config, Flags, announce, filled, read_config
from budwood.jobs.listing import read_listing
from budwood.jobs.outputs import check_files, format_table, write_files
from budwood.jobs.profile import profile
from budwood.jobs.progress import Watcher
from budwood.jobs.references import Markers, open_markers
from budwood.jobs.results import UNCLASSIFIED, PlaceResult, ProfileResult

_TIPP_RANKS = ("superkingdom", *RANKS[1:])
_EXCLUDED = "FtsY_COG0552,RpoB_COG0085"  # By TIPP3's default configuration.
_REFUSED = {
    "detection": "its thresholds suit TIPP3's supports alone; `abundance` names only the species "
    "that pass budwood's calibrated confidence",
    "download_refpkg": "budwood downloads nothing; fetch the package, and give it with -r",
}
_ONE_METHOD = "budwood has one method, for speed and accuracy alike"
log = logging.getLogger(__name__)


def run(words: Sequence[str], progress: Watcher | None) -> None:
    """Like the original, replace the results that the folder holds."""
    if words and words[0] in _REFUSED:
        raise InputError(f"{words[0]} is not supported: {_REFUSED[words[0]]}")
    options, config = _read_flags(words)
    excluded = config.get("refpkg", {}).pop("exclusion", _EXCLUDED)
    rule = _rule(options, config)
    announce(options, config)
    threads = options.num_cpus if options.num_cpus > 0 else available_cores()
    reference = _reference(options, {name.strip() for name in excluded.split(",")}, threads)
    paths = [options.outdir / f"abundance.{rank}.tsv" for rank in _TIPP_RANKS]
    paths.append(options.outdir / "query_classifications.tsv")
    check_files(*paths, force=True)
    result = profile(
        *({"sample": options.query_path}, options.outdir / "budwood"),
        reference=reference,
        compress=True,
        threads=threads,
        memory=options.memory,
        force=True,
        progress=progress,
        **rule,
    )
    tables: list[Iterable[str]] = [[_abundances(result, rank)] for rank in RANKS]
    tables.append(_classifications(result.samples["sample"], reference))
    write_files(dict(zip(paths, tables, strict=True)))
    log.info("Results are in %s", options.outdir)


def _flags() -> Flags:
    flags = Flags("run_tipp3.py", "Estimate the abundance of taxa from shotgun reads.")
    add = flags.add_argument
    add("command", nargs="?", choices=["abundance"], help="TIPP3's first versions had none")
    add("-i", "--query-path", type=Path, help="the reads")
    add("-r", "--refpkg-path", "--refpkg", "--reference-package", type=Path, help="the package")
    add("--refpkg-version", help="its subfolder; by default markers-v4, or else the latest")
    add("-d", "--outdir", type=Path, default=Path("tipp3_output"), help="the folder for results")
    add("-t", "--num-cpus", type=int, default=-1, help="threads; by default, all cores")
    add("-c", "--config-file", type=Path, help="an INI file")
    flags.idle(_ONE_METHOD, "--mode", choices=("tipp3", "tipp3-fast"))
    flags.idle(_ONE_METHOD, "--alignment-method", choices=("witch", "blast", "hmm"))
    flags.idle(_ONE_METHOD, "--placement-method", choices=("pplacer-taxtastic", "bscampp"))
    flags.idle(_ONE_METHOD, "--bscampp-mode", choices=("pplacer", "epa-ng"))
    flags.idle("placements are always kept, in OUTDIR/budwood", "--keeptemp", nargs=0)
    flags.idle("there is nothing to set up", "-y", "--bypass-setup", nargs=0)
    flags.refuse("use `budwood place --extended-alignment`", "--alignment-only", nargs=0)
    return flags


def _read_flags(words: Sequence[str]) -> tuple[Namespace, Config]:
    flags = _flags()
    options = flags.read(words)
    config = {} if options.config_file is None else read_config(options.config_file)
    basic = config.get("basic", {})
    keys = ("refpkg_path", "alignment_method", "placement_method")
    settings = {key: basic.pop(key, "") for key in keys} | config.pop("commandline", {})
    options = flags.read(words, flags.from_config(filled(settings), options.config_file))
    if options.query_path is None or options.refpkg_path is None:
        raise InputError("give the reads with -i, and the reference package with -r")
    return options, config


def _rule(options: Namespace, config: Config) -> dict[str, Any]:
    """A support that the user has set belongs to TIPP's rule; otherwise labels are calibrated."""
    preset = "pplacer-taxtastic" if options.mode == "tipp3" else "bscampp"
    support = config.get(options.placement_method or preset, {}).pop("support_value", "")
    try:
        return {"labels": "tipp", "placement_support": float(support)} if support else {}
    except ValueError:
        raise InputError(
            f"{options.config_file}: support_value must be a number, not {support!r}"
        ) from None


def _reference(options: Namespace, excluded: set[str], threads: int) -> Markers:
    version = options.refpkg_path / (options.refpkg_version or "markers-v4")
    listing = read_listing(
        version if options.refpkg_version or version.is_dir() else version.parent
    )
    if dropped := [
        marker.name for marker in listing.markers if marker.name and marker.name in excluded
    ]:
        log.info("Excluding the markers %s", some(dropped))
    if not (markers := [marker for marker in listing.markers if marker.name not in dropped]):
        raise InputError(f"every marker of {listing.name} is excluded; see [refpkg] exclusion")
    return open_markers(replace(listing, markers=markers), threads=threads, memory=options.memory)


def _abundances(result: ProfileResult, rank: str) -> str:
    rows = (row for row in result.rows if row.rank == rank and row.abundance > 0)
    cells = [
        (row.taxon, 0 if row.taxon == UNCLASSIFIED else row.taxid or "NA", row.abundance)
        for row in sorted(rows, key=lambda row: -row.abundance)
    ]
    return format_table(("taxa", "taxid", "abundance"), cells)


def _classifications(placed: PlaceResult, reference: Markers) -> Iterator[str]:
    """Yield the taxids of each read that has a marker, from species up."""
    taxids = {
        lineage: taxid
        for marker in reference.markers
        if marker.taxonomy is not None
        for lineage, taxid in zip(
            marker.taxonomy.lineages, marker.taxonomy.taxid.tolist(), strict=False
        )
    }
    yield "\t".join(["fragment", *reversed(_TIPP_RANKS)]) + "\n"
    for read in (hit.read for hit in placed.hits) if placed.shotgun else placed.reads:
        if read.status == "placed":
            steps = read.lineage.split("; ")
            path = [taxids.get("; ".join(steps[: at + 1])) for at in range(len(steps))]
            cells = [None] * (len(RANKS) - len(path)) + path[::-1]
            yield "\t".join([read.id, *(str(taxid or "NA") for taxid in cells)]) + "\n"

"""The flags that SEPP and UPP share."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.errors import InputError, some
from budwood.dropin.flags import Config, Flags, announce, count, filled, read_config
from budwood.jobs.outputs import check_files

MOLECULES = {"dna": DNA, "rna": DNA, "amino": PROTEIN}
_NO_FILES = "budwood needs no folder of temporary files"


def shared_flags(program: str, about: str, **options: Any) -> Flags:
    flags = Flags(program, about, **options)
    add = flags.add_argument
    add("-t", "--tree", type=Path, help="the reference tree, in Newick")
    add("-a", "--alignment", type=Path, help="the reference alignment")
    add("-m", "--molecule", choices=MOLECULES, help="by default, told from the letters")
    add("-o", "--output", type=prefix, default="output", help="the prefix of the output files")
    add("-d", "--outdir", type=Path, default=Path(), help="the folder for the output files")
    add("-x", "--cpu", type=count, help="threads; by default, all cores")
    add("-c", "--config", type=Path, help="an INI file whose [commandline] holds long flags")
    add("-cp", "--checkpoint", type=Path, help="keep unfinished work beside this, not the output")
    flags.idle("budwood chooses its own batches", "-F", "--fragmentChunkSize", type=int)
    flags.idle(_NO_FILES, "-p", "--tempdir")
    flags.idle(_NO_FILES, "-rt", "--remtemp", nargs=0)
    flags.idle("each piece of work is kept as it ends", "-cpi", "--interval", type=int)
    return flags


def prefix(text: str) -> str:
    if not text or "/" in text:
        raise ArgumentTypeError(f"{text!r} is not a prefix for file names; it cannot hold a folder")
    return text


def read_flags(flags: Flags, words: Sequence[str]) -> Namespace:
    """The command line overrides the configuration file."""
    options = flags.read(words)
    config: Config = {}
    if options.config is not None:
        config = read_config(options.config)
        settings = filled(config.pop("commandline", {}))
        options = flags.read(words, flags.from_config(settings, options.config))
    if getattr(options, "use_subset_sizes", False):
        for size in ("alignmentSize", "placementSize"):
            options.notices.pop(size, None)
    announce(options, config)
    return options


def checkpoint_path(options: Namespace) -> Path:
    """Return the path beside which a run keeps what the same command would resume from."""
    return (options.checkpoint or options.outdir / options.output).absolute()


def output_paths(options: Namespace, *endings: str) -> list[Path]:
    """As SEPP does, refuse a folder in which anything starts with the prefix."""
    folder: Path = options.outdir
    inside = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    if taken := [name for name in inside if name.startswith(options.output)]:
        raise InputError(
            f"{folder.absolute()} already holds files with the prefix {options.output!r}: "
            f"{some(taken)}; give another -o or -d"
        )
    paths = [folder / f"{options.output}_{ending}" for ending in endings]
    check_files(*paths, force=False)
    return paths

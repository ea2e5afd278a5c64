"""Single-file results, which appear together or not at all."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from xopen import xopen

from budwood.core.errors import InputError
from budwood.core.output import replacing
from budwood.formats.files import STANDARD_INPUT, FilePath
from budwood.formats.table import format_rows


def is_stream(path: FilePath) -> bool:
    """Tell a pipe or a device, which is written to and never replaced."""
    given = Path(path)
    redirected = str(given.parent) in ("/dev", "/dev/fd")  # /dev/stdout may lead to a file.
    return given.exists() and not given.is_dir() and (redirected or not given.is_file())


def check_files(*paths: FilePath | None, force: bool) -> None:
    """Refuse, before any work, what could not be written after it."""
    files = [Path(path) for path in paths if path is not None and not is_stream(path)]
    for at, path in enumerate(files):
        if str(path) == STANDARD_INPUT:
            raise InputError("only the main result can go to standard output; name a file")
        if path.is_dir():
            raise InputError(f"{path} is a folder; the output is a file")
        if path.resolve() in [other.resolve() for other in files[:at]]:
            raise InputError(f"{path} is named for two outputs")
        # A shell or a workflow may have made the file in advance.
        if path.exists() and path.stat().st_size and not force:
            raise InputError(f"{path} exists; use --force to replace it")
        folder = next(above for above in path.resolve().parents if above.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {path}: {folder} is not a folder that you may write to")


def protect_inputs(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath]) -> None:
    """Refuse to write over what is read, even with `--force`."""
    read = {Path(path).resolve() for path in inputs}
    for path in outputs:
        if path is not None and Path(path).is_file() and Path(path).resolve() in read:
            raise InputError(f"{path} is an input, and will not be replaced")


def write_files(contents: Mapping[FilePath | None, Iterable[str]]) -> None:
    """Write the texts that have a path, compressed if its extension says so; the first is last."""
    with ExitStack() as stack:
        for path, pieces in contents.items():
            if path is None:
                continue
            if not is_stream(path):
                Path(path).resolve().parent.mkdir(parents=True, exist_ok=True)
                path = stack.enter_context(replacing(Path(path).resolve()))
            with xopen(path, "wb", threads=0) as file:
                file.writelines(piece.encode() for piece in pieces)


def remove_halves(paths: Iterable[FilePath | None]) -> None:
    """Delete what a run that was killed in `write_files` had written of these files."""
    for path in (Path(path).resolve() for path in paths if path is not None):
        for half in path.parent.glob(f".[0-9]*.{glob.escape(path.name)}"):
            if half.name.removesuffix(f".{path.name}")[1:].isdigit():
                half.unlink()


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return format_rows([header, *rows])

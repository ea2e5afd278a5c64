"""Find and run programs, and measure what they cost."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class NotMeasured(Exception):
    """A program or file is missing, or a program failed."""


@dataclass(frozen=True)
class Cost:
    cpu: float  # Seconds, user and system.
    wall: float
    megabytes: float  # Peak resident memory of the largest process.

    def __add__(self, later: "Cost") -> "Cost":
        peak = max(self.megabytes, later.megabytes)
        return Cost(self.cpu + later.cpu, self.wall + later.wall, peak)


def find(program: str) -> str:
    """Look beside this Python, then on PATH. Budwood's stand-in for a peer is not that peer."""
    for folder in (str(Path(sys.executable).parent), *os.get_exec_path()):
        if (path := shutil.which(program, path=folder)) and not _is_stand_in(path):
            return path
    raise NotMeasured(f"{program} is not on PATH; see benchmarks/README.md")


def _is_stand_in(path: str) -> bool:
    with Path(path).open("rb") as script:
        return b"from budwood.dropin" in script.read(4096)


def run(
    folder: Path,
    program: str,
    *arguments: object,
    stdout: str = "stdout.log",
    **environment: object,
) -> Cost:
    """Run a program in a folder, which also receives its messages."""
    report, log = folder / "cost.txt", folder / "stderr.log"
    launcher = [sys.executable, "-IS", Path(__file__).with_name("launcher.py"), report]
    command = [str(word) for word in (*launcher, find(program), *arguments)]
    variables = os.environ | ONE_THREAD | {name: str(value) for name, value in environment.items()}
    with (folder / stdout).open("w") as out, log.open("w") as err:
        status = subprocess.call(command, cwd=folder, env=variables, stdout=out, stderr=err)
    if status:
        raise NotMeasured(f"{program} failed with status {status}; see {log}")
    cpu, wall, kilobytes = map(float, report.read_text().split())
    return Cost(cpu, wall, kilobytes / 1024)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    """Fill a folder, unless an earlier run has."""
    if not (folder / "finished").exists():
        make(emptied(folder))
        (folder / "finished").touch()
    return folder

"""Run outside programs, keeping each result so that a finished step is not redone."""

import hashlib
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory


@dataclass(frozen=True, slots=True)
class Workspace:
    folder: Path

    def run(self, command: str, inputs: dict[str, str], result: str = "stdout") -> str:
        """Return the file `result` that `command` leaves when run beside the `inputs` files.

        Results are kept under a hash of command and inputs, so a stale one is never reused.
        """
        arguments = command.split()
        digest = hashlib.sha256(repr((arguments, inputs)).encode()).hexdigest()[:16]
        kept = self.folder / f"{arguments[0]}-{digest}"
        if not kept.exists():
            with TemporaryDirectory(dir=self.folder) as temporary:
                scratch = Path(temporary) / "run"
                scratch.mkdir()
                for name, text in inputs.items():
                    (scratch / name).write_text(text)
                with (scratch / "stdout").open("w") as output:
                    subprocess.run(arguments, cwd=scratch, stdout=output, check=True)
                scratch.rename(kept)
        return (kept / result).read_text()

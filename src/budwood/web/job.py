"""One job, kept in a folder of its own."""

import json
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from budwood.core.output import replacing
from budwood.web.catalog import REPORT, RESULTS
from budwood.web.order import Upload

State = Literal["uploading", "waiting", "running", "done", "failed", "cancelled"]
RECORD = "job.json"


@dataclass
class Job:
    folder: Path
    kind: str
    title: str
    uploads: list[Upload]
    commands: list[list[str]]
    uses: str | None  # The job that built its reference.
    created: float
    state: State = "uploading"
    started: float | None = None
    ended: float | None = None
    finished: int = 0  # Of its commands, which are not run again.
    error: str = ""
    messages: list[str] = field(default_factory=list)
    progress: tuple[str, int] | None = None  # Reads so far, and percent.
    process: tuple[int, float] | None = None  # Id and start time, to find it after a crash.

    @classmethod
    def load(cls, folder: Path) -> "Job":
        record = json.loads((folder / RECORD).read_bytes())
        return cls(folder, **record | {"uploads": [Upload(*each) for each in record["uploads"]]})

    def save(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "folder"}
        with replacing(self.folder / RECORD) as aside:
            aside.write_text(json.dumps(record, indent=1))

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def workplace(self) -> Path:
        """Holds the uploads. Commands run here, so they name files as the user does."""
        return self.folder / "files"

    @property
    def results(self) -> Path:
        return self.workplace / RESULTS

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    def result(self, name: str) -> Path | None:
        """Return a finished result by its name, unless it is hidden or lies elsewhere."""
        with suppress(OSError, ValueError):  # The system cannot even look for some names.
            path, top = (self.results / name).resolve(), self.workplace.resolve() / RESULTS
            is_own = path.is_relative_to(top) and not path.name.startswith(".")
            if self.state == "done" and is_own and path.is_file():
                return path
        return None

    def result_names(self) -> list[str]:
        paths = sorted(self.results.rglob("*"), key=lambda path: (len(path.parts), path))
        names = (path.relative_to(self.results).as_posix() for path in paths)
        return [name for name in names if self.result(name)]

    def summary(self) -> dict[str, Any]:
        shown = ("id", "kind", "title", "created", "state", "started", "ended", "progress")
        return {name: getattr(self, name) for name in shown}

    def details(self) -> dict[str, Any]:
        return self.summary() | {
            "error": self.error,
            "messages": list(self.messages),
            "command": " &&\n".join(shlex.join(["budwood", *words]) for words in self.commands),
            "folder": str(self.workplace),
            "uploads": [upload._asdict() for upload in self.uploads],
            "report": self.result(REPORT) is not None,
        }

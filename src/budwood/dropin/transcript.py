"""The log files that the originals leave."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


class Transcript(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        lines = self.warnings if record.levelno >= logging.WARNING else self.messages
        lines.append(f"{record.getMessage()}\n")


@contextmanager
def transcribing() -> Iterator[Transcript]:
    logger, transcript = logging.getLogger("budwood"), Transcript()
    logger.addHandler(transcript)
    try:
        yield transcript
    finally:
        logger.removeHandler(transcript)

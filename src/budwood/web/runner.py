"""Run a job's command lines in a child process.

A child can be cancelled, gives its memory back, and fails with the command line's own message.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from budwood.core.cleanup import on_abort
from budwood.core.errors import InputError
from budwood.web.job import Job

_PROGRESS = re.compile(r"([\d,]+) reads done \((\d+)%\)")
_FAULT = "budwood: "
_SECONDS_TO_CLEAN_UP = 3
_MOST_MESSAGES = 2000


def prepare(job: Job) -> None:
    """Clear an earlier try's results, but leave a hidden draft, from which the job resumes."""
    if any(job.results.glob("[!.]*")):
        shutil.rmtree(job.results)
    for upload in job.uploads:
        if upload.field == "samples":
            from budwood.formats.sample_sheet import read_sample_sheet

            try:
                read_sample_sheet(job.workplace / upload.name, confined=True)
            except InputError as error:
                raise InputError(str(error).replace(f"{job.workplace}{os.sep}", "")) from error


def launch(job: Job, words: list[str]) -> "subprocess.Popen[str]":
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "budwood", *words],  # -P: an upload is never imported.
        cwd=job.workplace,
        env=os.environ | {"BUDWOOD_PROGRESS_SECONDS": "0.25", "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # Ctrl-C is for the server, which then stops the child.
    )
    job.process = child.pid, psutil.Process(child.pid).create_time()
    return child


def follow(job: Job, child: "subprocess.Popen[str]") -> str:
    """Pass on progress and messages until the child ends; return its error, if it failed."""
    fault: list[str] = []
    with child, on_abort(child.terminate):
        for text in child.stdout or ():
            line = text.rstrip()
            if fault or line.startswith(_FAULT):
                fault.append(line)
            elif found := _PROGRESS.fullmatch(line):
                job.progress = found[1], int(found[2])
            else:
                job.messages.append(line)
                del job.messages[:-_MOST_MESSAGES]
    if child.returncode == 0:
        return ""
    if child.returncode < 0:
        return f"the job was ended by signal {-child.returncode}; it may have run out of memory"
    message = "\n".join(fault).removeprefix(_FAULT).removeprefix("error: ")
    return message or f"the job ended with status {child.returncode}"


def stop(process: tuple[int, float] | None) -> None:
    """End a job's child, unless its id has passed to another process."""
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        if process and (child := psutil.Process(process[0])).create_time() == process[1]:
            child.terminate()
            # psutil's own wait would take the exit status, and `follow` would then see success.
            deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
            while child.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
            child.kill()

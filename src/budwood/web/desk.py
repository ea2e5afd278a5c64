"""All jobs of one folder: take them in, run them in turn, and pick them up after a restart."""

import logging
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from budwood.core.errors import InputError, some
from budwood.web import runner
from budwood.web.job import RECORD, Job, State
from budwood.web.order import Allowance, read_order

GIGABYTE = 10**9
log = logging.getLogger(__name__)


class TooLargeError(InputError):
    """An upload or a download is past its limit."""


class Desk:
    """One job runs at a time, as each uses every core."""

    def __init__(self, folder: Path, upload_limit: int, allowance: Allowance) -> None:
        self.folder, self.upload_limit, self._allowance = folder, upload_limit, allowance
        self.jobs: dict[str, Job] = {}
        self._changed = threading.Condition()
        self._closing = False
        self._current: Job | None = None  # Stays set until a cancelled job's child has gone.

    @contextmanager
    def opened(self) -> Iterator["Desk"]:
        """Work while the block lasts. A job that is running then goes on at the next opening."""
        lock = FileLock(self.folder / ".lock")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"budwood is already serving {self.folder}; use its link, or another --folder"
            ) from None
        except OSError as error:
            raise InputError(f"cannot keep jobs in {self.folder}: {error.strerror}") from error
        self._load()
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        try:
            yield self
        finally:
            with self._changed:
                self._closing = True
                self._changed.notify_all()
                process = self._current.process if self._current else None
            runner.stop(process)
            worker.join()
            lock.release()

    def newest_first(self) -> list[Job]:
        with self._changed:
            return sorted(self.jobs.values(), key=lambda job: -job.created)

    def references(self) -> list[Job]:
        return [job for job in self.newest_first() if (job.kind, job.state) == ("build", "done")]

    def create(self, form: Any) -> Job:
        """Refuse too much before any of it is sent."""
        references = {job.id: job.results for job in self.references()}
        order = read_order(form, references, self._allowance)
        size = sum(upload.size for upload in order.uploads)
        if size > self.upload_limit:
            raise TooLargeError(
                f"a job may upload {self.upload_limit / GIGABYTE:g} GB, and these files hold more; "
                "compress them, or start budwood serve with a higher --max-upload"
            )
        if size > (free := shutil.disk_usage(self.folder).free):
            raise TooLargeError(f"{self.folder} has room for only {free / GIGABYTE:.1f} GB")
        name = f"{time.strftime('%Y-%m-%d')}-{order.kind}-{secrets.token_hex(4)}"
        job = Job(self.folder / name, *order, created=time.time())
        job.folder.mkdir(mode=0o700)
        job.workplace.mkdir()
        for upload in job.uploads:
            (job.workplace / upload.name).touch()
        job.save()
        with self._changed:
            self.jobs[job.id] = job
        return job

    def receive(self, job: Job, number: int, offset: int, piece: bytes) -> None:
        with self._changed:
            if job.state != "uploading" or number >= len(job.uploads):
                raise InputError("this job does not wait for that file")
            upload = job.uploads[number]
            if offset + len(piece) > upload.size:
                raise TooLargeError(f"{upload.name} is larger than was announced")
            with (job.workplace / upload.name).open("r+b") as file:
                if not 0 <= offset <= file.seek(0, 2):
                    raise InputError(f"a piece of {upload.name} is missing")
                file.seek(offset)
                file.write(piece)

    def start(self, job: Job) -> None:
        with self._changed:
            if job.is_active or job.state == "done":
                raise InputError(f"this job is already {job.state}")
            sizes = {job.workplace / upload.name: upload.size for upload in job.uploads}
            if short := [path.name for path, size in sizes.items() if path.stat().st_size != size]:
                raise InputError(f"the upload of {some(short)} did not finish")
            job.started = job.ended = None
            self._set(job, "waiting")

    def cancel(self, job: Job) -> None:
        with self._changed:
            if not job.is_active:
                return
            self._set(job, "cancelled")
            process = job.process
        runner.stop(process)
        with self._changed:
            self._changed.wait_for(lambda: self._current is not job or job.state != "cancelled")

    def delete(self, job: Job) -> None:
        with self._changed:
            if job.is_active or job is self._current:
                raise InputError("cancel this job before you delete it")
            if users := [o.title for o in self.jobs.values() if o.uses == job.id and o.is_active]:
                raise InputError(f"this reference is in use by {some(users)}")
            self.jobs.pop(job.id, None)
        shutil.rmtree(job.folder)

    def _load(self) -> None:
        for record in self.folder.glob(f"*/{RECORD}"):
            try:
                job = Job.load(record.parent)
            except (OSError, ValueError, TypeError, KeyError) as error:
                log.warning("%s is not a job's record (%s), so it is left alone", record, error)
                continue
            if job.state == "running":
                runner.stop(job.process)
                job.state, job.process = "waiting", None
            elif job.state == "uploading":
                job.state, job.error = "failed", "the upload did not finish"
            self.jobs[job.id] = job

    def _set(self, job: Job, state: State, error: str = "") -> None:
        job.state, job.error = state, error
        self._changed.notify_all()
        try:
            job.save()
        except OSError as fault:  # A full disk must not end the queue.
            log.warning("cannot save %s: %s", job.folder / RECORD, fault.strerror)

    def _work(self) -> None:
        while job := self._next():
            try:
                error = self._run(job)
            except (InputError, OSError) as fault:
                error = str(fault)
            with self._changed:
                job.process = job.progress = self._current = None
                job.ended = time.time()
                if job.state != "running":
                    self._set(job, job.state)
                elif error and self._closing:
                    self._set(job, "waiting")
                else:
                    self._set(job, "failed" if error else "done", error)

    def _next(self) -> Job | None:
        with self._changed:
            while not self._closing:
                if waiting := [job for job in self.newest_first() if job.state == "waiting"]:
                    job = self._current = waiting[-1]
                    job.started, job.ended = time.time(), None
                    job.messages = job.messages if job.finished else []
                    self._set(job, "running")
                    return job
                self._changed.wait()
        return None

    def _run(self, job: Job) -> str:
        if not job.finished:
            runner.prepare(job)
        for words in job.commands[job.finished :]:
            with self._changed:
                if self._closing or job.state != "running":
                    return "stopped"
                child = runner.launch(job, words)
                self._set(job, "running")
            if error := runner.follow(job, child):
                return error
            job.finished += 1
        return ""

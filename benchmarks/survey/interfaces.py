"""Time a call through the command line, in a warm Python, and through the page."""

import logging
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import psutil
from numba.core.event import install_recorder

from benchmarks.process import ONE_THREAD, Cost, NotMeasured, emptied, run
from benchmarks.survey.calls import Call
from tests.serving import Server

OUTPUT = "out"
_PAGE_KINDS = {"tree infer": "tree"}


class Interfaces(ExitStack):
    """All three share a cache of indexes; a call that names an alignment starts without one."""

    def __init__(self, work: Path) -> None:
        super().__init__()
        self._work = work
        self.enter_context(patch.dict(os.environ, ONE_THREAD))

    def command_line(self, call: Call, folder: Path) -> Cost:
        words = call.words(folder / OUTPUT)
        return run(folder, "budwood", *words, BUDWOOD_CACHE=self._cache(call, folder))

    def python(self, call: Call, folder: Path) -> Cost:
        try:
            return self._worker.submit(_timed, call, folder, self._cache(call, folder)).result()
        except ValueError as error:
            raise NotMeasured(f"{call.command}: {error}") from error

    def page(self, call: Call, folder: Path) -> Cost:
        """From the first upload to `done`, for the server and its job together."""
        given = {name: [path] for name, path in call.options.items()}
        given |= {"input": call.files()} if call.arguments else {}
        values: dict[str, object] = {
            name: {path.name: path.read_bytes() for path in paths} for name, paths in given.items()
        }
        values |= {"reference": "parts"} if "alignment" in given else {}
        values |= {"with_tree": False} if call.command == "align" else {}
        server = psutil.Process(self._server.process.pid)
        cpu, wall = sum(server.cpu_times()[:4]), time.perf_counter()
        job = self._server.run(_PAGE_KINDS.get(call.command, call.command), **values)
        cost = Cost(sum(server.cpu_times()[:4]) - cpu, time.perf_counter() - wall, 0)
        self._server.ask("DELETE", f"jobs/{job['id']}")
        if job["state"] != "done":
            raise NotMeasured(f"{job['command']} failed in the page: {job['error']}")
        return cost

    def _cache(self, call: Call, folder: Path) -> Path:
        return (folder if "alignment" in call.options else self._work) / "cache"

    @cached_property
    def _worker(self) -> ProcessPoolExecutor:
        return self.enter_context(ProcessPoolExecutor(1, get_context("spawn")))

    @cached_property
    def _server(self) -> Server:
        return self.enter_context(Server(emptied(self._work / "jobs"), self._work / "cache"))


def _timed(call: Call, folder: Path, cache: Path) -> Cost:
    """Call again if a kernel had to be compiled; the other interfaces then find it on disk."""
    os.environ["BUDWOOD_CACHE"] = str(cache)
    logging.disable()  # Tiny inputs draw warnings.
    function, keywords = call.function, call.keywords(folder / OUTPUT)
    while True:
        emptied(folder)
        with install_recorder("numba:compile") as compiled:
            cpu, wall = time.process_time(), time.perf_counter()
            function(*call.arguments, **keywords)
            cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        if not compiled.buffer:
            return Cost(cpu, wall, 0)

"""Start `budwood serve` on loopback, and speak to it as its page does."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Server:
    def __init__(self, folder, cache, *options):
        self.folder = folder
        words = ["serve", "--no-browser", "--threads", "1", "--folder", folder, *options]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "budwood", *map(str, words)],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"BUDWOOD_CACHE": str(cache)},
        )
        self.link = self.process.stdout.readline().strip()
        self.port, self.prefix = urlsplit(self.link).port, urlsplit(self.link).path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()

    def ask(self, method, path, body=None, **headers):
        """A path without a leading slash follows the token."""
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request(method, self.prefix * (path[:1] != "/") + path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def upload(self, kind, **values):
        """Files are given as {name: content}. Return the job, ready to start."""
        announced = {
            field: [{"name": name, "size": len(data)} for name, data in value.items()]
            for field, value in values.items()
            if isinstance(value, dict)
        }
        job = self.ask("POST", "jobs", {"kind": kind, "values": values | announced}).json()
        for number, upload in enumerate(job["uploads"]):
            data = list(values[upload["field"]].values())[upload["place"]]
            self.ask("PUT", f"jobs/{job['id']}/uploads/{number}/0", data).json()
        return job

    def start(self, job):
        self.ask("POST", f"jobs/{job['id']}/start").json()
        return job

    def wait(self, job, until=lambda job: job["state"] in ("done", "failed", "cancelled")):
        for _ in range(3000):
            if until(job := self.ask("GET", f"jobs/{job['id']}").json()):
                return job
            time.sleep(0.1)
        raise TimeoutError(job)

    def run(self, kind, **values):
        return self.wait(self.start(self.upload(kind, **values)))


def fasta_bytes(records):
    return "".join(f">{name}\n{letters}\n" for name, letters in records.items()).encode()

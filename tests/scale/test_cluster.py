"""Dask, on real worker processes."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from clusters import local_cluster
from distributed import Client
from world import budwood, contents, fasta

import budwood as library
from budwood.core import cluster as backend
from budwood.core.alphabet import DNA
from budwood.core.errors import InputError
from budwood.core.mapping import MappedFile
from budwood.core.workers import open_workers, ordered_map
from budwood.jobs.placing import by_reads
from budwood.jobs.placing.writer import SampleWriter


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2, 120)
        yield connected


@pytest.fixture
def written_here(monkeypatch):
    """The samples whose files this process wrote."""
    names, finish = [], SampleWriter.finish

    def noting(self):
        names.append(self._sample.name)
        return finish(self)

    monkeypatch.setattr(SampleWriter, "finish", noting)
    return names


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("kind", "streamed"),
    [
        ("compressed", 1),
        ("study", 0),
        ("table", 4),
        ("shotgun", 1),
        ("mixed", 0),
    ],
)
def test_a_cluster_writes_the_same_bytes(inputs, cluster, client, written_here, kind, streamed):
    assert budwood(*inputs[kind], "-o", "dask", "--scheduler", cluster.scheduler_address) == 0
    assert len(written_here) == streamed
    assert budwood(*inputs[kind], "-o", "threads") == 0
    assert contents(Path("dask")) == contents(Path("threads"))


def test_workers_need_neither_the_reads_nor_the_reference(world, client, written_here, monkeypatch):
    files = [fasta(Path(f"s{seed}.fa"), world.reads(50, seed)) for seed in range(5)]
    parts = {"alignment": world.rows, "tree": world.folder / "ref.nwk", "model": "JC"}
    reference = library.load_reference(**parts, taxonomy=world.lineages)
    library.profile(files, "threads", reference=reference)
    written_here.clear()
    monkeypatch.setattr(Path, "touch", lambda _: None)  # The workers find no token.
    library.profile(files, "dask", reference=reference, scheduler=client)
    assert len(written_here) == 5 and contents(Path("dask")) == contents(Path("threads"))
    records = world.reads(20)
    placed = library.place(records, reference=reference, scheduler=client)
    assert placed.reads == library.place(records, reference=reference).reads


def test_workers_vet_the_samples_and_leave_faults_to_the_client(world, client, monkeypatch):
    files = [fasta(Path(f"s{seed}.fa"), world.reads(20, seed)) for seed in range(3)]
    fasta(files[2], world.reads(20) | {"t3": "ACGT"})
    vetted_here, vet = [], by_reads.vet

    def noting(source, *rest, **options):
        vetted_here.append(source.name)
        return vet(source, *rest, **options)

    monkeypatch.setattr(by_reads, "vet", noting)
    with pytest.raises(InputError, match=r"^s2\.fa: queries are named like tips"):
        library.profile(files, "out", reference=world.folder, scheduler=client)
    assert vetted_here == ["s2.fa"] and not Path("out").exists()


def test_a_workers_complaint_is_the_users_message(world, cluster, client, capsys):
    files = [fasta(Path(f"s{seed}.fa"), world.reads(11_000)) for seed in range(5)]
    files[0].write_text(files[0].read_text() + ">t3\nACGT\n")
    words = ["-r", world.folder, "-o", "out", "--scheduler", cluster.scheduler_address]
    assert budwood("profile", *files, *words) == 2
    assert "error: s0.fa: queries are named like tips" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["place", "study"])
def test_a_killed_worker_changes_nothing(inputs, cluster, client, monkeypatch, kind):
    monkeypatch.setattr("budwood.jobs.placing.chunks.CHUNK", 50)
    assert budwood(*inputs[kind], "-o", "threads") == 0
    victims, result = [min(client.run(os.getpid).values())], backend.Cluster._result

    def result_and_kill(self, *arguments):
        first = result(self, *arguments)
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return first

    monkeypatch.setattr(backend.Cluster, "_result", result_and_kill)
    assert budwood(*inputs[kind], "-o", "dask", "--scheduler", cluster.scheduler_address) == 0
    assert not victims and contents(Path("dask")) == contents(Path("threads"))


def test_a_shared_value_is_one_file_for_a_machine_and_reaches_late_workers(cluster, client):
    def look(shared, item):
        time.sleep(0.05)
        paths = {Path(each.path) for each in psutil.Process().memory_maps()}
        [file] = [p for p in paths if p.match("worker-*/budwood-*") and p.exists()]
        return os.getpid(), id(shared), file.stat().st_ino, shared[0][item], shared[1] is DNA

    if not hasattr(psutil.Process, "memory_maps"):
        pytest.skip("this system does not list mapped files")
    shared = np.arange(5_000_000), DNA  # Three pieces.
    with open_workers(1, client) as workers:
        seen = list(workers.map(look, shared, range(-4, 0), ahead=4))
        assert [row[3:] for row in seen] == [(5_000_000 + at, True) for at in range(-4, 0)]
        before = set(client.run(os.getpid).values())
        os.kill(max(before), signal.SIGKILL)  # Its nanny starts another.
        deadline = time.monotonic() + 120
        while not {row[0] for row in seen} - before and time.monotonic() < deadline:
            seen += workers.map(look, shared, range(6), ahead=6)
    pids, files = {row[0] for row in seen}, {row[2] for row in seen}
    assert pids - before and len({row[:2] for row in seen}) == len(pids) and len(files) == 1
    folders = client.run(lambda dask_worker: dask_worker.local_directory).values()
    assert not [path for folder in folders for path in Path(folder).glob("budwood-*")]


@pytest.mark.parametrize("fate", ["stays", "replaced", "removed"])
def test_a_mapped_file_travels_only_to_workers_without_it(cluster, client, fate):
    np.arange(100_000).tofile("numbers")
    shared = np.ndarray(99_000, np.int64, MappedFile.of(Path("numbers")).array, 8000)
    if not (seen := fate == "stays"):
        Path("numbers").unlink()
    if fate == "replaced":  # As when a loaded reference is built again.
        np.zeros(100_000).tofile("numbers")
    with open_workers(1, client) as workers:
        assert list(workers.map(np.take, shared, range(20), ahead=9)) == list(range(1000, 1020))
        [depot] = (v for k, v in cluster.scheduler.task_metadata.items() if v and "budwood" in k)
        sent = sum(len(piece) for piece in depot.values() if isinstance(piece, bytes))
    assert sent < 1000 if seen else 800_000 <= sent < 801_000


def test_tasks_stop_and_values_go_when_the_client_does(cluster, client, tmp_path):
    def endless(folder, _):
        try:
            (folder / "started").touch()
            for _ in ordered_map(time.sleep, [0.02] * 10_000, 1):
                pass
        finally:
            (folder / "stopped").touch()

    def items():
        yield 0
        eventually((tmp_path / "started").exists)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), open_workers(1, cluster.scheduler_address) as workers:
        list(workers.map(endless, tmp_path, items()))
    eventually((tmp_path / "stopped").exists)
    kept = cluster.scheduler.task_metadata
    assert not any(value for name, value in kept.items() if name.startswith("budwood"))


def test_versions_must_agree(client, monkeypatch):
    monkeypatch.setattr(library, "__version__", "0.0.1")
    refusal = r"this is budwood 0.0.1, but the workers .* install the same"
    with pytest.raises(InputError, match=refusal), open_workers(1, client):
        pass


@pytest.fixture
def refusal(inputs, monkeypatch, capsys):
    monkeypatch.setattr(backend, "CONNECT_SECONDS", 0.5)

    def run(scheduler):
        assert budwood(*inputs["place"], "-o", "out", "--scheduler", scheduler) == 2
        assert not any(Path().iterdir())
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(refusal, listens):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listens:
            mute.listen()
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in refusal(address)


def test_a_scheduler_without_workers(refusal, monkeypatch):
    monkeypatch.setattr(backend, "CONNECT_SECONDS", 2)
    with local_cluster(0) as empty:
        assert "has no workers" in refusal(empty.scheduler_address)


def test_without_dask(refusal, monkeypatch):
    monkeypatch.delitem(sys.modules, backend.__name__)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'dask[distributed]'" in refusal("scheduler.json")


@pytest.mark.parametrize("loss", ["workers", "scheduler"])
def test_a_lost_cluster_ends_the_run(monkeypatch, loss):
    monkeypatch.setattr(backend, "DESERTED_SECONDS", 0.5)

    def items():
        yield 0.5
        if loss == "workers":
            doomed.scale(0)
        else:
            doomed.close()
        yield 0.5

    with (
        local_cluster(1, processes=False, protocol="tcp") as doomed,
        pytest.raises(ConnectionError, match=loss),
        open_workers(1, doomed.scheduler_address) as workers,
    ):
        list(workers.map(lambda _, seconds: time.sleep(seconds), None, items()))


def test_a_result_may_take_longer_to_arrive_than_one_poll(client, monkeypatch):
    monkeypatch.setattr(backend, "_POLL_SECONDS", 0.002)
    with open_workers(1, client) as workers:
        results = workers.map(lambda size, item: np.full(size, item), 2_000_000, range(3))
        assert [result[-1] for result in results] == [0, 1, 2]

import json
import os
from pathlib import Path

import psutil
import pytest
from interrupts import saving
from serving import Server, fasta_bytes
from world import budwood

from budwood.web.catalog import KINDS
from budwood.web.order import Allowance, read_order

ALIGNED = b">a\nAAAAACGT\n>b\nAAAACCGT\n>c\nAAGGCCGT\n>d\nTAGGCCGA\n"


def blocked(server):
    """Start a job that waits for its input for ever; return it, its file and its process."""
    job = server.upload("tree", input={"in.fasta": b""}, method="parsimony")
    file = Path(job["folder"], "in.fasta")
    file.unlink()
    os.mkfifo(file)
    record = file.parents[1] / "job.json"
    server.wait(server.start(job), lambda _: json.loads(record.read_text())["process"])
    return job, file, psutil.Process(json.loads(record.read_text())["process"][0])


def has_ended(child):
    return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


def test_jobs_take_turns_and_can_be_cancelled(server):
    first, _, child = blocked(server)
    second = server.start(server.upload("tree", input={"in.fasta": ALIGNED}))
    assert server.ask("GET", f"jobs/{second['id']}").json()["state"] == "waiting"
    assert server.ask("DELETE", f"jobs/{first['id']}").status == 400
    for job in (second, first):
        server.ask("POST", f"jobs/{job['id']}/cancel").json()
        assert server.wait(job)["state"] == "cancelled"
        server.ask("DELETE", f"jobs/{job['id']}").json()
        assert not Path(job["folder"]).parent.exists()
    assert has_ended(child)


@pytest.mark.parametrize(
    ("kind", "result"),
    [("place", "placements.jplace"), ("align", "tree.nwk"), ("outliers", "cleaned.fasta")],
)
def test_the_other_jobs_end_in_a_report(server, world, parts, kind, result):
    reads = {"in.fasta": fasta_bytes({f"q{tip}": world.piece(tip, 0, 120) for tip in world.rows})}
    job = server.run(kind, input=reads, **(parts if kind == "place" else {}))
    assert (job["error"], job["report"]) == ("", True)
    assert b"qt11" in server.ask("GET", f"jobs/{job['id']}/results/{result}").body


def test_a_killed_job_says_so(server):
    job, _, child = blocked(server)
    child.kill()
    assert "ended by signal 9" in server.wait(job)["error"]


def test_jobs_and_results_survive_a_stop_and_a_crash(tmp_path, cache):
    with Server(tmp_path, cache) as first:
        job, file, child = blocked(first)
    assert first.process.returncode == 0 and has_ended(child)
    record = file.parents[1] / "job.json"
    with Server(tmp_path, cache) as second:
        assert second.ask("GET", f"{first.prefix}jobs").status == 403
        second.wait(job, lambda _: json.loads(record.read_text())["process"])
        orphan = psutil.Process(json.loads(record.read_text())["process"][0])
        orphan.suspend()
        second.process.kill()
    file.unlink()
    file.write_bytes(ALIGNED)
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "job.json").write_text("{")
    with Server(tmp_path, cache) as third:
        done = third.wait(job)
        assert (done["state"], done["error"]) == ("done", "") and has_ended(orphan)
    with Server(tmp_path, cache) as fourth:
        assert fourth.ask("GET", f"jobs/{job['id']}").json() == done
        assert b"a:" in fourth.ask("GET", f"jobs/{job['id']}/results/tree.nwk").body


def test_a_killed_job_goes_on_from_where_it_was(tmp_path, cache, world, parts, monkeypatch):
    samples = {f"{name}.fasta": fasta_bytes(world.reads(20)) for name in "ab"}
    lineages = {"taxonomy": {"t.tsv": (world.folder / "taxonomy.tsv").read_bytes()}}
    with Server(tmp_path, cache) as first:
        profile = first.upload("profile", input=samples, **parts, **lineages)
        place = first.upload("place", input={"a.fasta": samples["a.fasta"]}, **parts)
    monkeypatch.setenv("BUDWOOD_CACHE", str(cache))
    for job, stop_after, finished in ((profile, 1, 0), (place, None, 1)):
        monkeypatch.chdir(job["folder"])
        record = json.loads(Path("../job.json").read_text())
        with saving(stop_after):
            assert budwood(*record["commands"][0]) == 1 - finished
        record |= {"state": "running", "finished": finished}
        Path("../job.json").write_text(json.dumps(record))
    placed = Path("results/placements.jplace").stat()
    with Server(tmp_path, cache) as second:
        assert "Resuming: 1 of 2 samples are done" in second.wait(profile)["messages"]
        assert second.wait(profile)["report"] and second.wait(place)["report"]
    assert Path("results/placements.jplace").stat().st_mtime_ns == placed.st_mtime_ns


@pytest.mark.parametrize("kind", [name for name in KINDS if name != "demo"])
def test_each_job_takes_a_memory_limit(kind, tmp_path, monkeypatch, capsys):
    def command(own):
        values = {"input": [{"name": "in.fasta", "size": 1}], "memory": own}
        return read_order({"kind": kind, "values": values}, {}, Allowance(1, "8G")).commands[0]

    assert "--memory 8G" in " ".join(command(""))
    monkeypatch.chdir(tmp_path)
    Path("in.fasta").write_bytes(ALIGNED)
    assert budwood(*command("lots")) == 2
    assert "--memory must be a size" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--folder {folder}", "already serving"),
        ("--folder {folder} --port {port}", "is in use"),
        ("--folder {folder} --max-upload 0", "above 0"),
        ("--folder {folder} --memory lots", "must be a size"),
    ],
)
def test_a_server_that_cannot_start_says_why(server, capsys, words, message):
    assert budwood("serve", *words.format(folder=server.folder, port=server.port).split()) == 2
    assert message in capsys.readouterr().err

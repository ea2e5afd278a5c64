"""Every request here goes to the server that the fixture starts on loopback."""

import io
import json
import stat
from pathlib import Path
from zipfile import ZipFile

import psutil
import pytest
from openpyxl import load_workbook
from serving import fasta_bytes
from world import budwood

ODD = ["<script>", "=1+1", "../x", "007"]
SECRET = "not-for-the-page"


@pytest.fixture(scope="module")
def job(server, world, parts):
    """A finished profile whose samples, reads and taxa have awkward names."""
    reads = fasta_bytes({name: world.piece(f"t{at}") for at, name in enumerate(ODD)})
    genera = [ODD[min(tip, 2)] for tip in range(len(world.rows))]
    taxonomy = "".join(f"t{at}\td__{name}\n" for at, name in enumerate(genera)).encode()
    samples = {f"{name}.fasta": reads for name in ODD}
    finished = server.run(
        "profile", input=samples, taxonomy={"budwood.py": taxonomy}, confidence="0", **parts
    )
    assert finished["state"] == "done", finished["error"]
    return finished


@pytest.fixture(scope="module")
def secret(server):
    (server.folder.parent / "secret.fasta").write_text(f">{SECRET}\nACGT\n")
    return server.folder.parent / "secret.fasta"


def routes(job):
    own = f"jobs/{job['id']}"
    reading = ["", "setup", "static/page.js", "jobs", own, f"{own}/report", f"{own}/zip"]
    reading += [f"{own}/results", f"{own}/results/profile.tsv", f"{own}/sheets/profile.tsv"]
    writing = [("POST", "jobs"), ("POST", f"{own}/start"), ("POST", f"{own}/cancel")]
    writing += [("PUT", f"{own}/uploads/0/0"), ("DELETE", own)]
    return [("GET", path) for path in reading] + writing


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", server.port)]
    assert stat.S_IMODE(server.folder.stat().st_mode) == 0o700


def test_every_route_needs_the_token(server, job):
    token = server.prefix.strip("/")
    assert len(token) >= 32
    for method, path in routes(job):
        for wrong in ("/", f"/{token[:-1]}/", f"/{token}x/", "/%C3%A9/"):
            answer = server.ask(method, wrong + path)
            assert answer.status == 403 and token.encode() not in answer.body
        assert method != "GET" or server.ask(method, path).status == 200


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "budwood.example"},
        {"Host": "localhost.budwood.example"},
        {"Host": "budwood.example", "Origin": "http://budwood.example"},
        {"Origin": "http://budwood.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(server, job, header):
    assert {server.ask(method, path, **header).status for method, path in routes(job)} == {403}


def test_a_tunnel_may_change_the_port(server):
    assert server.ask("GET", "jobs", Host="localhost:9", Origin="http://localhost:9").status == 200


def test_nothing_outside_a_jobs_results_is_served(server, job, secret):
    results = Path(job["folder"], "results")
    (results / "link.tsv").symlink_to(secret)
    (results / "linked").symlink_to(secret.parent)
    up = "../" * 4
    names = [f"{up}secret.fasta", f"{up}secret.fasta".replace("/", "%2F"), f"%2F{secret}", "%00"]
    names += ["link.tsv", "linked/secret.fasta", "../ref.fasta", "../../job.json", ".budwood-files"]
    own = f"jobs/{job['id']}"
    paths = [f"{own}/{route}/{name}" for route in ("results", "sheets") for name in names]
    paths += ["static/../app.py", "jobs/../results/secret.fasta", f"{own}/results/{'x' * 300}"]
    for path in paths:
        answer = server.ask("GET", path)
        assert answer.status in (308, 404) and SECRET.encode() not in answer.body, path
    listed = [file["name"] for file in server.ask("GET", f"{own}/results").json()]
    archive = ZipFile(io.BytesIO(server.ask("GET", f"{own}/zip").body))
    assert archive.namelist() == [f"{job['id']}/{name}" for name in listed]
    assert not [name for name in listed if name.startswith(("link", "."))]
    assert archive.read(f"{job['id']}/profile.tsv") == (results / "profile.tsv").read_bytes()


@pytest.mark.parametrize("named", ["{secret}", "../../../secret.fasta", "$BUDWOOD_CACHE"])
def test_a_sample_sheet_names_only_uploaded_files(server, secret, named):
    cell = named.format(secret=secret)
    sheet = {"sheet.tsv": f"sample\tfile\ns\t{cell}\n".encode()}
    failed = server.run("profile", input={"a.fasta": b">a\nACGT\n"}, samples=sheet)
    assert failed["error"].startswith(f"sheet.tsv: line 2: {cell!r} is not among the uploaded")


def test_a_package_names_only_its_own_files(server, secret):
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        files = {"alignment": str(secret), "tree": str(secret)}
        archive.writestr("reference.json", json.dumps({"format": 1, "files": files}))
    package = {"reference": "package", "package": {"ref.zip": content.getvalue()}}
    failed = server.run("place", input={"a.fasta": b">a\nACGT\n"}, **package)
    assert "the alignment file" in failed["error"] and "is missing" in failed["error"]


def test_file_names_stay_inside_the_job(server):
    names = ["../x", "/tmp/x", "..", "", "-", "--force", "~", "results", "a\0b", "é" * 300]
    job = server.upload("profile", input=dict.fromkeys(names, b"data"))
    kept = sorted(Path(job["folder"]).iterdir())
    assert [path.read_bytes() for path in kept] == [b"data"] * len(names)
    assert not [path for path in kept if path.name[0] in "-.~" or path.name == "results"]
    assert sorted(path.name for path in kept[0].parents[1].iterdir()) == ["files", "job.json"]


def test_uploads_have_a_limit(server):
    def announce(*sizes):
        files = [{"name": f"{at}.fasta", "size": size} for at, size in enumerate(sizes)]
        return server.ask("POST", "jobs", {"kind": "profile", "values": {"input": files}})

    assert server.ask("GET", "setup").json()["limit"] == 20_000_000
    before = sorted(server.folder.iterdir())
    refused = announce(10_000_000, 10_000_001)
    assert refused.status == 413 and b"0.02 GB" in refused.body and b"--max-upload" in refused.body
    assert announce(30_000_000, -20_000_000).status == 400
    assert sorted(server.folder.iterdir()) == before
    own = f"jobs/{announce(8).json()['id']}"
    assert server.ask("PUT", f"{own}/uploads/0/0", b"123456789").status == 413
    assert server.ask("PUT", f"{own}/uploads/0/4", b"5678").status == 400
    assert server.ask("PUT", f"{own}/uploads/1/0", b"1").status == 400
    assert server.ask("PUT", f"{own}/uploads/0/0", **{"Content-Length": "99999999"}).status == 413
    assert b"did not finish" in server.ask("POST", f"{own}/start").body


FILE = [{"name": "a.fasta", "size": 1}]


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        ("serve", {}, "choose one of the jobs"),
        ("tree", [], "needs a kind and its values"),
        ("tree", {}, "Sequences: choose a file"),
        ("tree", {"input": "a.fasta"}, "needs a name and a size"),
        ("tree", {"input": FILE * 2}, "at most 1"),
        ("tree", {"input": FILE, "output": "elsewhere"}, "no option 'output'"),
        ("tree", {"input": FILE, "method": "--force"}, "not among the choices"),
        ("tree", {"input": FILE, "outgroup": "a\0"}, "one line of text"),
        ("place", {"input": FILE, "reference": "../x"}, "not among the choices"),
        ("place", {"input": FILE, "graft": "yes"}, "true or false"),
        ("profile", {"input": FILE, "table": FILE}, "more than one file is named 'a.fasta'"),
    ],
)
def test_bad_forms_get_a_message(server, kind, values, message):
    answer = server.ask("POST", "jobs", {"kind": kind, "values": values})
    assert answer.status == 400 and message in answer.body.decode()
    assert answer.headers["Content-Type"].startswith("text/plain")


def test_text_stays_one_word_of_the_command(server):
    job = server.upload("tree", input={"a b;$(c).fasta": b""}, outgroup="--output=x 'y")
    assert job["command"].startswith(
        """budwood tree infer 'a b;$(c).fasta' '--outgroup=--output=x '"'"'y' -o results/"""
    )


def test_names_are_text_in_spreadsheets_and_unchanged_in_tables(server, job):
    def both(name):
        table, book = (
            server.ask("GET", f"jobs/{job['id']}/{route}/{name}").body
            for route in ("results", "sheets")
        )
        rows = [line.split("\t") for line in table.decode().splitlines()]
        return rows[1:], list(load_workbook(io.BytesIO(book)).active.rows)[1:]

    rows, cells = both("samples/=1+1/reads.tsv")
    assert [row[0] for row in rows] == [row[0].value for row in cells] == ODD
    assert {row[0].data_type for row in cells} == {"s"}
    rows, cells = both("profile.tsv")
    assert {row[0] for row in rows} == {"<script>", "=1+1", "_._x", "007"}
    assert {"<script>", "=1+1", "../x"} <= {row[2] for row in rows}
    assert [(r[0], r[2], float(r[6])) for r in rows] == [
        (row[0].value, row[2].value, row[6].value) for row in cells
    ]
    assert "f" not in {cell.data_type for row in cells for cell in row}


def test_results_cannot_act_as_the_page(server, job):
    report = server.ask("GET", f"jobs/{job['id']}/report").headers["Content-Security-Policy"]
    assert "default-src 'none'" in report and "sandbox" in report and "same-origin" not in report
    download = server.ask("GET", f"jobs/{job['id']}/results/report.html").headers
    assert download["Content-Disposition"].startswith("attachment")
    assert download["X-Content-Type-Options"] == "nosniff"


def test_a_failure_reads_as_on_the_command_line(server, parts, monkeypatch, capsys):
    stranger = {"tree": {"ref.nwk": b"(t0:1,t1:1,stranger:1);"}}
    failed = server.run("place", input={"reads.fasta": b">a\nACGT\n"}, **parts | stranger)
    monkeypatch.chdir(failed["folder"])
    assert budwood(*failed["command"].split(" &&")[0].split()[1:]) == 2
    assert capsys.readouterr().err == f"budwood: error: {failed['error']}\n"
    assert failed["state"] == "failed" and "\n  tips of ref.nwk missing" in failed["error"]

"""The page of `budwood serve`, from upload to report."""

import shlex
from pathlib import Path
from zipfile import ZipFile

import pytest
from serving import Server, fasta_bytes
from world import World, table

MARKUP = "<img src=x onerror=alert(1)><script>"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World.simulate(tmp_path_factory.mktemp("reference"), tips=12)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cache = tmp_path_factory.getbasetemp() / "cache"
    with Server(tmp_path_factory.mktemp("jobs"), cache) as running:
        yield running


def file(name, content):
    return {"name": name, "mimeType": "text/plain", "buffer": content}


def drop(page, name, content):
    script = """([name, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [name, content.decode()])
    page.dispatch_event(".drop.main", "drop", {"dataTransfer": transfer})
    page.locator(".chosen").get_by_text(name).wait_for()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def outcome(page):
    """Wait for the job to end; the first may have to compile kernels."""
    page.locator(".status :is(.done, .failed, .cancelled)").wait_for(timeout=600_000)
    return page.locator(".status").inner_text()


def report_shows(page, *texts):
    """The report unpacks its data after it has loaded, so wait for each text."""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open report").click()
    for text in texts:
        opened.value.get_by_text(text).filter(visible=True).first.wait_for()
    shown = opened.value.locator("body").inner_text()
    return all(text.lower() in shown.lower() for text in texts)


def test_from_upload_to_report_on_a_reference_built_in_the_page(page, server, world, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(server.link)
    page.get_by_role("radio", name="Build").check()
    page.set_input_files("#field-input", world.folder / "ref.fasta")
    page.set_input_files("#field-taxonomy", world.folder / "taxonomy.tsv")
    page.set_input_files("#field-tree", world.folder / "ref.nwk")
    page.get_by_label("Name of the job").fill("Toy marker")
    press(page, "Run build")
    assert outcome(page).startswith("Done") and report_shows(page, "Toy marker")

    press(page, "Use this reference")
    reads = world.reads(20)
    drop(page, f"{MARKUP}.fasta", fasta_bytes(reads))
    page.set_input_files("#field-input", file("=1+1.fasta", fasta_bytes({MARKUP: world.piece()})))
    press(page, "Run profile")
    assert "21 of 21 placed" in outcome(page)
    assert page.locator("h1").inner_text() == f"{MARKUP}.fasta and 1 more"
    assert page.locator("main img, nav img, body script").count() == 0
    assert report_shows(page, MARKUP, "=1+1")

    press(page, "Copy")
    page.get_by_text("Copied").wait_for()
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert words[:5] == ["budwood", "profile", f"{MARKUP}.fasta", "=1+1.fasta", "-r"]
    assert Path(words[5], "reference.json").is_file()

    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    ZipFile(download.value.path()).extractall(tmp_path)
    (rows,) = [table(path) for path in tmp_path.glob(f"*/samples/{MARKUP}/reads.tsv")]
    assert [row["id"] for row in rows] == list(reads)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_failure_is_explained_and_can_be_put_right(page, server, world):
    page.goto(server.link)
    page.get_by_role("radio", name="Tree Infer").check()
    press(page, "Run tree")
    page.get_by_text("This job needs a file here.").wait_for()

    page.set_input_files("#field-input", world.folder / "ref.fasta")
    page.get_by_label("Method").select_option("parsimony")
    page.get_by_label("Outgroup").fill(MARKUP)
    press(page, "Run tree")
    assert f"the outgroup {MARKUP!r} is not in ref.fasta" in outcome(page)
    press(page, "Change and rerun")
    page.get_by_label("Outgroup").fill("t0")
    press(page, "Run tree")
    assert outcome(page).startswith("Done")
    page.reload()
    assert report_shows(page, "parsimony")

    job = page.url.partition("#")[2]
    press(page, "Delete")
    press(page, "Delete job")
    page.get_by_role("heading", name="New job").wait_for()
    assert not (server.folder / job).exists()


def test_a_running_job_can_be_cancelled(page, server, world):
    alignment = {"ref.fasta": (world.folder / "ref.fasta").read_bytes()}
    job = server.start(server.upload("tree", input=alignment, bootstrap="100000"))
    page.goto(f"{server.link}#{job['id']}")
    page.get_by_role("progressbar").wait_for()
    press(page, "Cancel")
    assert outcome(page).startswith("Cancelled")
    page.get_by_role("button", name="Run again").wait_for()

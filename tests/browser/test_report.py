"""Every view of report.html, in Chromium."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import random_tree
from world import World, bases, budwood, fasta, table

from budwood.formats.newick import format_newick

MARKUP = "</script><img/src=x/onerror=alert(1)>"
SAMPLES = [MARKUP, "=1+1", "../x", "__proto__"]
NARROW = {"width": 380, "height": 700}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World.simulate(tmp_path_factory.mktemp("reference"), tips=24)


@pytest.fixture(scope="module", autouse=True)
def _private_cache(browser, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(scope="module")
def far(world):
    letters = world.piece("t3")
    return "".join("ACGT"[at % 4] if at % 11 == 0 else base for at, base in enumerate(letters))


@pytest.fixture(scope="module")
def profile(world, far, tmp_path_factory):
    """Samples, a read, a phylum and a column of the sheet all have hostile names."""
    folder, rng = tmp_path_factory.mktemp("profile"), np.random.default_rng(0)
    variants = world.reads(30) | {MARKUP: far, "junk": bases(200, rng)}
    counts = rng.integers(9, size=(32, 4))
    counts[30] = 100
    rows = [["id", *SAMPLES], *([name, *row] for name, row in zip(variants, counts, strict=True))]
    sheet = [["sample", MARKUP, "day"], *zip(SAMPLES, ["@a", "@a", "b", ""], "1234", strict=True)]
    lineages = [[tip, text.replace("p__", "p__=<script>")] for tip, text in world.lineages.items()]
    for name, cells in {"table": rows, "sheet": sheet, "taxonomy": lineages}.items():
        (folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in cells))
    options = ["--table", folder / "table", "--samples", folder / "sheet", "-o", folder / "out"]
    reference = ["-r", world.folder, "--taxonomy", folder / "taxonomy"]
    assert budwood("profile", fasta(folder / "v.fa", variants), *options, *reference) == 0
    return folder / "out"


def visit(page, path, tab=None):
    page.goto(Path(path).as_uri())
    page.wait_for_selector("main .card")
    if tab:
        page.locator("nav").get_by_text(tab).click()


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def saved(page, place, button):
    with page.expect_download() as download:
        place.get_by_role("button", name=button).click()
    return download.value.path().read_text(encoding="utf-8-sig")


def tour(page):
    """Open each tab and try each choice; return each tab's text."""
    texts = {}
    for tab in page.locator("nav a").all():
        texts[tab.inner_text()] = tab.evaluate("""(tab) => {
            tab.click();
            const panel = document.querySelector("main > :not([hidden], noscript)");
            let text = panel.innerText;
            for (const menu of panel.querySelectorAll("select")) {
                for (let step = 0; step < menu.length; step++) {
                    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
                    menu.dispatchEvent(new Event("change"));
                    text += panel.innerText;
                }
            }
            for (const box of panel.querySelectorAll("[type=checkbox]")) box.click();
            const wide = document.documentElement.scrollWidth > innerWidth;
            return wide ? "overflow" : text;
        }""")
    for text in texts.values():
        assert text and not any(fault in text for fault in ("NaN", "undefined", "null", "overflow"))
    return texts


@pytest.mark.parametrize("narrow", [False, True])
def test_every_view_of_a_profile_works_offline_and_names_stay_text(page, profile, narrow):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    if narrow:
        page.set_viewport_size(NARROW)
    visit(page, profile / "report.html")
    texts = tour(page)
    assert len(texts) == 8 and requests == [(profile / "report.html").as_uri()]
    assert all(name in texts["Overview"] for name in SAMPLES) and "=<script>" in texts["Taxonomy"]
    assert page.locator("main img, main script").count() == 0
    counts = json.loads((profile / "run.json").read_text())["sequences"]
    assert f"of {counts['input']:,}" in texts["Overview"] and "Off target" in texts["Overview"]


def test_the_table_is_the_profile_and_saves_without_formulas(page, profile):
    visit(page, profile / "report.html", "Taxonomy")
    taxa = card(page, "Taxa")
    header, *rows = csv.reader(saved(page, taxa, "Save CSV").splitlines())
    assert header[-4:] == [MARKUP, "'=1+1", "../x", "__proto__"]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    shares = {(row[1], name): float(row[at - 4]) for row in rows for at, name in enumerate(SAMPLES)}
    expected = {
        (row["lineage"], row["sample"]): float(row["abundance"])
        for row in table(profile / "profile.tsv")
        if row["lineage"] != "Unassigned"
    }
    assert {key: share for key, share in shares.items() if share} == pytest.approx(
        expected, abs=1e-7
    )

    genus = next(row for row in rows if row[2] == "genus")
    inside = sum(row[1] == genus[1] or row[1].startswith(f"{genus[1]}; ") for row in rows)
    card(page, "Taxonomy").get_by_text(genus[0], exact=True).click()
    assert page.locator(".crumbs").inner_text().endswith(genus[0])
    assert taxa.locator("tbody tr").count() == inside
    page.get_by_role("button", name="All reads").click()
    taxa.get_by_role("searchbox").fill("no such taxon")
    assert "Nothing matches" in taxa.inner_text()


def test_an_edge_lists_its_sequences_and_a_candidate_exports_them(page, profile, far):
    visit(page, profile / "report.html", "Tree")
    page.locator(".movable circle").first.click()
    panel = page.locator(".aside:visible > .stack")
    assert saved(page, panel, "Save FASTA").startswith(f">{MARKUP} reads=400\n{far}\n")
    edge = panel.locator("dl").first.inner_text()
    panel.get_by_label("Close").click()
    page.locator("nav").get_by_text("Novel lineages").click()
    assert saved(page, card(page, "novel_1"), "Save FASTA").startswith(f">{MARKUP} novel_1 ")
    page.get_by_text("Show on the tree").click()
    assert panel.locator("dl").first.inner_text() == edge


def test_figures_save_as_svg_with_their_legends(page, profile):
    visit(page, profile / "report.html")
    for tab, title, text in [
        ("Composition", "Composition", "=1+1"),
        ("Tree", "Reads on the tree", "Share of reads"),
        ("Diversity", "Edge PCA", "not given"),
    ]:
        page.locator("nav").get_by_text(tab).click()
        figure = ElementTree.fromstring(saved(page, card(page, title), "Save SVG"))
        assert figure.tag == "{http://www.w3.org/2000/svg}svg" and text in figure.itertext()


def test_a_tree_of_20000_tips_zooms_and_draws_only_what_is_in_view(page, tmp_path):
    newick = format_newick(random_tree(20_000, np.random.default_rng(0)), edge_numbers=True)
    fields = ["edge_num", "likelihood", "like_weight_ratio", "distal_length", "pendant_length"]
    entries = [{"p": [[edge, -1, 1, 0, 0.01]], "n": [f"q{edge}"]} for edge in range(0, 39_000, 50)]
    jplace = {"version": 3, "tree": newick, "fields": fields, "placements": entries}
    (tmp_path / "s.jplace").write_text(json.dumps(jplace))
    assert budwood("report", tmp_path) == 0
    visit(page, tmp_path / "report.html")
    assert list(tour(page)) == [
        "Overview",
        "Tree",
        "Branch lengths",
        "Novel lineages",
        "Diversity",
        "Run",
    ]
    page.locator("nav").get_by_text("Tree").click()
    tree = page.locator(".movable")
    assert 500 < tree.inner_html().count("H") < 5000
    tree.hover()
    for _ in range(3):
        page.mouse.wheel(0, -2000)
    tree.locator("text", has_text="t1").first.wait_for()
    page.get_by_role("searchbox", name="Find a tip").fill("t12345")
    tree.get_by_text("t12345").click()
    assert "Edge" in card(page, "t12345").inner_text()


def test_place_with_and_without_placed_reads(page, world, tmp_path):
    for name, reads, tabs in [("some", world.reads(5), 8), ("none", {"q": "NNNN"}, 2)]:
        queries = fasta(tmp_path / "q.fa", reads)
        assert budwood("place", queries, "-r", world.folder, "-o", tmp_path / name) == 0
        assert budwood("report", tmp_path / name) == 0
        visit(page, tmp_path / name / "report.html")
        assert len(texts := tour(page)) == tabs
    assert "No read was placed" in texts["Overview"]


@pytest.mark.parametrize(
    ("words", "tabs"),
    [
        (
            ["align", "-o", "a.fa", "--tree-out", "t.nwk"],
            ["Alignment", "Tree", "Quality", "Sequences"],
        ),
        (["tree", "infer", "-o", "t.nwk"], ["Tree", "Branches"]),
        (["outliers", "-o", "o.tsv"], ["Outliers"]),
    ],
)
def test_commands_with_one_file(page, world, tmp_path, monkeypatch, words, tabs):
    monkeypatch.chdir(tmp_path)
    rows = world.rows | {MARKUP: bases(500, np.random.default_rng(0))}
    assert budwood(*words, fasta(tmp_path / "s.fa", rows), "--report", "r.html") == 0
    page.set_viewport_size(NARROW)
    visit(page, tmp_path / "r.html")
    texts = tour(page)
    assert list(texts) == [*tabs, "Run"] and MARKUP in texts[tabs[-1]]


def test_build(page, world, tmp_path):
    inputs = [world.folder / "ref.fasta", *world.parts(alignment=None)]
    assert budwood("build", *inputs, "-o", tmp_path / "ref") == 0
    visit(page, tmp_path / "ref/report.html")
    texts = tour(page)
    assert "Labels to expect" in texts["Overview"] and "S0" in texts["Tree"]


def test_several_markers_of_which_one_sample_lacks_one(page, tmp_path):
    genes = {}
    for marker, width in {"one": 400, "two": 450}.items():
        genes[marker] = World.simulate(tmp_path / "ref" / marker, tips=12, width=width)
        listing = json.loads((genes[marker].folder / "reference.json").read_text())
        (genes[marker].folder / "reference.json").write_text(
            json.dumps(listing | {"marker": marker})
        )
    listing = {"format": 2, "name": "pair", "single_copy": True, "markers": list(genes)}
    (tmp_path / "ref/reference.json").write_text(json.dumps(listing))
    samples = {"a": ("one", "two"), "b": ("two", "one"), "c": ("one",)}
    for seed, (name, markers) in enumerate(samples.items()):
        reads = [read for marker in markers for read in genes[marker].reads(9, seed).items()]
        fasta(tmp_path / f"reads/{name}.fa", reads)
    out = tmp_path / "out"
    assert budwood("profile", tmp_path / "reads", "-r", tmp_path / "ref", "-o", out) == 0

    def kr(folder):
        return np.loadtxt(folder / "distances-kr.tsv", skiprows=1, usecols=1)

    for marker in genes:
        files = sorted(out.glob(f"samples/*/markers/{marker}/placements.jplace"))
        assert budwood("report", *files, "-o", tmp_path / marker) == 0
    one, two = kr(tmp_path / "one"), kr(tmp_path / "two")
    assert kr(out) == pytest.approx([0, (one[1] + two[1]) / 2, one[2]])
    visit(page, out / "report.html")
    texts = tour(page)
    assert "Marker" in texts["Tree"] and "one\t27\t" in texts["Overview"]
    assert "How far the profile goes" in texts["Overview"]


def test_bin(page, tmp_path):
    rng = np.random.default_rng(0)
    genes = [bases(600, rng) for _ in range(2)]
    for name, steps in {"a": (3, 12), "b": (12, 3)}.items():
        reads = [
            gene[at : at + 80]
            for gene, step in zip(genes, steps, strict=True)
            for at in range(0, 520, step)
        ]
        fasta(tmp_path / f"reads/{name}.fa", list(enumerate(reads)))
    assert budwood("bin", tmp_path / "reads", "-o", tmp_path / "out") == 0
    page.set_viewport_size(NARROW)
    visit(page, tmp_path / "out/report.html")
    texts = tour(page)
    assert "bin2" in texts["Bins"] and "Kept" in texts["Cleaning"]

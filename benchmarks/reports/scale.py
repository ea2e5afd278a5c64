"""The report of 100 samples and a million reads on the embedded reference."""

from pathlib import Path

import numpy as np
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

from benchmarks import fasta, refseq
from benchmarks.bench import Bench
from benchmarks.process import Cost, NotMeasured, find, run
from benchmarks.report import Check, Report, table

SAMPLES, READS, LENGTH = 100, 10_000, 150
SPECIES, POOL, HABITATS = 300, 2_000, 4  # A sample draws its species from its habitat's pool.
ERRORS = 0.01
FRAMES = 60
_ZOOM = """async (frames) => {
    const tree = document.querySelector(".movable");
    const { x, y } = tree.getBoundingClientRect();
    for (let step = 0; step < frames; step++) {
        const at = { clientX: x + 300, clientY: y + 200, deltaY: -40, bubbles: true, view: window };
        tree.dispatchEvent(new WheelEvent("wheel", at));
        await new Promise(requestAnimationFrame);
    }
}"""


def large_report(bench: Bench) -> Report:
    """`budwood report` for 100 samples of 10,000 noisy reads, and the page in Chromium."""

    def profile(folder: Path) -> Cost:
        sheet = _simulate(folder, np.random.default_rng(bench.seed))
        return run(folder, "budwood", "profile", "--samples", sheet, "-o", "out", "--threads", 1)

    results = bench.once("report/profile", profile, peer=True).folder / "out"
    words = ("budwood", "report", results, "--threads", 1)
    cost = bench.once("report/page", lambda folder: run(folder, *words), peer=False).cost
    page = results / "report.html"
    try:
        seconds, frame = _browse(page)
    except BrowserError as error:
        raise NotMeasured(f"Chromium failed: {error.message.splitlines()[0]}") from error
    checks = [
        Check("report, MB", page.stat().st_size / 1e6, "under", 10),
        Check("making it, CPU s", cost.cpu, "at most", 10, f"{cost.megabytes:,.0f} MB at the peak"),
        Check("first screen, CPU s", seconds["Overview"], "at most", 2, "Chromium's page process"),
        Check("slowest other view, CPU s", max([*seconds.values()][1:]), "at most", 2),
        Check("zooming the whole tree, ms a frame", 1000 * frame, "at most", 33),
    ]
    return Report(checks, [], details=[table(("View", "CPU s to open"), seconds.items())])


def _simulate(folder: Path, rng: np.random.Generator) -> Path:
    """Reads start anywhere and have errors, so nearly all are distinct: the hardest case."""
    genes = [np.frombuffer(gene.encode(), np.uint8) for gene in refseq.genes().values()]
    pools = rng.choice(len(genes), (HABITATS, POOL))
    lines = ["sample\tfile\thabitat\n"]
    for sample in range(SAMPLES):
        species = rng.choice(pools[sample % HABITATS], SPECIES, replace=False)
        weights = rng.lognormal(0, 1.5, SPECIES)
        sources = [genes[each] for each in rng.choice(species, READS, p=weights / weights.sum())]
        starts = rng.integers([len(gene) - LENGTH for gene in sources])
        reads = np.array([gene[at : at + LENGTH] for gene, at in zip(sources, starts, strict=True)])
        wrong = rng.random(reads.shape) < ERRORS * 4 / 3
        reads[wrong] = rng.choice(np.frombuffer(b"ACGT", np.uint8), wrong.sum())
        named = {f"s{sample}.{at}": read.tobytes().decode() for at, read in enumerate(reads)}
        fasta.write(folder / f"s{sample}.fasta", named)
        lines.append(f"s{sample}\ts{sample}.fasta\th{sample % HABITATS}\n")
    (folder / "samples.tsv").write_text("".join(lines))
    return folder / "samples.tsv"


def _browse(report: Path) -> tuple[dict[str, float], float]:
    """Return the seconds that each view takes to open, and those of a frame while zooming."""
    with sync_playwright() as driver:
        options = ["--disable-gpu", "--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=find("chromium"), args=options)
        page, system = browser.new_page(), browser.new_browser_cdp_session()

        def spent() -> float:
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(each["cpuTime"] for each in processes if each["type"] == "renderer")

        clock = [spent()]
        page.goto(report.absolute().as_uri())
        page.wait_for_selector("main svg")
        names = page.locator("nav a").all_inner_texts()
        for name in names:
            page.locator("nav a", has_text=name).click()
            clock.append(spent())
        page.locator("nav a", has_text="Tree").click()
        page.get_by_label("Only branches with reads").uncheck()
        before = spent()
        page.evaluate(_ZOOM, FRAMES)
        frame = (spent() - before) / FRAMES
    return dict(zip(names, np.diff(clock).tolist(), strict=True)), frame

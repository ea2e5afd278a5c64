"""What the docs repeat of the benchmark page: the README's table, and the list of unmet targets."""

from typing import NamedTuple

from benchmarks import page
from benchmarks.report import UNMET, table, wrapped

README = page.REPOSITORY / "README.md"


class Figure(NamedTuple):
    """Two cells of a benchmark's block, each named by its row's first cell and its column."""

    label: str
    benchmark: str
    ours: tuple[str, str]
    theirs: tuple[str, str]
    peer: str


def _down(label: str, benchmark: str, column: str, peer: str, ours: str = "budwood") -> Figure:
    return Figure(label, benchmark, (ours, column), (peer, column), peer)


def _across(label: str, benchmark: str, row: str, ours: str, theirs: str, peer: str) -> Figure:
    return Figure(label, benchmark, (row, ours), (row, theirs), peer)


_EPA = "hmmalign + EPA-ng"
FIGURES = (
    _down("16S reads placed a second on 4,681 tips", "gold", "Reads a second", _EPA),
    _down("the same: peak memory, MB", "gold", "Peak MB", _EPA),
    _down("the same: error, in nodes", "gold", "Node distance", _EPA),
    _down("known genera named rightly / wrongly, %", "labels", "Genus", "SINTAX"),
    _down("novel genera given a wrong name, %", "labels", "Novel genus: wrong at genus", "SINTAX"),
    _down(
        "SEPP's command line on 10,000 reads, s",
        *("run-sepp", "CPU s", "SEPP", "budwood as run_sepp.py"),
    ),
    _across(
        "shotgun reads searched for proteins a second",
        *("shotgun-speed", "protein markers", "Reads a CPU second", "The peer's reads", "DIAMOND"),
    ),
    _across(
        "aligning 1,000 divergent genes: error, % (s)",
        *("align-simulated", "1000M1-R3", "budwood", "PASTA, one iteration", "one PASTA iteration"),
    ),
    _across(
        "aligning BAliBASE's proteins: error, % (s)",
        *("align-balibase", "all 195", "budwood", "L-INS-i", "MAFFT L-INS-i"),
    ),
    _across(
        "likelihood tree of 10,000 DNA sequences, s",
        *("search-large", "dna-10000-simulated", "CPU s", "FastTree, s", "FastTree"),
    ),
    _down(
        "counting 30- and 31-mers in 2.3 million pairs, s",
        "bin-speed",
        "CPU s",
        "KMC",
        "budwood, counts",
    ),
)


def headline(blocks: dict[str, str]) -> str:
    rows = []
    for figure in FIGURES:
        ours, theirs = (page.cell(blocks[figure.benchmark], *at) for at in figure[2:4])
        rows.append((figure.label, ours, theirs, figure.peer))
    return table(("On one thread", "budwood", "Peer", "The peer"), rows)


def unmet(blocks: dict[str, str]) -> str:
    names = ", ".join(f"`{name}`" for name, block in blocks.items() if UNMET in block)
    return wrapped(f"Benchmarks with an unmet target: {names or 'none'}.")


def refresh() -> None:
    blocks = page.blocks(page.PAGE)
    page.replace(page.PAGE, "unmet", unmet(blocks))
    page.replace(README, "headline", headline(blocks))

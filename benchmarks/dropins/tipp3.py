"""TIPP3's example reads, through both programs named run_tipp3.py."""

from pathlib import Path

from benchmarks import fasta, peers
from benchmarks.bench import FEW, Bench
from benchmarks.dropins.beside import run_peers
from benchmarks.dropins.commands import stand_in
from benchmarks.dropins.edges import Placed, read_placed
from benchmarks.process import Cost, run
from benchmarks.shotgun import references, runs, samples

_MARKER = "RplB_COG0090"


def programs(bench: Bench) -> dict[str, Placed]:
    """The example has no trees, so the package is that of the shotgun benchmarks."""
    reference = references.reference(bench, protein=False, novel=False)
    reads, package = samples.example(bench).reads, runs.package(reference)
    words = ("abundance", "-i", reads, "-r", package, "-t", 1, "-d", "out", "--keeptemp")

    def theirs(folder: Path) -> Cost:
        (folder / "one.config").write_text("[bscampp]\ncpus_per_job = 1\n")
        return run(folder, "run_tipp3.py", *words, "-c", "one.config")

    def ours(folder: Path) -> Cost:
        return stand_in(folder, "run_tipp3.py", *words)

    own = bench.once("examples/tipp3-budwood", ours, peer=False).folder
    own /= f"out/budwood/samples/sample/markers/{_MARKER}/{peers.JPLACE}.gz"
    peer = bench.once("examples/tipp3", theirs, peer=True).folder / "out"
    found = {
        "budwood": read_placed(own),
        "TIPP3": read_placed(peer / f"query_placements/{_MARKER}/placement.jplace"),
    }
    # hmmalign reads one strand, so it gets the reads as TIPP3 turned them.
    turned = fasta.read(next((peer / "query").glob(f"*{_MARKER}*")), FEW)
    rows = reference.markers[_MARKER]
    return found | run_peers(bench, "TIPP3", own, rows, turned, (peers.HMM_EPA_NG,))

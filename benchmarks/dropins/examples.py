"""The other programs' own example inputs, unchanged: do the best edges agree?"""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import fasta, peers
from benchmarks.bench import FEW, Bench, Contestant
from benchmarks.dropins import tipp3
from benchmarks.dropins.beside import run_peers, slug
from benchmarks.dropins.commands import run_sepp
from benchmarks.dropins.edges import Placed, distances, read_placed
from benchmarks.process import Cost, emptied, run
from benchmarks.report import Check, Report, slashed, table

OURS = "budwood"
_FAR = 5  # Nodes.
_Programs = dict[str, Placed]  # Ours first, then two peers.


class Example(NamedTuple):
    name: str
    files: list[Path]  # Alignment, tree, model and queries.
    peers: tuple[Contestant, ...]
    stored: tuple[str, Path] | None = None  # A result that comes with the example.
    aligned: bool = False


def agreement(bench: Bench) -> Report:
    """Best edges on the examples of SEPP, q2-fragment-insertion, TIPP, TIPP3 and EPA-ng."""
    found = {example.name: _run(bench, example) for example in _examples(bench)}
    found["TIPP3"] = tipp3.programs(bench)
    checks, rows, outliers = [], [], []
    for name, programs in found.items():
        _, one, other = programs
        pairs = [distances(programs, *pair) for pair in ((OURS, one), (OURS, other), (one, other))]
        same = [100 * fmean(not nodes for nodes in pair.values()) for pair in pairs]
        means = [fmean(pair.values()) for pair in pairs]
        basis = f"{one} against {other}, on {len(pairs[0]):,} queries"
        checks.append(
            Check(
                f"mean nodes from the peers, {name}", fmean(means[:2]), "at most", means[2], basis
            )
        )
        cells = [f"{share:.0f}%, {mean:.2f}" for share, mean in zip(same, means, strict=True)]
        placed = slashed(len(each.best) for each in programs.values())
        rows.append((name, one, placed, len(pairs[0]), *cells))
        outliers += [(name, *row) for row in _far(programs, pairs)]
    header = ["Same edge, mean nodes apart", "A", "Placed: ours / A / B", "By all"]
    header += ["Ours, A", "Ours, B", "A, B"]
    far = ["Far from both peers, which agree", "Query", "Nodes"]
    far += ["Our weight", "Ours on A's edge", "A's weight"]
    rule = "on average no further from A and B than they are from each other"
    return Report(checks, [table(header, rows)], rule, [table(far, outliers)])


def _far(programs: _Programs, pairs: list[dict[str, int]]) -> Iterator[tuple[str | float, ...]]:
    ours, peer, _ = programs.values()
    for name, apart in pairs[2].items():
        if apart <= 1 and (nodes := min(pairs[0][name], pairs[1][name])) >= _FAR:
            own, edge = ours.weights[name], peer.best[name]
            yield name, nodes, own[ours.best[name]], own.get(edge, 0.0), peer.weights[name][edge]


def _examples(bench: Bench) -> Iterator[Example]:
    data, raw = bench.shared / "data", (peers.SEPP, peers.HMM_EPA_NG)
    folder = data / "placement/sepp/greengenes-tiny"
    names = (
        "reference_alignment_tiny.fasta.gz",
        "reference_phylogeny_tiny.nwk",
        "RAxML_info-reference-gg-raxml-bl.info",
        "input_fragments.fasta",
    )
    stored = ("SEPP", folder / "expected_placement.json")
    yield Example("SEPP greengenes-tiny", [folder / name for name in names], raw[1:], stored)
    folder = data / "placement/sepp/simulated"
    names = ("test.fasta.gz", "test.tree", "test.RAxML_info.gz", "test.small.fas.gz")
    yield Example("SEPP simulated", [folder / name for name in names], raw)
    folder = data / "placement/q2-fragment-insertion"
    names = ("ref-seqs-aligned.fasta", "ref-tree.nwk", "ref-raxml-info.txt", "seqs-to-query.fasta")
    stored = ("SEPP", folder / "placements.json")
    yield Example("q2-fragment-insertion", [folder / name for name in names], raw[1:], stored)
    made, folder = emptied(bench.work / "examples/unpacked"), data / "shotgun/tipp-refpkg"
    with tarfile.open(folder / "refpkgs.tar.xz") as archive:
        archive.extractall(made, filter="data")
    for gene in ("pyrg", "rpsS"):
        parts = (made / f"{gene}.refpkg/sate.{it}" for it in ("fasta", "tre", "tre.RAxML_info"))
        yield Example(f"TIPP {gene}", [*parts, folder / f"{gene}.even.fas.gz"], raw)
    folder = data / "placement/epa-ng"  # Its proteins are unrelated to each other.
    names = ("aln.fasta", "ref.tre", "modelfiles/raxng_dna", "query.fasta")
    both = (peers.EPA_NG, peers.HMM_EPA_NG)
    yield Example("EPA-ng DNA", [folder / name for name in names], both, aligned=True)


def _run(bench: Bench, example: Example) -> _Programs:
    alignment, tree, model, queries = example.files

    def ours(folder: Path) -> Cost:
        if not example.aligned:
            return run_sepp(folder, *example.files)
        parts = ("--alignment", alignment, "--tree", tree, "--model", model)
        return run(folder, "budwood", "place", queries, "--aligned", *parts, "-o", ".")

    own = bench.once(f"examples/{slug(example.name)}", ours, peer=False).folder / peers.JPLACE
    programs = {OURS: read_placed(own)}
    if example.stored:
        programs[example.stored[0]] = read_placed(example.stored[1])
    rows, first = fasta.read(alignment), fasta.read(queries, FEW)
    return programs | run_peers(bench, example.name, own, rows, first, example.peers)

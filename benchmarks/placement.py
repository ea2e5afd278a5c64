"""Speed, memory and node distance of placement."""

from statistics import fmean
from typing import NamedTuple

from benchmarks import peers, product
from benchmarks.bench import Bench, Contestant
from benchmarks.datasets import GOLD_READS, MANY_GOLD_READS, MANY_PROTEIN_READS, Dataset
from benchmarks.report import Check, Report, number, table

ROSE_READS = 1_000
PROTEIN_READS = 2_000
LONG_READS = 500


class Comparison(NamedTuple):
    """Node distances of several programs on the same reads."""

    data: str
    reads: int
    distances: dict[Contestant, dict[str, int]]

    def check(self, ours: Contestant, relation: str, peer: Contestant) -> Check:
        """Compare on the reads that the peer placed.

        A read that budwood left out counts as the worst placement either program made.
        """
        found, theirs = self.distances[ours], self.distances[peer]
        worst = max([*found.values(), *theirs.values()])
        figure = fmean(found.get(read, worst) for read in theirs)
        kind = "aligned" if ours.aligned else "raw"
        measure = f"mean node distance, {self.data}, {kind}"
        basis = f"{peer.name}, on the {len(theirs):,} reads it placed"
        if missing := len(theirs.keys() - found.keys()):
            basis += f"; {missing:,} that budwood left out count as {worst}"
        return Check(measure, figure, relation, fmean(theirs.values()), basis)

    def table(self) -> str:
        common = set.intersection(*map(set, self.distances.values()))
        header = (
            f"{self.data}, {self.reads:,} reads",
            "Not placed",
            "Mean node distance",
            "% exact",
            f"On the {len(common):,} that all placed",
        )
        rows = (
            (
                contestant.name,
                self.reads - len(found),
                fmean(found.values()),
                100 * list(found.values()).count(0) / self.reads,
                fmean(found[read] for read in common),
            )
            for contestant, found in self.distances.items()
        )
        return table(header, rows)


def _compare(bench: Bench, name: str, count: int, *contestants: Contestant) -> Comparison:
    dataset, node_distances = bench.dataset(name), bench.scorer("score_placement").node_distances
    results = {each: each.run(bench, dataset, count).folder / peers.JPLACE for each in contestants}
    distances = {each: node_distances(dataset / "full.nwk", path) for each, path in results.items()}
    return Comparison(name, count, distances)


def _ratio(measure: str, ours: float, theirs: float, peer: Contestant, target: int) -> Check:
    basis = f"{number(ours)} against {number(theirs)} for {peer.name}"
    return Check(f"{measure}, times the peer's", ours / theirs, "at least", target, basis)


def _costs(bench: Bench, dataset: Dataset, count: int, *contestants: Contestant) -> str:
    costs = {each.name: each.run(bench, dataset, count).cost for each in contestants}
    rows = ((name, cost.cpu, cost.wall, cost.megabytes) for name, cost in costs.items())
    return table((f"Whole process, {count:,} reads", "CPU s", "Wall s", "Peak MB"), rows)


def gold(bench: Bench) -> Report:
    """Real 16S, raw and aligned."""
    dataset = bench.dataset("16s-gold")
    everyone = (product.RAW, peers.HMM_EPA_NG, product.ALIGNED, peers.EPA_NG)
    comparison = _compare(bench, "16s-gold", GOLD_READS, *everyone)
    checks = []
    for kind, ours, peer, target in (("raw", *everyone[:2], 200), ("aligned", *everyone[2:], 250)):
        speed = ours.speed(bench, dataset, MANY_GOLD_READS, "many")
        peer_speed = peer.speed(bench, dataset, GOLD_READS)
        checks.append(_ratio(f"{kind} reads a second", speed, peer_speed, peer, target))
        checks.append(comparison.check(ours, "at most", peer))

    cost, peer_cost = (each.run(bench, dataset, GOLD_READS).cost for each in everyone[:2])
    basis = f"{number(cost.cpu)} CPU s against {number(peer_cost.cpu)} for {peers.HMM_EPA_NG.name}"
    checks += [
        Check("whole process, times faster", peer_cost.cpu / cost.cpu, "at least", 30, basis),
        Check("peak MB", cost.megabytes, "at most", peer_cost.megabytes / 10, "a tenth of EPA-ng"),
    ]
    return Report(checks, [_costs(bench, dataset, GOLD_READS, *everyone), comparison.table()])


def divergent(bench: Bench) -> Report:
    """Simulated DNA that evolves fast, with many indels (1000M1), and a milder case (1000M4)."""
    everyone = (product.RAW, peers.HMM_EPA_NG, peers.SEPP, product.ALIGNED, peers.EPA_NG)
    report = Report([], [])
    for name in ("1000M1-R0", "1000M1-R3", "1000M4-R0"):
        comparison = _compare(bench, name, ROSE_READS, *everyone)
        report.checks.append(comparison.check(product.RAW, "under", peers.HMM_EPA_NG))
        report.checks.append(comparison.check(product.RAW, "at most", peers.SEPP))
        report.tables.append(comparison.table())
    return report


def protein(bench: Bench) -> Report:
    """Fragments of a real and a simulated protein."""
    everyone = (product.RAW, peers.HMM_EPA_NG, product.ALIGNED, peers.EPA_NG)
    dataset = bench.dataset("protein-L2")
    speed = product.RAW.speed(bench, dataset, MANY_PROTEIN_READS, "many")
    peer_speed = peers.HMM_EPA_NG.speed(bench, dataset, PROTEIN_READS)
    report = Report([_ratio("protein reads a second", speed, peer_speed, peers.HMM_EPA_NG, 50)], [])
    for name in ("protein-L2", "protein-simulated"):
        comparison = _compare(bench, name, PROTEIN_READS, *everyone)
        report.checks.append(comparison.check(product.RAW, "at most", peers.HMM_EPA_NG))
        report.tables.append(comparison.table())
    return report


def long_reads(bench: Bench) -> Report:
    """Nearly whole 16S genes with 10% indel errors, on both strands."""
    everyone = (product.RAW, peers.ORIENT_HMM_EPA_NG, product.ALIGNED, peers.EPA_NG)
    comparison = _compare(bench, "16s-long", LONG_READS, *everyone)
    check = comparison.check(product.RAW, "at most", peers.ORIENT_HMM_EPA_NG)
    return Report([check], [comparison.table()])


def threads(bench: Bench) -> Report:
    """Two threads against one, by wall time."""
    dataset, pair = bench.dataset("16s-gold"), (product.RAW, product.TWO_THREADS)
    one, two = (each.speed(bench, dataset, MANY_GOLD_READS, "many", "wall") for each in pair)
    basis = f"{number(two)} raw reads a wall second against {number(one)}"
    return Report([Check("two threads, times one", two / one, "at least", 1.8, basis)], [])

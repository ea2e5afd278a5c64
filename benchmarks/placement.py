"""Speed, memory and node distance of placement."""

from statistics import fmean
from typing import NamedTuple

from benchmarks import peers, product
from benchmarks.bench import Bench, Contestant
from benchmarks.datasets import GOLD_READS, MANY_GOLD_READS, MANY_PROTEIN_READS
from benchmarks.report import Check, Report, number, table

ROSE_READS = 1_000
PROTEIN_READS = 2_000
LONG_READS = 500


class Comparison(NamedTuple):
    """Node distances of several programs on the same reads."""

    data: str
    reads: int
    distances: dict[Contestant, dict[str, int]]

    def mean(self, contestant: Contestant) -> float:
        return fmean(self.distances[contestant].values())

    def left_out(self, contestant: Contestant) -> int:
        return self.reads - len(self.distances[contestant])

    def check(self, ours: Contestant, relation: str, peer: Contestant) -> Check:
        """Compare on the reads that the peer placed.

        A read that budwood left out counts as the worst placement either program made.
        """
        found, theirs = self.distances[ours], self.distances[peer]
        worst = max([*found.values(), *theirs.values()])
        figure = fmean(found.get(read, worst) for read in theirs)
        measure = f"node distance, {self.data}, {'aligned' if ours.aligned else 'raw'}"
        basis = peer.name
        if missing := len(theirs.keys() - found.keys()):
            basis += f"; {missing:,} that budwood left out count as {worst}"
        return Check(measure, figure, relation, self.mean(peer), basis)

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
                self.left_out(contestant),
                self.mean(contestant),
                100 * list(found.values()).count(0) / self.reads,
                fmean(found[read] for read in common),
            )
            for contestant, found in self.distances.items()
        )
        return table(header, rows)


def compare(bench: Bench, name: str, count: int, *contestants: Contestant) -> Comparison:
    dataset, node_distances = bench.dataset(name), bench.scorer("score_placement").node_distances
    results = {each: each.run(bench, dataset, count).folder / peers.JPLACE for each in contestants}
    distances = {each: node_distances(dataset / "full.nwk", path) for each, path in results.items()}
    return Comparison(name, count, distances)


def gold(bench: Bench) -> Report:
    """Real 16S, raw and aligned."""
    dataset = bench.dataset("16s-gold")
    everyone = (product.RAW, peers.HMM_EPA_NG, product.ALIGNED, peers.EPA_NG)
    raw, theirs, aligned, theirs_aligned = everyone
    comparison = compare(bench, "16s-gold", GOLD_READS, *everyone)
    costs = {each: each.run(bench, dataset, GOLD_READS).cost for each in everyone}
    speeds = {each: each.speed(bench, dataset, MANY_GOLD_READS, "many") for each in (raw, aligned)}
    speeds |= {each: each.speed(bench, dataset, GOLD_READS) for each in (theirs, theirs_aligned)}
    built = product.BUILT.run(bench, dataset, GOLD_READS).cost
    ratios = {
        "raw reads a second": (speeds[raw] / speeds[theirs], 500),
        "aligned reads a second": (speeds[aligned] / speeds[theirs_aligned], 250),
        "speed of the whole process": (costs[theirs].cpu / costs[raw].cpu, 30),
        "the same with a built reference": (costs[theirs].cpu / built.cpu, 100),
    }
    checks = [
        *(
            Check(f"{measure}, times the peer's", ratio, "at least", target)
            for measure, (ratio, target) in ratios.items()
        ),
        Check("peak MB", costs[raw].megabytes, "at most", costs[theirs].megabytes / 10),
        comparison.check(raw, "at most", theirs),
        comparison.check(aligned, "at most", theirs_aligned),
    ]
    rows: list[tuple[str | float, ...]] = [
        (each.name, speeds[each], cost.cpu, cost.megabytes, comparison.mean(each))
        for each, cost in costs.items()
    ]
    rows.insert(1, (product.BUILT.name, "", built.cpu, built.megabytes, ""))
    header = ("Program", "Reads a second", "Whole process, CPU s", "Peak MB", "Node distance")
    rule = (
        "500 times the peer's reads a second if raw, 250 if aligned; the whole process 30 times as "
        "fast, or 100 with a built reference; a tenth of the memory; no greater node distance"
    )
    return Report(checks, [table(header, rows)], rule, [comparison.table()])


def other_sets(bench: Bench) -> Report:
    """Long noisy reads, simulated DNA with many indels, and fragments of proteins."""
    rose = (peers.HMM_EPA_NG, peers.SEPP)
    sets = {
        "16s-long": (LONG_READS, (peers.ORIENT_HMM_EPA_NG,)),
        **dict.fromkeys(("1000M1-R0", "1000M1-R3", "1000M4-R0"), (ROSE_READS, rose)),
        **dict.fromkeys(("protein-L2", "protein-simulated"), (PROTEIN_READS, rose[:1])),
    }
    checks, rows, details = [], [], []
    for name, (count, rivals) in sets.items():
        found = compare(bench, name, count, product.RAW, *rivals, product.ALIGNED, peers.EPA_NG)
        own = [found.check(product.RAW, "at most", rival) for rival in rivals]
        if peers.SEPP in rivals:
            own[0] = own[0]._replace(relation="under")  # Here one HMM must be beaten.
        ours = number(found.mean(product.RAW))
        if left_out := found.left_out(product.RAW):
            ours += f" ({number(own[-1].figure)} with the {left_out} left out)"
        sepp = found.mean(peers.SEPP) if peers.SEPP in rivals else ""
        aligned = map(found.mean, (product.ALIGNED, peers.EPA_NG))
        rows.append((name, count, ours, found.mean(rivals[0]), sepp, *aligned))
        checks += own
        details.append(found.table())

    dataset = bench.dataset("protein-L2")
    speed = product.RAW.speed(bench, dataset, MANY_PROTEIN_READS, "many")
    peer_speed = peers.HMM_EPA_NG.speed(bench, dataset, PROTEIN_READS)
    checks.append(
        Check("protein reads, times the peer's speed", speed / peer_speed, "at least", 50)
    )
    raw = ("budwood", peers.HMM_EPA_NG.name)
    header = ("Node distance", "Reads", *raw, "SEPP", "budwood --aligned", "EPA-ng")
    speeds = table(("Reads a second", *raw), [("fragments of L2", speed, peer_speed)])
    rule = "on raw reads, no greater node distance than any peer; on protein, 50 times the speed"
    return Report(checks, [table(header, rows), speeds], rule, details)


def threads(bench: Bench) -> Report:
    """Two threads against one, by wall time."""
    dataset, pair = bench.dataset("16s-gold"), (product.RAW, product.TWO_THREADS)
    one, two = (each.speed(bench, dataset, MANY_GOLD_READS, "many", "wall") for each in pair)
    basis = f"{number(two)} raw reads a wall second against {number(one)}"
    return Report([Check("two threads, times one", two / one, "at least", 1.8, basis)], [])

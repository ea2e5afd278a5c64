"""Outliers among the Pfam families that were not tuned on, in large sets, and among nucleotides."""

from collections.abc import Callable, Sequence

import numpy as np

from benchmarks import fasta, refseq
from benchmarks.bench import Bench
from benchmarks.outliers.calls import Call, accuracy, best_cut, judge, percent_flagged
from benchmarks.outliers.sets import (
    FRAGMENT,
    MEMBER,
    Family,
    Mixture,
    Pfam,
    any_clan,
    labelled,
    other_clan,
    read_archive,
    same_clan,
)
from benchmarks.report import Check, Report, table

PRECISION, RECALL = 0.97, 0.99
CLEAN = 0.3  # The percentage of true members, whole or not, that may be flagged.
OTHERS = ("ensemble", "hmm", "edit", "gaps", "branches")
GROUPS: dict[str, Callable[[Family], bool]] = {
    "all": lambda it: True,
    "30 to 99 sequences": lambda it: int(it["sequences"]) < 100,
    "100 to 200 sequences": lambda it: int(it["sequences"]) >= 100,
    "length under 100": lambda it: float(it["median_length"]) < 100,
    "length 100 to 200": lambda it: 100 <= float(it["median_length"]) <= 200,
    "length over 200": lambda it: float(it["median_length"]) > 200,
    "curated seeds": lambda it: it["members"] == "seed",
    "found by an HMM": lambda it: it["members"] == "full",
}


def _is_published(family: Family) -> bool:
    return GROUPS["100 to 200 sequences"](family) and GROUPS["length 100 to 200"](family)


def _published(bench: Bench) -> list[Mixture]:
    return [it for it in Pfam(bench).mixed(any_clan, draws=3) if _is_published(it.family)]


def _within(calls: Sequence[Call], group: str) -> list[Call]:
    return [call for call in calls if GROUPS[group](call.mixture.family)]


def outliers(bench: Bench) -> Report:
    """The default method on Pfam families with 5% or 20% foreign sequences, or none."""
    published, cost = judge(bench, "published", _published(bench))
    outside = judge(bench, "out-of-clan", [*Pfam(bench).mixed(other_clan)])[0]
    inside = judge(bench, "in-clan", [*Pfam(bench).mixed(same_clan)])[0]
    many = judge(bench, "a-fifth", [*Pfam(bench).mixed(other_clan, 0.25)])[0]
    clean = judge(bench, "clean", [*Pfam(bench).clean()])[0]
    halves = judge(bench, "halves", [*Pfam(bench).clean(0.2, 0.5)])[0]
    quarters = judge(bench, "quarters", [*Pfam(bench).clean(0.2, 0.25)])[0]

    precision, recall, _ = accuracy(published)
    basis = f"{len(published)} sets of 100 to 200 sequences of length 100 to 200"
    checks = [
        Check("precision", precision, "at least", PRECISION, basis),
        Check("recall, the same", recall, "at least", RECALL),
        Check("CPU s a family", cost.cpu / len(published), "at most", 0.1, "start-up included"),
        Check("% flagged in clean families", percent_flagged(clean, MEMBER), "under", CLEAN),
        Check("% flagged of true halves", percent_flagged(halves, FRAGMENT), "under", CLEAN),
        Check("% flagged of true quarters", percent_flagged(quarters, FRAGMENT), "under", CLEAN),
        Check("precision with 20% outliers", accuracy(many)[0], "at least", PRECISION),
        Check("recall with 20% outliers", accuracy(many)[1], "at least", RECALL),
    ]
    rows = [
        (
            group,
            *(len(_within(outside, group)), *accuracy(_within(outside, group))[:2]),
            *(len(_within(inside, group)), *accuracy(_within(inside, group))[:2]),
            percent_flagged(_within(clean, group), MEMBER),
            sum(call.undecided for call in _within(outside, group)),
        )
        for group in GROUPS
    ]
    header = ["Families", "Out of clan: sets", "Precision", "Recall", "In clan: sets"]
    header += ["Precision", "Recall", "% flagged when clean", "Out of clan: undecided"]
    return Report(checks, [], details=[table(header, rows)])


def methods(bench: Bench) -> Report:
    """Every method under the published protocol, and with outliers from the family's own clan."""
    published, inside = _published(bench)[::3], [*Pfam(bench).mixed(same_clan)]
    ours, rows, checks = accuracy(judge(bench, "in-clan", inside)[0])[2], [], []
    for method in ("majority", *OTHERS):
        calls, cost = judge(bench, "published-once", published, method)
        near = judge(bench, "in-clan", inside, method)[0]
        best = best_cut(near, method)[0] if method in OTHERS else ""
        rows.append((method, *accuracy(calls)[:2], cost.cpu / len(calls), *accuracy(near), best))
        if method in OTHERS:
            checks.append(Check("in-clan F1", ours, "above", accuracy(near)[2], method))
    header = ["Method", "Precision", "Recall", "CPU s a family"]
    header += ["In clan: precision", "Recall", "F1", "F1 at the best threshold in hindsight"]
    return Report(checks, [table(header, rows)], "the default has the highest F1 within a clan")


def large(bench: Bench) -> Report:
    """20,000 proteins and 20,000 16S genes with 5% foreign sequences; hard nucleotide sets."""
    rng, data = np.random.default_rng(bench.seed), bench.shared / "data/alignment"

    def draw(rows: Sequence[str], count: int) -> list[str]:
        return [rows[at] for at in rng.permutation(len(rows))[:count]]

    def ungapped(name: str) -> list[str]:
        return [*fasta.ungapped(fasta.read(data / f"{name}.fasta.gz")).values()]

    homfam, rose = read_archive(data / "homfam/homfam.tar.xz"), ungapped("rose/1000M4-R1.true")
    genes = [*refseq.genes().values()]
    sources = {
        "rrm": (homfam["homfam/in/rrm.fasta"], homfam["homfam/in/PDZ.fasta"]),
        "16S": (genes, rose),
    }
    sets = {
        f"{name}-{size}": labelled(member=draw(own, size * 19 // 20), foreign=draw(far, size // 20))
        for name, (own, far) in sources.items()
        for size in (2000, 20000)
    }
    reads = [it[rng.integers(len(it) - 150) :][:150] for it in draw(genes, 700)]
    reads[::2] = map(fasta.reverse_complement, reads[::2])
    foreign = [it[:150] for it in draw(rose, 50)]
    sets["16S-with-reads"] = labelled(member=draw(genes, 300) + reads, foreign=foreign)
    sets["ROSE-1000M1"] = labelled(member=ungapped("rose/1000M1-R5.true"))

    rows, checks, seconds = [], [], {}
    for name, sequences in sets.items():
        (call,), cost = judge(bench, name, [Mixture(name, {}, sequences)])
        member, seconds[name] = call.kind == MEMBER, cost.cpu
        found = f"{call.flagged[~member].sum():,} of {(~member).sum():,}"
        wrong = "undecided" if call.undecided else int(call.flagged[member].sum())
        rows.append((name, found, wrong, cost.cpu, cost.megabytes))
        if name.endswith("20000"):
            growth = cost.cpu / seconds[name[:-1]]
            checks.append(Check(f"F1, {name}", accuracy([call])[2], "at least", 0.95))
            checks.append(Check(f"time over that for a tenth, {name}", growth, "at most", 12))
    header = ("Set", "Outliers found", "Members flagged", "CPU s", "Peak MB")
    rule = "of 20,000, an F1 of 0.95 in at most 12 times the time of 2,000"
    return Report(checks, [table(header, rows)], rule)

"""Hellinger distances from the true shares of cells."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.report import Check, Report, slashed, table
from benchmarks.shotgun import runs, samples
from benchmarks.shotgun.references import Reference, reference
from benchmarks.shotgun.runs import DEPTHS, Profile
from benchmarks.shotgun.samples import Sample


def _cases(bench: Bench, protein: bool) -> Iterator[tuple[str, Reference, Sample]]:
    for kind in ("known", "novel"):
        own = reference(bench, protein=protein, novel=kind == "novel")
        for long in (False, True):
            yield kind, own, samples.community(bench, own, long=long)
    if not protein:
        yield "mixed", reference(bench, protein=False, novel=False), samples.example(bench)


def _distances(profile: Profile, own: Reference, sample: Sample, *, peer: bool) -> list[float]:
    """A peer's figure is the better of two: with its unnamed reads as a class, or without them."""
    return [
        min(
            samples.hellinger(sample.cells, profile.masses[depth], own, depth, named_only=drop)
            for drop in {False, peer}
        )
        for depth in DEPTHS.values()
    ]


def accuracy(bench: Bench) -> Report:
    """Five of TIPP3's markers, and eight proteins of GTDB; the peers have the same sequences."""
    checks, rows, details = [], [], []
    for protein in (False, True):
        for kind, own, sample in _cases(bench, protein):
            case = f"{'protein' if protein else 'DNA'}, {kind}, {sample.name}"
            result = runs.budwood(bench, own, sample.name, sample.reads)
            mine = (runs.budwood_profile("budwood", result), runs.summed_labels(result))
            ours, summed = (_distances(each, own, sample, peer=False) for each in mine)
            rivals, others = (
                {each.program: _distances(each, own, sample, peer=True) for each in profiles}
                for profiles in (
                    runs.on_markers(bench, own, sample),
                    runs.on_genomes(bench, own, sample) if kind == "known" else (),
                )
            )
            best = [min(at_rank) for at_rank in zip(*rivals.values(), strict=True)]
            factor = 1 if kind != "novel" and sample.name != "long" else 2 / 3
            rank, figure, theirs = max(
                zip(DEPTHS, ours, best, strict=True), key=lambda it: it[1] / it[2]
            )
            checks.append(Check(case, figure, "at most", factor * theirs, f"worst at {rank}"))
            whole = [distances[0] for distances in others.values()]
            if whole and sample.name == "short":
                checks.append(Check(case, ours[0], "at most", min(whole), "against whole genomes"))
            rows.append((case, *(slashed(it, ".3f") for it in (ours, best, summed, whole))))
            details += [(case, name, *each) for name, each in (rivals | others).items()]
    header = ("Markers, genomes, reads", "budwood", "Best peer", "Labels summed", "Whole genomes")
    rule = (
        "at each rank, two thirds of the best peer's distance, but all of it for the example and "
        "for short reads of known genomes; for the latter also that of whole genomes"
    )
    return Report(
        checks, [table(header, rows)], rule, [table(("Sample", "Peer", *DEPTHS), details)]
    )

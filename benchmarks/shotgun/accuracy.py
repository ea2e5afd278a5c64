"""Hellinger distances from the true shares of cells."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.report import Check, Report, number, table
from benchmarks.shotgun import runs, samples
from benchmarks.shotgun.references import Reference, reference
from benchmarks.shotgun.runs import DEPTHS, Profile
from benchmarks.shotgun.samples import Sample


def nucleotide_markers(bench: Bench) -> Report:
    """Five of TIPP3's markers; TIPP3, Kraken 2 and Bracken have the same sequences."""
    return _compare(bench, protein=False)


def protein_markers(bench: Bench) -> Report:
    """Eight ribosomal proteins of GTDB; Kraken 2 has the same, in its protein mode."""
    return _compare(bench, protein=True)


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


def _compare(bench: Bench, *, protein: bool) -> Report:
    checks = []
    rows: list[list[str | float]] = []
    for kind, own, sample in _cases(bench, protein):
        case = f"{kind} genomes, {sample.name} reads"
        result = runs.budwood(bench, own, sample.name, sample.reads)
        ours = _distances(runs.budwood_profile("budwood", result), own, sample, peer=False)
        rivals = list(runs.on_markers(bench, own, sample))
        others = list(runs.on_genomes(bench, own, sample)) if kind == "known" else []
        theirs = {p.program: _distances(p, own, sample, peer=True) for p in (*rivals, *others)}
        summed = runs.summed_labels(result)
        plain = {summed.program: _distances(summed, own, sample, peer=False)}
        rows += [[case, name, *each] for name, each in ({"budwood": ours} | plain | theirs).items()]
        factor = 1 if kind != "novel" and sample.name != "long" else 2 / 3
        for at, rank in enumerate(DEPTHS):
            best, peer = min((theirs[rival.program][at], rival.program) for rival in rivals)
            basis = f"{peer}: {number(best)}"
            checks.append(Check(f"{case}, {rank}", ours[at], "at most", factor * best, basis))
        if others and sample.name == "short":
            best, peer = min((theirs[other.program][0], other.program) for other in others)
            checks.append(Check(f"{case}, species", ours[0], "at most", best, peer))
    return Report(checks, [table(("Sample", "Program", *DEPTHS), rows)])

"""Time and memory on unfiltered reads."""

from pathlib import Path

from benchmarks.bench import Bench, Result
from benchmarks.process import emptied
from benchmarks.report import Check, Report, number, table
from benchmarks.shotgun import runs, samples
from benchmarks.shotgun.genomes import READ_LENGTH
from benchmarks.shotgun.references import Reference, gene_spans, reference
from benchmarks.shotgun.samples import Sample
from benchmarks.tables import read_table

_LEAST_OVERLAP = 60  # Bases of a marker gene that make a read a marker read.
_TIMES = 10


def speed(bench: Bench) -> Report:
    """Whole runs on about a million short reads; a rate leaves out the cost of a run on few."""
    checks, rows = [], []
    for protein in (False, True):
        own = reference(bench, protein=protein, novel=False)
        sample = samples.community(bench, own, long=False)
        count, ours = _count(sample.reads), runs.budwood(bench, own, sample.name, sample.reads).cost
        start = runs.few_reads(bench, own, sample.reads).cost
        theirs = (runs.diamond if protein else runs.tipp3)(bench, own, sample).cost
        rate, their_rate = (count - runs.FEW) / (ours.cpu - start.cpu), count / theirs.cpu
        name = f"{'protein' if protein else 'DNA'} markers"
        peer = "DIAMOND" if protein else "TIPP3"
        rows.append((name, count, ours.cpu, rate, peer, theirs.cpu, their_rate))
        least = 2 * their_rate if protein else 500_000
        checks.append(Check(f"{name}: reads a CPU second", rate, "at least", least))
        if protein:
            checks += [_missed(bench, own, sample, novel=novel) for novel in (False, True)]
        else:
            checks.append(
                Check(f"{name}: times TIPP3's speed", theirs.cpu / ours.cpu, "at least", 100)
            )
            checks.append(_memory(bench, own, sample))
    header = ["Reference", "Reads", "CPU s", "Reads a CPU second"]
    header += ["Peer", "The peer's CPU s", "The peer's reads"]
    return Report(checks, [table(header, rows)])


def _count(reads: Path) -> int:
    with reads.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) // 4


def _missed(bench: Bench, known: Reference, sample: Sample, *, novel: bool) -> Check:
    """A marker read is found if it is placed on, or hits, a marker that it overlaps."""
    spans, truth = gene_spans(known), set()
    with sample.reads.open() as file:
        for header, _, _, _ in zip(file, file, file, file, strict=True):
            genome, position, _ = header[1:].split(":")
            for marker, (start, stop) in spans[genome].items():
                if start + _LEAST_OVERLAP - READ_LENGTH <= int(position) <= stop - _LEAST_OVERLAP:
                    truth.add((header[1:-1], marker))
    own = reference(bench, protein=True, novel=novel)
    ours = truth - _hits(runs.budwood(bench, own, sample.name, sample.reads))
    lines = (runs.diamond(bench, own, sample).folder / "hits.tsv").read_text().splitlines()
    theirs = truth - {(read, tip.partition("|")[0]) for read, tip in map(str.split, lines)}
    wanted = {read for read, _ in truth}
    missed = [len(wanted - {read for read, _ in truth - lost}) for lost in (ours, theirs)]
    measure = f"marker reads missed, {'novel' if novel else 'known'} genomes"
    return Check(measure, missed[0], "at most", missed[1], f"of {len(wanted):,}; against DIAMOND")


def _hits(result: Result) -> set[tuple[str, str]]:
    rows = read_table(result.folder / "out/samples/reads/hits.tsv")
    return {(row["id"], row["marker"]) for row in rows}


def _memory(bench: Bench, own: Reference, sample: Sample) -> Check:
    """The reads once, and as ten lanes of one sample."""
    sheet = bench.work / "shotgun/lanes.tsv"
    lanes = [sheet.with_name(f"lane-{lane}.fq") for lane in range(_TIMES)]
    for lane in lanes:
        lane.unlink(missing_ok=True)
        lane.hardlink_to(sample.reads)
    sheet.write_text("sample\tfile\n" + "".join(f"reads\t{lane}\n" for lane in lanes))
    once = runs.budwood(bench, own, sample.name, sample.reads)
    many = runs.budwood(bench, own, "lanes", sample.reads, ("--samples", sheet))
    emptied(many.folder / "out")
    peaks = [each.cost.megabytes for each in (many, once)]
    basis = " MB against ".join(map(number, peaks))
    return Check(
        "growth in memory for ten times the reads", peaks[0] / peaks[1], "at most", 1.1, basis
    )
